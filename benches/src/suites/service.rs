//! The rest of the executor service, each call beside its nearest peer.

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use corepool_std::{ForkJoinPool, PoolHandle, Queue};
use rayon::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::executors::{
    Crossbeam, Load, Submit, Tokio, Workload, default_pool, rayon_pool, tiny_tasks,
};
use crate::harness::{Round, Row, Target};
use crate::tasks::{Work, await_tally, batches, sum_up_to, tally};

/// The tasks in one call of `invoke_all`, or awaited together.
const GROUP: u64 = 1_000;

/// How far `map` reads ahead.
const IN_FLIGHT: usize = 4_096;

pub fn rows(workers: usize) -> Vec<Row> {
    let [none, short] = [0, 5].map(|micros| Work::lasting(Duration::from_micros(micros)));
    let [on_thread_pool, on_fork_join] = nested_joins(workers);
    vec![
        invoke_all(workers),
        map("map over an iterator", workers, |n| n + 1),
        map("map of 5 µs items", workers, move |n| after(short, n + 1)).work_dominates(),
        scope(workers),
        block(workers),
        on_thread_pool,
        on_fork_join,
        awaiting("await, one at a time", workers, 1, none),
        awaiting("await 5 µs tasks, one at a time", workers, 1, short),
        awaiting("submit 1,000, then await all", workers, GROUP, none),
    ]
}

/// Does `work`, if there is any, and returns `value`.
fn after(work: Work, value: u64) -> u64 {
    if work.steps > 0 {
        work.run();
    }
    value
}

fn invoke_all(workers: usize) -> Row {
    let load = Load { batch: GROUP, ..Load::FLOOD };
    let in_java = |pool| format!("pool {pool} {workers} {}", load.in_java("invokeAll"));
    Row::new("invoke_all of 1,000")
        .batch(GROUP)
        .target(Target::times(2.0, "JDK"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            let sum_of = |values: Range<u64>| {
                let results = pool.invoke_all(values.map(|value| move || value));
                results.expect("there is room").into_iter().flatten().sum::<u64>()
            };
            round.run(|tasks| batches(1..tasks + 1, GROUP).map(sum_of).sum());
        })
        .peer("crossbeam", move |round| {
            Submit::<1>(load).play(round, &Crossbeam::unbounded(workers));
        })
        .jdk("ThreadPoolExecutor", in_java("fixed"))
        .jdk("ForkJoinPool", in_java("stealing"))
}

/// Every contestant reads its input as a stream. rayon's bridges have the easier job, because they do
/// not keep the order.
fn map(name: &str, workers: usize, f: impl Fn(u64) -> u64 + Copy + Send + Sync + 'static) -> Row {
    /// The items, in vectors of `size`.
    fn chunks(items: u64, size: usize) -> impl Iterator<Item = Vec<u64>> {
        batches(0..items, size as u64).map(|values| values.map(black_box).collect())
    }
    Row::new(name)
        .target(Target::times(2.0, "rayon"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            round.run(|items| pool.map((0..items).map(black_box), IN_FLIGHT, f).flatten().sum());
        })
        .peer("rayon par_bridge", move |round| {
            let pool = rayon_pool(workers);
            round.run(|items| pool.install(|| (0..items).map(black_box).par_bridge().map(f).sum()));
        })
        .peer("rayon par_bridge of chunks", move |round| {
            let (pool, size) = (rayon_pool(workers), IN_FLIGHT / workers.min(IN_FLIGHT));
            let sum_of = |chunk: Vec<u64>| chunk.into_iter().map(f).map(black_box).sum::<u64>();
            round.run(|items| pool.install(|| chunks(items, size).par_bridge().map(sum_of).sum()));
        })
        .peer("rayon par_iter of chunks", move |round| {
            let pool = rayon_pool(workers);
            let in_order = |chunk: Vec<u64>| chunk.into_par_iter().map(f).collect::<Vec<_>>();
            round.run(|items| pool.install(|| chunks(items, IN_FLIGHT).flat_map(in_order).sum()));
        })
}

