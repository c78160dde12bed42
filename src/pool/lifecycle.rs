//! Shutdown, termination, and waiting for a pool to fall idle.

use super::control::RunState;
use super::slot::{SlotState, WorkerSet, WorkerSlot};
use super::{Engine, PoolStorage};
use crate::platform;
use crate::queue::WorkQueue;
use crate::sync::{Acquire, Relaxed, Release};
use crate::task::{Abandoned, JobKind, Runnable};
use crate::wait::{Wait, WaitSet};

/// Roll calls are even, so this is none of them.
pub(super) const NOT_ACKED: usize = 1;
const NEXT_EPOCH: usize = 2;

impl<H: PoolStorage, const SLOTS: usize> Engine<H, SLOTS> {
    pub(crate) fn is_shutdown(&self) -> bool {
        !self.control.load().is_running()
    }

    /// Whether `shutdown_now` has been called.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.control.load().has_reached(RunState::Stop)
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.control.load().has_reached(RunState::Terminated)
    }

    /// Whether `shutdown_now` has been called, or the pool has terminated.
    pub(crate) fn is_stopped(&self) -> bool {
        self.control.load().has_reached(RunState::Stop)
    }

    /// Runs `work`, which does not unwind, and which termination waits for.
    pub(crate) fn visit(&self, work: impl FnOnce()) {
        self.with_worker_set(|worker_set| worker_set.visitors += 1);
        work();
        self.end_visit(0);
    }

    pub(crate) fn shutdown(&self) {
        self.close(RunState::Shutdown);
        self.rescue_queue();
        self.try_terminate();
    }

    /// Stops the pool, and gives each unstarted job that may leave it to `hand_back`.
    pub(crate) fn shutdown_now(&self, mut hand_back: impl FnMut(H::Job)) {
        // A visit, so that the pool does not terminate while it still holds jobs.
        self.with_worker_set(|worker_set| worker_set.visitors += 1);
        self.close(RunState::Stop);
        self.interrupt_idle_workers();
        while let Some(job) = self.queue().drain_job() {
            self.count_removed(1);
            if job.kind() == JobKind::Owned {
                job.bind(0);
                if let Err(panic) =
                    <H::Platform as platform::Platform>::catch_panic(|| hand_back(job))
                {
                    self.storage.report(panic);
                }
            } else {
                self.abandon(job, Abandoned::Cancelled);
            }
        }
        self.end_visit(0);
    }

    fn close(&self, state: RunState) {
        self.with_worker_set(|worker_set| self.control.advance(worker_set, state));
        self.queue().close_jobs();
        self.with_worker_set(|worker_set| worker_set.is_queue_closed = true);
        self.storage.on_shutdown();
    }

    /// Records that `jobs` left the queue unrun, and not as rejections.
    pub(crate) fn count_removed(&self, jobs: usize) {
        self.settle(jobs);
        // Relaxed: a statistic.
        self.cold.removed.fetch_add(jobs, Relaxed);
    }

    /// Ends a visit in which the caller ran `completed` tasks.
    pub(super) fn end_visit(&self, completed: usize) {
        self.with_worker_set(|worker_set| {
            worker_set.visitors -= 1;
            worker_set.completed_by_visitors =
                worker_set.completed_by_visitors.wrapping_add(completed);
        });
        self.try_terminate();
    }

    /// Terminates the pool if nothing is left. Whoever removes the last thing calls this.
    pub(crate) fn try_terminate(&self) {
        let is_ours_to_tidy = self.is_shutdown()
            && self.with_worker_set(|worker_set| {
                let seen = self.control.load();
                let is_deserted =
                    worker_set.is_queue_closed && seen.workers() == 0 && worker_set.visitors == 0;
                let is_due = is_deserted
                    && !seen.has_reached(RunState::Tidying)
                    && (seen.has_reached(RunState::Stop) || self.queue().queued_jobs() == 0);
                if is_due {
                    self.control.advance(worker_set, RunState::Tidying);
                }
                is_due
            });
        if is_ours_to_tidy {
            self.in_context(None, || self.storage.on_terminated());
            self.with_worker_set(|worker_set| {
                self.control.advance(worker_set, RunState::Terminated)
            });
            self.storage.after_termination();
        }
        self.cold.events.wake_all();
    }

    /// Those who wait here hear when the pool terminates.
    pub(crate) fn events(&self) -> &WaitSet<H::Platform, 1> {
        &self.cold.events
    }

    /// On one of the pool's own threads this returns false at once.
    pub(crate) fn await_termination(&self, wait: &Wait<'_, H::Platform>) -> bool {
        !self.is_own_thread()
            && self.events().wait_until_even_if_full(wait, || self.is_terminated())
    }

    /// Makes every worker look at the pool again, and returns the number of this roll call.
    pub(crate) fn interrupt_idle_workers(&self) -> usize {
        // Release: pairs with the load in `serve`. If weaker, a worker could take the new number
        // with the old sizes, and sleep through a resize.
        let epoch = self.epoch.fetch_add(NEXT_EPOCH, Release).wrapping_add(NEXT_EPOCH);
        // A worker that sits down after this lock sees the new number by itself.
        self.with_worker_set(|_| {});
        for seat in self.slots.iter() {
            if let Some(thread) = self.with_worker_set(|worker_set| {
                seat.data(worker_set, |data| data.thread.get().cloned())
            }) {
                platform::unpark::<H::Platform>(thread);
            }
        }
        epoch
    }

    /// A worker has found nothing to do since `epoch` began.
    #[inline]
    pub(super) fn ack_epoch(&self, seat: &WorkerSlot<H>, epoch: usize) {
        // Relaxed: only this worker writes it while it has the seat.
        if !H::FIXED_SIZE && seat.acked_epoch.load(Relaxed) != epoch {
            // Release: pairs with `have_all_acked`, which then sees this worker's count. If
            // weaker, `await_idle` could see the answer and an old count, and return before a
            // task's child has run.
            seat.acked_epoch.store(epoch, Release);
            self.cold.events.wake_all();
        }
    }

    /// Waits until no task is ready or running. On the pool's own threads it returns false at once.
    ///
    /// A job that a worker has just taken is in neither the queue nor the statistics, and counting
    /// it would tax every task. So this holds a roll call, which each worker answers when it finds
    /// the queue empty. If no task finished meanwhile, none was there to queue another behind a
    /// worker's back, and all earlier work is done.
    pub(crate) fn await_idle(&self, wait: &Wait<'_, H::Platform>) -> bool {
        if self.is_own_thread() {
            return false;
        }
        loop {
            let completed = self.stats().completed;
            // A worker on its way to the bench answers without a look, so we take that look for it.
            let had_backlog = H::FORKS && self.queue().queued_jobs() > 0;
            let epoch = self.interrupt_idle_workers();
            let have_all_acked =
                || self.with_worker_set(|worker_set| self.have_all_acked(worker_set, epoch));
            let mut is_answered = self.events().wait_until_even_if_full(wait, have_all_acked);
            // Idle workers answer in a moment, so a short timeout need not hide that they are idle.
            while !is_answered && self.looks_idle() {
                platform::yield_now::<H::Platform>();
                is_answered = have_all_acked();
            }
            if is_answered && !had_backlog && self.stats().completed == completed {
                return true;
            }
            if !is_answered || (wait.check().is_err() && !self.looks_idle()) {
                return false;
            }
        }
    }

    /// Whether every worker is between tasks, and has been since its last look at the queue.
    fn looks_idle(&self) -> bool {
        let stats = self.stats();
        let is_quiet = self.with_worker_set(|worker_set| {
            let is_settled = |seat: &WorkerSlot<H>| {
                matches!(seat.state(worker_set), SlotState::Vacant)
                    || seat.acked_epoch.load(Relaxed) != NOT_ACKED
            };
            self.slots.iter().map(|seat| &**seat).all(is_settled) && worker_set.visitors == 0
        });
        let has_no_backlog =
            stats.queued == 0 || (stats.threads > 0 && !self.queue().has_ready_job());
        is_quiet && stats.active == 0 && has_no_backlog
    }

    fn have_all_acked(&self, worker_set: &mut WorkerSet, epoch: usize) -> bool {
        let has_answered = |seat: &WorkerSlot<H>| {
            // Acquire: pairs with `ack_epoch`. If weaker, we could see the answer and an old
            // count, and call a busy pool idle.
            let acked_epoch = seat.acked_epoch.load(Acquire);
            acked_epoch != NOT_ACKED && acked_epoch.wrapping_sub(epoch) <= usize::MAX / 2
        };
        worker_set.visitors == 0
            && (worker_set.confirmed > 0 || self.queue().queued_jobs() == 0)
            && self
                .slots
                .iter()
                .all(|seat| seat.state(worker_set) == SlotState::Vacant || has_answered(seat))
    }
}
