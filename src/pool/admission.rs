//! Admission: giving a new job to a worker or to the queue.
//!
//! [`Engine::admit`] tries these in order, and otherwise gives the [`Reason`] for its refusal:
//!
//! 1. Below the core size, it starts a worker and gives it the job.
//! 2. It offers the job to the queue.
//! 3. If the queue is full and the pool is below its maximum, it starts a worker for the job.
//!
//! A pool that grows first also takes step 1 above its core size, if it has no idle worker. The queue
//! of a pool that allocates lets a job use the room of a cancelled one: see `alloc_pool/queue.rs`.
//!
//! A job is passed as `&mut Option<Job>`, here and in the policies. Whoever accepts it takes it out,
//! and a refused job stays where it is, so no layer copies it.
//!
//! # No job is queued without a worker
//!
//! A job cannot be taken back out of a lock-free queue, so a submitter offers it only after it has
//! seen `HAS_WORKER` in the control word. If all workers of the pool can time out, the last one could
//! exit between that check and the offer. A [`SubmitGuard`] prevents this:
//!
//! - The submitter takes a guard, reads the control word, offers the job, and drops the guard.
//! - The last worker clears `HAS_WORKER`, fences, and stays if it sees a guard or a queued job.
//!
//! So either the worker stays, or the submitter sees that there is no worker, and starts one while it
//! still has its job. A core worker that times out makes the same check.
//!
//! Other pools take no guard. But a resize can let all their workers time out while a submitter is
//! half-way, so every submitter reads the control word once more after its offer.

use super::engine::{Engine, PoolStorage};
use super::rejected::Reason;
use super::start::{Growth, NotStarted};
use crate::queue::WorkQueue;
use crate::sync::{AtomicUsize, SeqCst, between_seq_cst};
use crate::wait::Wait;

/// While a guard exists the last worker cannot exit, and wakes again and again to try. Do not run
/// a task while you hold one.
struct SubmitGuard<'a>(&'a AtomicUsize);

