//! The blocking queues beside the channels, and the pool that hands its tasks over.

use corepool_std::ArrayBlockingQueue;

use crate::channels::{BATCH, Shuffled, Stream, WakeUp, play_batches};
use crate::executors::{Load, Tokio, Workload, tiny_tasks};
use crate::harness::{Family, Measure, Round, Row, Target};

const CAPACITY: usize = 1024;
/// How many producers there are, and as many consumers.
const WIDTHS: [usize; 2] = [1, 4];

pub fn rows(_workers: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for width in WIDTHS {
        rows.extend(with_targets(streams(Stream::<1> { producers: width, consumers: width })));
        rows.extend(with_targets(streams(Stream::<32> { producers: width, consumers: width })));
    }
    rows.extend(WIDTHS.map(in_batches));
    rows.extend(WIDTHS.map(by_priority));
    rows.extend(wake_ups());
    rows.push(cached_pool());
    for width in WIDTHS {
        let streams = streams(Stream::<1> { producers: width, consumers: width });
        rows.extend(streams.map(|row| row.on_one_cpu().target(Target::times(1.0, "crossbeam"))));
    }
    rows
}

fn streams<const WORDS: usize>(stream: Stream<WORDS>) -> [Row; 3] {
    let row = |kind| Row::new(format!("{kind} {}", stream.name()));
    [
        row("hand-off").hand_off_queues(stream),
        row("bounded").bounded_queues(CAPACITY, stream),
        row("unbounded").unbounded_queues(stream),
    ]
}

fn with_targets([hand_off, bounded, unbounded]: [Row; 3]) -> [Row; 3] {
    [
        hand_off.target(Target::times(5.0, "crossbeam")).target(Target::times_best(1.0)),
        bounded.target(Target::times(2.0, "crossbeam")).target(Target::times_best(1.0)),
        unbounded.target(Target::times(1.5, "crossbeam")).target(Target::times(1.0, "kanal")),
    ]
}

/// Our batch calls against the peers' single items, which would flatter the mean.
fn in_batches(width: usize) -> Row {
    let stream = Stream::<1> { producers: width, consumers: width };
    let play = move |round: &mut Round| {
        let queue = &ArrayBlockingQueue::new(CAPACITY).unwrap();
        let put = |items: &mut _| queue.put_batch(items).expect("the queue is open");
        let take =
            |items: &mut _, limit| queue.take_batch(items, limit).expect("the queue is open");
        play_batches(round, width, put, take);
    };
    Row::new(format!("bounded {width}x{width}, batches of {BATCH}"))
        .outside_the_mean()
        .target(Target::times_best(4.0))
        .ours("", play)
        .bounded_peers(CAPACITY, stream)
}

fn by_priority(width: usize) -> Row {
    let stream = Stream { producers: width, consumers: width };
    Row::new(format!("priority {}", stream.name()))
        .target(Target::times(2.0, "JDK"))
        .target(Target::times_best(1.0))
        .priority_queues(Shuffled(stream))
}

fn wake_ups() -> [Row; 2] {
    let row = |kind| {
        Row::new(format!("{kind}, p99 wake-up latency"))
            .measure(Measure::Latency { percentile: 99 })
    };
    [row("hand-off").hand_off_queues(WakeUp), row("bounded").bounded_queues(CAPACITY, WakeUp)]
}

/// Pools that start a thread whenever none is idle, so the worker count does not apply.
fn cached_pool() -> Row {
    /// tokio's default limit.
    const TOKIO_THREADS: usize = 512;
    let tiny = tiny_tasks(Load::FLOOD);
    Row::new("cached pool, tiny tasks")
        .family(Family::Pools)
        .target(Target::times(2.0, "JDK"))
        .ours("", move |round| tiny.play(round, &corepool_std::executors::cached().unwrap()))
        .peer("tokio", move |round| tiny.play(round, &Tokio::new(TOKIO_THREADS)))
        .jdk("ThreadPoolExecutor", format!("pool cached {}", tiny.in_java()))
}
