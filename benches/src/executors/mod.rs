//! Thread pools behind one interface, and the workloads that run on any of them.

mod ours;
mod peers;
mod workloads;

use corepool_std::{Queue, Rejection};

pub use ours::{default_pool, our_pool};
pub use peers::{Crossbeam, Tokio, rayon_pool};
pub use workloads::{Execute, Load, Submit, tasks_lasting, tiny_tasks};

use crate::harness::{Round, Row};

pub trait Task<T>: FnOnce() -> T + Send + 'static {}

impl<T, F: FnOnce() -> T + Send + 'static> Task<T> for F {}

pub trait Executor: Sync {
    fn execute(&self, task: impl Task<()>);

    /// Returns what joins the task. A pool with no handles gets a one-shot channel.
    fn submit<T: Send + 'static>(&self, task: impl Task<T>) -> impl FnOnce() -> T {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || sender.send(task()).expect("the task is joined"));
        || receiver.recv().expect("the task runs")
    }

    /// Runs a task in the pool and waits for it.
    fn call<T: Send + 'static>(&self, task: impl Task<T>) -> T {
        self.submit(task)()
    }
}

pub trait Workload: Copy + 'static {
    /// Runs so many tasks on `pool`, and returns their checksum.
    fn run(self, pool: &impl Executor, tasks: u64) -> u64;

    /// The same workload in the words of `java/Pools.java`.
    fn in_java(self) -> String;

    fn play(self, round: &mut Round, pool: &impl Executor) {
        round.run(|tasks| self.run(pool, tasks));
    }
}

/// The most tasks that a workload has waiting at once.
pub const BACKLOG: u64 = 48_000;

impl Row {
    /// Adds the other pools that are the best peer in some row.
    pub fn leading_pools(self, workers: usize, workload: impl Workload) -> Self {
        let in_java = |pool| format!("pool {pool} {workers} {}", workload.in_java());
        self.peer("crossbeam", move |round| workload.play(round, &Crossbeam::unbounded(workers)))
            .peer("rayon", move |round| workload.play(round, &rayon_pool(workers)))
            .jdk("ThreadPoolExecutor", in_java("fixed"))
            .jdk("ForkJoinPool", in_java("stealing"))
    }

    /// Adds the pools that can make a producer wait for room.
    pub fn blocking_pools(
        self,
        workers: usize,
        queue: fn(usize) -> Queue,
        capacity: usize,
        workload: impl Workload,
    ) -> Self {
        let in_java = format!("pool blocking {workers} {capacity} {}", workload.in_java());
        self.ours("", waiting_for_room(workers, queue, capacity, workload))
            .peer("crossbeam bounded", move |round| {
                workload.play(round, &Crossbeam::bounded(workers, capacity));
            })
            .jdk("ThreadPoolExecutor", in_java)
    }

    /// Adds every pool. The bounded ones hold the whole backlog, as the unbounded ones do.
    pub fn all_pools(self, workers: usize, workload: impl Workload) -> Self {
        let capacity = BACKLOG as usize + 1024;
        self.ours("Linked", move |round| workload.play(round, &default_pool(workers)))
            .ours("Array", waiting_for_room(workers, Queue::Array, capacity, workload))
            .alternative("LockFree", waiting_for_room(workers, Queue::LockFree, capacity, workload))
            .leading_pools(workers, workload)
            .peer("crossbeam bounded", move |round| {
                workload.play(round, &Crossbeam::bounded(workers, capacity));
            })
            .peer("threadpool", move |round| {
                workload.play(round, &threadpool::ThreadPool::new(workers));
            })
            .peer("tokio", move |round| workload.play(round, &Tokio::new(workers)))
    }
}

fn waiting_for_room(
    workers: usize,
    queue: fn(usize) -> Queue,
    capacity: usize,
    workload: impl Workload,
) -> impl Fn(&mut Round) {
    move |round| workload.play(round, &our_pool(workers, queue(capacity), Rejection::Block))
}
