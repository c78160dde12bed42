//! Starting a worker, and undoing that if it fails.
//!
//! 1. The starter reserves a slot under the lock, and leaves the worker's first job in it.
//! 2. It gives the spawner a token for that slot, without holding the lock.
//! 3. The new thread runs the token, which calls [`Engine::launch`], and takes the slot over.
//!
//! If a spare thread is parked, it takes the job or becomes the worker, and no thread is started.
//!
//! The spawner may return before or after step 3. If it fails, the starter takes the job back.

use super::activity::ActivityRef;
use super::control::RunState;
use super::engine::{Engine, Event, PoolStorage, SlotOf};
use super::rejected::Reason;
#[cfg(feature = "alloc")]
use super::slot::{Loan, Role};
use super::slot::{NOT_ACKED, SlotState, WorkerSet};
use super::worker::{Worker, WorkerKind};
use crate::platform::{self, Platform, TokenFate};
use crate::queue::WorkQueue;
use crate::sync::Relaxed;

/// Why a worker is wanted, which decides how far the pool may grow for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Growth {
    /// Up to the core size.
    Core,
    /// Up to the core size, and at least to one. A pool that grows first gets a worker for each job.
    Needed,
    /// Up to the maximum.
    Extra,
    /// Up to this many, for forks. Forks always finish, so this works until the pool terminates.
    UpTo(usize),
    /// In the slot at this index, if it is vacant or its thread is parked. It is for a broadcast.
    #[cfg(feature = "alloc")]
    Slot(usize),
    /// A spare for `loan`, unless the pool has `limit` of them and none is parked.
    #[cfg(feature = "alloc")]
    Spare { loan: Loan, limit: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NotStarted {
    /// The pool has enough workers, or is shut down.
    NotWanted,
    SpawnFailed,
}

/// A slot that the caller has moved to `Starting`, or whose parked spare it has given a role.
pub(crate) struct ReservedSlot<'a, S: PoolStorage> {
    pub(super) index: usize,
    pub(super) slot: &'a SlotOf<S>,
    /// The slot's generation, if it needs a new thread.
    pub(super) generation: Option<usize>,
    /// The slot's `handovers` at that moment.
    #[cfg(feature = "alloc")]
    pub(super) handovers: usize,
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    #[inline]
    pub(super) fn wants_worker(&self, growth: Growth, workers: usize) -> bool {
        let limits = self.limits();
        let is_wanted = match growth {
            Growth::Core => workers < limits.core,
            Growth::Needed => workers < limits.core.max(1) || self.has_more_jobs_than(workers),
            Growth::Extra => true,
            Growth::UpTo(limit) => workers < limit,
            #[cfg(feature = "alloc")]
            Growth::Slot(_) | Growth::Spare { .. } => return true,
        };
        is_wanted && workers < limits.max
    }

    /// Starts a worker, which takes `first_job`. If none starts, the job stays where it is.
    #[cold]
    pub(crate) fn start_worker(
        &self,
        growth: Growth,
        first_job: &mut Option<S::Job>,
    ) -> Result<ReservedSlot<'_, S>, NotStarted> {
        self.storage.notify(Event::Starting);
        self.storage.unpreempted(
            #[inline(always)]
            || self.reserve_and_spawn(growth, first_job),
        )
    }

    #[inline(always)]
    fn reserve_and_spawn(
        &self,
        growth: Growth,
        first_job: &mut Option<S::Job>,
    ) -> Result<ReservedSlot<'_, S>, NotStarted> {
        let reserved = self.with_workers(|workers| {
            let reserved = self.reserve_slot(workers, growth, first_job)?;
            workers.termination_guards += usize::from(reserved.generation.is_some());
            Some(reserved)
        });
        let reserved @ ReservedSlot { index, slot, .. } = reserved.ok_or(NotStarted::NotWanted)?;
        let Some(generation) = reserved.generation else {
            self.unpark(slot);
            return Ok(reserved);
        };

        let spawned = S::Platform::catch_panic(|| S::spawn(self, index));

        let has_started = self.with_workers(|workers| {
            let is_ours = slot.data(workers, |data| data.generation == generation);
            match slot.state(workers) {
                SlotState::Starting if is_ours && matches!(spawned, Ok(Ok(()))) => {
                    slot.set_state(workers, SlotState::Started);
                    self.confirm(workers, slot);
                    true
                }
                SlotState::Starting | SlotState::Abandoned if is_ours => {
                    self.vacate(workers, slot, first_job);
                    false
                }
                // The token has been run, whatever the spawner says.
                _ => true,
            }
        });
        if !has_started {
            self.notify_failed_start(index);
        }
        self.release_termination_guard(0);
        self.report(spawned.map(drop));
        if has_started { Ok(reserved) } else { Err(NotStarted::SpawnFailed) }
    }

    /// Makes the calling thread a worker until the pool shuts down. Says whether it got a slot.
    pub(crate) fn lend(&self) -> bool {
        self.with_workers(|workers| self.reserve_slot(workers, Growth::Extra, &mut None))
            .map(|it| self.take_slot(it.index, it.slot, WorkerKind::Permanent, Worker::run))
            .is_some()
    }

    /// Starts idle core workers, at most `limit`, and says how many.
    pub(crate) fn prestart(&self, limit: usize) -> usize {
        (0..limit)
            .take_while(|_| S::SPAWNS && self.start_worker(Growth::Core, &mut None).is_ok())
            .count()
    }

    /// Starts a worker if there is none. The caller has just raised the pool's minimum to one.
    pub(super) fn ensure_permanent_worker(&self) -> Result<(), Reason> {
        // Taking the lock waits for a worker that began to retire under the old minimum.
        match self.with_workers(|workers| workers.confirmed) {
            0 => self.ensure_worker(&mut None),
            _ => Ok(()),
        }
    }

    /// Starts a worker if jobs are queued and there is none. If no thread can be started, the caller
    /// runs the jobs, since they can no longer be handed back.
    #[cold]
    pub(crate) fn start_worker_for_queue(&self) {
        // Taking the lock waits for a worker that is half-way through `retire`, and may yet stay.
        while S::SPAWNS && self.with_workers(|workers| workers.confirmed == 0) && self.has_backlog()
        {
            if self.control.load().workers() > 0 {
                self.await_first_worker();
            } else if self.start_worker(Growth::Needed, &mut None).err()
                == Some(NotStarted::SpawnFailed)
                && !self.run_one()
            {
                return;
            }
        }
    }

    /// Whether the queue holds jobs that the pool still has to run.
    pub(super) fn has_backlog(&self) -> bool {
        !self.is_stopping() && self.queue().queued_jobs() > 0
    }

    fn reserve_slot(
        &self,
        workers: &mut WorkerSet,
        growth: Growth,
        first_job: &mut Option<S::Job>,
    ) -> Option<ReservedSlot<'_, S>> {
        let seen = self.control.load();
        let is_for_running_task = !matches!(growth, Growth::Core | Growth::Needed | Growth::Extra);
        let is_allowed = seen.is_running()
            || (is_for_running_task && !seen.has_reached(RunState::Tidying))
            || (first_job.is_none() && self.has_backlog());
        if !is_allowed || !self.wants_worker(growth, seen.workers()) {
            return None;
        }
        #[cfg(feature = "alloc")]
        if let Some(reserved) = self.reuse_spare(workers, growth, first_job) {
            return Some(reserved);
        } else if matches!(growth, Growth::Spare { limit, .. } if workers.spares >= limit) {
            return None;
        }
        let mut is_vacant = |slot: &SlotOf<S>| slot.state(workers) == SlotState::Vacant;
        let (index, slot) = match growth {
            #[cfg(feature = "alloc")]
            Growth::Slot(index) => {
                (index, self.slots.get_or_grow(index).filter(|it| is_vacant(it))?)
            }
            _ => self.slots.claim(|slot| is_vacant(slot))?,
        };
        match growth {
            #[cfg(feature = "alloc")]
            Growth::Spare { loan, .. } => {
                workers.spares += 1;
                slot.data(workers, |data| data.spare.put(Role::Lent(loan)));
            }
            _ => self.count(workers, slot, first_job.is_none()),
        }
        let generation = slot.data(workers, |data| {
            data.state = SlotState::Starting;
            data.generation = data.generation.wrapping_add(1);
            data.first_job.put_from(first_job);
            data.generation
        });
        Some(ReservedSlot {
            index,
            slot,
            generation: Some(generation),
            // Relaxed: it changes only under the lock that we hold.
            #[cfg(feature = "alloc")]
            handovers: slot.handovers.load(Relaxed),
        })
    }

    /// Counts the thread of `slot` as a new worker.
    pub(super) fn count(&self, workers: &mut WorkerSet, slot: &SlotOf<S>, is_idle: bool) {
        self.control.count_worker(workers);
        if !S::FIXED_SIZE {
            // Relaxed: `await_idle` reads the epoch under the lock that we hold. A joiner that misses
            // `is_idle` only uses a spare that it did not need.
            slot.acked_epoch.store(NOT_ACKED, Relaxed);
            slot.is_idle.store(is_idle, Relaxed);
        }
    }

    fn confirm(&self, workers: &mut WorkerSet, slot: &SlotOf<S>) {
        if !slot.is_spare(workers) {
            self.control.confirm_worker(workers);
        }
    }

    /// Wakes the threads that relied on a worker which has not started: a submitter that found the
    /// pool at its maximum, a joiner that expected it to take a job, or the lender of its place.
    #[inline]
    fn notify_failed_start(&self, index: usize) {
        self.storage.notify(Event::NotFull);
        if !S::FIXED_SIZE {
            self.interrupt_idle_workers();
            self.storage.on_failed_start(index);
        }
    }

    /// Frees a slot whose worker is not confirmed, and moves the job that was waiting in it to `job`.
    fn vacate(&self, workers: &mut WorkerSet, slot: &SlotOf<S>, job: &mut Option<S::Job>) {
        if slot.is_spare(workers) {
            #[cfg(feature = "alloc")]
            self.remove_spare(workers, slot);
        } else {
            self.control.uncount_worker(workers);
            self.clear_idle(slot);
            if !S::FIXED_SIZE {
                // Relaxed: this is only a statistic, which `promote_lent` may have set.
                slot.is_active.store(false, Relaxed);
            }
        }
        slot.data(workers, |data| {
            data.state = SlotState::Vacant;
            data.first_job.take_into(job);
        });
    }

    /// What the token of the slot at `index` does. If it is run, `body` is the worker's whole life.
    pub(super) fn launch(
        &self,
        index: usize,
        fate: TokenFate,
        body: impl FnOnce(Worker<'_, S, SLOTS>),
    ) {
        match (self.slots.get(index), fate) {
            (Some(slot), TokenFate::Run) => self.take_slot(index, slot, WorkerKind::Spawned, body),
            (Some(slot), TokenFate::Dropped) => self.abandon_slot(index, slot),
            (None, _) => {}
        }
    }

    fn take_slot<'a>(
        &'a self,
        index: usize,
        slot: &'a SlotOf<S>,
        kind: WorkerKind,
        body: impl FnOnce(Worker<'a, S, SLOTS>),
    ) {
        let thread = platform::unparker::<S::Platform>();
        let taken = self.with_workers(|workers| {
            match slot.state(workers) {
                SlotState::Starting => self.confirm(workers, slot),
                SlotState::Started => {}
                // The spawner reported a failure, but ran the token anyway.
                _ => return None,
            }
            Some(slot.data(workers, |data| {
                data.state = SlotState::Working;
                data.thread.put(thread);
                if S::SPAWNS { data.first_job.take() } else { None }
            }))
        });
        if let Some(first_job) = taken {
            self.cold.events.wake_all();
            body(Worker {
                engine: self,
                index,
                slot,
                kind,
                first_job,
                parked_at: None,
                activity: ActivityRef::NONE,
            });
            // The worker took this guard as it retired, so that its stop hook comes before termination.
            self.release_termination_guard(0);
        }
    }

    /// Handles a token that was dropped. If the spawner has already reported success, the jobs that
    /// relied on this worker cannot be handed back. They run here, as another spawn might fail too.
    fn abandon_slot(&self, index: usize, slot: &SlotOf<S>) {
        let mut first_job = None;
        let is_vacated = self.with_workers(|workers| match slot.state(workers) {
            SlotState::Starting => {
                slot.set_state(workers, SlotState::Abandoned);
                false
            }
            SlotState::Started => {
                if !slot.is_spare(workers) {
                    self.control.unconfirm_worker(workers);
                }
                workers.termination_guards += 1;
                self.vacate(workers, slot, &mut first_job);
                true
            }
            _ => false,
        });
        if is_vacated {
            self.notify_failed_start(index);
            self.run_without_slot(first_job);
            while !self.control.load().has_worker() && self.run_one() {}
            // The jobs that are left are not due yet, and only a worker can wait for them.
            self.start_worker_for_queue();
        }
    }
}
