//! [`Scheduler`]: the scheduler that allocates. It is a [`Driver`] over `Batched` storage.

use alloc::sync::Arc;
use core::time::Duration;

use super::clock::{Driven, ManualClock};
use super::driver::{Driver, QueueAccess, Scheduled};
use super::handle::{AllocDriver, AsScheduler, SchedulingHandle};
use super::options::{Repeat, ScheduleOptions};
use super::queue::TimerQueue;
use crate::platform::{Clock, Instant, Platform, Spawner};
use crate::pool::alloc_pool::{Hooks, PoolOwner, PoolQueue, owned_pool};
use crate::pool::{AllocEngine, AllocStorage, BuildError, PoolKind, Reason, Settings};
use crate::queue::delay::{Time, time_left};
use crate::queue::{Deadline, WorkQueue};
use crate::task::Job;

/// A pool that also takes delayed and periodic tasks. `corepool-std` wraps it for OS threads.
///
/// Dropping it cancels the periodic tasks and those that are not yet due, and finishes the rest.
#[doc(alias = "ScheduledThreadPoolExecutor")]
pub struct Scheduler<P: Platform> {
    handle: SchedulingHandle<P>,
    owner: PoolOwner<P>,
}

owned_pool!(Scheduler);

impl<P: Platform> Scheduler<P> {
    /// A scheduler with no workers yet, on `clock` or else on the platform's.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or conflicts with another.
    pub fn new(
        settings: Settings,
        clock: Option<&ManualClock<P>>,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        const { assert!(P::Clock::EXISTS, "a scheduler needs a platform with a `Clock`") };
        if settings.grow_first {
            return Err(BuildError::new("grow_first", "a scheduler has one size; turn it off"));
        }
        if settings.measure_times && clock.is_some() {
            let problem = "a manual clock's deadlines are not real times; turn one of the two off";
            return Err(BuildError::new("measure_times", problem));
        }
        settings.check(false)?;
        let access = Arc::new(TimerQueue::new(clock.cloned()));
        let queue = PoolQueue::shared(Arc::clone(&access));
        let kind = |engine| Driver::new(engine, access);
        let driver = AllocStorage::build(settings, queue, hooks, spawner, kind);
        clock.inspect(|clock| clock.drive(&driver));
        let owner = PoolOwner::new(Arc::clone(&driver));
        Ok(Self { handle: SchedulingHandle { driver, pool: owner.handle() }, owner })
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.handle.driver.engine.settings()
    }

    /// Sets the number of core workers. With 0, one worker runs for as long as tasks wait.
    ///
    /// # Errors
    ///
    /// If the scheduler could not have been built with it. It then keeps its old size.
    pub fn resize(&self, threads: usize) -> Result<(), BuildError> {
        self.handle.driver.engine.resize(threads, threads.max(1))
    }

    /// Starts all core workers now, and returns how many it started.
    pub fn prestart(&self) -> usize {
        let engine = &self.handle.driver.engine;
        engine.unless_inherited(|| engine.prestart(usize::MAX)).unwrap_or(0)
    }

    /// Runs `task` once, after a `Duration` or at an instant.
    ///
    /// # Errors
    ///
    /// The task, if the scheduler is shut down, or has no worker and cannot start one.
    #[inline]
    pub fn schedule<T: Send + 'static>(
        &self,
        due: impl Deadline<P>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Scheduled<T, P> {
        self.handle.schedule(due, task)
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
        self.handle.schedule_at_fixed_rate(first, period, task)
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
        self.handle.schedule_with_fixed_delay(first, delay, task)
    }

    /// The time until the first task is due, which is zero if it is, or `None` if none waits.
    pub fn next_delay(&self) -> Option<Duration> {
        let queue = self.handle.driver.queue();
        let deadline = self.handle.driver.engine.unless_inherited(|| queue.first_deadline())??;
        Some(time_left(deadline, queue.time.now()))
    }

    /// The current options.
    pub fn options(&self) -> ScheduleOptions {
        self.handle
            .driver
            .engine
            .unless_inherited(|| self.handle.driver.options())
            .unwrap_or_default()
    }

    /// Sets the options, which also apply to tasks that are already scheduled. After `shutdown`,
    /// tasks that the new options do not keep are cancelled at once.
    pub fn set_options(&self, options: ScheduleOptions) {
        self.handle.driver.engine.unless_inherited(|| self.handle.driver.set_options(options));
    }
}

impl<P: Platform> AsScheduler<P> for Scheduler<P> {
    #[inline]
    fn as_scheduling_handle(&self) -> &SchedulingHandle<P> {
        &self.handle
    }
}

impl<P: Platform> PoolKind<P> for AllocDriver<P> {
    fn engine(&self) -> &AllocEngine<P> {
        &self.engine
    }

    /// Every job goes through the queue. As the first job of a new worker, it would overtake tasks
    /// that are already due.
    #[inline]
    fn admit(&self, job: &mut Option<Job<P>>, _priority: i32) -> Result<(), Reason> {
        self.engine.admit_to_queue(|| self.queue().offer_job_from(job, 0).map_err(Reason::of_queue))
    }

    fn shutdown(&self) {
        Driver::shutdown(self);
    }

    fn on_drop(&self) {
        let options = self.options().run_delayed_after_shutdown(false);
        self.set_options(options.continue_periodic_after_shutdown(false));
    }
}

impl<P: Platform> Driven<P> for AllocDriver<P> {
    fn first_deadline(&self) -> Option<Instant> {
        self.queue().first_deadline()
    }

    fn on_clock_moved(&self) {
        self.queue().due.notify();
        // A worker that joins a timer sleeps outside the queue, so `notify` does not wake it.
        self.engine.interrupt_idle_workers();
    }
}

impl<S, Q: Send + Sync> QueueAccess<S> for Arc<Q> {
    type Queue = Q;

    #[inline]
    fn get<'a>(&'a self, _storage: &'a S) -> &'a Q {
        self
    }
}
