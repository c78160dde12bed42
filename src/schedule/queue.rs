//! [`TimerQueue`]: a scheduler's [`Tasks`] in a [`DueQueue`], as the [`WorkQueue`] of its pool.

use super::tasks::Tasks;
use super::timers::TimerStorage;
use crate::platform::{Instant, Platform};
use crate::queue::delay::{DeadlineSet, DueQueue, Time};
use crate::queue::{PutError, Storage, TakeError, WorkQueue};
use crate::task::{Job, Runnable};
use crate::wait::{Wait, WaitSet};

/// The work queue of a scheduler, which returns each job only when it is due.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct TimerQueue<P: Platform, F: TimerStorage<P>, const WAITERS: usize> {
    /// The threads that wait for a timer in a static slot, or for a work item.
    pub(super) joiners: WaitSet<P, 1>,
    pub(super) due: DueQueue<Tasks<P, F>, P, WAITERS>,
    pub(super) time: F::Clock,
}

impl<P: Platform, F: TimerStorage<P>, const WAITERS: usize> TimerQueue<P, F, WAITERS> {
    const_fn! {
        pub(super) const fn new(time: F::Clock) -> Self {
            Self { joiners: WaitSet::new(), due: DueQueue::new(Tasks::new()), time }
        }
    }

    pub(super) fn first_deadline(&self) -> Option<Instant> {
        self.due.inspect(|state| state.entries.first_deadline())
    }
}

impl<P: Platform, F: TimerStorage<P>, const WAITERS: usize> WorkQueue<Job<P>, P>
    for TimerQueue<P, F, WAITERS>
{
    #[inline]
    fn offer_job(&self, job: Job<P>, _priority: i32) -> Result<(), PutError<Job<P>>> {
        let now = self.time.now();
        self.due.edit(|state| {
            if state.is_closed {
                return Err(PutError::Closed(job));
            }
            let now = state.observe(now);
            state.entries.add_job(now, job).map_err(PutError::Full)
        })
    }

    #[inline]
    fn poll_job(&self, _worker: usize) -> Result<Job<P>, TakeError> {
        self.due.poll(&self.time)
    }

    fn take_job(&self, _worker: usize, wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        self.due.take(&self.time, wait)
    }

    fn drain_job(&self) -> Option<Job<P>> {
        // The job is unbound from the pool under the lock. Otherwise a worker that joins it would
        // find it bound but not queued, conclude that it is due, and run it.
        self.due.edit(|state| state.entries.storage.drain_first().inspect(|job| job.bind(0)))
    }

    #[cfg(feature = "alloc")]
    fn purge_jobs(&self, is_spent: &dyn Fn(&Job<P>) -> bool) -> usize {
        // The jobs are dropped here, outside the lock.
        self.due.edit(|state| state.entries.storage.purge_jobs(is_spent)).len()
    }

    fn close_jobs(&self) {
        self.due.edit(|state| state.is_closed = true);
    }

    fn queued_jobs(&self) -> usize {
        self.due.inspect(|state| state.entries.len())
    }

    fn has_ready_job(&self) -> bool {
        self.first_deadline().is_some_and(|first| first <= self.time.now())
    }

    fn needs_worker(&self) -> bool {
        self.due.inspect(|state| state.needs_taker())
    }

    fn withdrawn_jobs(&self) -> usize {
        self.due
            .inspect(|state| state.entries.withdrawn.wrapping_add(state.entries.storage.gather()))
    }

    fn is_bounded(&self) -> bool {
        F::Extracted::CAPACITY.is_some()
    }
}
