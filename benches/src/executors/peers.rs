//! The other thread pools.

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

use super::{Executor, Task};

type BoxedTask = Box<dyn FnOnce() + Send>;

/// Plain threads that take boxed closures from a crossbeam channel.
pub struct Crossbeam {
    /// Dropped first, which ends the threads.
    pub tasks: Sender<BoxedTask>,
    pub oldest: Receiver<BoxedTask>,
    _workers: Joined,
}

struct Joined(Vec<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|worker| worker.join().expect("no task panics"));
    }
}

impl Crossbeam {
    pub fn unbounded(workers: usize) -> Self {
        Self::on(workers, crossbeam_channel::unbounded())
    }

    pub fn bounded(workers: usize, capacity: usize) -> Self {
        Self::on(workers, crossbeam_channel::bounded(capacity))
    }

    fn on(workers: usize, (tasks, receiver): (Sender<BoxedTask>, Receiver<BoxedTask>)) -> Self {
        let workers = (0..workers).map(|_| {
            let receiver = receiver.clone();
            thread::spawn(move || receiver.iter().for_each(|task| task()))
        });
        Self { tasks, _workers: Joined(workers.collect()), oldest: receiver }
    }
}

impl Executor for Crossbeam {
    fn execute(&self, task: impl Task<()>) {
        self.tasks.send(Box::new(task)).expect("the workers live");
    }

    // This channel costs more to make than a one-shot, but spins before it sleeps.
    fn call<T: Send + 'static>(&self, task: impl Task<T>) -> T {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.execute(move || sender.send(task()).expect("the task is joined"));
        receiver.recv().expect("the task runs")
    }
}

impl Executor for threadpool::ThreadPool {
    fn execute(&self, task: impl Task<()>) {
        self.execute(task);
    }
}

impl Executor for rayon::ThreadPool {
    fn execute(&self, task: impl Task<()>) {
        self.spawn(task);
    }

    fn call<T: Send + 'static>(&self, task: impl Task<T>) -> T {
        self.install(task)
    }
}

pub fn rayon_pool(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(workers).build().expect("rayon starts")
}

/// tokio's pool for blocking tasks, on a runtime that has no other threads.
pub struct Tokio(pub tokio::runtime::Runtime);

impl Tokio {
    pub fn new(workers: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Self(builder.max_blocking_threads(workers).build().expect("tokio starts"))
    }
}

impl Executor for Tokio {
    fn execute(&self, task: impl Task<()>) {
        self.0.spawn_blocking(task);
    }

    fn submit<T: Send + 'static>(&self, task: impl Task<T>) -> impl FnOnce() -> T {
        let handle = self.0.spawn_blocking(task);
        // Cheaper than entering the runtime for each handle.
        || futures_lite::future::block_on(handle).expect("the task runs")
    }
}
