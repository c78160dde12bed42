//! The worker loop.
//!
//! ```text
//!              ┌──────── job ─────────┐
//!              ▼                      │       nothing ready
//!   start ─▶ Running ──── done ──▶ Looking ◀───────────────▶ Waiting
//!                                   │   ▲      job, recall      │
//!        stop, drained, above max   ▼   │ still needed          │ keep-alive is over
//!                                 Retiring ◀────────────────────┘
//!                                     └──▶ stop hook ──▶ gone
//! ```
//!
//! The rules for sizes and timeouts are those of Java's `ThreadPoolExecutor`.
//!
//! - **Invariants.** A worker is counted in the control word for exactly as long as its seat is not
//!   vacant. It waits only in the queue. `admission` shows why the last one strands no task.
//! - **Linearization.** A worker comes and goes under the roster's lock. One that has uncounted
//!   itself and finds that it is still needed counts itself again in the same turn of the lock.
//! - **Reclamation.** Seats live as long as the pool, which outlives each worker.
//! - **Wrap.** Only the roll call's number wraps. A worker would miss one only if it stalled for a
//!   whole multiple of `2^(usize::BITS - 1)` of them.
//! - **Progress.** From one job to the next, that of the queue. Starting and retiring are blocking.

use core::mem::{self, ManuallyDrop};

use super::control::RunState;
use super::slot::WorkerSlot;
use super::{Engine, PoolStorage};
use crate::platform::{self, Clock, Context, CurrentPool, Instant, Platform};
use crate::queue::{NO_WORKER, TakeError, WorkQueue};
use crate::sync::{Acquire, Relaxed, Release, SeqCst, fence};
use crate::task::RunInPlace;
use crate::wait::Wait;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkerKind {
    /// Started by the spawner. It may time out.
    Spawned,
    /// Lent by its owner. It stays until shutdown.
    Lent,
}

/// Why a worker would leave.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    /// The pool is stopping, or its queue is closed and empty.
    NoMoreWork,
    AboveMax,
    Idle,
}

/// A thread that runs a pool's tasks or hooks. Only a worker has a slot.
struct WorkerContext<'a, H: PoolStorage, const SLOTS: usize> {
    engine: &'a Engine<H, SLOTS>,
    slot: Option<usize>,
}

impl<H: PoolStorage, const SLOTS: usize> CurrentPool for WorkerContext<'_, H, SLOTS> {
    fn id(&self) -> usize {
        self.engine.id()
    }

    fn is_stopping(&self) -> bool {
        let seen = self.engine.control.load();
        seen.has_reached(RunState::Stop) && !seen.has_reached(RunState::Tidying)
    }

    fn while_blocked(&self, sleep: &mut dyn FnMut()) {
        match self.slot {
            Some(slot) => self.engine.storage.while_blocked(slot, sleep),
            // A roll call reaches only seats, so this is how `shutdown_now` wakes the others.
            None => self.engine.events().while_listening(sleep),
        }
    }

    #[cfg(feature = "alloc")]
    fn as_any(&self) -> &dyn core::any::Any {
        self.engine.storage.as_any()
    }
}

impl<H: PoolStorage, const SLOTS: usize> Engine<H, SLOTS> {
    const CAN_TIME_OUT: bool = H::SPAWNS && <H::Platform as Platform>::Clock::EXISTS;

    /// Runs `work` as one of the pool's own threads, which never wait for the pool.
    #[inline]
    pub(crate) fn in_context<R>(&self, slot: Option<usize>, work: impl FnOnce() -> R) -> R {
        Context::as_worker::<H::Platform, R>(&WorkerContext { engine: self, slot }, work)
    }

    pub(crate) fn is_own_thread(&self) -> bool {
        Context::works_for::<H::Platform>(self.id())
    }