impl Drop for SubmitGuard<'_> {
    fn drop(&mut self) {
        // SeqCst: pairs with the load in `is_still_needed`, which then also sees the offer before
        // this. If weaker, the worker could see neither the guard nor the job, and exit.
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    /// Gives a job to a new worker or to the queue. It applies no policy and counts no rejection.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline)]
    pub(crate) fn admit(&self, job: &mut Option<S::Job>, priority: i32) -> Result<(), Reason> {
        if !S::SPAWNS {
            return self.offer(job, priority);
        }
        // On a chip the fast path is not worth its flash.
        if cfg!(target_os = "none") || !self.can_queue_directly() {
            return self.admit_slowly(job, priority);
        }
        let queued = self.enqueue(job, priority);
        self.after_offer(queued, job)
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    #[cfg_attr(target_os = "none", inline)]
    fn admit_slowly(&self, job: &mut Option<S::Job>, priority: i32) -> Result<(), Reason> {
        self.add_outstanding();
        let guard = self.submit_guard();
        let mut admitted = self.ensure_worker(job);
        if admitted.is_ok() && job.is_some() {
            let queued = self.enqueue(job, priority);
            drop(guard);
            admitted = self.after_offer(queued, job);
        }
        if admitted.is_err() {
            self.sub_outstanding(1);
        }
        admitted
    }

    /// Makes sure that a queued job has a worker, or tries to start one for a job that did not fit.
    #[inline(always)]
    fn after_offer(
        &self,
        queued: Result<(), Reason>,
        job: &mut Option<S::Job>,
    ) -> Result<(), Reason> {
        match queued {
            Err(Reason::Saturated) if self.can_grow() => self.grow(job),
            _ => queued.inspect(|()| self.check_worker_after_offer()),
        }
    }

    /// Whether the pool runs, needs no new worker for a new job, and will keep at least one.
    #[inline]
    fn can_queue_directly(&self) -> bool {
        let (seen, limits) = (self.control.load(), self.limits());
        let has_core = seen.is_running() && seen.has_worker() && seen.workers() >= limits.core;
        has_core && !limits.core_can_time_out() && self.storage.outstanding().is_none()
    }

    /// Only queues a job. It never waits, starts a worker or calls a hook, so an interrupt may call it.
    #[inline]
    pub(crate) fn offer(&self, job: &mut Option<S::Job>, priority: i32) -> Result<(), Reason> {
        self.check_open()?;
        self.enqueue(job, priority)
    }

    /// Whether a task may be queued by a caller that cannot start a worker.
    #[inline(always)]
    pub(crate) fn check_open(&self) -> Result<(), Reason> {
        match self.control.load() {
            seen if !seen.is_running() => Err(Reason::Shutdown),
            seen if S::SPAWNS && !seen.has_worker() => Err(Reason::NoThread),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn enqueue(&self, job: &mut Option<S::Job>, priority: i32) -> Result<(), Reason> {
        self.queue().offer_job_from(job, priority).map_err(Reason::of_queue)
    }

    /// Admits a task that must not overtake the queue. `insert` queues it.
    #[inline(always)]
    pub(crate) fn admit_to_queue(
        &self,
        insert: impl FnOnce() -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        let guard = self.submit_guard();
        self.ensure_worker(&mut None)?;
        insert()?;
        drop(guard);
        self.check_worker_after_offer();
        Ok(())
    }

    /// Starts a worker if the pool needs one more, and gives it `first_job`. Unless this fails, the
    /// pool has a worker for a job that the caller queues next.
    #[inline]
    pub(super) fn ensure_worker(&self, first_job: &mut Option<S::Job>) -> Result<(), Reason> {
        let mut has_failed = false;
        loop {
            let seen = self.control.load();
            if !seen.is_running() {
                return Err(Reason::Shutdown);
            }
            if S::SPAWNS && !has_failed && self.wants_worker(Growth::Needed, seen.workers()) {
                match self.start_worker(Growth::Needed, first_job) {
                    Ok(_) => return Ok(()),
                    Err(why) => has_failed = why == NotStarted::SpawnFailed,
                }
            } else if seen.has_worker() || !S::SPAWNS {
                return Ok(());
            } else if seen.workers() == 0 {
                return Err(Reason::NoThread);
            } else {
                self.await_first_worker();
            }
        }
    }

    /// Waits until one of the workers that other threads are starting has started, or all have failed.
    #[cold]
    pub(super) fn await_first_worker(&self) {
        self.cold.events.wait_until_even_if_full(&Wait::forever().uncancellable(), || {
            let seen = self.control.load();
            seen.has_worker() || seen.workers() == 0
        });
    }

    /// A pool of one constant size cannot grow, and the compiler then leaves [`Self::grow`] out.
    #[inline]
    fn can_grow(&self) -> bool {
        let limits = self.limits();
        (limits.core < limits.max || limits.core_can_time_out())
            && self.control.load().workers() < limits.max
    }

    #[cold]
    fn grow(&self, job: &mut Option<S::Job>) -> Result<(), Reason> {
        match self.start_worker(Growth::Extra, job) {
            Ok(_) => Ok(()),
            Err(_) if self.is_shutdown() => Err(Reason::Shutdown),
            Err(_) => Err(Reason::Saturated),
        }
    }

    #[inline]
    fn submit_guard(&self) -> Option<SubmitGuard<'_>> {
        (S::SPAWNS && self.limits().core_can_time_out()).then(|| {
            // SeqCst: pairs with the fence in `is_still_needed`. If weaker, we could see a worker
            // while that worker sees no guard, and exits.
            self.submit_guards.fetch_add(1, SeqCst);
            between_seq_cst();
            SubmitGuard(&self.submit_guards)
        })
    }

    #[inline]
    fn check_worker_after_offer(&self) {
        // The offer comes before this load, which pairs with the fence in `is_still_needed`. If
        // weaker, we could miss that the last worker has left, while it misses our job.
        between_seq_cst();
        if S::SPAWNS && !self.control.load().has_worker() {
            self.start_worker_for_queue();
        }
    }
}
