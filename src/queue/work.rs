//! The seam between a pool and its queue.

use super::{PutError, TakeError};
use crate::platform::Platform;
use crate::wait::Wait;

/// The slot that [`WorkQueue::poll_job`] is given for a thread that is not a worker.
pub const NO_WORKER: usize = usize::MAX;

/// The queue of a pool. Workers wait only here, so hand-off, delay and your own queues all fit.
///
/// Each change is a `SeqCst` write, is followed by a `SeqCst` fence, or is made under a lock that
/// the other methods take. A wrong implementation can lose tasks or hang, but cannot corrupt memory.
pub trait WorkQueue<T, P: Platform>: Send + Sync {
    /// Adds a job without waiting for room. Priority is smallest first, and 0 for a plain task.
    ///
    /// # Errors
    ///
    /// `Full` or `Closed`. No offer succeeds after [`close_jobs`](Self::close_jobs) has returned.
    fn offer_job(&self, job: T, priority: i32) -> Result<(), PutError<T>>;

    /// Removes the next job that is ready, for the worker in slot `worker`.
    ///
    /// # Errors
    ///
    /// `Empty`, or `Closed` once the queue is closed and holds nothing.
    fn poll_job(&self, worker: usize) -> Result<T, TakeError>;

    /// Waits for a job, just after [`poll_job`](Self::poll_job) found none.
    ///
    /// It sleeps only in [`Wait::park_unless`], which is how a resize wakes it. It calls
    /// [`Wait::check`] before each sleep, at a point where an offer would already reach this worker.
    ///
    /// # Errors
    ///
    /// `Closed`, or what `wait` reported.
    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<T, TakeError>;

    /// Removes the job to give up for a new one of this priority: the oldest, or the least urgent.
    /// `None` means that the new job is the one to give up.
    fn evict_job(&self, _priority: i32) -> Option<T> {
        self.poll_job(NO_WORKER).ok()
    }

    /// Removes the next job, ready or not, for `shutdown_now`.
    fn drain_job(&self) -> Option<T> {
        self.poll_job(NO_WORKER).ok()
    }

    /// Removes the jobs that `is_spent` names, keeps the order of the rest, and says how many went.
    /// The default removes none.
    fn purge_jobs(&self, _is_spent: &dyn Fn(&T) -> bool) -> usize {
        0
    }

    /// Refuses further offers, lets workers drain the rest, and wakes them all.
    fn close_jobs(&self);

    /// How many jobs wait, ready or not.
    fn queued_jobs(&self) -> usize;

    /// Whether [`poll_job`](Self::poll_job) would find a job. A queue that holds jobs back leaves
    /// those out.
    fn has_ready_job(&self) -> bool {
        self.queued_jobs() > 0
    }

    /// Whether a job waits that a core worker must not time out on. A queue that holds jobs back
    /// says no while another idle worker has an alarm set for the first of them.
    fn needs_worker(&self) -> bool {
        self.queued_jobs() > 0
    }

    /// How many jobs have been taken out by their own `cancel`, for the pool's statistics.
    fn withdrawn_jobs(&self) -> usize {
        0
    }

    /// Whether an offer can ever fail with `Full`.
    fn is_bounded(&self) -> bool;

    /// Whether the queue honours priorities.
    fn has_priorities(&self) -> bool {
        false
    }
}
