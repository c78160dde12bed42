//! Shutdown, termination, and waiting for a pool to fall idle.

use super::control::RunState;
use super::seat::{Roster, Seat, SeatState};
use super::{Engine, Host};
use crate::platform;
use crate::queue::WorkQueue;
use crate::shim::{Acquire, Relaxed, Release};
use crate::task::{Abandoned, Runnable, Standing};
use crate::wait::{Wait, WaitSet};

/// Roll calls are even, so this is none of them.
pub(super) const NO_ANSWER: usize = 1;
const NEXT_ROLL_CALL: usize = 2;

impl<H: Host, const SEATS: usize> Engine<H, SEATS> {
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
        self.with_roster(|roster| roster.visitors += 1);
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
        self.with_roster(|roster| roster.visitors += 1);
        self.close(RunState::Stop);
        self.recall_workers();
        while let Some(job) = self.queue().drain_job() {
            self.count_removed(1);
            if job.standing() == Standing::Owned {
                job.adopt(0);
                if let Err(panic) =
                    <H::Platform as platform::Platform>::catch_panic(|| hand_back(job))
                {
                    self.host.report(panic);
                }
            } else {
                self.abandon(job, Abandoned::Cancelled);
            }
        }
        self.end_visit(0);
    }

    fn close(&self, state: RunState) {
        self.with_roster(|roster| self.control.advance(roster, state));
        self.queue().close_jobs();
        self.with_roster(|roster| roster.is_queue_closed = true);
        self.host.on_shutdown();
    }

    /// Records that `jobs` left the queue unrun, and not as rejections.
    pub(crate) fn count_removed(&self, jobs: usize) {
        self.settle(jobs);
        // Relaxed: a statistic.
        self.rare.removed.fetch_add(jobs, Relaxed);
    }

    /// Ends a visit in which the caller ran `completed` tasks.
    pub(super) fn end_visit(&self, completed: usize) {
        self.with_roster(|roster| {
            roster.visitors -= 1;
            roster.completed_by_visitors = roster.completed_by_visitors.wrapping_add(completed);
        });
        self.try_terminate();
    }

    /// Terminates the pool if nothing is left. Whoever removes the last thing calls this.
    pub(crate) fn try_terminate(&self) {
        let is_ours_to_tidy = self.is_shutdown()
            && self.with_roster(|roster| {
                let seen = self.control.load();
                let is_deserted =
                    roster.is_queue_closed && seen.workers() == 0 && roster.visitors == 0;
                let is_due = is_deserted
                    && !seen.has_reached(RunState::Tidying)
                    && (seen.has_reached(RunState::Stop) || self.queue().queued_jobs() == 0);
                if is_due {
                    self.control.advance(roster, RunState::Tidying);
                }
                is_due
            });
        if is_ours_to_tidy {
            self.on_duty(None, || self.host.on_terminated());
            self.with_roster(|roster| self.control.advance(roster, RunState::Terminated));
            self.host.after_termination();
        }
        self.rare.events.wake_all();
    }

    /// Those who wait here hear when the pool terminates.
    pub(crate) fn events(&self) -> &WaitSet<H::Platform, 1> {
        &self.rare.events
    }

    /// On one of the pool's own threads this returns false at once.
    pub(crate) fn await_termination(&self, wait: &Wait<'_, H::Platform>) -> bool {
        !self.is_own_thread()
            && self.events().wait_until_even_if_full(wait, || self.is_terminated())
    }

    /// Makes every worker look at the pool again, and returns the number of this roll call.
    pub(crate) fn recall_workers(&self) -> usize {
        // Release: pairs with the load in `serve`. If weaker, a worker could take the new number
        // with the old sizes, and sleep through a resize.
        let roll_call =
            self.roll_call.fetch_add(NEXT_ROLL_CALL, Release).wrapping_add(NEXT_ROLL_CALL);
        // A worker that sits down after this lock sees the new number by itself.
        self.with_roster(|_| {});
        for seat in self.seats.iter() {
            if let Some(thread) =
                self.with_roster(|roster| seat.desk(roster, |desk| desk.thread.get().cloned()))
            {
                platform::unpark::<H::Platform>(thread);
            }
        }
        roll_call
    }

    /// A worker has found nothing to do since `roll_call` began.
    #[inline]
    pub(super) fn answer_roll_call(&self, seat: &Seat<H>, roll_call: usize) {
        // Relaxed: only this worker writes it while it has the seat.
        if !H::IS_STEADY && seat.answered.load(Relaxed) != roll_call {
            // Release: pairs with `have_all_answered`, which then sees this worker's count. If
            // weaker, `await_idle` could see the answer and an old count, and return before a
            // task's child has run.
            seat.answered.store(roll_call, Release);
            self.rare.events.wake_all();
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
            let roll_call = self.recall_workers();
            let have_all_answered =
                || self.with_roster(|roster| self.have_all_answered(roster, roll_call));
            let mut is_answered = self.events().wait_until_even_if_full(wait, have_all_answered);
            // Idle workers answer in a moment, so a short timeout need not hide that they are idle.
            while !is_answered && self.looks_idle() {
                platform::yield_now::<H::Platform>();
                is_answered = have_all_answered();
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
        let is_quiet = self.with_roster(|roster| {
            let is_settled = |seat: &Seat<H>| {
                matches!(seat.state(roster), SeatState::Vacant)
                    || seat.answered.load(Relaxed) != NO_ANSWER
            };
            self.seats.iter().map(|seat| &**seat).all(is_settled) && roster.visitors == 0
        });
        let has_no_backlog =
            stats.queued == 0 || (stats.threads > 0 && !self.queue().has_ready_job());
        is_quiet && stats.active == 0 && has_no_backlog
    }

    fn have_all_answered(&self, roster: &mut Roster, roll_call: usize) -> bool {
        let has_answered = |seat: &Seat<H>| {
            // Acquire: pairs with `answer_roll_call`. If weaker, we could see the answer and an old
            // count, and call a busy pool idle.
            let answered = seat.answered.load(Acquire);
            answered != NO_ANSWER && answered.wrapping_sub(roll_call) <= usize::MAX / 2
        };
        roster.visitors == 0
            && (roster.confirmed > 0 || self.queue().queued_jobs() == 0)
            && self
                .seats
                .iter()
                .all(|seat| seat.state(roster) == SeatState::Vacant || has_answered(seat))
    }
}
