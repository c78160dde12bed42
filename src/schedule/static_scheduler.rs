//! [`StaticScheduler`]: the scheduler that lives in a `static`. It is a [`Driver`] over a
//! [`TimerHeap`].

use core::fmt;
use core::time::Duration;

use super::driver::{Driver, QueueAccess, Scheduled};
use super::options::{Repeat, ScheduleOptions};
use super::queue::TimerQueue;
use super::timers::TimerHeap;
use crate::platform::{Instant, Platform, WorkerSource};
use crate::pool::{
    Defaults, Engine, LendError, PoolStorage, StaticStorage, StaticSubmitError, Stats,
};
use crate::queue::delay::PlatformTime;
use crate::queue::{Deadline, Fixed};
use crate::task::timer::{Nanos, Period, TimerSlot};
use crate::task::{Job, ReservedSlot, TaskHandle};
use crate::wait::Wait;

/// The handle of a task `F` in a [`StaticScheduler`], or the error that hands it back.
pub type StaticScheduled<F, T, P> = Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, 32>>;

type Storage<P, S, const WORKERS: usize, const TIMERS: usize> =
    StaticStorage<P, TimerQueue<P, TimerHeap<P, Fixed<TIMERS>>, WORKERS>, S, Defaults, WORKERS, 32>;

/// A pool for delayed and periodic tasks that needs no allocator, and starts as all-zero bytes.
///
/// | Parameter | Meaning |
/// |---|---|
/// | `P` | The platform, which has a [`Clock`](crate::platform::Clock). |
/// | `S` | The [`Spawner`](crate::platform::Spawner), or [`NoSpawner`](crate::platform::NoSpawner) for lent cores and superloops. |
/// | `WORKERS` | The most workers. They never time out. 0 suits a superloop. |
/// | `TIMERS` | How many tasks can be alive at once. |
/// | `BYTES` | The largest closure, and the largest result. |
///
/// A task's slot is free as soon as the task has finished or been cancelled, and its handle has been
/// dropped. Where the lock is a critical section, an interrupt may schedule and cancel, provided
/// that there is no spawner or that [`prestart`](Self::prestart) has started every worker.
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
pub struct StaticScheduler<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const TIMERS: usize,
    const BYTES: usize = 16,
> {
    driver: Driver<Storage<P, S, WORKERS, TIMERS>, (), WORKERS>,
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
                driver: Driver { engine: Engine::new(storage), access: () },
                slots: array_of![TimerSlot::new(); TIMERS],
            }
        }
    }

    /// Runs `task` once, after a `Duration` or at an [`Instant`]. `Duration::MAX` is never.
    ///
    /// # Errors
    ///
    /// The task, if no slot is free, or the scheduler is shut down or cannot start its first worker.
    pub fn schedule<F, T>(&'static self, due: impl Deadline<P>, task: F) -> StaticScheduled<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.in_slot(task, |slot, task| self.driver.schedule_once((slot, &self.driver), due, task))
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
        self.schedule_series(first, Period::Rate(Nanos::new(period)), task)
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
        self.schedule_series(first, Period::Delay(Nanos::new(delay)), task)
    }

    fn schedule_series<F: FnMut() -> R + Send + 'static, R: Repeat>(
        &'static self,
        first: impl Deadline<P>,
        period: Period,
        task: F,
    ) -> StaticScheduled<F, R::Output, P> {
        self.in_slot(task, |slot, task| {
            self.driver.schedule_series((slot, &self.driver), first, period, task)
        })
    }

    fn in_slot<F, T>(
        &'static self,
        task: F,
        schedule: impl FnOnce(ReservedSlot<TimerSlot<P, BYTES>>, F) -> Scheduled<T, P>,
    ) -> StaticScheduled<F, T, P> {
        let Some(slot) = TimerSlot::reserve::<F, T>(&self.slots) else {
            self.driver.engine.count_rejection();
            return Err(StaticSubmitError::NoSlot(task));
        };
        schedule(slot, task).map_err(StaticSubmitError::Rejected)
    }

    /// Sets the options, which also apply to tasks that are already scheduled.
    pub fn set_options(&'static self, options: ScheduleOptions) {
        self.driver.set_options(options);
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
    }

    /// Refuses new tasks, and gives each waiting one, due or not, to `hand_back`. It does not wait.
    pub fn shutdown_now(&'static self, hand_back: impl FnMut(Job<P>)) {
        self.driver.engine.shutdown_now(hand_back);
    }

    /// Waits at most `timeout` for the scheduler to terminate, and returns whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.driver.engine.await_termination(&Wait::timeout(timeout))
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

/// Static storage knows the full type of its queue.
impl<S: PoolStorage<Queue: Sized>> QueueAccess<S> for () {
    type Queue = S::Queue;

    fn get<'a>(&'a self, storage: &'a S) -> &'a S::Queue {
        storage.queue()
    }
}
