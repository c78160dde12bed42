//! Admission: a core thread, else the queue, else an extra thread, else refusal.
//!
//! # No task is queued without a worker
//!
//! A task cannot be taken back out of a lock-free queue, so a submitter offers it only once the pool
//! is *staffed*. In a pool that can shrink to nothing, the submitter first takes a pin:
//!
//! - the submitter pins, reads the control word, offers, and unpins;
//! - the last worker clears `HAS_WORKER`, fences, and stays if it sees a pin or a queued task.
//!
//! Either the worker stays, or the submitter sees no staff and starts a worker while it still holds
//! its task. A core worker that times out takes the same look, so no task is queued for one that
//! has gone.
//!
//! Other pools skip the pin. A resize can turn one into the first kind under a submitter's feet,
//! so every submitter reads the control word once more after its offer.

use super::start::{Growth, NotStarted};
use super::{Engine, PoolStorage, Reason};
use crate::queue::{PutError, WorkQueue};
use crate::sync::{AtomicUsize, Relaxed, SeqCst, between_seq_cst};
use crate::task::Abandoned;
use crate::wait::Wait;

/// A task that was not admitted, and why.
#[derive(Debug)]
pub struct Refusal<T> {
    pub(crate) task: T,
    pub(crate) reason: Reason,
}

impl<T> From<PutError<T>> for Refusal<T> {
    #[inline]
    fn from(error: PutError<T>) -> Self {
        let reason = match error {
            PutError::Closed(_) => Reason::Shutdown,
            _ => Reason::Saturated,
        };
        Self { task: error.into_inner(), reason }
    }
}

/// Keeps the last worker from leaving, and awake. So no task runs under one.
struct SubmitGuard<'a>(&'a AtomicUsize);

