//! The worker loop.
//!
//! A [`Worker`] is a thread that holds a slot. It takes work from a [`WorkSource`], which is the
//! pool's queue unless the pool is a fork/join pool.
//!
//! ```text
//!              ┌──────── job ─────────┐
//!              ▼                      │       nothing ready
//!   start ─▶ Running ──── done ──▶ Polling ◀───────────────▶ Waiting
//!                                   │   ▲     job, new epoch    │
//!        stop, drained, above max   ▼   │ still needed          │ keep-alive is over
//!                                 Retiring ◀────────────────────┘
//!                                     └──▶ stop hook ──▶ gone
//! ```
//!
//! The rules for sizes and timeouts are those of Java's `ThreadPoolExecutor`.
//!
//! - **Invariants.** The control word counts a worker for exactly as long as its slot is not vacant.
//!   `admission` shows why the last worker leaves no job behind.
//! - **Linearization.** A worker starts and retires under the lock of the `WorkerSet`. One that has
//!   uncounted itself, and then finds that it is still needed, counts itself again before it unlocks.
//! - **Reclamation.** Slots live as long as the pool, which outlives each worker.
//! - **Wrap.** Only the epoch wraps. A worker would miss a new epoch only if it stalled for a whole
//!   multiple of `2^(usize::BITS - 1)` of them.
//! - **Progress.** From one job to the next, that of the queue. Starting and retiring take the lock.

use core::mem::{self, ManuallyDrop};

use super::activity::ActivityRef;
use super::engine::{Engine, Event, PoolStorage, SlotOf};
use super::slot::{SlotState, WorkerSet};
use crate::platform::{self, Clock, Instant, Platform};
use crate::queue::{TakeError, WorkQueue};
use crate::sync::{Acquire, Relaxed, Release, SeqCst, between_seq_cst, fence};
use crate::wait::Wait;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkerKind {
    /// The spawner started it, and it may time out.
    Spawned,
    /// Its owner lent it to the pool, and it stays until shutdown.
    Permanent,
}

/// Why a worker wants to retire.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    /// The pool is stopping, or its queue is closed and empty.
    NoMoreWork,
    AboveMax,
    Idle,
}

/// Where one worker gets its work. `poll` is like [`WorkQueue::poll_job_into`], and `take` like
/// `take_job`.
pub(crate) trait WorkSource<S: PoolStorage> {
    type Work;

    fn poll(&self, work: &mut Option<Self::Work>) -> Result<(), TakeError>;

    fn take(&self, wait: &Wait<'_, S::Platform>) -> Result<Self::Work, TakeError>;

    /// Runs `work`, through `run_job` if it is a whole job. It must leave nothing to drop in `work`.
    fn run(&self, work: &mut Self::Work, run_job: impl FnOnce(&mut S::Job));

    /// Whether one of so many workers should become a parked spare.
    #[inline]
    fn has_surplus(&self, _workers: usize) -> bool {
        false
    }
}

/// The pool's queue, as the source of the worker with this index.
struct QueueSource<'a, S: PoolStorage, const SLOTS: usize>(&'a Engine<S, SLOTS>, usize);

impl<S: PoolStorage, const SLOTS: usize> WorkSource<S> for QueueSource<'_, S, SLOTS> {
    type Work = S::Job;

    #[inline(always)]
    fn poll(&self, job: &mut Option<S::Job>) -> Result<(), TakeError> {
        if self.0.is_stopping() {
            Err(TakeError::Closed)
        } else {
            self.0.queue().poll_job_into(job, self.1)
        }
    }

    #[inline]
    fn take(&self, wait: &Wait<'_, S::Platform>) -> Result<S::Job, TakeError> {
        self.0.queue().take_job(self.1, wait)
    }

    #[inline]
    fn run(&self, job: &mut S::Job, run_job: impl FnOnce(&mut S::Job)) {
        run_job(job);
    }
}

