//! The core's task types on OS threads, and what a task can ask about itself.

use std::time::Duration;

use corepool::platform::Context;
use corepool::wait::{Wait, WaitError};

use crate::Std;

/// A task that has not run yet. Run it, give it to a pool, or drop it to cancel its handle.
#[doc(alias = "Runnable")]
pub type Job = corepool::task::Job<Std>;

/// The one owner of a task's result. Join it or await it. Dropping it lets the task run on.
#[doc(alias = "Future")]
pub type TaskHandle<T> = corepool::task::TaskHandle<T, Std>;

/// Cancels one task from any thread.
pub type Canceller = corepool::task::Canceller<Std>;

/// A pool refused a task, and here it is.
#[doc(alias = "RejectedExecutionException")]
pub type Rejected = corepool::pool::Rejected<Std>;

/// What `submit` returns for a refused task: the [`Rejected`] job, and the handle that waits for it.
pub type SubmitError<T> = corepool::pool::SubmitError<T, Std>;

/// A cloneable way to submit to a pool. It cannot shut the pool down, and does not keep it running.
pub type PoolHandle = corepool::pool::PoolHandle<Std>;

/// Submits tasks so that those with equal keys run one at a time, in order. See a pool's `keyed`.
pub type Keyed<K> = corepool::pool::Keyed<K, Std, std::hash::RandomState>;

/// Whether the task on the calling thread has been asked to stop, by `cancel` or `shutdown_now`.
///
/// ```
/// let pool = corepool_std::executors::single()?;
/// let search = pool.submit(|| (0_u64..).find(|_| corepool_std::is_cancelled()))?;
/// search.cancel();
/// // Either it never started, or it has seen the flag.
/// let _ = search.join();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "isInterrupted")]
#[inline]
pub fn is_cancelled() -> bool {
    Context::is_cancelled::<Std>()
}

/// Sleeps for `duration`, unless the calling task is cancelled first.
///
/// # Errors
///
/// [`WaitError::Cancelled`], if it is.
pub fn sleep(duration: Duration) -> Result<(), WaitError> {
    match Wait::<Std>::timeout(duration).sleep() {
        WaitError::TimedOut => Ok(()),
        cancelled => Err(cancelled),
    }
}
