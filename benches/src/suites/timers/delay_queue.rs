//! `DelayQueue` beside the JDK's. `java/Delays.java` is the twin.

use std::thread;
use std::time::{Duration, Instant};

use corepool_std::{DelayQueue, Delayed};

use super::locked_heap::DueHeap;
use crate::harness::{Round, Row, Target};
use crate::tasks::{scramble, sum_up_to};

const ITEMS: u64 = 50_000;

/// The deadlines are scattered over this many nanoseconds from the start, so nearly all items are due.
const SPREAD: u64 = 100_000;

struct Item(Instant, u64);

impl Delayed for Item {
    type Deadline = Instant;

    fn deadline(&self) -> Instant {
        self.0
    }
}

pub fn row() -> Row {
    Row::new("DelayQueue, 50,000 from one thread to another")
        .each_job(ITEMS, || sum_up_to(ITEMS))
        .target(Target::times_best(2.0))
        .ours("", |round| {
            let queue = DelayQueue::new();
            let put = |due, value| assert!(queue.put(Item(due, value)).is_ok());
            play(round, put, || queue.take().expect("the queue is open").1);
        })
        .peer("parking_lot BinaryHeap", |round| {
            let queue = DueHeap::new();
            play(round, |due, value| queue.put(due, value), || queue.take().expect("it is open"));
        })
        .jdk("DelayQueue", format!("delays {ITEMS} {SPREAD}"))
}

fn play(round: &mut Round, put: impl Fn(Instant, u64), take: impl Fn() -> u64 + Sync) {
    round.repeat(|| {
        thread::scope(|scope| {
            let consumer = scope.spawn(|| (0..ITEMS).map(|_| take()).sum());
            let (start, mut state) = (Instant::now(), 1);
            for value in 1..=ITEMS {
                state = scramble(state);
                put(start + Duration::from_nanos((state >> 1) % SPREAD), value);
            }
            consumer.join().expect("the consumer ends")
        })
    });
}
