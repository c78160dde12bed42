//! `ScheduledThreadPoolExecutor` on OS threads.

mod builder;
mod clock;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

pub use builder::ScheduledPoolBuilder;
pub use clock::ManualClock;
use corepool::raw::Scheduler;
pub use corepool::schedule::{AfterPanic, AsScheduler, MissedRuns, Repeat, ScheduleOptions};

use crate::every_pool::every_pool;
use crate::{BuildError, Std, SubmitError, TaskHandle};

/// A cloneable way to schedule tasks, which does not keep the scheduler running.
pub type SchedulingHandle = corepool::schedule::SchedulingHandle<Std>;

/// A pool of threads for delayed and periodic tasks.
///
/// No task starts early. Tasks start in the order of their deadlines, and equal ones in the order
/// of submission. `execute` and `submit` schedule for now.
///
/// Dropping the pool cancels the periodic tasks and those that are not yet due, finishes the rest,
/// and joins the threads.
///
/// ```
/// use std::time::Duration;
///
/// let scheduler = corepool_std::executors::scheduled(2)?;
/// let heartbeat = scheduler.schedule_at_fixed_rate(Duration::ZERO, Duration::from_secs(1), || {
///     println!("alive");
/// })?;
/// let answer = scheduler.schedule(Duration::from_millis(5), || 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// assert!(heartbeat.cancel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ScheduledExecutorService")]
pub struct ScheduledThreadPoolExecutor {
    pub(crate) pool: Scheduler<Std>,
}

every_pool!(ScheduledThreadPoolExecutor);

impl AsScheduler<Std> for ScheduledThreadPoolExecutor {
    #[inline]
    fn as_scheduling_handle(&self) -> &SchedulingHandle {
        self.pool.as_scheduling_handle()
    }
}

impl ScheduledThreadPoolExecutor {
    /// A builder with the default settings: one thread a CPU, and Java's policies.
    pub fn builder() -> ScheduledPoolBuilder {
        ScheduledPoolBuilder::default()
    }

    /// A scheduler with so many threads. See [`ScheduledPoolBuilder::core_threads`].
    ///
    /// # Errors
    ///
    /// If `threads` is absurd.
    pub fn new(threads: usize) -> Result<Self, BuildError> {
        Self::builder().core_threads(threads).build()
    }

    /// Runs `task` once, after `delay`. `Duration::MAX` is never.
    ///
    /// Dropping the handle leaves the task scheduled. Cancelling it frees the task at once.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or has no worker and cannot start one.
    #[inline]
    pub fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.pool.schedule(delay, task)
    }

    /// Runs `task` once, at `deadline`. A moment in the past means now.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    #[inline]
    pub fn schedule_at<T: Send + 'static>(
        &self,
        deadline: Instant,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.pool.schedule(deadline, task)
    }

    /// Runs `task` after `initial_delay`, and then at each multiple of `period` after that moment.
    ///
    /// Runs never overlap, and a late one does not move the later ones. The task returns `()`, or a
    /// `ControlFlow` with which it can end its own series.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    ///
    /// let scheduler = corepool_std::executors::single_scheduled()?;
    /// let mut polls = 0;
    /// let ready = scheduler.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(1), move || {
    ///     polls += 1;
    ///     if polls == 3 { ControlFlow::Break("ready") } else { ControlFlow::Continue(()) }
    /// })?;
    /// assert_eq!(ready.join()?, "ready");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the period is zero. The job in the error makes
    /// one run.
    #[doc(alias = "scheduleAtFixedRate")]
    pub fn schedule_at_fixed_rate<R: Repeat>(
        &self,
        initial_delay: Duration,
        period: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Result<TaskHandle<R::Output>, SubmitError<R::Output>> {
        self.pool.schedule_at_fixed_rate(initial_delay, period, task)
    }

    /// Like [`schedule_at_fixed_rate`](Self::schedule_at_fixed_rate), but each run is due `delay`
    /// after the end of the one before.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the delay between runs is zero.
    #[doc(alias = "scheduleWithFixedDelay")]
    pub fn schedule_with_fixed_delay<R: Repeat>(
        &self,
        initial_delay: Duration,
        delay: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Result<TaskHandle<R::Output>, SubmitError<R::Output>> {
        self.pool.schedule_with_fixed_delay(initial_delay, delay, task)
    }

    /// Runs `task` after `initial_delay`, and again after each delay that it returns in `Continue`. A
    /// delay of zero means at once, behind the tasks that are due.
    ///
    /// Under [`AfterPanic::Continue`], a run that panics is followed by the last delay that was chosen,
    /// or by one second if there was none.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use std::time::Duration;
    ///
    /// let scheduler = corepool_std::executors::single_scheduled()?;
    /// let mut attempts = 0;
    /// let connected = scheduler.schedule_with_variable_delay(Duration::ZERO, move || {
    ///     attempts += 1;
    ///     if attempts == 3 { Break("connected") } else { Continue(Duration::from_millis(1 << attempts)) }
    /// })?;
    /// assert_eq!(connected.join()?, "connected");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    #[doc(alias = "retry", alias = "backoff")]
    pub fn schedule_with_variable_delay<T: Send + 'static>(
        &self,
        initial_delay: Duration,
        task: impl FnMut() -> ControlFlow<T, Duration> + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        self.as_scheduling_handle().schedule_with_variable_delay(initial_delay, task)
    }

    /// A cloneable handle that can schedule and submit, and does not keep the pool running.
    pub fn scheduling_handle(&self) -> SchedulingHandle {
        self.as_scheduling_handle().clone()
    }

    /// The time until the first task is due, which is zero if it is, or `None` if none waits.
    pub fn next_delay(&self) -> Option<Duration> {
        self.pool.next_delay()
    }

    /// Sets the number of threads, as [`ScheduledPoolBuilder::core_threads`] does.
    ///
    /// # Errors
    ///
    /// If `threads` is absurd, or the pool came from `executors::single_scheduled`.
    #[doc(alias = "setCorePoolSize")]
    pub fn resize(&self, threads: usize) -> Result<(), BuildError> {
        self.pool.resize(threads)
    }

    /// Starts all core threads now, and says how many that was.
    #[doc(alias = "prestartAllCoreThreads")]
    pub fn prestart(&self) -> usize {
        self.pool.prestart()
    }

    /// The policies in force.
    pub fn options(&self) -> ScheduleOptions {
        self.pool.options()
    }

    /// Sets the policies, for the tasks that are already scheduled too. After `shutdown`, those that
    /// would not have survived it are cancelled at once.
    pub fn set_options(&self, options: ScheduleOptions) {
        self.pool.set_options(options);
    }
}
