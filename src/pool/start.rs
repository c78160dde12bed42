//! Starting a worker, and undoing that if it fails.

use core::ptr::NonNull;

use super::control::RunState;
use super::slot::{SlotState, TokenHeader, WorkerSet, WorkerSlot};
use super::worker::WorkerKind;
use super::{Engine, PoolStorage};
use crate::platform::{self, Platform, Token, TokenFate};
use crate::queue::WorkQueue;
use crate::sync::Relaxed;

/// Why a worker is wanted, which sets how far the pool may grow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Growth {
    /// Up to the core size.
    Core,
    /// Up to the core size, or to one, or to one a task if the pool grows first.
    Needed,
    /// Up to the maximum.
    Extra,
    /// Up to this many, for forks. They always finish, so this works until the pool terminates.
    #[cfg_attr(
        not(all(feature = "alloc", target_has_atomic = "ptr")),
        allow(dead_code, reason = "heap only")
    )]
    UpTo(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NotStarted {
    /// The pool has enough workers, or is shut down.
    NotWanted,
    SpawnFailed,
}

/// A seat that is `Starting`.
struct Reservation<'a, H: PoolStorage> {
    slot: usize,
    seat: &'a WorkerSlot<H>,
    generation: usize,
}

impl<H: PoolStorage, const SLOTS: usize> Engine<H, SLOTS> {
    #[inline]
    pub(super) fn wants_worker(&self, growth: Growth, workers: usize) -> bool {
        let is_below_core = workers < self.storage.core_threads();
        let is_wanted = match growth {
            Growth::Core => is_below_core,
            Growth::Needed => is_below_core || workers == 0 || self.is_short_of_workers(workers),
            Growth::Extra => true,
            Growth::UpTo(limit) => workers < limit,
        };
        is_wanted && workers < self.storage.max_threads()
    }

    /// Starts a worker, which takes `first_job`. If none starts, the job stays where it is.
    #[cold]
    pub(crate) fn start_worker(
        &self,
        growth: Growth,
        first_job: &mut Option<H::Job>,
    ) -> Result<(), NotStarted> {
        let reserved = self.with_worker_set(|worker_set| {
            let reserved = self.reserve_seat(worker_set, growth, first_job)?;
            worker_set.visitors += 1;
            Some(reserved)
        });
        let Reservation { slot, seat, generation } = reserved.ok_or(NotStarted::NotWanted)?;

        let engine = self.storage.retain(NonNull::from(self).cast());
        let header = &seat.header;
        // Only the seat's first starter writes: until it is done the seat stays reserved.
        if header.launch.get().is_none() {
            header.launch.set(Some(Self::launch));
            header.engine.set(Some(engine));
            header.slot.set(slot);
        }
        // SAFETY: the door begins with a `Launch` that accepts it, and `retain` keeps it alive.
        let token = unsafe { Token::from_raw(NonNull::from(header).cast()) };
        let spawned = H::Platform::catch_panic(|| self.storage.spawn(slot, token));

        let has_started = self.with_worker_set(|worker_set| {
            let is_ours = seat.data(worker_set, |data| data.generation == generation);
            match seat.state(worker_set) {
                SlotState::Starting if is_ours && matches!(spawned, Ok(Ok(()))) => {
                    seat.set_state(worker_set, SlotState::Started);
                    self.control.confirm_worker(worker_set);
                    true
                }
                SlotState::Starting | SlotState::Abandoned if is_ours => {
                    *first_job = self.vacate(worker_set, seat);
                    false
                }
                // The token has been run, whatever the spawner says.
                _ => true,
            }
        });
        if !has_started {
            self.announce_vacancy();
        }
        self.end_visit(0);
        if let Err(panic) = spawned {
            self.storage.report(panic);
        }
        if has_started { Ok(()) } else { Err(NotStarted::SpawnFailed) }
    }

    /// Makes the calling thread a worker until the pool shuts down. Says whether it got a seat.
    pub(crate) fn lend(&self) -> bool {
        let reserved = self
            .with_worker_set(|worker_set| self.reserve_seat(worker_set, Growth::Extra, &mut None));
        reserved
            .map(|reserved| self.take_seat(reserved.slot, reserved.seat, WorkerKind::Lent))
            .is_some()
    }

    /// Starts idle core workers, at most `limit`, and says how many.
    pub(crate) fn prestart(&self, limit: usize) -> usize {
        (0..limit)
            .take_while(|_| H::SPAWNS && self.start_worker(Growth::Core, &mut None).is_ok())
            .count()
    }

    /// Starts a worker for each queued task, as far as a resize has made room for them.
    pub(crate) fn start_workers_for_backlog(&self) {
        for _ in 0..self.queue().queued_jobs() {
            if self.queue().queued_jobs() == 0
                || self.start_worker(Growth::Needed, &mut None).is_err()
            {
                return;
            }
        }
    }

    /// Starts a worker if there is none. The host already says to keep the last one.
    pub(crate) fn ensure_last_worker(&self) -> Result<(), super::Reason> {
        // The lock waits out a worker that began to retire before the host said so.
        if self.with_worker_set(|worker_set| worker_set.confirmed > 0) {
            Ok(())
        } else {
            self.ensure_worker(&mut None)
        }
    }

