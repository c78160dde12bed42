//! The scheduler on the heap.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::time::Duration;

use super::batches::Batched;
use super::queue::{TimerQueue, TimerStorage};
use super::tasks::Backlog;
use super::timers::TimerKey;
use super::{ManualClock, Repeat, ScheduleOptions, Scheduled};
use crate::platform::{self, Instant, Platform, Spawner};
use crate::pool::{AllocEngine, BuildError, Hooks, Pool, PoolKind, Refusal, Rejection, Settings};
use crate::queue::delay::{Time, time_left};
use crate::queue::heap::smaller_capacity;
use crate::queue::{Deadline, Growable, WorkQueue};
use crate::task::timer::{Nanos, Period};
use crate::task::{BoxAlloc, Job};

pub(super) type HeapQueue<P> = TimerQueue<P, Growing<P>, 0>;

/// A [`Pool`] that also takes delayed and periodic tasks. `corepool-std` wraps it for OS threads.
///
/// Dropping it cancels the periodic tasks and those that are not yet due, and finishes the rest.
#[doc(alias = "ScheduledThreadPoolExecutor")]
pub type Scheduler<P> = Pool<P, HeapQueue<P>>;

impl<P: Platform> Scheduler<P> {
    /// A scheduler with no workers yet, on `clock` or else on the platform's.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or at odds with another.
    pub fn scheduled(
        settings: Settings,
        clock: Option<&ManualClock<P>>,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        if settings.grow_first {
            return Err(BuildError::new("grow_first", "a scheduler has one size; turn it off"));
        }
        let queue = TimerQueue::new(Growing(clock.cloned()));
        let scheduler = Self::new(settings, queue, Rejection::Abort, hooks, spawner)?;
        clock.inspect(|clock| clock.drive(&scheduler.engine));
        Ok(scheduler)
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
        let place = (BoxAlloc, Arc::clone(&self.engine));
        if P::has_task_context() {
            return self.engine.schedule_once(place, due, P::with_task_context(task));
        }
        self.engine.schedule_once(place, due, task)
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
        let period = Period::Rate(Nanos::new(period));
        self.engine.schedule_series((BoxAlloc, Arc::clone(&self.engine)), first, period, task)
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
        let period = Period::Delay(Nanos::new(delay));
        self.engine.schedule_series((BoxAlloc, Arc::clone(&self.engine)), first, period, task)
    }

    /// The time until the first task is due, which is zero if it is, or `None` if none waits.
    pub fn next_delay(&self) -> Option<Duration> {
        let queue = self.engine.queue();
        queue.first_deadline().map(|deadline| time_left(deadline, queue.time.now()))
    }

    /// The policies in force.
    pub fn options(&self) -> ScheduleOptions {
        self.engine.options()
    }

    /// Sets the policies, for the tasks that are already scheduled too. After `shutdown`, those that
    /// would not have survived it are cancelled at once.
    pub fn set_options(&self, options: ScheduleOptions) {
        self.engine.set_options(options);
    }
}

impl<P: Platform> PoolKind<P> for HeapQueue<P> {
    /// No job starts a worker of its own, which would let it overtake the queue.
    #[inline]
    fn admit(engine: &AllocEngine<P, Self>, job: Job<P>, _: i32) -> Result<(), Refusal<Job<P>>> {
        engine.admit_to_queue(job, |job| engine.queue().offer_job(job, 0))
    }

    fn on_shutdown(engine: &AllocEngine<P, Self>) {
        engine.sweep();
    }

    fn on_drop(engine: &AllocEngine<P, Self>) {
        let options = engine.options().run_delayed_after_shutdown(false);
        engine.set_options(options.continue_periodic_after_shutdown(false));
    }
}

/// The form of a scheduler on the heap, with its manual clock if it has one.
pub struct Growing<P: Platform>(Option<ManualClock<P>>);

opaque_debug!(Growing<P> where [P: Platform]);

impl<P: Platform> TimerStorage<P> for Growing<P> {
    type Storage = Growable;
    type Timers = Batched<P>;
    type Backlog = VecDeque<(TimerKey, Job<P>)>;
}

impl<P: Platform> Time for Growing<P> {
    #[inline]
    fn now(&self) -> Instant {
        self.0.as_ref().map_or_else(platform::now::<P>, ManualClock::now)
    }

    fn alarm_for(&self, deadline: Instant) -> Instant {
        if self.0.is_some() { Instant::NEVER } else { deadline }
    }
}

impl<P> Backlog<P> for VecDeque<(TimerKey, Job<P>)> {
    const EMPTY: Self = Self::new();

    #[inline]
    fn len(&self) -> usize {
        Self::len(self)
    }

    #[inline]
    fn first_turn(&self) -> Option<TimerKey> {
        self.front().map(|(turn, _)| *turn)
    }

    #[inline]
    fn push(&mut self, turn: TimerKey, job: Job<P>) -> Result<(), Job<P>> {
        self.push_back((turn, job));
        Ok(())
    }

    #[inline]
    fn pop(&mut self) -> Option<Job<P>> {
        if let Some(capacity) = smaller_capacity::<(TimerKey, Job<P>)>(self.len(), self.capacity())
        {
            self.shrink_to(capacity);
        }
        self.pop_front().map(|(_, job)| job)
    }
}
