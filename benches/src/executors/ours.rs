//! corepool's thread pools.

use corepool_std::{Queue, Rejection, ThreadPoolExecutor};

use super::{Executor, Task};

pub fn our_pool(workers: usize, queue: Queue, rejection: Rejection) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder().core_threads(workers);
    builder.queue(queue).rejection(rejection).build().expect("the settings are valid")
}

pub fn default_pool(workers: usize) -> ThreadPoolExecutor {
    corepool_std::executors::fixed(workers).expect("the settings are valid")
}

impl Executor for ThreadPoolExecutor {
    fn execute(&self, task: impl Task<()>) {
        self.execute(task).expect("the pool takes the task");
    }

    fn submit<T: Send + 'static>(&self, task: impl Task<T>) -> impl FnOnce() -> T {
        let handle = self.submit(task).expect("the pool takes the task");
        || handle.join().expect("the task runs")
    }
}