    /// Sees to tasks that are queued with no worker. If no thread can be had, the caller runs them,
    /// since they can no longer be handed back.
    #[cold]
    pub(crate) fn rescue_queue(&self) {
        // The lock waits out a worker that has stood down only to find that it must stay.
        while H::SPAWNS
            && self.with_worker_set(|worker_set| worker_set.confirmed == 0)
            && self.has_work()
        {
            if self.control.load().workers() > 0 {
                self.await_first_worker();
            } else if self.start_worker(Growth::Needed, &mut None) == Err(NotStarted::SpawnFailed)
                && !self.run_one()
            {
                return;
            }
        }
    }

    pub(super) fn has_work(&self) -> bool {
        !self.control.load().has_reached(RunState::Stop) && self.queue().queued_jobs() > 0
    }

    fn reserve_seat(
        &self,
        worker_set: &mut WorkerSet,
        growth: Growth,
        first_job: &mut Option<H::Job>,
    ) -> Option<Reservation<'_, H>> {
        let seen = self.control.load();
        let is_for_forks =
            matches!(growth, Growth::UpTo(_)) && !seen.has_reached(RunState::Tidying);
        let is_allowed =
            seen.is_running() || is_for_forks || (first_job.is_none() && self.has_work());
        if !is_allowed || !self.wants_worker(growth, seen.workers()) {
            return None;
        }
        let (slot, seat) = self.slots.claim(|seat| seat.state(worker_set) == SlotState::Vacant)?;
        self.control.reserve_worker(worker_set);
        if !H::FIXED_SIZE {
            // Relaxed: `await_idle` reads it under this lock.
            seat.acked_epoch.store(super::lifecycle::NOT_ACKED, Relaxed);
        }
        let generation = seat.data(worker_set, |data| {
            data.state = SlotState::Starting;
            data.generation = data.generation.wrapping_add(1);
            if let Some(job) = first_job.take() {
                data.first_job.put(job);
            }
            data.generation
        });
        Some(Reservation { slot, seat, generation })
    }

    /// Tells those who counted on a worker that it has not started: a submitter that waits for its
    /// seat, or a fork/join worker that has stepped aside for it.
    #[inline]
    fn announce_vacancy(&self) {
        self.storage.on_room();
        if H::FORKS {
            self.interrupt_idle_workers();
        }
    }

    /// Uncounts a seat that is not confirmed, and returns the job that was waiting in it.
    pub(super) fn vacate(
        &self,
        worker_set: &mut WorkerSet,
        seat: &WorkerSlot<H>,
    ) -> Option<H::Job> {
        self.control.release_worker(worker_set);
        seat.data(worker_set, |data| {
            data.state = SlotState::Vacant;
            data.first_job.take()
        })
    }

    /// # Safety
    ///
    /// `header` is a token of this type of engine, which is given up here.
    unsafe fn launch(header: NonNull<()>, fate: TokenFate) {
        // SAFETY: the token keeps the engine and its seats alive until `release`, after our last use.
        unsafe {
            let header = header.cast::<TokenHeader>().as_ref();
            let Some(retained) = header.engine.get() else { return };
            let (engine, slot) = (retained.cast::<Self>().as_ref(), header.slot.get());
            match (engine.slots.get(slot), fate) {
                (Some(seat), TokenFate::Run) => engine.take_seat(slot, seat, WorkerKind::Spawned),
                (Some(seat), TokenFate::Dropped) => engine.abandon_seat(seat),
                (None, _) => {}
            }
            H::release(retained);
        }
    }

    fn take_seat(&self, slot: usize, seat: &WorkerSlot<H>, worker_kind: WorkerKind) {
        let thread = platform::unparker::<H::Platform>();
        let seated = self.with_worker_set(|worker_set| {
            match seat.state(worker_set) {
                SlotState::Starting => self.control.confirm_worker(worker_set),
                SlotState::Started => {}
                // The spawner reported a failure, and ran the token all the same.
                _ => return None,
            }
            Some(seat.data(worker_set, |data| {
                data.state = SlotState::Working;
                data.thread.put(thread);
                data.first_job.take()
            }))
        });
        if let Some(first_job) = seated {
            self.cold.events.wake_all();
            self.work(slot, seat, worker_kind, first_job);
        }
    }

    /// A token was dropped. If its spawner has already reported success, the tasks that counted on
    /// that worker cannot be handed back, so they run here. Another spawn might fail the same way.
    fn abandon_seat(&self, seat: &WorkerSlot<H>) {
        let orphan = self.with_worker_set(|worker_set| match seat.state(worker_set) {
            SlotState::Starting => {
                seat.set_state(worker_set, SlotState::Abandoned);
                None
            }
            SlotState::Started => {
                self.control.stand_down_worker(worker_set);
                worker_set.visitors += 1;
                Some(self.vacate(worker_set, seat))
            }
            _ => None,
        });
        if let Some(first_job) = orphan {
            self.announce_vacancy();
            self.run_as_visitor(first_job);
            while !self.control.load().has_worker() && self.run_one() {}
            if !H::FIXED_SIZE {
                // What is left is not yet due, and only a worker can wait for it.
                self.rescue_queue();
            }
        }
    }
}
