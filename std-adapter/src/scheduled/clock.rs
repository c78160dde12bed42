//! The manual clock, in the standard library's instants.

use std::time::{Duration, Instant};

use corepool::schedule;

use crate::Std;

/// A clock for tests, which stands still until it is moved. Its clones show the same time, and
/// several schedulers can share it.
///
/// Only the deadlines of scheduled tasks follow it. Timeouts and keep-alives stay on the real clock.
///
/// ```
/// use corepool_std::{ManualClock, ScheduledThreadPoolExecutor};
/// use std::time::Duration;
///
/// const MINUTE: Duration = Duration::from_secs(60);
///
/// let clock = ManualClock::new();
/// let scheduler = ScheduledThreadPoolExecutor::builder().clock(&clock).build()?;
/// let (log, backups) = std::sync::mpsc::channel();
/// scheduler.schedule_at_fixed_rate(MINUTE, 20 * MINUTE, move || log.send("backup").unwrap())?;
///
/// clock.advance(60 * MINUTE);
/// assert_eq!(backups.try_iter().count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(schedule::ManualClock<Std>);

impl ManualClock {
    /// A clock that shows the real time now.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time that the clock shows, for `schedule_at`.
    pub fn now(&self) -> Instant {
        crate::platform::to_std(self.0.now())
    }

    /// How far the clock has been moved.
    pub fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    /// Lets `duration` pass, and returns when all that fell due has run.
    ///
    /// The clock stops at each deadline on the way until the tasks have finished, so each sees the
    /// time at which it was due. A task that blocks holds this call up: use [`jump`](Self::jump).
    ///
    /// Inside a task it is a `jump`, which makes that task seem slow.
    pub fn advance(&self, duration: Duration) {
        self.0.advance(duration);
    }

    /// Moves the clock on at once, as if the process had been stopped. It waits for no task.
    pub fn jump(&self, duration: Duration) {
        self.0.jump(duration);
    }

    pub(super) fn in_core(&self) -> &schedule::ManualClock<Std> {
        &self.0
    }
}
