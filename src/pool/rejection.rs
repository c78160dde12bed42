//! The rejection policies that every pool has: what happens to a job that admission has refused.

use super::engine::{Engine, PoolStorage};
use super::rejected::{Reason, Rejected};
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
    /// Applies `policy` if the pool is saturated. A job that is refused for another reason stays in
    /// `job`. `evict` takes a job out of the queue, for `DiscardOldest`.
    #[inline(always)]
    pub(super) fn apply_policy(
        &self,
        policy: StaticRejection,
        job: &mut Option<S::Job>,
        reason: Reason,
        priority: i32,
        evict: impl Fn() -> Option<S::Job>,
    ) -> Result<(), Reason> {
        match (policy, reason) {
            (StaticRejection::CallerRuns, Reason::Saturated) => {
                self.count_rejection();
                self.report(P::catch_panic(|| job.take().into_iter().for_each(Job::run)));
            }
            (StaticRejection::Discard, Reason::Saturated) => self.discard(job),
            (StaticRejection::DiscardOldest, Reason::Saturated) => {
                return self
                    .admit_by_evicting(job, priority, evict)
                    .inspect_err(|_| self.count_rejection());
            }
            _ => {
                self.count_rejection();
                return Err(reason);
            }
        }
        Ok(())
    }

    /// Admits a job by discarding queued ones. If the queue gives up none, the job is discarded.
    fn admit_by_evicting(
        &self,
        job: &mut Option<S::Job>,
        priority: i32,
        evict: impl Fn() -> Option<S::Job>,
    ) -> Result<(), Reason> {
        loop {
            let mut victim = evict();
            let is_last_try = victim.is_none();
            if !is_last_try {
                self.sub_outstanding(1);
            }
            // The victim is dropped afterwards, since its destructor could take the free room.
            let admitted = self.admit(job, priority);
            if let Some(evicted) = &victim {
                if !self.kind_of_removed(evicted).is_moved() {
                    self.discard(&mut victim);
                }
                // A shutdown may have been waiting for that job.
                self.try_terminate();
            }
            match admitted {
                Err(Reason::Saturated) if is_last_try => {
                    self.discard(job);
                    return Ok(());
                }
                Err(Reason::Saturated) => {}
                outcome => return outcome,
            }
        }
    }

    #[inline]
    fn discard(&self, job: &mut Option<S::Job>) {
        self.count_rejection();
        Context::with_intent::<P, _>(Intent::Discarding, || {
            job.take().into_iter().for_each(|job| self.abandon(job, Abandoned::Discarded));
        });
    }

    /// Lends `job` to `admit`. If that refuses it, this counts the refusal and hands the job back.
    #[inline(always)]
    pub(crate) fn or_reject(
        &self,
        job: S::Job,
        admit: impl FnOnce(&mut Option<S::Job>) -> Result<(), Reason>,
    ) -> Result<(), Rejected<P, BYTES>> {
        let job = &mut Some(job);
        admit(job).or_else(|reason| self.reject(job, reason))
    }

    /// Counts a refusal, and moves the job to the error that goes back to the submitter.
    #[inline]
    pub(crate) fn reject(
        &self,
        job: &mut Option<S::Job>,
        reason: Reason,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.count_rejection();
        Rejected::take_from(job, reason)
    }

    pub(crate) fn count_rejection(&self) {
        // Relaxed: this is only a statistic.
        self.cold.rejected.fetch_add(1, Relaxed);
    }
}
