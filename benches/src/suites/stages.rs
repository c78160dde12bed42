//! Stages beside `CompletableFuture` and tokio, and keyed tasks beside a map of queues.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use corepool_std::{TaskHandle, executors, promise, when_all};
use parking_lot::Mutex;

use crate::executors::{BACKLOG, Crossbeam, Executor, default_pool, rayon_pool};
use crate::harness::{Round, Row, Target};
use crate::tasks::{await_tally, batches, tally};

/// The stages in one chain, and the tasks that are awaited together.
const GROUP: u64 = 1_000;

/// A timeout that is always met.
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn rows(workers: usize) -> Vec<Row> {
    let mut rows = vec![chain(workers), fan_out(workers), met_timeout(workers)];
    rows.extend(
        [(1, "1 key"), (100, "100 keys"), (100_000, "100,000 keys")]
            .map(|(keys, name)| keyed(name, workers, keys)),
    );
    rows
}

/// A row in which tokio runs `group` for each group of values, from a task on one of its workers.
fn stage_row<F>(name: &str, workers: usize, verb: &str, group: fn(Range<u64>) -> F) -> Row
where
    F: Future<Output = u64> + Send + 'static,
{
    Row::new(name)
        .batch(GROUP)
        .target(Target::times_best(2.0))
        .peer("tokio", move |round| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let runtime =
                builder.worker_threads(workers).enable_time().build().expect("tokio starts");
            play(round, |values| runtime.block_on(runtime.spawn(group(values))).expect("it runs"));
        })
        .jdk("ThreadPoolExecutor", format!("stages fixed {workers} {verb} {GROUP}"))
        .jdk("ForkJoinPool", format!("stages stealing {workers} {verb} {GROUP}"))
}

fn play(round: &mut Round, group: impl Fn(Range<u64>) -> u64) {
    round.run(|tasks| batches(1..tasks + 1, GROUP).map(&group).sum());
}

fn join<T>(handle: TaskHandle<T>) -> T {
    handle.join().expect("the task runs")
}

/// The whole chain is built before its first stage is ready.
fn chain(workers: usize) -> Row {
    let in_tokio = |values: Range<u64>| async {
        let (start, started) = tokio::sync::oneshot::channel();
        let head = tokio::spawn(async { started.await.expect("it is sent") });
        let last = values.fold(head, |sum: tokio::task::JoinHandle<u64>, value| {
            tokio::spawn(async move { sum.await.expect("it runs") + value })
        });
        start.send(0).expect("the head waits");
        last.await.expect("it runs")
    };
    stage_row("a chain of 1,000 stages", workers, "chain", in_tokio).ours("", move |round| {
        let pool = default_pool(workers);
        play(round, |values| {
            let (start, head) = promise();
            let last = values.fold(head, |sum, value| sum.then(&pool, move |sum| sum + value));
            start.set(0);
            join(last)
        });
    })
}

fn fan_out(workers: usize) -> Row {
    let in_tokio = |values: Range<u64>| async {
        let mut sum = 0;
        for task in Vec::from_iter(values.map(|value| tokio::spawn(async move { value }))) {
            sum += task.await.expect("it runs");
        }
        sum
    };
    stage_row("when_all of 1,000", workers, "all", in_tokio).ours("", move |round| {
        let pool = default_pool(workers);
        let submit = |value| pool.submit(move || value).expect("there is room");
        play(round, |values| join(when_all(values.map(submit))).into_iter().sum());
    })
}

fn met_timeout(workers: usize) -> Row {
    let in_tokio = |values: Range<u64>| async {
        let limited = |value| tokio::time::timeout(TIMEOUT, tokio::spawn(async move { value }));
        let mut sum = 0;
        for task in Vec::from_iter(values.map(limited)) {
            sum += task.await.expect("it is in time").expect("it runs");
        }
        sum
    };
    stage_row("a task with a met timeout", workers, "timeout", in_tokio).ours("", move |round| {
        let (pool, timers) = (default_pool(workers), executors::scheduled(1).expect("it starts"));
        let limited =
            |value| pool.submit(move || value).expect("there is room").timeout(&timers, TIMEOUT);
        play(round, |values| Vec::from_iter(values.map(limited)).into_iter().map(join).sum());
    })
}

fn keyed(name: &str, workers: usize, keys: u64) -> Row {
    Row::new(format!("keyed tasks, {name}"))
        .target(Target::times_best(2.0))
        .ours("", move |round| {
            let pool = default_pool(workers);
            let keyed = pool.keyed(BACKLOG as usize).expect("the limit is valid");
            play_keyed(round, |value| {
                keyed.execute(value % keys, move || tally(value)).expect("there is room");
            });
        })
        .peer("parking_lot on crossbeam", move |round| {
            let (pool, queues) = (Crossbeam::unbounded(workers), Queues::default());
            play_keyed(round, |value| enqueue(&pool, &queues, value % keys, value));
        })
        .peer("parking_lot on rayon", move |round| {
            let (pool, queues) = (rayon_pool(workers), Queues::default());
            play_keyed(round, |value| enqueue(&pool, &queues, value % keys, value));
        })
}

fn play_keyed(round: &mut Round, execute: impl Fn(u64)) {
    let run = |values: Range<u64>| {
        let tasks = values.end - values.start;
        values.for_each(&execute);
        await_tally(tasks)
    };
    round.run(|tasks| batches(1..tasks + 1, BACKLOG).map(run).sum());
}

/// The tasks that wait behind the running one, for each key that has a task.
type Queues = Arc<Mutex<HashMap<u64, VecDeque<Box<dyn FnOnce() + Send>>>>>;

/// The usual way by hand. It has the easier job: no limit, and a busy key keeps its worker.
fn enqueue(pool: &impl Executor, queues: &Queues, key: u64, value: u64) {
    let task = move || tally(value);
    match queues.lock().entry(key) {
        Entry::Occupied(mut queue) => return queue.get_mut().push_back(Box::new(task)),
        Entry::Vacant(place) => place.insert(VecDeque::new()),
    };
    let queues = Arc::clone(queues);
    pool.execute(move || {
        task();
        while let Some(next) = dequeue(&queues, key) {
            next();
        }
    });
}

fn dequeue(queues: &Queues, key: u64) -> Option<Box<dyn FnOnce() + Send>> {
    let mut queues = queues.lock();
    let Entry::Occupied(mut queue) = queues.entry(key) else { unreachable!("the key is running") };
    queue.get_mut().pop_front().or_else(|| queue.remove().pop_front())
}
