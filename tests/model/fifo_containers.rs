//! The two rings and the segment queue, with counters that wrap on the way.
//!
//! loom checks each access to a cell, so an item that is read too early or overwritten too soon
//! fails a model even if its value comes out right.

use std::collections::VecDeque;
use std::sync::Arc;

use corepool::lockfree::{Container, HeapRing, PopError, PushError, SegmentQueue, StampedRing};
use loom::thread;

use crate::support::explore;

trait Fifo: Container<Item = u8> + Send + Sync + 'static {}

impl<C: Container<Item = u8> + Send + Sync + 'static> Fifo for C {}

fn spawn<C: Fifo, R: 'static>(fifo: &Arc<C>, call: fn(&C) -> R) -> thread::JoinHandle<R> {
    let fifo = Arc::clone(fifo);
    thread::spawn(move || call(&fifo))
}

fn filled<C: Fifo>(fifo: C, items: &[u8]) -> Arc<C> {
    items.iter().for_each(|&item| fifo.push(item).unwrap());
    Arc::new(fifo)
}

fn drain(fifo: &impl Fifo) -> Vec<u8> {
    let length = fifo.len();
    let items = Vec::from_iter(std::iter::from_fn(|| fifo.pop().ok()));
    assert_eq!(items.len(), length);
    items
}

/// Repeats a call until it succeeds.
fn insist<R, E>(mut call: impl FnMut() -> Result<R, E>) -> R {
    loop {
        match call() {
            Ok(result) => return result,
            Err(_) => thread::yield_now(),
        }
    }
}

fn two_producers_race_a_consumer<C: Fifo>(new: fn(usize) -> C) {
    explore(2, [vec![1, 2], vec![2, 1]], move || {
        let fifo = filled(new(2), &[]);
        let producers = [
            spawn(&fifo, |fifo| insist(|| fifo.push(1))),
            spawn(&fifo, |fifo| insist(|| fifo.push(2))),
        ];
        let mut items = Vec::from_iter(fifo.pop());
        producers.into_iter().for_each(|producer| producer.join().unwrap());
        items.extend(drain(&*fifo));
        items
    });
}

fn two_consumers_race_for_the_items<C: Fifo>(new: fn(usize) -> C) {
    explore(3, [(1, [2, 3]), (2, [1, 3]), (3, [1, 2])], move || {
        let fifo = filled(new(3), &[1, 2, 3]);
        let rival = spawn(&fifo, |fifo| insist(|| fifo.pop()));
        let ours = [(); 2].map(|()| insist(|| fifo.pop()));
        (rival.join().unwrap(), ours)
    });
}

fn one_slot_is_reused_lap_after_lap<C: Fifo>(new: fn(usize) -> C) {
    explore(2, [[1, 2, 3, 4]], move || {
        let fifo = filled(new(1), &[1]);
        let producer = spawn(&fifo, |fifo| (2..=4).for_each(|item| insist(|| fifo.push(item))));
        let items = [(); 4].map(|()| insist(|| fifo.pop()));
        producer.join().unwrap();
        items
    });
}

fn close_races_a_push_and_the_drain_misses_nothing<C: Fifo>(new: fn(usize) -> C) {
    explore(4, [(Ok(()), vec![1, 2]), (Err(true), vec![1])], move || {
        let fifo = filled(new(2), &[1]);
        let producer = spawn(&fifo, |fifo| {
            insist(|| match fifo.push(2) {
                Err(PushError::Busy(_)) => Err(()),
                settled => Ok(settled),
            })
        });
        fifo.close();
        let mut items = Vec::new();
        loop {
            match fifo.pop() {
                Ok(item) => items.push(item),
                Err(PopError::Busy) => thread::yield_now(),
                Err(end) => break assert_eq!(end, PopError::Closed),
            }
        }
        (producer.join().unwrap().map_err(|refusal| refusal == PushError::Closed(2)), items)
    });
}

fn a_purge_races_a_pop_and_a_push<C: Fifo>(new: fn(usize) -> C) {
    explore(2, [(0, vec![1, 2, 3]), (1, vec![1, 3])], move || {
        let fifo = filled(new(3), &[1, 2]);
        let consumer = spawn(&fifo, |fifo| Vec::from_iter([fifo.pop(), fifo.pop()]));
        let producer = spawn(&fifo, |fifo| fifo.push(3).unwrap());
        let purged = fifo.purge(&|&item| item == 2).unwrap_or(0);
        let mut items = Vec::from_iter(consumer.join().unwrap().into_iter().flatten());
        producer.join().unwrap();
        items.extend(drain(&*fifo));
        (purged, items)
    });
}

fn batches_race_each_other<C: Fifo>(new: fn(usize) -> C) {
    explore(2, [vec![1, 2, 3, 4]], move || {
        let fifo = filled(new(3), &[]);
        let producer = spawn(&fifo, |fifo| {
            let mut items = VecDeque::from([1, 2, 3, 4]);
            while !items.is_empty() {
                insist(|| fifo.push_some(&mut items));
            }
        });
        let mut items = Vec::new();
        while items.len() < 4 {
            insist(|| fifo.pop_some(&mut items, 2));
        }
        producer.join().unwrap();
        items
    });
}

macro_rules! models {
    ($($module:ident: $new:expr;)*) => {$(
        mod $module {
            use super::*;

            models! { $new =>
                two_producers_race_a_consumer
                two_consumers_race_for_the_items
                one_slot_is_reused_lap_after_lap
                close_races_a_push_and_the_drain_misses_nothing
                a_purge_races_a_pop_and_a_push
                batches_race_each_other
            }
        }
    )*};
    ($new:expr => $($model:ident)*) => {$(
        #[test]
        fn $model() {
            super::$model($new);
        }
    )*};
}

models! {
    lock_free_ring: |capacity| HeapRing::near_wrap(capacity).unwrap();
    stamped_ring: |capacity| StampedRing::near_wrap(capacity).unwrap();
    segment_queue: |capacity| SegmentQueue::near_wrap(Some(capacity), 1).unwrap();
}
