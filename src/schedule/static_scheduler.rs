//! The scheduler that lives in a `static`.

use core::fmt;
use core::time::Duration;

use super::queue::{TimerQueue, TimerStorage};
use super::timers::TimerHeap;
use super::{Repeat, ScheduleOptions, Scheduled};
use crate::platform::{self, Instant, Platform, SpawnError, Token, WorkerSource};
use crate::pool::{Engine, LendError, PoolStorage, StaticSubmitError, Stats};
use crate::queue::delay::Time;
use crate::queue::{Deadline, Fixed};
use crate::task::timer::{Nanos, Period, TimerSlot};
use crate::task::{Job, Taken, TaskHandle};
use crate::wait::Wait;

/// The handle of a task `F` in a [`StaticScheduler`], or the error that hands it back.
pub type StaticScheduled<F, T, P> = Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, 32>>;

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
    engine: Engine<StaticStorage<P, S, WORKERS, TIMERS>, WORKERS>,
    slots: [TimerSlot<P, BYTES>; TIMERS],
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    StaticScheduler<P, S, WORKERS, TIMERS, BYTES>
{
    const_fn! {
        /// A scheduler with no workers yet, and the default [`ScheduleOptions`].
        pub const fn new(spawner: S) -> Self {
            const {
                assert!(TIMERS > 0, "`TIMERS` is 0: a scheduler needs at least 1");
                assert!(WORKERS > 0 || !S::SPAWNS, "`WORKERS` is 0: a spawner needs at least 1");
            }
            let queue = TimerQueue::new(InPlace(core::marker::PhantomData));
            Self {
                engine: Engine::new(StaticStorage { queue, spawner }),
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
        self.in_slot(task, |slot, task| self.engine.schedule_once((slot, &self.engine), due, task))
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
            self.engine.schedule_series((slot, &self.engine), first, period, task)
        })
    }

    fn in_slot<F, T>(
        &'static self,
        task: F,
        schedule: impl FnOnce(Taken<TimerSlot<P, BYTES>>, F) -> Scheduled<T, P>,
    ) -> StaticScheduled<F, T, P> {
        let Some(slot) = TimerSlot::take_one::<F, T>(&self.slots) else {
            self.engine.count_rejection();
            return Err(StaticSubmitError::NoSlot(task));
        };
        schedule(slot, task).map_err(StaticSubmitError::Rejected)
    }

    /// Sets the policies, for the tasks that are already scheduled too.
    pub fn set_options(&'static self, options: ScheduleOptions) {
        self.engine.set_options(options);
    }

    /// Makes the calling core a worker until the scheduler has shut down and has no tasks left. It
    /// sleeps in the clock's `park_until`.
    ///
    /// # Errors
    ///
    /// If the scheduler already has `WORKERS` workers, or has shut down and has no tasks left.
    pub fn lend(&'static self) -> Result<(), LendError> {
        const { assert!(WORKERS > 0, "`lend` needs a seat: raise the scheduler's `WORKERS`") };
        self.engine.lend().then_some(()).ok_or(LendError)
    }

    /// Runs one task that is due, and says whether there was one. A superloop calls this.
    pub fn run_one(&'static self) -> bool {
        self.engine.run_one()
    }

    /// When the first task is due, or `None` if none waits. A superloop sleeps until then.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.engine.queue().first_deadline()
    }

    /// Starts all workers now, and says how many that was.
    pub fn prestart(&'static self) -> usize {
        self.engine.prestart(WORKERS)
    }

    /// Refuses new tasks, and cancels those that the options do not spare. It does not wait.
    pub fn shutdown(&'static self) {
        self.engine.shutdown();
        self.engine.sweep();
    }

    /// Refuses new tasks, and gives each waiting one, due or not, to `hand_back`. It does not wait.
    pub fn shutdown_now(&'static self, hand_back: impl FnMut(Job<P>)) {
        self.engine.shutdown_now(hand_back);
    }

    /// Waits at most `timeout` for the scheduler to terminate, and says whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.engine.await_termination(&Wait::timeout(timeout))
    }

    /// Whether the scheduler refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.engine.is_shutdown()
    }

    /// Whether the scheduler has shut down and has neither tasks nor workers.
    pub fn is_terminated(&self) -> bool {
        self.engine.is_terminated()
    }

    /// The scheduler's counters. Each run of a periodic task counts as one task completed.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }
}

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    fmt::Debug for StaticScheduler<P, S, WORKERS, TIMERS, BYTES>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.describe("StaticScheduler", f)
    }
}

/// The form of a static scheduler: fixed storage, only timers, and the platform's clock.
struct InPlace<P, const TIMERS: usize>(core::marker::PhantomData<fn() -> P>);

impl<P: Platform, const TIMERS: usize> TimerStorage<P> for InPlace<P, TIMERS> {
    type Storage = Fixed<TIMERS>;
    type Timers = TimerHeap<P, Fixed<TIMERS>>;
    type Backlog = ();
}

impl<P: Platform, const TIMERS: usize> Time for InPlace<P, TIMERS> {
    fn now(&self) -> Instant {
        platform::now::<P>()
    }
}

/// The host of a static scheduler.
struct StaticStorage<P: Platform, S, const WORKERS: usize, const TIMERS: usize> {
    queue: TimerQueue<P, InPlace<P, TIMERS>, WORKERS>,
    spawner: S,
}

// SAFETY: every `StaticScheduler` method that can make a token takes `&'static self`.
unsafe impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize> PoolStorage
    for StaticStorage<P, S, WORKERS, TIMERS>
{
    type Platform = P;
    type Job = Job<P>;
    type Queue = TimerQueue<P, InPlace<P, TIMERS>, WORKERS>;

    const SPAWNS: bool = S::SPAWNS;

    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        self.spawner.start(slot, token)
    }

    fn queue(&self) -> &Self::Queue {
        &self.queue
    }

    fn max_threads(&self) -> usize {
        WORKERS
    }

    fn core_threads(&self) -> usize {
        WORKERS
    }

    fn keep_alive(&self) -> Duration {
        Duration::MAX
    }

    fn core_times_out(&self) -> bool {
        false
    }
}
