//! The completion service on OS threads.

use std::fmt;
use std::time::Duration;

use corepool::raw;
use corepool::service::{self, Completed};

use super::{Executor, dispatcher};
use crate::{Rejected, Std, WaitError};

/// Names a task of a [`CompletionService`], and can cancel it.
pub type Ticket = service::Ticket<Std>;

/// Submits tasks to an executor, and delivers each one once, as it finishes: also one that panics,
/// is cancelled or is discarded.
///
/// Iterating over it ends when no task is outstanding. Threads can share it. Dropping it lets the
/// tasks run on.
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// let service = pool.completion_service();
/// for n in 1..=3 {
///     service.submit(move || n * n)?;
/// }
/// let mut sum = 0;
/// for completed in &service {
///     sum += completed.result?;
/// }
/// assert_eq!(sum, 14);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ExecutorCompletionService")]
pub struct CompletionService<'a, T>(raw::CompletionService<'a, T, Std>);

impl<'a, T: Send + 'static> CompletionService<'a, T> {
    /// A service with no tasks. Over a [`PoolHandle`](crate::PoolHandle) it borrows nothing.
    pub fn new(executor: impl Executor + 'a) -> Self {
        Self(raw::CompletionService::new(dispatcher(executor)))
    }

    /// Runs `task` on the executor.
    ///
    /// # Errors
    ///
    /// The task, if the executor refuses it. The service will then never deliver it.
    pub fn submit(&self, task: impl FnOnce() -> T + Send + 'static) -> Result<Ticket, Rejected> {
        self.0.submit(task)
    }

    /// Waits for the next task to finish, or gives `None` if none is outstanding.
    ///
    /// Like a `join`, it is not ended by the caller's cancellation flag, and a task of the same pool
    /// may call it, even on one thread.
    pub fn take(&self) -> Option<Completed<T>> {
        self.0.take()
    }

    /// A task that has already finished, if there is one.
    pub fn poll(&self) -> Option<Completed<T>> {
        self.0.poll()
    }

    /// Waits at most `timeout` for the next task to finish, or gives `None` if none is outstanding.
    ///
    /// # Errors
    ///
    /// If the time runs out, or the calling task is cancelled.
    pub fn poll_timeout(&self, timeout: Duration) -> Result<Option<Completed<T>>, WaitError> {
        self.0.poll_timeout(timeout)
    }

    /// How many tasks have been submitted and not yet delivered.
    pub fn outstanding(&self) -> usize {
        self.0.outstanding()
    }

    /// Cancels every outstanding task. Each is still delivered.
    pub fn cancel_all(&self) {
        self.0.cancel_all();
    }

    /// Calls [`take`](Self::take) until no task is outstanding.
    pub fn iter(&self) -> Completions<'_, T> {
        Completions(self)
    }
}

impl<T: Send + 'static> fmt::Debug for CompletionService<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionService").field("outstanding", &self.outstanding()).finish()
    }
}

/// The tasks of a [`CompletionService`], as they finish.
pub struct Completions<'a, T>(&'a CompletionService<'a, T>);

impl<T: Send + 'static> fmt::Debug for Completions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Completions").field(self.0).finish()
    }
}

impl<T: Send + 'static> Iterator for Completions<'_, T> {
    type Item = Completed<T>;

    fn next(&mut self) -> Option<Completed<T>> {
        self.0.take()
    }
}

impl<'a, T: Send + 'static> IntoIterator for &'a CompletionService<'_, T> {
    type Item = Completed<T>;
    type IntoIter = Completions<'a, T>;

    fn into_iter(self) -> Completions<'a, T> {
        self.iter()
    }
}
