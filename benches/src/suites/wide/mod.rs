//! Shapes that nothing was tuned to. Each row changes one thing in a row of another suite.

mod priority_pool;
mod saturated;
mod static_pool;

use std::hint::black_box;
use std::time::Duration;

use corepool_std::Queue;

use crate::channels::Stream;
use crate::executors::{
    Crossbeam, Execute, Executor, Load, Submit, Tokio, Workload, default_pool, rayon_pool,
    tasks_lasting, tiny_tasks,
};
use crate::harness::{Family, Measure, Round, Row, Target};
use crate::tasks::tally;

const FLOOD: Load = Load::FLOOD;

pub fn rows(workers: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    rows.extend(task_shapes(workers));
    rows.extend(pool_shapes(workers));
    rows.push(static_pool::row());
    rows.extend(saturated::rows(workers));
    rows.push(priority_pool::row(workers));
    rows.extend(queue_shapes().map(|row| row.family(Family::Queues)));
    rows.into_iter().map(|row| row.target(Target::within_best(10.0))).collect()
}

fn on_pools(name: &str, workers: usize, workload: impl Workload) -> Row {
    Row::new(name)
        .ours("", move |round| workload.play(round, &default_pool(workers)))
        .leading_pools(workers, workload)
}

fn task_shapes(workers: usize) -> [Row; 6] {
    let empty = Execute(Load { bytes: 0, ..FLOOD }, |_| || tally(1));
    let micros = |micros| tasks_lasting(Duration::from_micros(micros));
    [
        on_pools("closures of 0 bytes", workers, empty).checksum(|tasks| tasks),
        on_pools("closures of 64 bytes", workers, capturing::<8>()),
        on_pools("closures of 1,000 bytes", workers, capturing::<125>()),
        on_pools("results of 1,000 bytes", workers, Submit::<125>(Load { batch: 1_000, ..FLOOD })),
        on_pools("tasks of 1 µs", workers, micros(1)).work_dominates(),
        on_pools("tasks of 1 ms", workers, micros(1_000)).work_dominates().batch(workers as u64),
    ]
}

fn capturing<const WORDS: usize>() -> impl Workload {
    Execute(Load { bytes: WORDS * 8, ..FLOOD }, |value| {
        let words = [value; WORDS];
        move || tally(black_box(&words)[0])
    })
}

fn pool_shapes(workers: usize) -> [Row; 12] {
    let tiny = tiny_tasks(FLOOD);
    let producers = |producers| tiny_tasks(Load { producers, ..FLOOD });
    let bursts = tiny_tasks(Load { batch: 100, pause: Duration::from_micros(500), ..FLOOD });
    let one_at_a_time = Submit::<1>(Load { batch: 1, ..FLOOD });
    let blocking =
        |name, capacity| Row::new(name).blocking_pools(workers, Queue::Array, capacity, tiny);
    [
        on_pools("3 producers", workers, producers(3)),
        on_pools("16 producers", workers, producers(16)),
        on_pools("1 worker", 1, tiny),
        on_pools("32 workers", 32, tiny),
        blocking("Block on a queue of 1", 1),
        blocking("Block on a queue of 7", 7),
        blocking("Block on a queue of 100,000", 100_000),
        Row::new("Block on a `LinkedBounded` of 300").blocking_pools(
            workers,
            Queue::LinkedBounded,
            300,
            tiny,
        ),
        on_pools("CPU time in bursts of 100", workers, bursts).batch(100).measure(Measure::Cpu),
        used_once(workers),
        on_pools("execute", workers, tiny).on_one_cpu(),
        on_pools("submit and join", workers, one_at_a_time).on_one_cpu(),
    ]
}

/// rayon's drop leaves its threads to end in the background; the others wait for theirs.
fn used_once(workers: usize) -> Row {
    fn play<P: Executor>(workers: usize, build: fn(usize) -> P) -> impl Fn(&mut Round) {
        move |round| round.run(|pools| (1..=pools).map(|n| build(workers).call(move || n)).sum())
    }
    Row::new("build, use once, drop")
        .ours("", play(workers, default_pool))
        .peer("crossbeam", play(workers, Crossbeam::unbounded))
        .peer("rayon", play(workers, rayon_pool))
        .peer("tokio", play(workers, Tokio::new))
        .jdk("ThreadPoolExecutor", format!("once {workers}"))
}

fn queue_shapes() -> [Row; 8] {
    let stream = |producers, consumers| Stream::<1> { producers, consumers };
    [
        Row::new("queue of 1").bounded_queues(1, stream(1, 1)),
        Row::new("queue of 7").bounded_queues(7, stream(1, 1)),
        Row::new("queue of 100,000").bounded_queues(100_000, stream(1, 1)),
        Row::new("queue of 1024, 16x1").bounded_queues(1024, stream(16, 1)),
        Row::new("linked queue of 300, 2x2").linked_bounded_queues(300, stream(2, 2)),
        Row::new("unbounded queue, 1x3").unbounded_queues(stream(1, 3)),
        Row::new("fair hand-off, 3x3").fair_hand_off_queues(stream(3, 3)),
        Row::new("deque, 1x1").deques(stream(1, 1)),
    ]
}
