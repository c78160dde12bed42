//! What a FIFO's calls may conclude from the few loads that they make.

use std::cell::Cell;

use corepool::lockfree::{Container, HeapRing, PopError, PushError, SegmentQueue, StampedRing};

use super::{SCHEDULES, dawdle, explore, spin_until};
use crate::world::{Data, chance, ignore_order_of_fences, random, spawn};

fn round_trips(fifo: &impl Container<Item = u32>) {
    for _ in 0..random(1..4) {
        spin_until(|| fifo.push(0).is_ok());
        spin_until(|| fifo.pop().is_ok());
    }
}

fn a_look_is_true<C: Container<Item = u32>>(new: fn(usize) -> C) {
    let fifo = new(3);
    fifo.push(0).unwrap();
    let _traffic = spawn(|| round_trips(&fifo));
    dawdle();
    match random(0..3) {
        0 => assert!(matches!(fifo.len(), 1 | 2)),
        1 => assert_ne!(fifo.pop(), Err(PopError::Empty)),
        _ => assert_ne!(fifo.push(1), Err(PushError::Full(1))),
    }
}

fn a_close_is_acquired<C: Container<Item = u32>>(new: fn(usize) -> C) {
    let (fifo, reason) = (new(1), Data::default());
    let _closer = spawn(|| {
        reason.write();
        fifo.close();
    });
    match random(0..3) {
        0 => spin_until(|| fifo.is_closed()),
        1 => spin_until(|| fifo.pop() == Err(PopError::Closed)),
        _ => spin_until(|| fifo.push(1) == Err(PushError::Closed(1))),
    }
    reason.write();
}

fn each_item_passes_once<C: Container<Item = u32>>(new: fn(usize) -> C) {
    let (fifo, pushed, popped) = (new(8), Cell::new(0), Cell::new(0));
    let push = |_| _ = fifo.push(1).inspect(|()| pushed.update(|count| count + 1));
    let pop = |_| _ = fifo.pop().inspect(|item| popped.update(|count| count + item));
    (0..random(0..8)).for_each(push);
    let traffic = || {
        for _ in 0..random(1..4) {
            (0..random(0..4)).for_each(push);
            (0..random(0..5)).for_each(pop);
            chance(16).then(|| fifo.purge(&|_| false));
        }
    };
    drop(Vec::from_iter((0..random(2..5)).map(|_| spawn(traffic))));
    (0..8).for_each(pop);
    assert_eq!(popped.get(), pushed.get());
}

macro_rules! on_each_fifo {
    ($($scenario:ident)*) => {$(
        mod $scenario {
            use super::*;

            #[test]
            fn lock_free_ring() {
                explore(SCHEDULES, || $scenario(|capacity| HeapRing::near_wrap(capacity).unwrap()));
            }

            #[test]
            fn stamped_ring() {
                explore(SCHEDULES, || $scenario(|capacity| StampedRing::near_wrap(capacity).unwrap()));
            }

            #[test]
            fn segment_queue() {
                let new = |capacity| SegmentQueue::near_wrap(Some(capacity), 1).unwrap();
                explore(SCHEDULES, || $scenario(new));
            }
        }
    )*};
}

on_each_fifo!(a_look_is_true a_close_is_acquired each_item_passes_once);

/// Under ThreadSanitizer, too, a segment must be reused only after its last reader.
#[test]
fn segments_pass_between_threads_without_the_order_of_fences() {
    explore(SCHEDULES, || {
        ignore_order_of_fences();
        each_item_passes_once(|capacity| SegmentQueue::near_wrap(Some(capacity), 1).unwrap());
    });
}
