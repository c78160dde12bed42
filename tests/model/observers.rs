//! What a call that only looks may conclude: `len`, `Empty`, `Full`, `Closed`, and a pool's counts.

use std::sync::Arc;

use corepool::lockfree::{Container, HeapRing, PopError, PushError, SegmentQueue, StampedRing};
use corepool::pool::{Rejection, Settings};

use crate::hand_overs::{Probe, both_ways, explore_both_ways};
use crate::pool::pool;
use crate::support::explore;

fn holding<C: Container<Item = u8>>(fifo: C, items: u8) -> C {
    (0..items).for_each(|item| fifo.push(item).unwrap());
    fifo
}

/// Never holds more than one place at a time, and gives up at the first refusal.
fn push_and_pop_twice(fifo: &impl Container<Item = u8>) -> bool {
    (0..2).all(|_| fifo.push(0).is_ok() && fifo.pop().is_ok())
}

fn a_length_was_true_at_some_moment<C: Container<Item = u8> + 'static>(new: fn(usize) -> C) {
    explore_both_ways(3, [1, 2], move |is_swapped| {
        both_ways(holding(new(3), 1), is_swapped, (|it| push_and_pop_twice(it), C::len)).1
    });
}

fn a_fifo_that_always_has_an_item_is_never_empty<C: Container<Item = u8> + 'static>(
    new: fn(usize) -> C,
) {
    explore_both_ways(3, [false], move |is_swapped| {
        let is_empty = |fifo: &C| fifo.pop() == Err(PopError::Empty);
        both_ways(holding(new(2), 1), is_swapped, (|it| push_and_pop_twice(it), is_empty)).1
    });
}

fn a_fifo_that_always_has_room_is_never_full<C: Container<Item = u8> + 'static>(
    new: fn(usize) -> C,
) {
    explore_both_ways(3, [false], move |is_swapped| {
        let is_full = |fifo: &C| fifo.push(1) == Err(PushError::Full(1));
        both_ways(new(2), is_swapped, (|it| push_and_pop_twice(it), is_full)).1
    });
}

fn whoever_finds_it_closed_sees_what_came_before<C: Container<Item = u8> + 'static>(
    new: fn(usize) -> C,
) {
    let looks: [fn(&C) -> bool; 3] = [
        C::is_closed,
        |fifo| fifo.pop() == Err(PopError::Closed),
        |fifo| fifo.push(1) == Err(PushError::Closed(1)),
    ];
    for look in looks {
        explore_both_ways(3, [true, false], move |is_swapped| {
            type Shared<C> = (C, Probe, fn(&C) -> bool);
            let close = |(fifo, reason, _): &Shared<C>| (reason.touch(), fifo.close()).1;
            let find = |(fifo, reason, look): &Shared<C>| look(fifo).then(|| reason.touch());
            both_ways((new(1), Probe::new(), look), is_swapped, (close, find)).1.is_some()
        });
    }
}

macro_rules! on_each_fifo {
    ($($model:ident)*) => {
        mod lock_free_ring_stamped_ring_and_segment_queue {
            use super::*;

            $(
                #[test]
                fn $model() {
                    super::$model(|capacity| HeapRing::near_wrap(capacity).unwrap());
                    super::$model(|capacity| StampedRing::near_wrap(capacity).unwrap());
                    super::$model(|capacity| SegmentQueue::near_wrap(Some(capacity), 1).unwrap());
                }
            )*
        }
    };
}

on_each_fifo! {
    a_length_was_true_at_some_moment
    a_fifo_that_always_has_an_item_is_never_empty
    a_fifo_that_always_has_room_is_never_full
    whoever_finds_it_closed_sees_what_came_before
}

#[test]
fn whoever_sees_a_task_counted_sees_its_work() {
    explore(2, [true, false], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let work = Arc::new(Probe::new());
        let theirs = Arc::clone(&work);
        pool.execute(move || theirs.touch()).unwrap();
        let is_counted = (0..2).any(|_| pool.stats().completed == 1);
        if is_counted {
            work.touch();
        }
        drop(pool);
        is_counted
    });
}

#[test]
fn whoever_sees_a_pool_terminated_sees_its_work() {
    explore(2, [true, false], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let work = Arc::new(Probe::new());
        let theirs = Arc::clone(&work);
        pool.execute(move || theirs.touch()).unwrap();
        pool.shutdown();
        let has_terminated = pool.is_terminated();
        if has_terminated {
            work.touch();
        }
        drop(pool);
        has_terminated
    });
}