/// A thread that has taken a slot, and has not retired yet.
pub(crate) struct Worker<'a, S: PoolStorage, const SLOTS: usize> {
    pub(super) engine: &'a Engine<S, SLOTS>,
    pub(crate) index: usize,
    pub(super) slot: &'a SlotOf<S>,
    pub(super) kind: WorkerKind,
    pub(super) first_job: Option<S::Job>,
    /// If the thread has become a parked spare, the slot's `handovers` at that moment.
    pub(super) parked_at: Option<usize>,
    pub(super) activity: ActivityRef<'a, S::Platform>,
}

/// What a worker remembers between two jobs.
#[derive(Default)]
struct Idle {
    since: Option<Instant>,
    /// The keep-alive is over, but this is the last worker and jobs that are not due yet need it.
    is_overdue: bool,
}

impl<S: PoolStorage, const SLOTS: usize> Worker<'_, S, SLOTS> {
    const CAN_TIME_OUT: bool = S::SPAWNS && <S::Platform as Platform>::Clock::EXISTS;

    /// The whole life of a worker in a pool that has no hooks and no spares.
    #[inline]
    pub(super) fn run(mut self) {
        self.engine.in_context(Some(self.index), || self.serve_queue());
    }

    /// Runs the jobs of the pool's queue until the worker has retired or become a parked spare.
    #[inline]
    pub(crate) fn serve_queue(&mut self) {
        self.serve(&QueueSource(self.engine, self.index));
    }

    /// Runs work from `source` until the worker has retired or become a parked spare.
    #[inline]
    pub(crate) fn serve(&mut self, source: &impl WorkSource<S>) {
        let engine = self.engine;
        if let Some(job) = self.first_job.take() {
            self.while_active(|| self.run_job(&mut ManuallyDrop::new(job)));
        }
        let mut idle = Idle::default();
        loop {
            // Acquire: pairs with `interrupt_idle_workers`, so the limits that we read below are at
            // least as new. If weaker, the worker could sleep through a resize.
            // This guards only progress.
            let epoch = if S::FIXED_SIZE { 0 } else { engine.epoch.load(Acquire) };
            let is_above_max = || engine.control.load().workers() > engine.limits().max;
            if !S::FIXED_SIZE && is_above_max() && self.retire(Exit::AboveMax) {
                return;
            }
            #[cfg(feature = "alloc")]
            if !S::FIXED_SIZE && self.give_place_up(|workers| source.has_surplus(workers)) {
                return;
            }
            let mut work = None;
            let mut taken = source.poll(&mut work);
            if taken == Err(TakeError::Empty) {
                taken = self.wait_for_work(source, epoch, &mut idle).map(|it| work = Some(it));
            }
            match (&mut work, taken) {
                (Some(found), _) => {
                    engine.clear_idle(self.slot);
                    engine.storage.notify(Event::NotFull);
                    self.while_active(|| source.run(found, |job| self.run_job(job)));
                    // Work that has run in place leaves nothing to drop.
                    mem::forget(work);
                    idle = Idle::default();
                }
                (_, Err(TakeError::Closed)) if self.retire(Exit::NoMoreWork) => return,
                (_, Err(TakeError::TimedOut)) if Self::CAN_TIME_OUT => {
                    if self.retire(Exit::Idle) {
                        return;
                    }
                    if engine.control.load().workers() == 1 {
                        idle.is_overdue = true;
                    } else {
                        idle = Idle::default();
                    }
                    // If a `SubmitGuard` kept us from retiring, its holder needs time to finish.
                    // So does a submitter that has counted its job, in a pool that grows first.
                    // Relaxed: a stale count costs only one more turn of the loop, or one sleep.
                    let has_submitter = engine.submit_guards.load(Relaxed) > 0
                        || engine.storage.outstanding().is_some();
                    if has_submitter && S::Platform::STRICT_PRIORITIES {
                        // That may take any time, so we wait in the queue, where a job can wake us.
                        let now = platform::now::<S::Platform>();
                        idle.since = Some(now.saturating_add(platform::BRIEF_SLEEP));
                    } else if has_submitter {
                        platform::sleep_briefly::<S::Platform>();
                    }
                }
                _ => idle.is_overdue = false,
            }
        }
    }

    #[inline]
    fn while_active(&self, work: impl FnOnce()) {
        self.activity.begin();
        // Relaxed, both: this is only a statistic.
        self.slot.is_active.store(true, Relaxed);
        work();
        self.slot.is_active.store(false, Relaxed);
    }

    #[inline]
    pub(super) fn run_job(&self, job: &mut S::Job) {
        let is_counted = self.engine.storage.run_workers_job(job, &self.activity);
        self.engine.sub_outstanding(1);
        self.end_job(is_counted);
    }

    #[inline]
    pub(super) fn end_job(&self, is_counted: bool) {
        // Relaxed: cleared early, so that whoever sees the new count sees the worker as inactive.
        self.slot.is_active.store(false, Relaxed);
        if is_counted {
            self.slot.count_completed();
        }
    }

    /// Sleeps until there is work, the keep-alive is over, or `epoch` is no longer the pool's epoch.
    fn wait_for_work<W: WorkSource<S>>(
        &self,
        source: &W,
        epoch: usize,
        idle: &mut Idle,
    ) -> Result<W::Work, TakeError> {
        if S::FIXED_SIZE && !Self::CAN_TIME_OUT {
            return source.take(&Wait::forever().uncancellable());
        }
        let engine = self.engine;
        self.ack_epoch(epoch);
        if !S::FIXED_SIZE {
            // SeqCst: pairs with the load in `has_idle_worker`. If weaker, a lender that reclaims a
            // place could miss that we are idle, while we miss its request below.
            self.slot.is_idle.store(true, SeqCst);
            between_seq_cst();
        }
        let may_time_out = Self::CAN_TIME_OUT
            && self.kind == WorkerKind::Spawned
            && engine.control.load().workers() > engine.limits().min;
        // An overdue worker has no deadline. It sleeps until the queued jobs are due, or are gone.
        let is_overdue = may_time_out && idle.is_overdue;
        let deadline = if may_time_out && !is_overdue {
            let since = idle.since.get_or_insert_with(platform::now::<S::Platform>);
            since.saturating_add(engine.storage.keep_alive())
        } else {
            Instant::NEVER
        };
        let is_interrupted = || {
            self.activity.on_wait_check();
            // The queue calls this once an offer can reach us, which is room in a hand-off queue.
            engine.storage.notify(Event::NotFull);
            // Relaxed: the unpark in `interrupt_idle_workers` orders it, and `serve` reads it again.
            (!S::FIXED_SIZE && engine.epoch.load(Relaxed) != epoch)
                || engine.has_reclaims()
                || engine.storage.has_overflow()
                || (is_overdue && engine.queue().queued_jobs() == 0)
        };
        source.take(&Wait::for_work(deadline, &is_interrupted))
    }

    /// Tells `await_idle` that this worker has found no work since `epoch` began.
    #[inline]
    fn ack_epoch(&self, epoch: usize) {
        // Relaxed: only this worker writes `acked_epoch` while it has the slot.
        if !S::FIXED_SIZE && self.slot.acked_epoch.load(Relaxed) != epoch {
            // Release: pairs with the load in `have_all_acked`. If weaker, `await_idle` could see
            // this with an old `completed`, and return before a task's child has run.
            self.slot.acked_epoch.store(epoch, Release);
            self.engine.cold.events.wake_all();
        }
    }

    /// Gives the slot up and takes a termination guard, unless the pool still needs this worker.
    #[cold]
    fn retire(&self, exit: Exit) -> bool {
        // Retiring runs user code: wakers, and the destructor of the unparker. By then another worker
        // may have the slot, so that code must not find the slot in this thread's context.
        let mut has_retired = false;
        self.engine.in_context(None, || has_retired = self.try_retire(exit));
        has_retired
    }

    #[inline]
    fn try_retire(&self, exit: Exit) -> bool {
        let (engine, control) = (self.engine, &self.engine.control);
        let retired = engine.with_workers(|workers| {
            let (count, limits) = (control.load().workers(), engine.limits());
            let is_allowed = match exit {
                // A thread that wants a place gets this one, at the top of the loop in `serve`.
                _ if exit != Exit::AboveMax && engine.has_reclaims() => false,
                Exit::NoMoreWork => !engine.storage.has_overflow() || engine.is_stopping(),
                Exit::AboveMax => count > limits.max,
                // An interrupt must never find a pool with a minimum without a confirmed worker.
                Exit::Idle => count > limits.min && (limits.min == 0 || workers.confirmed > 1),
            };
            if !is_allowed {
                return None;
            }
            control.unconfirm_worker(workers);
            control.uncount_worker(workers);
            if exit != Exit::NoMoreWork && self.is_still_needed(workers, exit, count - 1) {
                control.count_worker(workers);
                control.confirm_worker(workers);
                return None;
            }
            workers.termination_guards += 1;
            engine.clear_idle(self.slot);
            Some(self.slot.data(workers, |data| {
                data.state = SlotState::Vacant;
                data.thread.take()
            }))
        });
        if retired.is_none() {
            // A submitter may have seen `HAS_WORKER` clear, and now waits in `await_first_worker`.
            engine.cold.events.wake_all();
        } else {
            engine.storage.notify(Event::NotFull);
            // The last worker may be overdue, and asleep for jobs that this one has run.
            if !S::FIXED_SIZE && engine.limits().min == 0 && control.load().workers() == 1 {
                engine.interrupt_idle_workers();
            }
        }
        retired.is_some()
    }

    /// Whether a job relies on this worker, which has just uncounted itself.
    fn is_still_needed(&self, workers: &mut WorkerSet, exit: Exit, workers_left: usize) -> bool {
        let engine = self.engine;
        // SeqCst, both: they pair with a submitter's `submit_guard`, offer and count of outstanding
        // jobs. If weaker, we could miss a submitter that has just seen us counted, and leave its
        // job without a worker.
        fence(SeqCst);
        let has_submitter = engine.submit_guards.load(SeqCst) > 0;
        if workers.confirmed == 0 && (has_submitter || engine.queue().queued_jobs() > 0) {
            return true;
        }
        // A submitter that saw all core workers has started none, and the others may all be busy.
        let is_core = workers_left < engine.limits().core;
        // A job on a spare has a thread, though it has no worker.
        #[cfg(feature = "alloc")]
        let workers_left = workers_left + engine.loans(workers);
        exit == Exit::Idle
            && (engine.has_more_jobs_than(workers_left)
                || (is_core && (has_submitter || engine.queue().needs_worker())))
    }
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    /// Records that the thread of `slot` takes no job now. The caller then sends `Event::NotFull`.
    #[inline]
    pub(super) fn clear_idle(&self, slot: &SlotOf<S>) {
        // Relaxed: no other thread writes the flag while the caller is responsible for the slot.
        if !S::FIXED_SIZE && slot.is_idle.load(Relaxed) {
            // SeqCst: pairs with the load in `has_idle_worker`. If weaker, a joiner could go to sleep
            // relying on this worker, while the event misses that joiner.
            slot.is_idle.store(false, SeqCst);
        }
    }

    /// Whether a thread that has lent its place waits for one.
    #[inline]
    pub(super) fn has_reclaims(&self) -> bool {
        // SeqCst: pairs with the addition in `reclaim`. If weaker, a worker could go to sleep without
        // seeing the request, while the lender does not see that it is idle.
        #[cfg(feature = "alloc")]
        return !S::FIXED_SIZE && self.reclaims.load(SeqCst) > 0;
        #[cfg(not(feature = "alloc"))]
        false
    }
}
