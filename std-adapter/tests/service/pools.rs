//! The pools and tasks that these tests share.

use corepool_std::{
    ExecutorService, ForkJoinPool, Queue, Rejection, ThreadPoolBuilder, ThreadPoolExecutor,
    executors,
};

use crate::support::{Counter, Gate, LONG};

/// Each kind of queue that can be full.
pub const BOUNDED: [Queue; 6] = [
    Queue::Array(1),
    Queue::LinkedBounded(2),
    Queue::LockFree(2),
    Queue::PriorityBounded(1),
    Queue::Synchronous,
    Queue::SynchronousFair,
];

/// One pool of each kind.
pub fn every_kind(threads: usize) -> [Box<dyn ExecutorService>; 3] {
    [
        Box::new(executors::fixed(threads).unwrap()),
        Box::new(executors::scheduled(threads).unwrap()),
        Box::new(
            ForkJoinPool::builder().parallelism(threads).max_spare_threads(0).build().unwrap(),
        ),
    ]
}

pub fn one_thread(queue: Queue, rejection: Rejection) -> ThreadPoolBuilder {
    ThreadPoolExecutor::builder().core_threads(1).queue(queue).rejection(rejection)
}

/// A pool whose only thread waits at the gate.
pub fn held(queue: Queue, rejection: Rejection) -> (ThreadPoolExecutor, Gate) {
    let (pool, gate) = (one_thread(queue, rejection).build().unwrap(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (pool, gate)
}

/// Like [`held`], with a full queue.
pub fn saturated(queue: Queue) -> (ThreadPoolExecutor, Gate) {
    let (pool, gate) = held(queue, Rejection::Abort);
    while pool.try_execute(|| {}).is_ok() {}
    (pool, gate)
}

/// A pool, and the count of the panics that reach its handler.
pub fn counting_panics(threads: usize) -> (ThreadPoolExecutor, Counter) {
    let panics = Counter::default();
    let count = panics.task();
    let builder = ThreadPoolExecutor::builder().core_threads(threads).on_panic(move |_| count());
    (builder.build().unwrap(), panics)
}

/// Blocks until the calling task is cancelled.
pub fn until_cancelled() {
    corepool_std::sleep(LONG).expect_err("the task was never cancelled");
}

pub type Task<T> = Box<dyn FnOnce() -> T + Send>;
