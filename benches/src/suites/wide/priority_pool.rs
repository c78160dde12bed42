//! A pool that runs the most urgent task first. `java/Pools.java` has the twin.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::{iter, thread};

use corepool_std::{Queue, Rejection};

use crate::channels::Locked;
use crate::executors::our_pool;
use crate::harness::{Round, Row};
use crate::tasks::{await_tally, sum_up_to, tally};

const BATCH: u64 = 10_000;

/// A boxed task, which is greater if it is more urgent or, at the same priority, older.
struct Ranked((i32, u64), Option<Box<dyn FnOnce() + Send>>);

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Ranked {}

pub fn row(workers: usize) -> Row {
    Row::new("priority pool")
        .each_job(BATCH, || sum_up_to(BATCH))
        .ours("", move |round| {
            let pool = our_pool(workers, Queue::Priority, Rejection::Abort);
            play(round, |priority, value| {
                pool.execute_with_priority(priority, move || tally(value)).expect("there is room");
            });
        })
        .peer("parking_lot", move |round| {
            let queue = Locked::<BinaryHeap<Ranked>>::new(usize::MAX);
            thread::scope(|scope| {
                for _ in 0..workers {
                    scope.spawn(|| iter::from_fn(|| queue.take().1).for_each(|task| task()));
                }
                play(round, |priority, value| {
                    queue.put(Ranked((priority, value), Some(Box::new(move || tally(value)))));
                });
                (0..workers).for_each(|_| queue.put(Ranked((0, 0), None)));
            });
        })
        .jdk("ThreadPoolExecutor", format!("ranked {workers} {BATCH}"))
}

/// Executes batches of tasks with 16 scattered priorities.
fn play(round: &mut Round, execute: impl Fn(i32, u64)) {
    round.repeat(|| {
        (1..=BATCH).for_each(|value| execute((value * 7 % 16) as i32, value));
        await_tally(BATCH)
    });
}
