//! The [`Driver`]: a pool engine over a timer queue, which is the core of both schedulers.

use core::time::Duration;

use super::options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
use super::queue::TimerQueue;
use super::timers::TimerStorage;
use crate::platform::{Instant, Platform};
use crate::pool::{Engine, PoolStorage, Reason, Refusal, SubmitError};
use crate::queue::delay::{Time, time_left};
use crate::queue::heap::{Entries, EntryVec};
use crate::queue::{Deadline, PutError};
use crate::task::timer::{DriverRef, EntryIndex, Period, Timer, TimerDriver};
use crate::task::{Abandoned, Job, PoolId, Runnable, TaskAlloc, TaskHandle};

/// The handle of a task that was scheduled, or the error that hands it back.
pub type Scheduled<T, P> = Result<TaskHandle<T, P>, SubmitError<T, P>>;

/// A scheduler's engine, with the means to reach the [`TimerQueue`] in that engine's storage.
pub(super) struct Driver<S: PoolStorage, A, const WORKERS: usize> {
    pub(super) engine: Engine<S, WORKERS>,
    pub(super) access: A,
}

/// Gives the queue of the storage `S` with its full type, which an `AllocStorage` has erased.
pub(super) trait QueueAccess<S>: Send + Sync {
    type Queue;

    fn get<'a>(&'a self, storage: &'a S) -> &'a Self::Queue;
}

impl<S, A, P, F, const WORKERS: usize> Driver<S, A, WORKERS>
where
    S: PoolStorage<Platform = P, Job = Job<P>>,
    A: QueueAccess<S, Queue = TimerQueue<P, F, WORKERS>>,
    P: Platform,
    F: TimerStorage<P>,
{
    #[inline]
    pub(super) fn queue(&self) -> &TimerQueue<P, F, WORKERS> {
        self.access.get(&self.engine.storage)
    }

    /// Shuts the engine down, and cancels the timers that do not survive that.
    pub(super) fn shutdown(&self) {
        self.engine.shutdown();
        self.cancel_after_shutdown();
    }

    /// Schedules a task that runs once. `driver` must point to this driver.
    #[inline]
    pub(super) fn schedule_once<T: Send + 'static>(
        &self,
        (alloc, driver): (impl TaskAlloc, impl DriverRef<P, Target = Self>),
        due: impl Deadline<P>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Scheduled<T, P> {
        let deadline = self.deadline_for(due);
        let (timer, handle) = Timer::once(alloc, driver, self.pool_id(), deadline, task);
        self.handle_or_reject(self.admit_timer(timer), handle)
    }

    pub(super) fn schedule_series<R: Repeat>(
        &self,
        (alloc, driver): (impl TaskAlloc, impl DriverRef<P, Target = Self>),
        first: impl Deadline<P>,
        period: Period,
        mut task: impl FnMut() -> R + Send + 'static,
    ) -> Scheduled<R::Output, P> {
        let timing = (self.deadline_for(first), period);
        let run = move || task().into_flow();
        let (timer, handle) = Timer::periodic(alloc, driver, self.pool_id(), timing, run);
        let admitted = match period_of(period) {
            0 => Err(Refusal { task: timer, reason: Reason::ZeroPeriod }),
            _ => self.admit_timer(timer),
        };
        self.handle_or_reject(admitted, handle)
    }

    /// A cancelled timer leaves no spent job behind, so it needs the pool's link only for panics.
    #[inline]
    fn pool_id(&self) -> PoolId {
        match self.engine.storage.panic_handler().hook {
            Some(_) => self.engine.pool_id(),
            None => PoolId { pool: self.engine.id(), ..PoolId::default() },
        }
    }

    /// A moment in the past counts as now, so that the task does not overtake tasks that are
    /// already due.
    #[inline]
    fn deadline_for(&self, due: impl Deadline<P>) -> Instant {
        let now = self.queue().time.now();
        due.resolve(|| now).max(now)
    }

    #[inline(always)]
    fn admit_timer(&self, timer: Timer<P>) -> Result<(), Refusal<Timer<P>>> {
        self.engine.admit_to_queue(
            timer,
            #[inline(always)]
            |mut timer| {
                self.queue().due.edit(|state| {
                    if state.is_closed {
                        return Err(PutError::Closed(timer));
                    }
                    timer.rank = state.entries.next_rank();
                    state.entries.add_timer(timer);
                    Ok(())
                })
            },
        )
    }

    #[inline]
    fn handle_or_reject<T>(
        &self,
        admitted: Result<(), Refusal<Timer<P>>>,
        handle: TaskHandle<T, P>,
    ) -> Scheduled<T, P> {
        let reject = |Refusal { task, reason }: Refusal<Timer<P>>| {
            self.engine.reject(Refusal { task: task.into_job(), reason })
        };
        SubmitError::unless(admitted.map_err(reject), handle)
    }

    pub(super) fn options(&self) -> ScheduleOptions {
        self.queue().due.inspect(|state| state.entries.options)
    }

    pub(super) fn set_options(&self, options: ScheduleOptions) {
        self.queue().due.inspect(|state| state.entries.options = options);
        self.cancel_after_shutdown();
    }

    /// After `shutdown`, cancels the timers that the options do not keep. After `shutdown_now` it
    /// does nothing, because that call returns the timers to its caller.
    fn cancel_after_shutdown(&self) {
        if !self.engine.is_shutdown() || self.engine.is_stopping() {
            return;
        }
        self.engine.take_termination_guard();
        let now = self.queue().time.now();
        let mut cancelled = Entries::<Timer<P>, F::Storage>::EMPTY;
        self.queue().due.edit(|state| {
            let options = state.entries.options;
            let must_cancel = |timer: &Timer<P>| !survives_shutdown(timer, options, now);
            state.entries.extract(must_cancel, |timer| {
                // Unbind the timer under the lock. Otherwise a worker that joins it would find it
                // bound but not queued, conclude that it is due, and run it.
                timer.bind(0);
                cancelled.push_last(timer);
            });
        });
        self.engine.count_removed(cancelled.len());
        while let Some(timer) = cancelled.pop_last() {
            self.engine.abandon(timer.into_job(), Abandoned::Cancelled);
        }
        self.engine.release_termination_guard(0);
    }
}

