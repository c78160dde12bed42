//! The [`Driver`]: a pool engine over a timer queue, which is the core of both schedulers.

use super::options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
use super::queue::TimerQueue;
use super::tasks::Tasks;
use super::timers::TimerStorage;
use crate::platform::{Instant, Lock, Platform, clock_lag};
use crate::pool::{Engine, PoolStorage, Reason, Rejected, SubmitError};
use crate::queue::Deadline;
use crate::queue::delay::{DueState, Time};
use crate::queue::heap::{Entries, EntryVec, Storage};
use crate::task::timer::{DriverRef, EntryIndex, Period, Timer, TimerDriver};
use crate::task::{Abandoned, Job, PoolId, Runnable, TaskAlloc, TaskHandle};

/// The handle of a task that was scheduled, or the error that hands it back.
pub type Scheduled<T, P> = Result<TaskHandle<T, P>, SubmitError<T, P>>;

/// A scheduler's engine, with the means to reach the [`TimerQueue`] in that engine's storage.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct Driver<S: PoolStorage, A, const WORKERS: usize> {
    /// [`Self::adjust_next_run`], once `set_options` has been called. The default options do not need
    /// it, so a firmware that keeps them does not link it.
    adjust: Lock<Option<Adjust<Self>>, S::Platform>,
    pub(super) engine: Engine<S, WORKERS>,
    access: A,
}

type Adjust<D> = fn(&D, &mut Instant, Period);

impl<S: PoolStorage, A, const WORKERS: usize> Driver<S, A, WORKERS> {
    const_fn! {
        pub(super) const fn new(engine: Engine<S, WORKERS>, access: A) -> Self {
            Self { adjust: Lock::new(None), engine, access }
        }
    }
}

