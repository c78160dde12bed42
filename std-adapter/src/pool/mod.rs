//! `ThreadPoolExecutor` on OS threads.

mod builder;
mod queue;

use std::time::Duration;

pub use builder::ThreadPoolBuilder;
use corepool::raw::ThreadPool;
pub use queue::Queue;

use crate::every_pool::every_pool;
use crate::{BuildError, Rejected, Settings, Std, SubmitError, TaskHandle};

/// What a saturated pool does with a task.
#[doc(alias = "RejectedExecutionHandler")]
pub type Rejection = corepool::pool::Rejection<Std>;

/// The pool, as a rejection handler sees it.
pub type PoolView<'a> = corepool::pool::PoolView<'a, Std>;

/// A pool of threads with a queue, and a policy for when both are full.
///
/// A new task starts a core thread, else waits in the queue, else starts an extra thread, else goes
/// to the [`Rejection`] policy.
///
/// Dropping the pool shuts it down, finishes the queue and joins the threads. On one of its own
/// threads, dropping it does not wait.
///
/// ```
/// use corepool_std::{Queue, Rejection, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder()
///     .core_threads(2)
///     .max_threads(8)
///     .queue(Queue::Array(1024))
///     .rejection(Rejection::CallerRuns)
///     .build()?;
///
/// pool.execute(|| println!("fire and forget"))?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ThreadPoolExecutor {
    pub(crate) pool: ThreadPool<Std>,
}

every_pool!(ThreadPoolExecutor);

impl ThreadPoolExecutor {
    /// A builder with the default settings: one thread a CPU, and an unbounded queue.
    pub fn builder() -> ThreadPoolBuilder {
        ThreadPoolBuilder::default()
    }

    /// Like [`execute`](Self::execute), but never applies the rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if there is no place for it now.
    #[inline]
    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.pool.try_execute(task)
    }

    /// Like [`try_execute`](Self::try_execute), with a handle to the result.
    ///
    /// # Errors
    ///
    /// The task, if there is no place for it now.
    #[inline]
    pub fn try_submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.pool.try_submit(task)
    }

    /// Like [`try_execute`](Self::try_execute), but waits at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// The task, if no room came free. The pool's own workers do not wait for a limited time.
    pub fn execute_timeout(
        &self,
        task: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected> {
        self.pool.execute_timeout(task, timeout)
    }

    /// Like [`execute_timeout`](Self::execute_timeout), with a handle to the result.
    ///
    /// # Errors
    ///
    /// The task, if no room came free.
    pub fn submit_timeout<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.pool.submit_timeout(task, timeout)
    }

    /// [`submit`](Self::submit) with a priority. The smallest runs first, ties run in arrival order,
    /// and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute), and if the pool's queue has no priorities.
    pub fn submit_with_priority<T: Send + 'static>(
        &self,
        priority: i32,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.pool.submit_with_priority(priority, task)
    }

    /// [`execute`](Self::execute) with a priority, as in [`submit_with_priority`](Self::submit_with_priority).
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute), and if the pool's queue has no priorities.
    pub fn execute_with_priority(
        &self,
        priority: i32,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected> {
        self.pool.execute_with_priority(priority, task)
    }

    /// Sets the capacity of a [`Queue::LinkedBounded`].
    ///
    /// A larger one lets waiting submitters in at once. Under a smaller one the queued tasks stay, and
    /// the pool is full until enough of them have started.
    ///
    /// # Errors
    ///
    /// If the pool has another kind of queue, or could not have been built with this capacity.
    pub fn set_queue_capacity(&self, capacity: usize) -> Result<(), BuildError> {
        self.pool.set_queue_capacity(capacity)
    }

    /// Sets both sizes. No running task is disturbed.
    ///
    /// A larger core starts workers for the backlog at once. Workers above a smaller core leave
    /// after the keep-alive, and those above a smaller maximum as soon as their task ends.
    ///
    /// # Errors
    ///
    /// If the pool could not have been built with these sizes. It then keeps its old ones.
    #[doc(alias = "setCorePoolSize", alias = "setMaximumPoolSize")]
    pub fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), BuildError> {
        self.pool.resize(core_threads, max_threads)
    }

    /// Sets how long a worker beyond the core may be idle, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is zero while core workers time out.
    #[doc(alias = "setKeepAliveTime")]
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), BuildError> {
        self.pool.set_keep_alive(keep_alive)
    }

    /// Sets whether core workers time out, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is turned on while the keep-alive is zero.
    #[doc(alias = "allowCoreThreadTimeOut")]
    pub fn set_core_timeout(&self, core_timeout: bool) -> Result<(), BuildError> {
        self.pool.set_core_timeout(core_timeout)
    }

    /// The sizes and timeouts in force.
    #[doc(alias = "getCorePoolSize", alias = "getMaximumPoolSize")]
    pub fn settings(&self) -> Settings {
        self.pool.settings()
    }

    /// Starts all core threads now, and says how many that was.
    #[doc(alias = "prestartAllCoreThreads")]
    pub fn prestart(&self) -> usize {
        self.pool.prestart(usize::MAX)
    }

    /// Starts one core thread now, unless all are running, and says whether it did.
    #[doc(alias = "prestartCoreThread")]
    pub fn prestart_one(&self) -> bool {
        self.pool.prestart(1) == 1
    }

    /// Removes the queue's entries of tasks that were cancelled or have already run, and says how many.
    ///
    /// The rest keep their order. The pool also does this by itself, and such entries block no task.
    pub fn purge(&self) -> usize {
        self.pool.purge()
    }
}