fn survives_shutdown<P: Platform>(
    timer: &Timer<P>,
    options: ScheduleOptions,
    now: Instant,
) -> bool {
    if timer.deadline == Instant::NEVER {
        false
    } else if timer.is_periodic() {
        options.shutdown_spares_periodic
    } else {
        timer.deadline <= now || !options.shutdown_cancels_delayed
    }
}

fn period_of(period: Period) -> u64 {
    let (Period::Rate(period) | Period::Delay(period)) = period;
    period.nanos()
}

/// When a series is next due, after a run that was due at `last` has ended at `now`.
fn next_deadline(last: Instant, now: Instant, period: Period, missed: MissedRuns) -> Instant {
    let (last, now, length) = (last.as_nanos(), now.as_nanos(), period_of(period));
    Instant::from_nanos(match (period, missed) {
        (Period::Delay(_), _) => now.saturating_add(length),
        (Period::Rate(_), MissedRuns::CatchUp) => last.saturating_add(length),
        (Period::Rate(_), MissedRuns::Skip) => {
            let periods = now.saturating_sub(last).div_ceil(length).max(1);
            last.saturating_add(periods.saturating_mul(length))
        }
    })
}

impl<S, A, P, F, const WORKERS: usize> TimerDriver<P> for Driver<S, A, WORKERS>
where
    S: PoolStorage<Platform = P, Job = Job<P>>,
    A: QueueAccess<S, Queue = TimerQueue<P, F, WORKERS>>,
    P: Platform,
    F: TimerStorage<P>,
{
    fn remove_timer(&self, index: &EntryIndex) -> Option<Timer<P>> {
        let (timer, left) =
            self.queue().due.edit(|state| (state.entries.remove_at(index), state.entries.len()));
        let was_last = left == 0 && timer.is_some();
        if was_last && !S::FIXED_SIZE && self.engine.limits().core_can_time_out() {
            // The last worker does not time out while a timer is queued. It may exit now.
            self.engine.interrupt_idle_workers();
        }
        if was_last && self.engine.is_shutdown() {
            self.engine.try_terminate();
        }
        timer
    }

    fn time_left(&self, index: &EntryIndex) -> Duration {
        let deadline = self.queue().due.inspect(|state| state.entries.deadline_at(index));
        deadline.map_or(Duration::ZERO, |deadline| time_left(deadline, self.queue().time.now()))
    }

    fn alarm_for(&self, index: &EntryIndex) -> Option<Instant> {
        let deadline = self.queue().due.inspect(|state| state.entries.deadline_at(index))?;
        let time = &self.queue().time;
        Some(if deadline > time.now() { time.alarm_for(deadline) } else { Instant::ZERO })
    }

    #[cfg(feature = "alloc")]
    fn take_due_timer(&self, index: &EntryIndex) -> Option<Timer<P>> {
        let now = self.queue().time.now();
        self.queue().due.edit(|state| {
            state.entries.deadline_at(index).filter(|&deadline| deadline <= now)?;
            // The timer will count as completed, so it must not count as withdrawn too.
            state.entries.withdrawn = state.entries.withdrawn.wrapping_sub(1);
            state.entries.remove_at(index)
        })
    }

    fn reschedule(&self, mut timer: Timer<P>, period: Period) -> Result<(), Timer<P>> {
        if !timer.belongs_to(self.engine.id()) || period_of(period) == 0 {
            return Err(timer);
        }
        let now = self.queue().time.now();
        self.queue().due.edit(|state| {
            let options = state.entries.options;
            timer.deadline = next_deadline(timer.deadline, now, period, options.missed_runs);
            // `shutdown` and `shutdown_now` change the run state, then take this lock and visit
            // every timer. So either this code sees the new state, or they see this timer.
            let continues = !self.engine.is_shutdown()
                || (!self.engine.is_stopping() && survives_shutdown(&timer, options, now));
            if !(continues && timer.requeue()) {
                return Err(timer);
            }
            state.observe(now);
            state.entries.add_timer(timer);
            Ok(())
        })
    }

    fn continues_after_panic(&self) -> bool {
        self.options().after_panic == AfterPanic::Continue
    }
}
