//! The rest of the executor service, each call beside its nearest peer.

use std::ops::Range;

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::executors::{
    Crossbeam, Load, Submit, Tokio, Workload, default_pool, rayon_pool, tiny_tasks,
};
use crate::harness::{Round, Row, Target};
use crate::tasks::{await_tally, batches, sum_up_to, tally};

/// The tasks in one call of `invoke_all`, or awaited together.
const GROUP: u64 = 1_000;

/// How far `map` reads ahead.
const IN_FLIGHT: usize = 4_096;

pub fn rows(workers: usize) -> Vec<Row> {
    vec![
        invoke_all(workers),
        map(workers),
        scope(workers),
        block(workers),
        awaiting("await, one at a time", workers, 1),
        awaiting("submit 1,000, then await all", workers, GROUP),
    ]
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

/// rayon has the easier job: its bridge does not keep the order.
fn map(workers: usize) -> Row {
    Row::new("map over an iterator")
        .target(Target::times(2.0, "rayon"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            round.run(|items| pool.map(0..items, IN_FLIGHT, |n| n + 1).flatten().sum());
        })
        .peer("rayon par_bridge", move |round| {
            let pool = rayon_pool(workers);
            round.run(|items| pool.install(|| (0..items).par_bridge().map(|n| n + 1).sum()));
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
}

fn block(workers: usize) -> Row {
    let tiny = tiny_tasks(Load::FLOOD);
    Row::new("Block on a queue of 1024")
        .target(Target::times(2.0, "crossbeam"))
        .blocking_pools(workers, 1024, tiny)
}

fn awaiting(name: &str, workers: usize, group: u64) -> Row {
    Row::new(name)
        .batch(group)
        .target(Target::times(2.0, "tokio"))
        .ours("", move |round| {
            let pool = default_pool(workers);
            play_awaiting(round, group, |value| pool.submit(move || value).expect("there is room"));
        })
        .peer("tokio", move |round| {
            let pool = Tokio::new(workers);
            play_awaiting(round, group, |value| pool.0.spawn_blocking(move || value));
        })
}

/// Submits groups of tasks and awaits them, from a task on a tokio runtime with one thread.
fn play_awaiting<H, E>(round: &mut Round, group: u64, submit: impl Fn(u64) -> H)
where
    H: Future<Output = Result<u64, E>>,
    E: std::fmt::Debug,
{
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("tokio starts");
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