    /// The life of a worker that has taken its seat.
    pub(super) fn work(
        &self,
        slot: usize,
        seat: &WorkerSlot<H>,
        worker_kind: WorkerKind,
        mut first_job: Option<H::Job>,
    ) {
        self.in_context(Some(slot), || {
            self.storage.run_worker(slot, &mut || {
                if let Some(job) = first_job.take() {
                    self.run(seat, &mut ManuallyDrop::new(job));
                }
                self.serve(slot, seat, worker_kind);
            });
        });
        self.end_visit(0);
    }

    /// Runs jobs until the worker has retired.
    #[inline]
    fn serve(&self, slot: usize, seat: &WorkerSlot<H>, worker_kind: WorkerKind) {
        let mut idle = Idle::default();
        loop {
            // Acquire: pairs with `interrupt_idle_workers`, so the settings read below are at least as new.
            // If weaker, the worker could sleep through a resize.
            let epoch = if H::FIXED_SIZE { 0 } else { self.epoch.load(Acquire) };
            let seen = self.control.load();
            if !H::FORKS && seen.has_reached(RunState::Stop) && self.retire(seat, Exit::NoMoreWork)
            {
                return;
            }
            let is_above_max = !H::FIXED_SIZE && seen.workers() > self.storage.max_threads();
            if is_above_max && self.retire(seat, Exit::AboveMax) {
                return;
            }
            let mut taken = self.queue().poll_job(slot);
            if let Err(TakeError::Empty) = taken {
                taken = self.wait_for_job(slot, seat, worker_kind, epoch, &mut idle);
            }
            match &mut taken {
                Ok(job) => {
                    self.storage.on_room();
                    self.run(seat, job);
                    // A job that has run in place leaves nothing to drop.
                    mem::forget(taken);
                    idle = Idle::default();
                }
                Err(TakeError::Closed) if self.retire(seat, Exit::NoMoreWork) => return,
                Err(TakeError::TimedOut) if Self::CAN_TIME_OUT => {
                    if self.retire(seat, Exit::Idle) {
                        return;
                    }
                    if self.control.load().workers() == 1 {
                        idle.is_kept_on = true;
                    } else {
                        idle = Idle::default();
                    }
                    // If a submitter in flight kept us, let it finish.
                    platform::yield_now::<H::Platform>();
                }
                Err(_) => idle.is_kept_on = false,
            }
        }
    }

    #[inline]
    fn run(&self, seat: &WorkerSlot<H>, job: &mut H::Job) {
        // Relaxed: a statistic.
        seat.is_active.store(true, Relaxed);
        if self.storage.is_part(job) {
            job.run_in_place();
            return seat.is_active.store(false, Relaxed);
        }
        self.storage.run_job(job);
        self.settle(1);
        seat.is_active.store(false, Relaxed);
        // Release: pairs with `stats`, so whoever sees the count sees the task's work.
        seat.completed.store(seat.completed.load(Relaxed).wrapping_add(1), Release);
    }

    fn wait_for_job(
        &self,
        slot: usize,
        seat: &WorkerSlot<H>,
        worker_kind: WorkerKind,
        epoch: usize,
        idle: &mut Idle,
    ) -> Result<H::Job, TakeError> {
        if H::FIXED_SIZE && !Self::CAN_TIME_OUT {
            return self.queue().take_job(slot, &Wait::forever().uncancellable());
        }
        self.ack_epoch(seat, epoch);
        let can_time_out = Self::CAN_TIME_OUT && worker_kind == WorkerKind::Spawned;
        let is_expendable = can_time_out && self.is_expendable(self.control.load().workers());
        // A worker that was kept for tasks not yet due sleeps until they are, or until they are gone.
        let guards_queue = is_expendable && idle.is_kept_on;
        let deadline = if is_expendable && !guards_queue {
            idle.since
                .get_or_insert_with(platform::now::<H::Platform>)
                .saturating_add(self.storage.keep_alive())
        } else {
            Instant::NEVER
        };
        let is_recalled = || {
            self.storage.on_room();
            // Relaxed: the unpark in `interrupt_idle_workers` orders it, and `serve` reads it again.
            (!H::FIXED_SIZE && self.epoch.load(Relaxed) != epoch)
                || (guards_queue && self.queue().queued_jobs() == 0)
        };
        self.queue().take_job(slot, &Wait::for_work(deadline, &is_recalled))
    }

