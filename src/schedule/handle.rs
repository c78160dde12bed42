//! [`SchedulingHandle`]: every way to schedule a task on a scheduler that allocates.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::ops::{ControlFlow, Deref};
use core::time::Duration;

use super::batches::Batched;
use super::driver::{Driver, Scheduled, deadline_from};
use super::options::Repeat;
use super::queue::TimerQueue;
use crate::platform::{Lock, Platform};
use crate::pool::alloc_pool::{PoolThread, Submitted};
use crate::pool::{AllocStorage, AsPool, PoolHandle};
use crate::queue::Deadline;
use crate::queue::delay::Time;
use crate::task::timer::{Period, SharedLink, TimeoutLink, VariableLink};
use crate::task::{BoxAlloc, Rule, TaskHandle};

pub(super) type AllocQueue<P> = TimerQueue<P, Batched<P>, 0>;
pub(super) type AllocDriver<P> = Driver<AllocStorage<P>, Arc<AllocQueue<P>>, 0>;

/// A cloneable way to schedule tasks. It dereferences to the scheduler's [`PoolHandle`].
///
/// It cannot shut the scheduler down and does not keep it running, so a task may own one.
///
/// ```
/// use std::time::Duration;
///
/// let scheduler = corepool_std::executors::single_scheduled()?;
/// let timers = scheduler.scheduling_handle();
/// let later = scheduler.submit(move || timers.schedule(Duration::from_millis(1), || 42).unwrap())?;
/// assert_eq!(later.flatten().join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SchedulingHandle<P: Platform> {
    pub(super) driver: Arc<AllocDriver<P>>,
    pub(super) pool: PoolHandle<P>,
}

impl<P: Platform> SchedulingHandle<P> {
    /// Runs `task` once, after a `Duration` or at an instant.
    ///
    /// # Errors
    ///
    /// The task, if the scheduler is shut down, or has no worker and cannot start one.
    #[doc(alias = "schedule_at")]
    #[inline]
    pub fn schedule<T: Send + 'static>(
        &self,
        due: impl Deadline<P>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Scheduled<T, P> {
        let (driver, home) = (&self.driver, (BoxAlloc, SharedLink::new(&self.driver)));
        self.track(match driver.engine.capture_context() {
            None => driver.schedule_once(home, due, task),
            Some(context) => driver.schedule_once(home, due, || context.run::<P, T>(task)),
        })
    }

    /// Runs `task` at `first`, and then at each multiple of `period` after that.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the period is zero.
    pub fn schedule_at_fixed_rate<R: Repeat>(
        &self,
        first: impl Deadline<P>,
        period: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Scheduled<R::Output, P> {
        let home = (BoxAlloc, SharedLink::new(&self.driver));
        self.track(self.driver.schedule_series(home, first, Period::rate(period), task))
    }

    /// Runs `task` at `first`, and then `delay` after the end of each run.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if the delay between runs is zero.
    pub fn schedule_with_fixed_delay<R: Repeat>(
        &self,
        first: impl Deadline<P>,
        delay: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Scheduled<R::Output, P> {
        let home = (BoxAlloc, SharedLink::new(&self.driver));
        self.track(self.driver.schedule_series(home, first, Period::delay(delay), task))
    }

    /// Runs `task` at `first`, and again after each delay that it returns in `Continue`. A delay of
    /// zero means at once, behind the tasks that are due.
    ///
    /// Under `AfterPanic::Continue`, a run that panics is followed by the last delay that was chosen,
    /// or by one second if there was none.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn schedule_with_variable_delay<T: Send + 'static>(
        &self,
        first: impl Deadline<P>,
        mut task: impl FnMut() -> ControlFlow<T, Duration> + Send + 'static,
    ) -> Scheduled<T, P> {
        let initial = Period::delay(Duration::from_secs(1));
        let next = Arc::new(Lock::<_, P>::new(initial));
        let home = (BoxAlloc, VariableLink::new(&self.driver, Arc::clone(&next)));
        let choose = move |delay: Duration| {
            next.with(|next| *next = Period::delay(delay));
        };
        let run = move || task().map_continue(&choose);
        self.track(self.driver.schedule_series(home, first, initial, run))
    }

    /// Creates a stage whose deadline is after `delay`. It is cancelled if the scheduler refuses it.
    #[inline]
    pub(crate) fn timed_stage<R: Rule<P>>(
        &self,
        rule: R,
        delay: Duration,
    ) -> TaskHandle<R::Output, P> {
        let (driver, time) = (&self.driver, &self.driver.queue().time);
        let now = time.now();
        let place = (driver.engine.id(), deadline_from::<P>(time, now, delay));
        let add = |timer, slot: &_| {
            let timer = &mut Some(timer);
            let stage = |timers: &mut Batched<P>, timer| timers.stage_timer(timer, slot);
            let admitted = driver.engine.admit_to_queue(|| driver.add_timer_by(timer, now, stage));
            drop(admitted.or_else(|reason| driver.reject(timer, reason)));
        };
        // SAFETY: the driver's storage keeps its one `Staging` for as long as it lives.
        unsafe { TimeoutLink::new_stage(driver, rule, place, add) }
    }

    /// Lets a worker that joins a later task of the calling one run this timer first.
    #[inline]
    fn track<T>(&self, scheduled: Scheduled<T, P>) -> Scheduled<T, P> {
        scheduled.inspect(|timer| {
            PoolThread::note_submitted(&self.driver.engine, || Submitted::Task(timer.canceller()));
        })
    }
}

impl<P: Platform> Deref for SchedulingHandle<P> {
    type Target = PoolHandle<P>;

    fn deref(&self) -> &PoolHandle<P> {
        &self.pool
    }
}

impl<P: Platform> Clone for SchedulingHandle<P> {
    fn clone(&self) -> Self {
        Self { driver: Arc::clone(&self.driver), pool: self.pool.clone() }
    }
}

impl<P: Platform> fmt::Debug for SchedulingHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.driver.engine.describe_pool("SchedulingHandle", f)
    }
}

impl<P: Platform> core::panic::UnwindSafe for SchedulingHandle<P> {}
impl<P: Platform> core::panic::RefUnwindSafe for SchedulingHandle<P> {}

impl<P: Platform> AsPool<P> for SchedulingHandle<P> {
    fn as_pool_handle(&self) -> &PoolHandle<P> {
        &self.pool
    }
}

/// A scheduler or its [`SchedulingHandle`], also behind `&`, `Box` or `Arc`.
pub trait AsScheduler<P: Platform> {
    /// The scheduler's handle.
    fn as_scheduling_handle(&self) -> &SchedulingHandle<P>;
}

impl<P: Platform> AsScheduler<P> for SchedulingHandle<P> {
    fn as_scheduling_handle(&self) -> &Self {
        self
    }
}

macro_rules! forward_to_pointee {
    ($($pointer:ty),*) => {$(
        impl<P: Platform, S: AsScheduler<P> + ?Sized> AsScheduler<P> for $pointer {
            fn as_scheduling_handle(&self) -> &SchedulingHandle<P> {
                S::as_scheduling_handle(self)
            }
        }
    )*};
}

forward_to_pointee!(&S, Box<S>, Arc<S>);
