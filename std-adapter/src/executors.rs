//! Ready-made pools.
//!
//! None of them bounds its backlog. Where tasks can arrive faster than they finish, use
//! [`ThreadPoolExecutor::builder`] with a bounded [`Queue`].

use crate::{
    BuildError, ForkJoinPool, MAX_THREADS, Queue, ScheduledThreadPoolExecutor, ThreadPoolExecutor,
};

/// A pool of `threads` threads and an unbounded queue.
///
/// For a bounded backlog, use [`ThreadPoolExecutor::builder`] with [`Queue::Array`].
///
/// # Errors
///
/// If `threads` is zero or absurd.
#[doc(alias = "newFixedThreadPool")]
pub fn fixed(threads: usize) -> Result<ThreadPoolExecutor, BuildError> {
    ThreadPoolExecutor::builder().core_threads(threads).max_threads(threads).build()
}

/// A pool that runs one task at a time, in order, from an unbounded queue. It refuses `resize`.
///
/// For a bounded backlog, use [`ThreadPoolExecutor::builder`] with [`Queue::Array`].
///
/// # Errors
///
/// None today. It returns a `Result` as the other pools do.
#[doc(alias = "newSingleThreadExecutor")]
pub fn single() -> Result<ThreadPoolExecutor, BuildError> {
    let mut builder = ThreadPoolExecutor::builder().core_threads(1);
    builder.settings.is_resizable = false;
    builder.build()
}

/// A pool that gives each task an idle thread or a new one. Threads leave after a minute idle.
///
/// To bound the threads, use [`ThreadPoolExecutor::builder`] with [`Queue::Synchronous`] and
/// `max_threads`.
///
/// ```
/// let pool = corepool_std::executors::cached()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// None today. It returns a `Result` as the other pools do.
#[doc(alias = "newCachedThreadPool")]
pub fn cached() -> Result<ThreadPoolExecutor, BuildError> {
    let builder = ThreadPoolExecutor::builder().core_threads(0).max_threads(MAX_THREADS);
    builder.queue(Queue::Synchronous).build()
}

/// A [`ForkJoinPool`] with one worker a CPU, in FIFO mode, for tasks that submit tasks.
///
/// For a bounded backlog, use [`ThreadPoolExecutor::builder`] with [`Queue::Array`](crate::Queue).
///
/// # Errors
///
/// None today. It returns a `Result` as the other pools do.
#[doc(alias = "newWorkStealingPool")]
pub fn work_stealing() -> Result<ForkJoinPool, BuildError> {
    ForkJoinPool::builder().fifo(true).build()
}

/// A scheduler of `threads` threads. With 0, it has one thread only while it has tasks.
///
/// # Errors
///
/// If `threads` is absurd.
#[doc(alias = "newScheduledThreadPool")]
pub fn scheduled(threads: usize) -> Result<ScheduledThreadPoolExecutor, BuildError> {
    ScheduledThreadPoolExecutor::new(threads)
}

/// A scheduler that runs one task at a time. It refuses `resize`.
///
/// # Errors
///
/// None today. It returns a `Result` as the other pools do.
#[doc(alias = "newSingleThreadScheduledExecutor")]
pub fn single_scheduled() -> Result<ScheduledThreadPoolExecutor, BuildError> {
    let mut builder = ScheduledThreadPoolExecutor::builder().core_threads(1);
    builder.settings.is_resizable = false;
    builder.build()
}
