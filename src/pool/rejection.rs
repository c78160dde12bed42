//! The rejection policies that every pool has: what happens to a job that admission has refused.

use super::engine::{Engine, PoolStorage};
use super::rejected::{Reason, Refusal, Rejected};
use crate::platform::{Context, Intent, Platform};
use crate::sync::Relaxed;
use crate::task::{Abandoned, Job};

/// What a saturated static pool does with a task. For any other policy, handle `Abort`'s error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticRejection {
    /// Hands the task back.
    Abort,
    /// Runs the task on the submitter.
    CallerRuns,
    /// Drops the task.
    Discard,
    /// Drops the oldest queued task to make room.
    DiscardOldest,
}

impl<S, P: Platform, const BYTES: usize, const SLOTS: usize> Engine<S, SLOTS>
where
    S: PoolStorage<Platform = P, Job = Job<P, BYTES>>,
{
    /// Applies `policy` if the pool is saturated. A job that is refused for another reason goes back.
    #[inline(always)]
    pub(super) fn apply_policy(
        &self,
        policy: StaticRejection,
        refusal: Refusal<S::Job>,
        priority: i32,
    ) -> Result<(), Rejected<P, BYTES>> {
        match (policy, refusal.reason) {
            (StaticRejection::CallerRuns, Reason::Saturated) => {
                self.count_rejection();
                self.report(P::catch_panic(|| refusal.task.run()));
            }
            (StaticRejection::Discard, Reason::Saturated) => self.discard(refusal.task),
            (StaticRejection::DiscardOldest, Reason::Saturated) => {
                self.admit_by_evicting(refusal.task, priority).map_err(|it| self.reject(it))?;
            }
            _ => return Err(self.reject(refusal)),
        }
        Ok(())
    }

    /// Admits a job by discarding queued ones. If the queue gives up none, the job is discarded.
    fn admit_by_evicting(&self, mut job: S::Job, priority: i32) -> Result<(), Refusal<S::Job>> {
        loop {
            let victim = self.storage.evict_job(priority);
            let is_last_try = victim.is_none();
            if victim.is_some() {
                self.sub_outstanding(1);
            }
            // The victim is dropped afterwards, since its destructor could take the free room.
            let admitted = self.admit(job, priority);
            if let Some(victim) = victim {
                if !self.kind_of_removed(&victim).is_moved() {
                    self.discard(victim);
                }
                // A shutdown may have been waiting for that job.
                self.try_terminate();
            }
            match admitted {
                Err(Refusal { task, reason: Reason::Saturated }) if is_last_try => {
                    self.discard(task);
                    return Ok(());
                }
                Err(Refusal { task, reason: Reason::Saturated }) => job = task,
                outcome => return outcome,
            }
        }
    }

    fn discard(&self, job: S::Job) {
        self.count_rejection();
        Context::with_intent::<P, _>(Intent::Discarding, || {
            self.abandon(job, Abandoned::Discarded)
        });
    }

    /// Counts a refusal, and makes the error that goes back to the submitter.
    #[inline]
    pub(crate) fn reject(&self, refusal: Refusal<S::Job>) -> Rejected<P, BYTES> {
        self.count_rejection();
        Rejected::new(refusal.task, refusal.reason)
    }

    pub(crate) fn count_rejection(&self) {
        // Relaxed: this is only a statistic.
        self.cold.rejected.fetch_add(1, Relaxed);
    }
}