impl Drop for SubmitGuard<'_> {
    fn drop(&mut self) {
        // SeqCst: a worker in `retire` that reads this also sees the offer before it. If weaker, it
        // could see neither the pin nor the task, and leave.
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<H: PoolStorage, const SLOTS: usize> Engine<H, SLOTS> {
    /// Finds a place for a job, or hands it back. It applies no policy and counts no rejection.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn admit(&self, job: H::Job, priority: i32) -> Result<(), Refusal<H::Job>> {
        if !H::SPAWNS {
            return self.offer(job, priority);
        }
        if cfg!(target_os = "none") {
            // A chip saves the flash of the short cut.
            return self.admit_with_care(job, priority);
        }
        let seen = self.control.load();
        let is_settled =
            seen.is_running() && seen.has_worker() && seen.workers() >= self.storage.core_threads();
        if is_settled && !self.can_lose_all_workers() && self.storage.outstanding().is_none() {
            self.queue_or_grow(job, priority, None)
        } else {
            self.admit_with_care(job, priority)
        }
    }

    /// Only queues a job. It never waits, starts a worker or calls a hook, so an interrupt may.
    #[inline]
    pub(crate) fn offer(&self, job: H::Job, priority: i32) -> Result<(), Refusal<H::Job>> {
        let seen = self.control.load();
        if !seen.is_running() {
            return Err(Refusal { task: job, reason: Reason::Shutdown });
        }
        if H::SPAWNS && !seen.has_worker() {
            return Err(Refusal { task: job, reason: Reason::NoThread });
        }
        Ok(self.queue().offer_job(job, priority)?)
    }

    /// Admits a task that must go through the queue, by way of `insert`.
    #[inline(always)]
    pub(crate) fn admit_to_queue<T, R>(
        &self,
        task: T,
        insert: impl FnOnce(T) -> Result<R, PutError<T>>,
    ) -> Result<R, Refusal<T>> {
        let pin = self.pin();
        if let Err(reason) = self.ensure_worker(&mut None) {
            return Err(Refusal { task, reason });
        }
        let inserted = insert(task)?;
        drop(pin);
        self.check_staff_after_offer();
        Ok(inserted)
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn admit_with_care(&self, job: H::Job, priority: i32) -> Result<(), Refusal<H::Job>> {
        if let Some(outstanding) = self.storage.outstanding() {
            // SeqCst: see `is_short_of_workers`. If weaker, we could count on a worker that misses
            // this task and leaves.
            outstanding.fetch_add(1, SeqCst);
            between_seq_cst();
        }
        let pin = self.pin();
        let mut job = Some(job);
        let staffed = self.ensure_worker(&mut job);
        let Some(task) = job else { return Ok(()) };
        let admitted = match staffed {
            Ok(()) => self.queue_or_grow(task, priority, pin),
            Err(reason) => Err(Refusal { task, reason }),
        };
        if admitted.is_err() {
            self.settle(1);
        }
        admitted
    }

    /// Starts a worker if the pool is short of one, giving it `first_job`. Unless this fails, a
    /// task that the caller queues next will be run.
    #[inline]
    pub(super) fn ensure_worker(&self, first_job: &mut Option<H::Job>) -> Result<(), Reason> {
        let mut has_failed = false;
        loop {
            let seen = self.control.load();
            if !seen.is_running() {
                return Err(Reason::Shutdown);
            }
            if H::SPAWNS && !has_failed && self.wants_worker(Growth::Needed, seen.workers()) {
                match self.start_worker(Growth::Needed, first_job) {
                    Ok(()) => return Ok(()),
                    Err(why) => has_failed = why == NotStarted::SpawnFailed,
                }
            } else if seen.has_worker() || !H::SPAWNS {
                return Ok(());
            } else if seen.workers() == 0 {
                return Err(Reason::NoThread);
            } else {
                self.await_first_worker();
            }
        }
    }

    /// Waits until the workers that others are starting have succeeded or failed.
    #[cold]
    pub(super) fn await_first_worker(&self) {
        self.cold.events.wait_until_even_if_full(&Wait::forever().uncancellable(), || {
            let seen = self.control.load();
            seen.has_worker() || seen.workers() == 0
        });
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn queue_or_grow(
        &self,
        job: H::Job,
        priority: i32,
        pin: Option<SubmitGuard<'_>>,
    ) -> Result<(), Refusal<H::Job>> {
        let offered = self.queue().offer_job(job, priority);
        drop(pin);
        match offered {
            Ok(()) => {
                self.check_staff_after_offer();
                Ok(())
            }
            // A saturated pool refuses many tasks, and each move of one is dear.
            Err(PutError::Full(task)) if !H::FIXED_SIZE && self.is_at_its_limit() => {
                Err(Refusal { task, reason: Reason::Saturated })
            }
            Err(error) => self.grow(error.into()),
        }
    }

    #[inline]
    fn is_at_its_limit(&self) -> bool {
        let seen = self.control.load();
        seen.is_running() && seen.workers() >= self.storage.max_threads()
    }

    #[cold]
    fn grow(&self, refusal: Refusal<H::Job>) -> Result<(), Refusal<H::Job>> {
        if H::FIXED_SIZE && self.storage.core_threads() == self.storage.max_threads() {
            // `ensure_worker` has just tried for every worker that there can be.
            return Err(refusal);
        }
        let mut job = Some(refusal.task);
        if refusal.reason == Reason::Saturated
            && self.wants_worker(Growth::Extra, self.control.load().workers())
        {
            // The job is still here if this fails.
            let _started = self.start_worker(Growth::Extra, &mut job);
        }
        let reason =
            if self.control.load().is_running() { refusal.reason } else { Reason::Shutdown };
        job.map_or(Ok(()), |task| Err(Refusal { task, reason }))
    }

    #[inline]
    pub(crate) fn can_lose_all_workers(&self) -> bool {
        self.storage.core_threads() == 0 || self.storage.core_times_out()
    }

    #[inline]
    fn pin(&self) -> Option<SubmitGuard<'_>> {
        (H::SPAWNS && self.can_lose_all_workers()).then(|| {
            // SeqCst: pairs with the fence in `retire`. If weaker, we could see staff while the
            // last worker sees no pin, and leaves.
            self.submit_guards.fetch_add(1, SeqCst);
            between_seq_cst();
            SubmitGuard(&self.submit_guards)
        })
    }

    #[inline]
    fn check_staff_after_offer(&self) {
        // If weaker, we could miss that the last worker has left, while it misses our task.
        between_seq_cst();
        if H::SPAWNS && !self.control.load().has_worker() {
            self.rescue_queue();
        }
    }

    /// Admits a job by discarding queued ones, or discards it if the queue gives up none.
    pub(crate) fn admit_by_evicting(
        &self,
        mut job: H::Job,
        priority: i32,
    ) -> Result<(), Refusal<H::Job>> {
        loop {
            let victim = self.queue().evict_job(priority);
            let is_last_try = victim.is_none();
            if victim.is_some() {
                self.settle(1);
            }
            // The victim's destructor is user code, which could take the room that was just made.
            let admitted = self.admit(job, priority);
            if let Some(victim) = victim {
                self.discard(victim);
                // A shutdown may have been waiting for that job.
                self.try_terminate();
            }
            match admitted {
                Err(Refusal { task, reason: Reason::Saturated }) if is_last_try => {
                    self.discard(task);
                    return Ok(());
                }
                Err(Refusal { task, reason: Reason::Saturated }) => job = task,
                settled => return settled,
            }
        }
    }

    /// Throws a job away, as a rejection.
    pub(crate) fn discard(&self, job: H::Job) {
        self.count_rejection();
        self.abandon(job, Abandoned::Discarded);
    }

    pub(crate) fn count_rejection(&self) {
        // Relaxed: a statistic.
        self.cold.rejected.fetch_add(1, Relaxed);
    }
}