fn scope(workers: usize) -> Row {
    const TASKS: u64 = 10_000;
    fn spawn_all(scope: &rayon::Scope<'_>) {
        (1..=TASKS).for_each(|value| scope.spawn(move |_| tally(value)));
    }
    fn play(round: &mut Round, whole_scope: impl Fn()) {
        round.repeat(|| {
            whole_scope();
            await_tally(TASKS)
        });
    }
    Row::new("scope with 10,000 tasks")
        .each_job(TASKS, || sum_up_to(TASKS))
        .target(Target::times(2.0, "rayon"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            play(round, || {
                pool.scope(|s| (1..=TASKS).try_for_each(|value| s.execute(move || tally(value))))
                    .expect("there is room");
            });
        })
        .peer("rayon scope", move |round| {
            let pool = rayon_pool(workers);
            play(round, || pool.scope(spawn_all));
        })
        .peer("rayon in_place_scope", move |round| {
            let pool = rayon_pool(workers);
            play(round, || pool.in_place_scope(spawn_all));
        })
        .jdk("ForkJoinPool", format!("forkjoin {workers} scope {TASKS}"))
}

fn block(workers: usize) -> Row {
    let tiny = tiny_tasks(Load::FLOOD);
    Row::new("Block on a queue of 1024").target(Target::times(2.0, "crossbeam")).blocking_pools(
        workers,
        Queue::Array,
        1024,
        tiny,
    )
}

/// A task submits subtasks to its own pool, and joins each. Like is set against like, since a
/// fork/join worker runs such a subtask itself, and a thread pool's worker gives it to another thread.
fn nested_joins(workers: usize) -> [Row; 2] {
    fn play(round: &mut Round, pool: &PoolHandle) {
        let join_each = |tasks| {
            let own = PoolHandle::current().expect("this is a worker");
            (1..=tasks).map(|value| own.submit(move || value).unwrap().join().unwrap()).sum()
        };
        round.run(|tasks| pool.submit(move || join_each(tasks)).unwrap().join().unwrap());
    }
    // With one worker the JDK's pool would deadlock.
    let threads = workers.max(2);
    [
        Row::new("submit and join from a thread pool's worker")
            .ours("", move |round| play(round, &default_pool(threads).handle()))
            .alternative("one worker", |round| play(round, &default_pool(1).handle()))
            .jdk("ThreadPoolExecutor", format!("nested fixed {threads}")),
        Row::new("submit and join from a fork/join worker")
            .ours("", move |round| play(round, &ForkJoinPool::new(workers).unwrap().handle()))
            .jdk("ForkJoinPool", format!("nested stealing {workers}")),
    ]
}

fn awaiting(name: &str, workers: usize, group: u64, work: Work) -> Row {
    Row::new(name)
        .batch(group)
        .target(Target::times(2.0, "tokio"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            let submit = |value| pool.submit(move || after(work, value)).expect("there is room");
            play_awaiting(round, group, submit);
        })
        .peer("tokio spawn_blocking", move |round| {
            let pool = Tokio::new(workers);
            play_awaiting(round, group, |value| pool.0.spawn_blocking(move || after(work, value)));
        })
        .peer("tokio spawn", move |round| {
            let pool = multi_thread(workers);
            play_awaiting(round, group, |value| pool.spawn(async move { after(work, value) }));
        })
}

fn multi_thread(workers: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(workers).build().expect("tokio starts")
}

/// Submits groups of tasks and awaits them, from a task on a tokio runtime with one thread.
fn play_awaiting<H, E>(round: &mut Round, group: u64, submit: impl Fn(u64) -> H)
where
    H: Future<Output = Result<u64, E>>,
    E: std::fmt::Debug,
{
    let runtime = Builder::new_current_thread().build().expect("tokio starts");
    let mut handles = Vec::new();
    round.run(|tasks| {
        runtime.block_on(async {
            let mut sum = 0;
            for values in batches(1..tasks + 1, group) {
                handles.extend(values.map(&submit));
                for handle in handles.drain(..) {
                    sum += handle.await.expect("the task runs");
                }
            }
            sum
        })
    });
}
