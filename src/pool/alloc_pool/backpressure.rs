//! Getting room in a full pool: purging spent jobs, and waiting for a worker to take a job.
//!
//! A job is *spent* if its task was cancelled or has already run. It keeps its place in the queue
//! until a worker pops it or a purge removes it.

use super::storage::AllocEngine;
use crate::platform::Platform;
use crate::pool::rejected::{Reason, Refusal};
use crate::sync::Relaxed;
use crate::task::{self, Job, JobKind, Runnable};
use crate::wait::{Wait, WaitError};

type Admitted<P> = Result<(), Refusal<Job<P>>>;

impl<P: Platform> AllocEngine<P> {
    /// Admits a job, counting the places of spent jobs as room.
    #[inline(always)]
    pub(super) fn admit_or_purge(&self, job: Job<P>, priority: i32) -> Admitted<P> {
        match self.admit(job, priority) {
            Err(Refusal { task, reason: Reason::Saturated }) if self.may_hold_spent_jobs() => {
                self.purge_and_admit(task, priority)
            }
            outcome => outcome,
        }
    }

    #[cold]
    fn purge_and_admit(&self, job: Job<P>, priority: i32) -> Admitted<P> {
        // Even if this purge finds nothing, another may just have made room.
        self.purge();
        self.admit(job, priority)
    }

    /// Removes the spent jobs from the queue, and says how many there were.
    pub(super) fn purge(&self) -> usize {
        // Relaxed, both: the count is a hint. Reading it first means that no later cancel is missed.
        let spent = task::spent_jobs(self.id()).load(Relaxed);
        let purged = self.queue().purge_jobs(&|job| job.kind() == JobKind::Spent);
        self.storage.purged_at.store(spent, Relaxed);
        if purged > 0 {
            self.count_removed(purged);
            self.storage.not_full.wake_all();
            self.try_terminate();
        }
        purged
    }

    #[inline]
    fn may_hold_spent_jobs(&self) -> bool {
        // Relaxed, both: the count is a hint.
        task::spent_jobs(self.id()).load(Relaxed) != self.storage.purged_at.load(Relaxed)
    }

    /// Admits a job that the pool has refused, once there is room. The pool's own threads make one
    /// attempt, as they might otherwise wait for themselves.
    pub(super) fn wait_for_room(
        &self,
        refusal: Refusal<Job<P>>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Admitted<P> {
        if refusal.reason != Reason::Saturated || self.is_own_thread() {
            return Err(refusal);
        }
        let mut held = Some(refusal.task);
        let attempt = || try_admit(&mut held, |job| self.admit_or_purge(job, priority));
        // A queue cannot say whether it has room for more, so each waiter that leaves wakes the next.
        self.storage.not_full.wait(wait, attempt, || true).unwrap_or_else(|why| {
            let reason = match why {
                WaitError::TimedOut => Reason::TimedOut,
                _ => Reason::Cancelled,
            };
            held.map_or(Ok(()), |task| Err(Refusal { task, reason }))
        })
    }
}

/// One attempt of a submitter that waits for room. If the pool is full, the job stays in `held`.
#[inline]
pub(super) fn try_admit<P>(
    held: &mut Option<Job<P>>,
    admit: impl FnOnce(Job<P>) -> Admitted<P>,
) -> Option<Admitted<P>> {
    match admit(held.take()?) {
        Err(Refusal { task, reason: Reason::Saturated }) => {
            *held = Some(task);
            None
        }
        outcome => Some(outcome),
    }
}
