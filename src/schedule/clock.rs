//! [`ManualClock`]: a clock that moves only when a test tells it to.
//!
//! The clock keeps a weak list of its schedulers, as [`Driven`] objects, and wakes them when it
//! moves.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use crate::platform::{self, Instant, Lock, Platform};
use crate::pool::PoolKind;
use crate::queue::delay::Time;
use crate::wait::Wait;

/// The calls that a manual clock makes on a scheduler.
pub(super) trait Driven<P: Platform>: PoolKind<P> {
    fn first_deadline(&self) -> Option<Instant>;

    /// Wakes the threads that wait for a deadline, so that they read the clock again.
    fn on_clock_moved(&self);
}

/// The last moment that a manual clock can show. A deadline of `Instant::NEVER` is thus never
/// reached.
const END_OF_TIME: Instant = Instant::from_nanos(Instant::NEVER.as_nanos() - 1);

/// A clock for schedulers that stands still until it is moved. Its clones show the same time.
///
/// Only the deadlines of scheduled tasks follow it. Timeouts and keep-alives stay on the real clock.
pub struct ManualClock<P: Platform>(Arc<Shared<P>>);

struct Shared<P: Platform> {
    start: Instant,
    now: Lock<Instant, P>,
    schedulers: Lock<Vec<Weak<dyn Driven<P>>>, P>,
}

impl<P: Platform> ManualClock<P> {
    /// A clock that shows the platform's time now.
    pub fn new() -> Self {
        let start = platform::now::<P>();
        Self(Arc::new(Shared { start, now: Lock::new(start), schedulers: Lock::new(Vec::new()) }))
    }

    /// The time that the clock shows.
    pub fn now(&self) -> Instant {
        self.0.now.with(|now| *now)
    }

    /// How far the clock has been moved.
    pub fn elapsed(&self) -> Duration {
        self.now().saturating_duration_since(self.0.start)
    }

    /// Lets `duration` pass. The clock stops at each deadline on the way, until the tasks that are
    /// due have finished. Inside a task of one of its schedulers, this is a [`jump`](Self::jump).
    pub fn advance(&self, duration: Duration) {
        let schedulers = self.schedulers();
        if schedulers.iter().any(|scheduler| scheduler.engine().is_own_thread()) {
            return self.jump(duration);
        }
        let end = self.now().saturating_add(duration).min(END_OF_TIME);
        loop {
            let next = self.await_all_idle().filter(|&next| next <= end);
            self.change(|now| now.max(next.unwrap_or(end)));
            if next.is_none() {
                return;
            }
        }
    }

    /// Moves the clock on at once, as if the process had been stopped. It waits for no task.
    pub fn jump(&self, duration: Duration) {
        self.change(|now| now.saturating_add(duration).min(END_OF_TIME));
    }

    pub(super) fn drive(&self, scheduler: &Arc<impl Driven<P>>) {
        self.0.schedulers.with(|schedulers| {
            schedulers.retain(|scheduler| scheduler.strong_count() > 0);
            schedulers.push(Arc::downgrade(scheduler) as Weak<dyn Driven<P>>);
        });
    }

    fn schedulers(&self) -> Vec<Arc<dyn Driven<P>>> {
        let mut all: Vec<_> =
            self.0.schedulers.with(|all| all.iter().filter_map(Weak::upgrade).collect());
        all.retain(|scheduler| !scheduler.engine().is_inherited());
        all
    }

    fn change(&self, change: impl FnOnce(Instant) -> Instant) {
        self.0.now.with(|now| *now = change(*now));
        for scheduler in self.schedulers() {
            scheduler.on_clock_moved();
        }
    }

    /// Waits until every scheduler is idle, and returns the first deadline among them.
    fn await_all_idle(&self) -> Option<Instant> {
        loop {
            let schedulers = self.schedulers();
            let completed = || schedulers.iter().map(|it| it.stats().completed).sum::<u64>();
            let before = completed();
            for scheduler in &schedulers {
                scheduler.engine().await_idle(&Wait::forever().uncancellable());
            }
            // A task of a later scheduler may have given work to an earlier one.
            if schedulers.len() == 1 || completed() == before {
                return schedulers.iter().filter_map(|it| it.first_deadline()).min();
            }
        }
    }
}

/// The clock of a scheduler that allocates: its manual clock, or else the platform's.
impl<P: Platform> Time for Option<ManualClock<P>> {
    #[inline]
    fn now(&self) -> Instant {
        self.as_ref().map_or_else(platform::now::<P>, ManualClock::now)
    }

    #[inline]
    fn is_manual(&self) -> bool {
        self.is_some()
    }

    fn alarm_for(&self, deadline: Instant) -> Instant {
        if self.is_some() { Instant::NEVER } else { deadline }
    }
}

impl<P: Platform> Default for ManualClock<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform> Clone for ManualClock<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: Platform> fmt::Debug for ManualClock<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock").field("elapsed", &self.elapsed()).finish()
    }
}
