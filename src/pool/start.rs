//! Starting a worker, and undoing that if it fails.

use core::ptr::NonNull;

use super::control::RunState;
use super::seat::{Door, Roster, Seat, SeatState};
use super::worker::Tenure;
use super::{Engine, Host};
use crate::platform::{self, Platform, Token, TokenFate};
use crate::queue::WorkQueue;
use crate::shim::Relaxed;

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
struct Reservation<'a, H: Host> {
    slot: usize,
    seat: &'a Seat<H>,
    generation: usize,
}

impl<H: Host, const SEATS: usize> Engine<H, SEATS> {
    #[inline]
    pub(super) fn wants_worker(&self, growth: Growth, workers: usize) -> bool {
        let is_below_core = workers < self.host.core_threads();
        let is_wanted = match growth {
            Growth::Core => is_below_core,
            Growth::Needed => is_below_core || workers == 0 || self.is_short_of_workers(workers),
            Growth::Extra => true,
            Growth::UpTo(limit) => workers < limit,
        };
        is_wanted && workers < self.host.max_threads()
    }

    /// Starts a worker, which takes `first_job`. If none starts, the job stays where it is.
    #[cold]
    pub(crate) fn start_worker(
        &self,
        growth: Growth,
        first_job: &mut Option<H::Job>,
    ) -> Result<(), NotStarted> {
        let reserved = self.with_roster(|roster| {
            let reserved = self.reserve_seat(roster, growth, first_job)?;
            roster.visitors += 1;
            Some(reserved)
        });
        let Reservation { slot, seat, generation } = reserved.ok_or(NotStarted::NotWanted)?;

        let engine = self.host.retain(NonNull::from(self).cast());
        let door = &seat.door;
        // Only the seat's first starter writes: until it is done the seat stays reserved.
        if door.launch.get().is_none() {
            door.launch.set(Some(Self::launch));
            door.engine.set(Some(engine));
            door.slot.set(slot);
        }
        // SAFETY: the door begins with a `Launch` that accepts it, and `retain` keeps it alive.
        let token = unsafe { Token::from_raw(NonNull::from(door).cast()) };
        let spawned = H::Platform::catch_panic(|| self.host.spawn(slot, token));

        let has_started = self.with_roster(|roster| {
            let is_ours = seat.desk(roster, |desk| desk.generation == generation);
            match seat.state(roster) {
                SeatState::Starting if is_ours && matches!(spawned, Ok(Ok(()))) => {
                    seat.set_state(roster, SeatState::Started);
                    self.control.confirm_worker(roster);
                    true
                }
                SeatState::Starting | SeatState::Abandoned if is_ours => {
                    *first_job = self.vacate(roster, seat);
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
            self.host.report(panic);
        }
        if has_started { Ok(()) } else { Err(NotStarted::SpawnFailed) }
    }

    /// Makes the calling thread a worker until the pool shuts down. Says whether it got a seat.
    pub(crate) fn lend(&self) -> bool {
        let reserved =
            self.with_roster(|roster| self.reserve_seat(roster, Growth::Extra, &mut None));
        reserved
            .map(|reserved| self.take_seat(reserved.slot, reserved.seat, Tenure::Lent))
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
    pub(crate) fn ensure_worker(&self) -> Result<(), super::Reason> {
        // The lock waits out a worker that began to retire before the host said so.
        if self.with_roster(|roster| roster.confirmed > 0) { Ok(()) } else { self.staff(&mut None) }
    }

    /// Sees to tasks that are queued with no worker. If no thread can be had, the caller runs them,
    /// since they can no longer be handed back.
    #[cold]
    pub(crate) fn rescue_queue(&self) {
        // The lock waits out a worker that has stood down only to find that it must stay.
        while H::SPAWNS && self.with_roster(|roster| roster.confirmed == 0) && self.has_work() {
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
        roster: &mut Roster,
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
        let (slot, seat) = self.seats.claim(|seat| seat.state(roster) == SeatState::Vacant)?;
        self.control.reserve_worker(roster);
        if !H::IS_STEADY {
            // Relaxed: `await_idle` reads it under this lock.
            seat.answered.store(super::lifecycle::NO_ANSWER, Relaxed);
        }
        let generation = seat.desk(roster, |desk| {
            desk.state = SeatState::Starting;
            desk.generation = desk.generation.wrapping_add(1);
            if let Some(job) = first_job.take() {
                desk.first_job.put(job);
            }
            desk.generation
        });
        Some(Reservation { slot, seat, generation })
    }

    /// Tells those who counted on a worker that it has not started: a submitter that waits for its
    /// seat, or a fork/join worker that has stepped aside for it.
    #[inline]
    fn announce_vacancy(&self) {
        self.host.on_room();
        if H::FORKS {
            self.recall_workers();
        }
    }

    /// Uncounts a seat that is not confirmed, and returns the job that was waiting in it.
    pub(super) fn vacate(&self, roster: &mut Roster, seat: &Seat<H>) -> Option<H::Job> {
        self.control.release_worker(roster);
        seat.desk(roster, |desk| {
            desk.state = SeatState::Vacant;
            desk.first_job.take()
        })
    }

    /// # Safety
    ///
    /// `door` is a token of this type of engine, which is given up here.
    unsafe fn launch(door: NonNull<()>, fate: TokenFate) {
        // SAFETY: the token keeps the engine and its seats alive until `release`, after our last use.
        unsafe {
            let door = door.cast::<Door>().as_ref();
            let Some(retained) = door.engine.get() else { return };
            let (engine, slot) = (retained.cast::<Self>().as_ref(), door.slot.get());
            match (engine.seats.get(slot), fate) {
                (Some(seat), TokenFate::Run) => engine.take_seat(slot, seat, Tenure::Spawned),
                (Some(seat), TokenFate::Dropped) => engine.abandon_seat(seat),
                (None, _) => {}
            }
            H::release(retained);
        }
    }

    fn take_seat(&self, slot: usize, seat: &Seat<H>, tenure: Tenure) {
        let thread = platform::unparker::<H::Platform>();
        let seated = self.with_roster(|roster| {
            match seat.state(roster) {
                SeatState::Starting => self.control.confirm_worker(roster),
                SeatState::Started => {}
                // The spawner reported a failure, and ran the token all the same.
                _ => return None,
            }
            Some(seat.desk(roster, |desk| {
                desk.state = SeatState::Working;
                desk.thread.put(thread);
                desk.first_job.take()
            }))
        });
        if let Some(first_job) = seated {
            self.rare.events.wake_all();
            self.work(slot, seat, tenure, first_job);
        }
    }

    /// A token was dropped. If its spawner has already reported success, the tasks that counted on
    /// that worker cannot be handed back, so they run here. Another spawn might fail the same way.
    fn abandon_seat(&self, seat: &Seat<H>) {
        let orphan = self.with_roster(|roster| match seat.state(roster) {
            SeatState::Starting => {
                seat.set_state(roster, SeatState::Abandoned);
                None
            }
            SeatState::Started => {
                self.control.stand_down_worker(roster);
                roster.visitors += 1;
                Some(self.vacate(roster, seat))
            }
            _ => None,
        });
        if let Some(first_job) = orphan {
            self.announce_vacancy();
            self.run_as_visitor(first_job);
            while !self.control.load().is_staffed() && self.run_one() {}
            if !H::IS_STEADY {
                // What is left is not yet due, and only a worker can wait for it.
                self.rescue_queue();
            }
        }
    }
}
