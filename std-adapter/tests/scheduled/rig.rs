//! A scheduler on a manual clock, and a log of what ran when.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use corepool_std::{ManualClock, ScheduledPoolBuilder, ScheduledThreadPoolExecutor};

use crate::support::{Watchdog, watchdog};

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);

pub struct Rig {
    pub pool: ScheduledThreadPoolExecutor,
    pub clock: ManualClock,
    log: Arc<Mutex<Vec<String>>>,
    _watchdog: Watchdog,
}

pub fn threads(count: usize) -> ScheduledPoolBuilder {
    ScheduledThreadPoolExecutor::builder().core_threads(count)
}

impl Rig {
    pub fn new(builder: ScheduledPoolBuilder) -> Self {
        let clock = ManualClock::new();
        let pool = builder.clock(&clock).build().unwrap();
        Self { pool, clock, log: Arc::default(), _watchdog: watchdog() }
    }

    /// A task that logs its name and the second at which it runs.
    pub fn note(&self, name: &'static str) -> impl Fn() + Send + use<> {
        let (log, clock) = (Arc::clone(&self.log), self.clock.clone());
        move || log.lock().unwrap().push(format!("{name}@{}", clock.elapsed().as_secs()))
    }

    /// Advances the clock, and returns what has been logged since the last call.
    pub fn after(&self, duration: Duration) -> String {
        self.clock.advance(duration);
        std::mem::take(&mut *self.log.lock().unwrap()).join(" ")
    }
}
