//! [`StaticScheduler`]: the scheduler that lives in a `static`. It is a [`Driver`] over
//! [`StaticTimers`].

use core::fmt;
use core::time::Duration;

use super::driver::{Caller, Driver, QueueAccess, Scheduled};
use super::options::{Repeat, ScheduleOptions};
use super::queue::TimerQueue;
use super::static_timers::StaticTimers;
use crate::platform::{Clock, Instant, Platform, WorkerSource};
use crate::pool::{
    Defaults, Engine, InterruptSubmitter, LendError, PoolStorage, Reason, StaticStorage,
    StaticSubmitError, Stats,
};
use crate::queue::Deadline;
use crate::queue::delay::{PlatformTime, Time};
use crate::task::timer::{FreeSlots, Period, ReservedTimerSlot, SlotDriver, SlotLink, TimerSlot};
use crate::task::{Job, PoolId, TaskHandle};
use crate::wait::{Wait, WaitSet};

/// The handle of a task `F` in a [`StaticScheduler`], or the error that hands it back.
pub type StaticScheduled<F, T, P> = Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, 32>>;

type Storage<P, S, const WORKERS: usize, const TIMERS: usize> =
    StaticStorage<P, TimerQueue<P, StaticTimers<P, TIMERS>, WORKERS>, S, Defaults, WORKERS, 32>;

type StaticDriver<P, S, const WORKERS: usize, const TIMERS: usize> =
    Driver<Storage<P, S, WORKERS, TIMERS>, (), WORKERS>;

/// The memory for a timer's cell, and the cell's link to the driver `D`.
type Home<P, D, const BYTES: usize> = (ReservedTimerSlot<P, D, BYTES>, SlotLink<D>);

/// A pool for plain, delayed and periodic tasks and for [`WorkItem`](super::WorkItem)s. It needs no
/// allocator, and starts as all-zero bytes.
///
/// [`static_scheduler!`](crate::static_scheduler) writes this type from named settings.
///
/// | Parameter | Meaning |
/// |---|---|
/// | `P` | The platform. A call with a delay needs it to have a [`Clock`]. |
/// | `S` | The [`Spawner`](crate::platform::Spawner), or [`NoSpawner`](crate::platform::NoSpawner) for lent cores and superloops. |
/// | `WORKERS` | The most workers. They never time out. 0 suits a superloop. |
/// | `TIMERS` | How many tasks can be alive at once, plain ones included. Work items do not count. |
/// | `BYTES` | The largest closure, and the largest result. |
///
/// A task's slot is free as soon as the task has finished or been cancelled, and its handle has been
/// dropped. Where the lock is a critical section, an interrupt may cancel, and may submit and schedule
/// through an [`InterruptSubmitter`]. It may also call the scheduler's own `schedule` methods, if there
/// is no spawner or [`prestart`](Self::prestart) has started every worker.
///
/// ```
/// use core::ops::ControlFlow;
/// use core::time::Duration;
/// use corepool::platform::{Clock, NoSpawner};
/// use corepool::schedule::StaticScheduler;
/// use corepool_std::Std;
///
/// static TIMERS: StaticScheduler<Std, NoSpawner, 0, 4> = StaticScheduler::new(NoSpawner);
///
/// let mut blinks = 0;
/// let blinker = TIMERS.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(1), move || {
///     blinks += 1;
///     if blinks < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(blinks) }
/// })?;
/// while let Some(deadline) = TIMERS.next_deadline() {
///     if !TIMERS.run_one() {
///         Std::park_until(deadline);
///     }
/// }
/// assert_eq!(blinker.join()?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ScheduledThreadPoolExecutor")]
#[cfg_attr(target_os = "none", repr(C))]
pub struct StaticScheduler<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const TIMERS: usize,
    const BYTES: usize = 16,