/// Who submits a task. Only a thread may start a worker.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    Thread,
    Interrupt,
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
        home: (impl TaskAlloc, impl DriverRef<P, Target = Self>),
        due: impl Deadline<P>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Scheduled<T, P> {
        self.schedule_once_from(Caller::Thread, self.pool_id(), home, due, task)
    }

    /// [`schedule_once`](Self::schedule_once) for any caller, and for a task that is bound to `id`.
    #[inline(always)]
    pub(super) fn schedule_once_from<T: Send + 'static>(
        &self,
        caller: Caller,
        id: PoolId,
        (alloc, driver): (impl TaskAlloc, impl DriverRef<P, Target = Self>),
        due: impl Deadline<P>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Scheduled<T, P> {
        let now = self.queue().time.now();
        let (timer, handle) =
            Timer::once(alloc, driver, id, deadline_from(&self.queue().time, now, due), task);
        let timer = &mut Some(timer);
        let admitted = match caller {
            Caller::Thread => self.admit_timer(timer, now),
            // An interrupt starts no worker, so the scheduler's workers must never time out.
            Caller::Interrupt => self.engine.check_open().and_then(|()| self.add_timer(timer, now)),
        };
        self.handle_or_reject(admitted, timer, handle)
    }

    pub(super) fn schedule_series<R: Repeat>(
        &self,
        (alloc, driver): (impl TaskAlloc, impl DriverRef<P, Target = Self>),
        first: impl Deadline<P>,
        period: Period,
        mut task: impl FnMut() -> R + Send + 'static,
    ) -> Scheduled<R::Output, P> {
        let now = self.queue().time.now();
        let timing = (deadline_from(&self.queue().time, now, first), period);
        let run = move || task().into_flow();
        let (timer, handle) = Timer::periodic(alloc, driver, self.pool_id(), timing, run);
        let timer = &mut Some(timer);
        let admitted = match period.nanos() {
            0 => Err(Reason::ZeroPeriod),
            _ => self.admit_timer(timer, now),
        };
        self.handle_or_reject(admitted, timer, handle)
    }

    /// A cancelled timer leaves no spent job behind, so it needs the pool's link only for panics.
    #[inline]
    fn pool_id(&self) -> PoolId {
        match self.engine.storage.panic_handler().hook {
            Some(_) => self.engine.pool_id(),
            None => PoolId { pool: self.engine.id(), ..PoolId::default() },
        }
    }

    pub(super) fn deadline_for(&self, due: impl Deadline<P>) -> Instant {
        deadline_from(&self.queue().time, self.queue().time.now(), due)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn admit_timer(&self, timer: &mut Option<Timer<P>>, now: Instant) -> Result<(), Reason> {
        self.engine.admit_to_queue(
            #[inline(always)]
            || self.add_timer(timer, now),
        )
    }

    #[inline(always)]
    fn add_timer(&self, timer: &mut Option<Timer<P>>, now: Instant) -> Result<(), Reason> {
        self.add_timer_by(
            timer,
            now,
            #[inline(always)]
            |storage, timer| storage.add_timer(timer),
        )
    }

    #[inline(always)]
    pub(super) fn add_timer_by(
        &self,
        timer: &mut Option<Timer<P>>,
        now: Instant,
        add: impl FnOnce(&mut F, Timer<P>),
    ) -> Result<(), Reason> {
        let deadline = timer.as_ref().map_or(now, |timer| timer.deadline);
        self.queue().due.add(F::IS_LAZY.then_some(deadline), |state| {
            let mut timer = timer.take_if(|_| !state.is_closed).ok_or(Reason::Shutdown)?;
            // A work item is due at the latest reading, so a later one cannot overtake this task.
            state.observe(now);
            timer.rank = state.entries.next_rank();
            add(state.entries.for_new_timer(), timer);
            Ok(())
        })
    }

    #[inline]
    fn handle_or_reject<T>(
        &self,
        admitted: Result<(), Reason>,
        timer: &mut Option<Timer<P>>,
        handle: TaskHandle<T, P>,
    ) -> Scheduled<T, P> {
        SubmitError::unless(admitted.or_else(|reason| self.reject(timer, reason)), handle)
    }

    #[inline(always)]
    pub(super) fn reject(
        &self,
        timer: &mut Option<Timer<P>>,
        reason: Reason,
    ) -> Result<(), Rejected<P>> {
        self.engine.reject(&mut timer.take().map(F::into_job), reason)
    }

    pub(super) fn options(&self) -> ScheduleOptions {
        self.queue().due.inspect(|state| state.entries.options)
    }

    pub(super) fn set_options(&self, options: ScheduleOptions) {
        self.adjust.with(|adjust| *adjust = Some(Self::adjust_next_run));
        self.queue().due.inspect(|state| state.entries.options = options);
        self.cancel_after_shutdown();
    }

    /// Applies the options to a periodic task that is late for its `next` run, or follows a shutdown.
    #[cold]
    fn adjust_next_run(&self, next: &mut Instant, period: Period) {
        if F::Extracted::CAPACITY.is_some() && self.engine.is_shutdown() {
            // Adding a timer restarts an extraction in steps, which could otherwise never end.
            self.extract_and_cancel();
        }
        if period.is_rate() && self.options().missed_runs == MissedRuns::Skip {
            *next = skip_missed_runs(*next, self.queue().time.now(), period.nanos());
        }
    }

    /// After `shutdown`, cancels the timers that the options do not keep. After `shutdown_now` it
    /// does nothing, because that call returns the timers to its caller.
    fn cancel_after_shutdown(&self) {
        if !self.engine.is_shutdown() || self.engine.is_stopping() {
            return;
        }
        self.queue().due.inspect(|state| state.entries.storage.begin_extraction());
        self.extract_and_cancel();
    }

    /// Finishes the extraction that a shutdown has begun. Several threads may take part.
    fn extract_and_cancel(&self) {
        self.engine.take_termination_guard();
        let now = self.queue().time.now();
        let mut cancelled = Entries::<Timer<P>, F::Extracted>::EMPTY;
        let mut is_extracting = true;
        while is_extracting && !self.engine.is_stopping() {
            self.queue().due.edit(|state| {
                let options = state.entries.options;
                let must_cancel =
                    |it: &Timer<P>| !options.spares(it.deadline, it.is_periodic(), now);
                state.entries.extract(must_cancel, |timer| {
                    // Unbind the timer under the lock. Otherwise a worker that joins it would find
                    // it bound but not queued, conclude that it is due, and run it.
                    timer.bind(0);
                    cancelled.push_last(timer);
                });
                is_extracting = state.entries.storage.is_extracting();
            });
            self.engine.count_removed(cancelled.len());
            while let Some(timer) = cancelled.pop_last() {
                self.engine.abandon(F::into_job(timer), Abandoned::Cancelled);
            }
        }
        self.engine.release_termination_guard(0);
    }
}

