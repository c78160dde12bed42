//! The pools and tasks that these tests share.

use corepool_std::{
    AsPool, ExecutorService, ForkJoinPool, Queue, Rejection, Std, ThreadPoolExecutor, executors,
};

use crate::support::Gate;

pub trait AnyPool: ExecutorService + AsPool<Std> {}

impl<T: ExecutorService + AsPool<Std>> AnyPool for T {}

/// One pool of each kind, and a fork/join pool that cannot replace a blocked worker.
pub fn every_kind(threads: usize) -> [Box<dyn AnyPool>; 4] {
    let fork_join = || ForkJoinPool::builder().parallelism(threads);
    [
        Box::new(executors::fixed(threads).unwrap()),
        Box::new(executors::scheduled(threads).unwrap()),
        Box::new(fork_join().build().unwrap()),
        Box::new(fork_join().max_spare_threads(0).build().unwrap()),
    ]
}

/// A pool whose only thread waits at the gate.
pub fn held(queue: Queue, rejection: Rejection) -> (ThreadPoolExecutor, Gate) {
    let builder = ThreadPoolExecutor::builder().core_threads(1).queue(queue).rejection(rejection);
    let (pool, gate) = (builder.build().unwrap(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (pool, gate)
}
