//! Round trips and floods on pools, alone or against a rival pool.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use corepool_std::ForkJoinPool;

use crate::executors::{
    Crossbeam, Executor, Load, Task, Tokio, Workload, default_pool, rayon_pool, tiny_tasks,
};
use crate::harness::{Round, Row, Sample};
use crate::tasks::Work;

/// What competes with a contestant's pool.
#[derive(Clone, Copy, PartialEq)]
pub enum Rival {
    None,
    /// A second pool of the same kind and size, whose client submits batches and joins them.
    SameKind,
}

/// What is measured on a pool.
#[derive(Clone, Copy)]
enum Trial {
    /// The time of each call of a tiny task, with this pause between two calls.
    Calls(Duration),
    Flood,
}

#[derive(Clone, Copy)]
struct Contest {
    workers: usize,
    rival: Rival,
    trial: Trial,
}

impl Contest {
    fn on<P: Executor>(self, build: fn(usize) -> P) -> impl Fn(&mut Round) {
        move |round| {
            // Relaxed, both accesses: the flag publishes nothing.
            let is_over = &AtomicBool::new(false);
            thread::scope(|scope| {
                if self.rival == Rival::SameKind {
                    scope.spawn(move || keep_busy(&build(self.workers), self.workers, is_over));
                }
                let pool = build(self.workers);
                match self.trial {
                    Trial::Flood => tiny_tasks(Load::FLOOD).play(round, &pool),
                    Trial::Calls(pause) => round.run_sampled(&mut |calls| {
                        Sample::of_each_call(calls, pause, |value| pool.call(move || value))
                    }),
                }
                is_over.store(true, Relaxed);
            });
        }
    }

    /// Adds the pools whose idle workers sleep on a condition variable at once.
    fn sleeping_peers(self, row: Row) -> Row {
        row.peer("threadpool", self.on(threadpool::ThreadPool::new))
            .peer("tokio", self.on(Tokio::new))
    }

    fn thread_pools(self, name: &str) -> Row {
        let row = Row::new(name).ours("", self.on(default_pool));
        self.sleeping_peers(row).peer("crossbeam", self.on(Crossbeam::unbounded))
    }
}

/// Gives each worker about a millisecond of work at a time, until `is_over`.
fn keep_busy(pool: &impl Executor, workers: usize, is_over: &AtomicBool) {
    let work = Work::lasting(Duration::from_micros(50));
    while !is_over.load(Relaxed) {
        let joins: Vec<_> = (0..workers * 20).map(|_| pool.submit(move || work.run())).collect();
        joins.into_iter().for_each(|join| join());
    }
}

pub fn submit(name: &str, workers: usize, rival: Rival, pause: Duration) -> Row {
    Contest { workers, rival, trial: Trial::Calls(pause) }.thread_pools(name)
}

pub fn flood(workers: usize, rival: Rival) -> Row {
    Contest { workers, rival, trial: Trial::Flood }.thread_pools("execute")
}

pub fn invoke(workers: usize, rival: Rival) -> Row {
    let contest = Contest { workers, rival, trial: Trial::Calls(Duration::ZERO) };
    let build = |workers| ForkJoinPool::new(workers).expect("the size is valid");
    let row = Row::new("invoke").ours("", contest.on(build)).peer("rayon", contest.on(rayon_pool));
    contest.sleeping_peers(row)
}

impl Executor for ForkJoinPool {
    fn execute(&self, task: impl Task<()>) {
        self.execute(task).expect("the pool takes the task");
    }

    fn submit<T: Send + 'static>(&self, task: impl Task<T>) -> impl FnOnce() -> T {
        let handle = self.submit(task).expect("the pool takes the task");
        || handle.join().expect("the task runs")
    }

    fn call<T: Send + 'static>(&self, task: impl Task<T>) -> T {
        self.invoke(|_| task())
    }
}