> {
    pub(super) driver: StaticDriver<P, S, WORKERS, TIMERS>,
    slots: [TimerSlot<P, BYTES>; TIMERS],
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    StaticScheduler<P, S, WORKERS, TIMERS, BYTES>
{
    const_fn! {
        /// A scheduler with no workers yet, and the default [`ScheduleOptions`].
        pub const fn new(spawner: S) -> Self {
            const { assert!(TIMERS > 0, "`TIMERS` is 0: a scheduler needs at least 1") };
            let queue = TimerQueue::new(PlatformTime::CLOCK);
            // SAFETY: every method that can start a worker takes `&'static self`.
            let storage = unsafe { StaticStorage::new(queue, spawner) };
            Self {
                driver: Driver::new(Engine::new(storage), ()),
                slots: array_of![TimerSlot::new(); TIMERS],
            }
        }
    }

    /// Runs `task` on a worker, behind the tasks that are already due.
    ///
    /// # Errors
    ///
    /// The task, if no slot is free, or the scheduler is shut down or cannot start its first worker.
    pub fn execute<F: FnOnce() + Send + 'static>(
        &'static self,
        task: F,
    ) -> Result<(), StaticSubmitError<F, (), P, 32>> {
        self.submit(task).map(drop)
    }

    /// [`execute`](Self::execute), which gives a handle to the result. If `WORKERS` is 0, joining a
    /// task that has not started runs it.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn submit<F, T>(&'static self, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_from(Caller::Thread, task)
    }

    /// Runs `task` once, after a `Duration` or at an [`Instant`]. `Duration::MAX` is never.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn schedule<F, T>(&'static self, due: impl Deadline<P>, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.schedule_from(Caller::Thread, due, task)
    }

    /// Runs `task` once, at `instant`. A past instant means now.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn schedule_at<F, T>(&'static self, instant: Instant, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.schedule(instant, task)
    }

    /// Runs `task` at `first`, and then at each multiple of `period` after that.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the period is zero.
    pub fn schedule_at_fixed_rate<F: FnMut() -> R + Send + 'static, R: Repeat>(
        &'static self,
        first: impl Deadline<P>,
        period: Duration,
        task: F,
    ) -> StaticScheduled<F, R::Output, P> {
        self.schedule_series(first, Period::rate(period), task)
    }

    /// Runs `task` at `first`, and then `delay` after the end of each run.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the delay between runs is zero.
    pub fn schedule_with_fixed_delay<F: FnMut() -> R + Send + 'static, R: Repeat>(
        &'static self,
        first: impl Deadline<P>,
        delay: Duration,
        task: F,
    ) -> StaticScheduled<F, R::Output, P> {
        self.schedule_series(first, Period::delay(delay), task)
    }

    fn schedule_series<F: FnMut() -> R + Send + 'static, R: Repeat>(
        &'static self,
        first: impl Deadline<P>,
        period: Period,
        task: F,
    ) -> StaticScheduled<F, R::Output, P> {
        let () = Self::HAS_CLOCK;
        self.in_slot(task, |home, task| self.driver.schedule_series(home, first, period, task))
    }

    const HAS_CLOCK: () = assert!(P::Clock::EXISTS, "a timed call needs a platform with a `Clock`");

    #[inline(always)]
    fn submit_from<F, T>(&'static self, caller: Caller, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = if WORKERS == 0 { PoolId::NO_WORKERS } else { self.driver.engine.id() };
        let id = PoolId { pool, ..self.driver.engine.pool_id() };
        self.in_slot(task, |home, task| {
            self.driver.schedule_once_from(caller, id, home, Instant::ZERO, task)
        })
    }

    #[inline(always)]
    fn schedule_from<F, T>(
        &'static self,
        caller: Caller,
        due: impl Deadline<P>,
        task: F,
    ) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let () = Self::HAS_CLOCK;
        let id = self.driver.engine.pool_id();
        self.in_slot(task, |home, task| self.driver.schedule_once_from(caller, id, home, due, task))
    }

    #[inline(always)]
    fn in_slot<F, T>(
        &'static self,
        task: F,
        schedule: impl FnOnce(Home<P, StaticDriver<P, S, WORKERS, TIMERS>, BYTES>, F) -> Scheduled<T, P>,
    ) -> StaticScheduled<F, T, P> {
        // SAFETY: these are the only slots that are used with this driver.
        let Some(home) = (unsafe { TimerSlot::reserve::<_, F, T>(&self.slots, &self.driver) })
        else {
            self.driver.engine.count_rejection();
            return Err(StaticSubmitError::NoSlot(task));
        };
        schedule(home, task).map_err(StaticSubmitError::Rejected)
    }

    /// The way to submit from an interrupt. Call this in thread mode.
    ///
    /// An interrupt cannot start a worker, so a scheduler with a spawner starts all of them now.
    ///
    /// # Errors
    ///
    /// If the scheduler is shut down, or no worker can be started.
    pub fn interrupt_submitter(&'static self) -> Result<InterruptSubmitter<Self>, Reason> {
        self.prestart();
        // This also waits for a worker that another thread is starting.
        self.driver.engine.admit_to_queue(|| Ok(())).map(|()| InterruptSubmitter::new(self))
    }

    /// The current options.
    pub fn options(&self) -> ScheduleOptions {
        self.driver.options()
    }

    /// Sets the options, which also apply to tasks that are already scheduled.
    pub fn set_options(&'static self, options: ScheduleOptions) {
        self.driver.set_options(options);
        self.cancel_work_after_shutdown();
    }

    /// After `shutdown`, cancels the delayed work items that the options do not keep. Those are the
    /// last in their list.
    fn cancel_work_after_shutdown(&self) {
        if !self.is_shutdown() {
            return;
        }
        let (queue, engine) = (self.driver.queue(), &self.driver.engine);
        let now = queue.time.now();
        while queue.due.edit(|state| {
            let (options, work) = (state.entries.options, &mut state.entries.storage.work);
            work.last_delayed()
                .is_some_and(|(node, due)| !options.spares(due, false, now) && work.cancel(node))
        }) {
            engine.count_removed(1);
        }
        engine.try_terminate();
    }

    /// Makes the calling core a worker until the scheduler has shut down and has no tasks left. It
    /// sleeps in the clock's `park_until`.
    ///
    /// # Errors
    ///
    /// If the scheduler already has `WORKERS` workers, or has shut down and has no tasks left.
    pub fn lend(&'static self) -> Result<(), LendError> {
        const { assert!(WORKERS > 0, "`lend` needs a worker slot: raise the scheduler's `WORKERS`") };
        self.driver.engine.lend().then_some(()).ok_or(LendError)
    }

    /// Runs one task that is due, and returns whether there was one. A superloop calls this.
    pub fn run_one(&'static self) -> bool {
        self.driver.engine.run_one()
    }

    /// When the first task is due, or `None` if none waits. A superloop sleeps until then.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.driver.queue().first_deadline()
    }

    /// Starts all workers now, and returns how many it started.
    pub fn prestart(&'static self) -> usize {
        self.driver.engine.prestart(WORKERS)
    }

    /// Refuses new tasks, and cancels those that the options do not keep. It does not wait.
    pub fn shutdown(&'static self) {
        self.driver.shutdown();
        self.cancel_work_after_shutdown();
    }

    /// Refuses new tasks, and gives each waiting one, due or not, to `hand_back`. It cancels the
    /// pending work items, and does not wait.
    pub fn shutdown_now(&'static self, hand_back: impl FnMut(Job<P>)) {
        self.driver.engine.shutdown_now(hand_back);
    }

    /// Waits at most `timeout` for the scheduler to terminate, and returns whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.driver.engine.await_termination(&Wait::timeout(timeout))
    }

    /// Shuts down, and waits until the tasks that the options keep have run. By default that includes
    /// waiting for the deadline of each delayed task.
    ///
    /// Call it from outside the scheduler. Without workers, the caller runs the tasks itself.
    pub fn close(&'static self) {
        let engine = &self.driver.engine;
        self.shutdown();
        while !engine.is_own_thread()
            && self.stats().threads == 0
            && let Some(deadline) = self.next_deadline()
        {
            if !self.run_one() {
                // A work item that another thread is running gets its next deadline when that run ends.
                let has_changed = || self.next_deadline() != Some(deadline);
                engine.await_termination_or(&Wait::until(deadline).uncancellable(), has_changed);
            }
        }
        engine.await_termination(&Wait::forever().uncancellable());
    }

    /// Whether the scheduler refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.driver.engine.is_shutdown()
    }

    /// Whether the scheduler has shut down and has neither tasks nor workers.
    pub fn is_terminated(&self) -> bool {
        self.driver.engine.is_terminated()
    }

    /// The scheduler's counters. Each run of a periodic task counts as one task completed.
    pub fn stats(&self) -> Stats {
        self.driver.engine.stats()
    }
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    fmt::Debug for StaticScheduler<P, S, WORKERS, TIMERS, BYTES>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.driver.engine.describe("StaticScheduler", f)
    }
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    InterruptSubmitter<StaticScheduler<P, S, WORKERS, TIMERS, BYTES>>
{
    /// Runs `task` on a worker, behind the tasks that are already due.
    ///
    /// # Errors
    ///
    /// The task, if no slot is free, or the scheduler is shut down, or has a spawner and no worker.
    pub fn execute<F: FnOnce() + Send + 'static>(
        self,
        task: F,
    ) -> Result<(), StaticSubmitError<F, (), P, 32>> {
        self.submit(task).map(drop)
    }

    /// [`execute`](Self::execute), which gives a handle to the result.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn submit<F, T>(self, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.submit_from(Caller::Interrupt, task)
    }

    /// Runs `task` once, after a `Duration` or at an [`Instant`].
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn schedule<F, T>(self, due: impl Deadline<P>, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.schedule_from(Caller::Interrupt, due, task)
    }
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize> SlotDriver<P>
    for StaticDriver<P, S, WORKERS, TIMERS>
{
    #[inline(always)]
    fn locked<R>(&self, section: impl FnOnce(&mut FreeSlots) -> R) -> R {
        self.queue().due.inspect(|state| section(&mut state.entries.storage.free_slots))
    }

    fn joiners(&self) -> &WaitSet<P, 1> {
        &self.queue().joiners
    }
}

/// Static storage knows the full type of its queue.
impl<S: PoolStorage<Queue: Sized>> QueueAccess<S> for () {
    type Queue = S::Queue;

    fn get<'a>(&'a self, storage: &'a S) -> &'a S::Queue {
        storage.queue()
    }
}