    /// Whether one of this many workers may time out.
    fn is_expendable(&self, workers: usize) -> bool {
        let core = if self.storage.core_times_out() { 0 } else { self.storage.core_threads() };
        workers > core.max(usize::from(self.storage.keeps_last_worker()))
    }

    /// Gives the seat up, unless the pool still needs this worker. It then counts as a visitor.
    #[cold]
    fn retire(&self, seat: &WorkerSlot<H>, exit: Exit) -> bool {
        let retired = self.with_worker_set(|worker_set| {
            let workers = self.control.load().workers();
            let is_allowed = match exit {
                Exit::NoMoreWork => true,
                Exit::AboveMax => workers > self.storage.max_threads(),
                // An interrupt must not find the pool without staff even for a moment.
                Exit::Idle if self.storage.keeps_last_worker() && worker_set.confirmed == 1 => {
                    false
                }
                Exit::Idle => self.is_expendable(workers),
            };
            if !is_allowed {
                return None;
            }
            self.control.stand_down_worker(worker_set);
            self.control.release_worker(worker_set);
            if exit != Exit::NoMoreWork
                && self.is_still_needed(worker_set.confirmed == 0, exit, workers - 1)
            {
                self.control.reserve_worker(worker_set);
                self.control.confirm_worker(worker_set);
                return None;
            }
            worker_set.visitors += 1;
            Some(seat.data(worker_set, |data| {
                data.state = super::slot::SlotState::Vacant;
                data.thread.take()
            }))
        });
        if retired.is_none() {
            // A submitter may have seen the pool without staff, and be waiting for the outcome.
            self.cold.events.wake_all();
        } else {
            self.storage.on_room();
        }
        retired.is_some()
    }

    /// The look that a worker takes after it has uncounted itself.
    fn is_still_needed(&self, was_last: bool, exit: Exit, workers_left: usize) -> bool {
        // SeqCst: pairs with the pin, the offer and the count of a submitter. See `admission`. If
        // weaker, we could miss a submitter that has just seen us counted, and strand its task.
        fence(SeqCst);
        let is_pinned = self.submit_guards.load(SeqCst) > 0;
        let has_customers = || is_pinned || self.queue().queued_jobs() > 0;
        // A submitter that saw a full core has started nobody, and the others may all be busy.
        let is_counted_on = || {
            workers_left < self.storage.core_threads() && (is_pinned || self.queue().needs_worker())
        };
        (was_last && has_customers())
            || (exit == Exit::Idle && (self.is_short_of_workers(workers_left) || is_counted_on()))
    }

    /// Runs one ready task on the calling thread, and says whether there was one.
    pub(crate) fn run_one(&self) -> bool {
        if !self.has_work() {
            return false;
        }
        self.with_worker_set(|worker_set| worker_set.visitors += 1);
        self.run_as_visitor(self.queue().poll_job(NO_WORKER).ok())
    }

    /// Runs `job`, if there is one, and ends the caller's visit.
    pub(super) fn run_as_visitor(&self, job: Option<H::Job>) -> bool {
        let has_job = job.is_some();
        if let Some(job) = job {
            self.storage.on_room();
            // Counting it while it runs would keep an idle worker from leaving, and from sleeping.
            self.settle(1);
            self.in_context(None, || self.storage.run_job(&mut ManuallyDrop::new(job)));
        }
        self.end_visit(usize::from(has_job));
        has_job
    }
}

/// One spell of idleness.
#[derive(Default)]
struct Idle {
    since: Option<Instant>,
    /// The keep-alive is over, but the pool could not let its last worker go.
    is_kept_on: bool,
}
