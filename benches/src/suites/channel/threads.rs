//! What the ends cost threads: each row of the `queues` suite, with the bare queue as the peer.

use corepool_std::{ArrayBlockingQueue, LinkedBlockingQueue, SynchronousQueue, channel};

use super::CAPACITY;
use crate::channels::{Stream, Traffic, WakeUp, channel, play_batches, queue};
use crate::harness::{Measure, Round, Row, Target};

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for width in [1, 4] {
        let small = Stream::<1> { producers: width, consumers: width };
        let large = Stream::<32> { producers: width, consumers: width };
        rows.extend(flavors(&small.name(), small));
        rows.extend(flavors(&large.name(), large));
        rows.extend(flavors(&small.name(), small).map(Row::on_one_cpu));
        rows.push(in_batches(width));
    }
    let wake_ups = flavors("p99 wake-up latency", WakeUp);
    rows.extend(wake_ups.map(|row| row.measure(Measure::Latency { percentile: 99 })));
    rows
}

fn row(name: String) -> Row {
    Row::new(format!("threads, {name}")).outside_the_mean().target(Target::within(5.0, "bare"))
}

fn flavors(name: &str, traffic: impl Traffic) -> [Row; 3] {
    [
        row(format!("hand-off {name}"))
            .ours("", channel!(traffic, channel::bounded(0)))
            .peer("bare queue", queue!(traffic, SynchronousQueue::new()))
            .peer("bare fair queue", queue!(traffic, SynchronousQueue::fair())),
        row(format!("bounded {name}"))
            .ours("", channel!(traffic, channel::bounded(CAPACITY)))
            .peer("bare queue", queue!(traffic, ArrayBlockingQueue::new(CAPACITY).unwrap())),
        row(format!("unbounded {name}"))
            .ours("", channel!(traffic, channel::unbounded()))
            .peer("bare queue", queue!(traffic, LinkedBlockingQueue::new())),
    ]
}

fn in_batches(width: usize) -> Row {
    row(format!("bounded {width}x{width}, in batches"))
        .ours("", move |round: &mut Round| {
            let (sender, receiver) = channel::bounded(CAPACITY);
            let put = |items: &mut _| sender.send_batch(items).unwrap();
            play_batches(round, width, put, |items, limit| {
                receiver.recv_batch(items, limit).unwrap()
            });
        })
        .peer("bare queue", move |round: &mut Round| {
            let queue = ArrayBlockingQueue::new(CAPACITY).unwrap();
            let put = |items: &mut _| queue.put_batch(items).unwrap();
            play_batches(round, width, put, |items, limit| queue.take_batch(items, limit).unwrap());
        })
}