/// A moment in the past counts as now, so that the task does not overtake tasks that are already due.
#[inline]
pub(super) fn deadline_from<P>(time: &impl Time, now: Instant, due: impl Deadline<P>) -> Instant {
    if time.is_manual() { due.resolve_exactly(now) } else { due.resolve(|| now) }.max(now)
}

/// The first of `next` and the multiples of `period` after it that is not before `now`.
fn skip_missed_runs(next: Instant, now: Instant, period: u64) -> Instant {
    let Some(mut late) = now.as_nanos().checked_sub(next.as_nanos()) else { return next };
    // This is `late %= period` as a long division. A 64-bit `%` costs a small chip much more flash.
    let mut multiple = period;
    while multiple <= late / 2 {
        multiple *= 2;
    }
    while late >= period {
        late = late.checked_sub(multiple).unwrap_or(late);
        multiple /= 2;
    }
    if late == 0 { now } else { Instant::from_nanos(now.as_nanos().saturating_add(period - late)) }
}

impl<S, A, P, F, const WORKERS: usize> TimerDriver<P> for Driver<S, A, WORKERS>
where
    S: PoolStorage<Platform = P, Job = Job<P>>,
    A: QueueAccess<S, Queue = TimerQueue<P, F, WORKERS>>,
    P: Platform,
    F: TimerStorage<P>,
{
    fn remove_timer(&self, index: &EntryIndex) -> Option<Timer<P>> {
        let due = &self.queue().due;
        let can_time_out = || !S::FIXED_SIZE && self.engine.limits().core_can_time_out();
        let remove = |state: &mut DueState<Tasks<P, F>>| {
            let timer = state.entries.remove_at(index);
            // Counting gathers the staged entries, so it is avoided while no worker can leave.
            let must_count = !F::IS_LAZY || can_time_out() || self.engine.is_shutdown();
            (timer.is_some() && must_count && state.entries.len() == 0, timer)
        };
        // A removal makes no alarm late. Takers need to wake only if it leaves a closed queue empty.
        let (was_last, timer) = if F::IS_LAZY { due.inspect(remove) } else { due.edit(remove) };
        if was_last && can_time_out() {
            // The last worker does not time out while a timer is queued. It may exit now.
            self.engine.interrupt_idle_workers();
        }
        if was_last && self.engine.is_shutdown() {
            if F::IS_LAZY {
                due.edit(|_| ());
            }
            self.engine.try_terminate();
        }
        timer
    }

    fn nanos_left(&self, index: &EntryIndex) -> u64 {
        match self.queue().due.inspect(|state| state.entries.deadline_at(index)) {
            None => 0,
            Some(Instant::NEVER) => u64::MAX,
            Some(due) => due.as_nanos().saturating_sub(self.queue().time.now().as_nanos()),
        }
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
        let length = period.nanos();
        if !timer.belongs_to(self.engine.id()) {
            return Err(timer);
        }
        let now = self.queue().time.now();
        let start = if period.is_rate() {
            timer.deadline
        } else if self.queue().time.is_manual() {
            now
        } else {
            now.saturating_add(clock_lag::<P>(now))
        };
        timer.deadline = Instant::from_nanos(start.as_nanos().saturating_add(length));
        if (timer.deadline < now || self.engine.is_shutdown())
            && let Some(adjust) = self.adjust.with(|adjust| *adjust)
        {
            adjust(self, &mut timer.deadline, period);
        }
        self.queue().due.edit(|state| {
            let options = state.entries.options;
            // `shutdown` and `shutdown_now` change the run state, then take this lock and visit
            // every timer. So either this code sees the new state, or they see this timer.
            let continues = !self.engine.is_shutdown()
                || (!self.engine.is_stopping() && options.spares(timer.deadline, true, now));
            if !(continues && timer.requeue()) {
                return Err(timer);
            }
            state.observe(now);
            state.entries.for_new_timer().add_timer(timer);
            Ok(())
        })
    }

    fn continues_after_panic(&self) -> bool {
        self.options().after_panic == AfterPanic::Continue
    }
}
