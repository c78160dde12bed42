//! Shutdown and termination.
//!
//! `shutdown` closes the queue, and workers retire once it is empty. `shutdown_now` also empties it.
//! The pool terminates when it has no worker, no spare, no termination guard and no job left. Each thread that
//! removes one of those calls [`Engine::try_terminate`], so the last of them terminates the pool.

use super::control::RunState;
use super::engine::{Engine, Event, PoolStorage, SlotOf};
use crate::platform::{self, Platform};
use crate::queue::WorkQueue;
use crate::sync::{Relaxed, Release};
use crate::task::{Abandoned, JobKind, Runnable};
use crate::wait::Wait;

/// Epochs are even, which leaves an odd number for `NOT_ACKED`.
const EPOCH_STEP: usize = 2;

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    pub(crate) fn is_shutdown(&self) -> bool {
        !self.control.load().is_running()
    }

    /// Whether the pool starts no more jobs: `shutdown_now` has been called, or it has terminated.
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.control.load().has_reached(RunState::Stop)
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.control.load().has_reached(RunState::Terminated)
    }

    pub(crate) fn shutdown(&self) {
        self.close(RunState::Shutdown);
        self.start_worker_for_queue();
        self.try_terminate();
    }

    /// Stops the pool, and gives `hand_back` each unstarted job that borrows nothing.
    pub(crate) fn shutdown_now(&self, mut hand_back: impl FnMut(S::Job)) {
        // The pool must not terminate while it still holds jobs.
        self.take_termination_guard();
        self.close(RunState::Stop);
        self.interrupt_idle_workers();
        while let Some(job) = self.queue().drain_job() {
            let kind = self.kind_of_removed(&job);
            if !kind.is_task() {
                continue;
            }
            self.count_removed(1);
            if kind == JobKind::Owned {
                job.bind(0);
                self.report(S::Platform::catch_panic(|| hand_back(job)));
            } else {
                self.abandon(job, Abandoned::Cancelled);
            }
        }
        self.release_termination_guard(0);
    }

    fn close(&self, state: RunState) {
        self.with_workers(|workers| self.control.advance(workers, state));
        self.queue().close_jobs();
        self.with_workers(|workers| workers.is_queue_closed = true);
        self.storage.notify(Event::Shutdown);
    }

    /// Records that so many jobs left the queue without being run or rejected.
    pub(crate) fn count_removed(&self, jobs: usize) {
        self.sub_outstanding(jobs);
        self.count_removed_unqueued(jobs);
    }

    /// The same for tasks that waited outside the queue, and so were never outstanding.
    #[inline]
    pub(crate) fn count_removed_unqueued(&self, jobs: usize) {
        // Relaxed: this is only a statistic.
        self.cold.removed.fetch_add(jobs, Relaxed);
    }

    /// Keeps the pool from terminating until the caller releases the guard.
    pub(crate) fn take_termination_guard(&self) {
        self.with_workers(|workers| workers.termination_guards += 1);
    }

    /// Releases a termination guard, under which the caller has run `completed` jobs.
    pub(crate) fn release_termination_guard(&self, completed: usize) {
        self.with_workers(|workers| {
            workers.termination_guards -= 1;
            workers.completed_without_slot = workers.completed_without_slot.wrapping_add(completed);
        });
        self.try_terminate();
    }

    /// Terminates the pool if it is shut down and nothing is left in it.
    pub(crate) fn try_terminate(&self) {
        let mut has_only_spares = false;
        let is_last = self.is_shutdown()
            && !self.storage.has_guests()
            && self.with_workers(|workers| {
                let seen = self.control.load();
                let has_no_worker = workers.is_queue_closed && seen.workers() == 0;
                has_only_spares = has_no_worker && workers.spares() > 0;
                let is_last = has_no_worker
                    && !has_only_spares
                    && workers.termination_guards == 0
                    && !seen.has_reached(RunState::Tidying)
                    && (seen.has_reached(RunState::Stop) || self.queue().queued_jobs() == 0);
                if is_last {
                    // A static pool has no termination hook. Without the state in between, nobody waits
                    // for a thread that is preempted there.
                    let next = if S::FIXED_SIZE { RunState::Terminated } else { RunState::Tidying };
                    self.control.advance(workers, next);
                }
                is_last
            });
        if has_only_spares {
            // Parked spares stay while a pool drains, and exit after its last worker.
            self.interrupt_idle_workers();
        } else if is_last && !S::FIXED_SIZE {
            self.in_context(None, || self.storage.notify(Event::Tidying));
            self.with_workers(|workers| self.control.advance(workers, RunState::Terminated));
            self.storage.notify(Event::Terminated);
        }
        self.cold.events.wake_all();
    }

    /// On one of the pool's own threads this returns false at once, as it would wait for itself.
    pub(crate) fn await_termination(&self, wait: &Wait<'_, S::Platform>) -> bool {
        !self.is_own_thread()
            && self.cold.events.wait_until_even_if_full(wait, || self.is_terminated())
    }

    /// Waits until the pool has terminated, `wait` ends, or `is_over` holds. Whoever makes `is_over`
    /// true calls [`wake_closers`](Self::wake_closers).
    pub(crate) fn await_termination_or(
        &self,
        wait: &Wait<'_, S::Platform>,
        is_over: impl Fn() -> bool,
    ) {
        self.cold.events.wait_until_even_if_full(wait, || self.is_terminated() || is_over());
    }

    /// Makes each thread in `await_termination_or` test its condition again.
    pub(crate) fn wake_closers(&self) {
        self.cold.events.wake_all();
    }

    /// Starts a new epoch, and returns it. Every worker wakes up and reads the pool's state again.
    pub(crate) fn interrupt_idle_workers(&self) -> usize {
        // Release: pairs with the load in `serve`. If weaker, a worker could see the new epoch with
        // the old limits, and sleep through a resize.
        let advance = || self.epoch.fetch_add(EPOCH_STEP, Release).wrapping_add(EPOCH_STEP);
        // A worker that takes its slot after this turn of the lock sees the new epoch by itself.
        let epoch = self.with_workers(|_| advance());
        self.slots.iter().for_each(|slot| self.unpark(slot));
        epoch
    }

    /// Unparks the thread in `slot`, if there is one.
    pub(super) fn unpark(&self, slot: &SlotOf<S>) {
        let thread = self.with_workers(|it| slot.data(it, |data| data.thread.get().cloned()));
        thread.into_iter().for_each(platform::unpark::<S::Platform>);
    }
}
