//! Latency and throughput on a machine whose CPUs have other work.

mod monitor;
mod pools;
mod queues;

use std::time::Duration;

use super::timers;
use crate::channels::{Stream, Traffic};
use crate::harness::{Measure, Neighbours, Row, Target};
use monitor::Monitor;
use pools::Rival;

pub fn rows(workers: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for neighbours in [Neighbours::Threads, Neighbours::Process] {
        let all = (pool_rows(workers, Rival::None).into_iter())
            .chain(percentiles(queues::round_trip))
            .chain(percentiles(queues::hand_off_round_trip))
            .chain(percentiles(queues::timed_wait))
            .chain(percentiles(|| timers::lateness("lateness of 1 ms", workers).outside_the_mean()))
            .chain([stream()]);
        rows.extend(all.map(|row| row.beside(neighbours)));
    }
    for mut row in pool_rows(workers, Rival::SameKind) {
        row.spec.name.insert_str(0, "two pools: ");
        rows.push(row);
    }
    rows.into_iter().map(|row| row.target(Target::within_best(10.0))).collect()
}

fn pool_rows(workers: usize, rival: Rival) -> Vec<Row> {
    /// Long enough for a worker to stop spinning.
    const PAUSE: Duration = Duration::from_micros(200);
    let submit = |name, pause| percentiles(move || pools::submit(name, workers, rival, pause));
    (submit("submit and join", Duration::ZERO).into_iter())
        .chain(submit("submit and join after a pause", PAUSE))
        .chain(percentiles(|| pools::invoke(workers, rival)))
        .chain([pools::flood(workers, rival)])
        .collect()
}

fn stream() -> Row {
    const CAPACITY: usize = 1024;
    let stream = Stream::<1> { producers: 1, consumers: 1 };
    Row::new("bounded 1x1").bounded_queues(CAPACITY, stream).peer("std Condvar", move |round| {
        let queue = Monitor::new(CAPACITY);
        stream.play_shared(round, |item| queue.put(item), || queue.take());
    })
}

/// The row that `make` gives, once for the median of its readings and once for their p99.
fn percentiles(make: impl Fn() -> Row) -> [Row; 2] {
    [("median", 50), ("p99", 99)].map(|(name, percentile)| {
        // Latency is what this family is about, so these rows count towards its mean.
        let mut row = make();
        row.spec.measure = Measure::Latency { percentile };
        row.spec.name = format!("{}, {name}", row.spec.name);
        row
    })
}
