//! [`WorkQueue`]: the interface between a pool and its queue.
//!
//! A *job* is a task in the form in which a queue stores it. A job is *ready* if a worker may run
//! it now. Only a queue with delays holds jobs that are not ready.

use super::error::{PutError, TakeError};
use crate::platform::Platform;
use crate::wait::Wait;

/// The `worker` argument of [`WorkQueue::poll_job`] for a thread that is not a worker.
pub const NO_WORKER: usize = usize::MAX;

/// The queue of a pool. Idle workers wait only inside it, so it may be a hand-off queue, a delay
/// queue or a queue of your own.
///
/// Each change to the queue must be a `SeqCst` write, be followed by a `SeqCst` fence, or be made
/// under a lock that the other methods also take. A wrong implementation can lose tasks or hang,
/// but cannot corrupt memory.
pub trait WorkQueue<T, P: Platform>: Send + Sync {
    /// Adds a job without waiting for room. Priority is smallest first, and 0 for a plain task.
    ///
    /// # Errors
    ///
    /// `Full` or `Closed`. No offer succeeds after [`close_jobs`](Self::close_jobs) has returned.
    fn offer_job(&self, job: T, priority: i32) -> Result<(), PutError<T>>;

    /// [`offer_job`](Self::offer_job), which moves the job out of `job` only if it is accepted. A queue
    /// of large jobs overrides it, to save copies on the stack.
    ///
    /// # Errors
    ///
    /// As for `offer_job`.
    #[inline(always)]
    fn offer_job_from(&self, job: &mut Option<T>, priority: i32) -> Result<(), PutError<()>> {
        offer_from(job, |job| self.offer_job(job, priority))
    }

    /// May spin for a moment while the queue looks full, for a submitter that is willing to wait.
    #[doc(hidden)]
    #[inline]
    fn watch_for_room(&self) {}

    /// Removes the next job that is ready, for the worker in slot `worker`.
    ///
    /// # Errors
    ///
    /// `Empty`, or `Closed` once the queue is closed and holds nothing.
    fn poll_job(&self, worker: usize) -> Result<T, TakeError>;

    /// [`poll_job`](Self::poll_job) into `job`, which is empty. A queue of large jobs overrides it, to
    /// save copies on the stack.
    ///
    /// # Errors
    ///
    /// As for `poll_job`.
    #[inline(always)]
    fn poll_job_into(&self, job: &mut Option<T>, worker: usize) -> Result<(), TakeError> {
        self.poll_job(worker).map(|polled| *job = Some(polled))
    }

    /// Waits for a job, just after [`poll_job`](Self::poll_job) found none.
    ///
    /// It must sleep only in [`Wait::park_unless`], so that the pool can wake it after a resize. It
    /// must call [`Wait::check`] before each sleep, at a point where an offer would already wake
    /// this worker. [`WaitSet::wait`](crate::wait::WaitSet::wait) does both.
    ///
    /// # Errors
    ///
    /// `Closed`, or what `wait` reported.
    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<T, TakeError>;

    /// Removes a job to make room for a new one of this priority: the oldest job, or the least
    /// urgent. `None` means that the new job should be discarded instead.
    fn evict_job(&self, _priority: i32) -> Option<T> {
        self.poll_job(NO_WORKER).ok()
    }

    /// Removes the next job, ready or not, for `shutdown_now`.
    fn drain_job(&self) -> Option<T> {
        self.poll_job(NO_WORKER).ok()
    }

    /// Removes the jobs for which `is_spent` returns true, and returns their number. The other jobs
    /// keep their order. The default removes none.
    fn purge_jobs(&self, _is_spent: &dyn Fn(&T) -> bool) -> usize {
        0
    }

    /// Refuses further offers, lets workers drain the rest, and wakes them all.
    fn close_jobs(&self);

    /// How many jobs wait, ready or not.
    fn queued_jobs(&self) -> usize;

    /// Whether [`poll_job`](Self::poll_job) would find a job. Jobs that are not ready do not count.
    fn has_ready_job(&self) -> bool {
        self.queued_jobs() > 0
    }

    /// Whether a queued job needs an idle core worker to stay instead of timing out. A queue with
    /// delays returns false while another idle worker waits for the first deadline.
    fn needs_worker(&self) -> bool {
        self.queued_jobs() > 0
    }

    /// How many jobs have been removed by a call of their `cancel`, for the pool's statistics.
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

/// Offers the job in `place`, and puts it back if it is refused.
#[inline(always)]
pub(super) fn offer_from<T>(
    place: &mut Option<T>,
    offer: impl FnOnce(T) -> Result<(), PutError<T>>,
) -> Result<(), PutError<()>> {
    place.take().map_or(Ok(()), offer).map_err(|error| {
        let is_closed = matches!(error, PutError::Closed(_));
        *place = Some(error.into_inner());
        if is_closed { PutError::Closed(()) } else { PutError::Full(()) }
    })
}
