//! Building a `ScheduledThreadPoolExecutor`.

use std::fmt;
use std::time::Duration;

use corepool::raw::{Hooks, Scheduler};

use super::{AfterPanic, ManualClock, MissedRuns, ScheduleOptions, ScheduledThreadPoolExecutor};
use crate::placement::cpu_count;
use crate::threads::{ThreadSettings, default_hooks, every_builder};
use crate::{BuildError, Settings};

/// The settings of a [`ScheduledThreadPoolExecutor`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `build`"]
pub struct ScheduledPoolBuilder {
    pub(crate) settings: Settings,
    options: ScheduleOptions,
    clock: Option<ManualClock>,
    threads: ThreadSettings,
    hooks: Hooks,
}

impl Default for ScheduledPoolBuilder {
    fn default() -> Self {
        let cpus = cpu_count();
        Self {
            settings: Settings::new(cpus, cpus),
            options: ScheduleOptions::new(),
            clock: None,
            threads: ThreadSettings::default(),
            hooks: default_hooks(),
        }
    }
}

every_builder!(ScheduledPoolBuilder);

impl ScheduledPoolBuilder {
    /// How many tasks can run at once. The default is the CPU count.
    ///
    /// With 0 there is one thread while any task waits, and none once the pool has been empty for
    /// the keep-alive.
    #[doc(alias = "corePoolSize")]
    pub fn core_threads(mut self, threads: usize) -> Self {
        (self.settings.core_threads, self.settings.max_threads) = (threads, threads.max(1));
        self
    }

    /// The most spare threads. The default is 256.
    ///
    /// When a worker waits for a task of its own pool and no other worker is free, a spare runs that
    /// task in its place. Past this limit the waiting worker runs the task on its own thread.
    pub fn max_spare_threads(mut self, threads: usize) -> Self {
        self.settings.max_spare_threads = threads;
        self
    }

    /// How long the thread of a pool with no core may have no task. The default is 60 seconds.
    #[doc(alias = "keepAliveTime")]
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.settings.keep_alive = keep_alive;
        self
    }

    /// What a fixed-rate task does about missed runs. The default is [`MissedRuns::CatchUp`].
    pub fn missed_runs(mut self, policy: MissedRuns) -> Self {
        self.options = self.options.missed_runs(policy);
        self
    }

    /// What a panic does to a periodic task. The default is [`AfterPanic::EndSeries`].
    pub fn after_panic(mut self, policy: AfterPanic) -> Self {
        self.options = self.options.after_panic(policy);
        self
    }

    /// Whether one-shot tasks that are not yet due at `shutdown` still run. The default is true.
    #[doc(alias = "setExecuteExistingDelayedTasksAfterShutdownPolicy")]
    pub fn run_delayed_after_shutdown(mut self, run: bool) -> Self {
        self.options = self.options.run_delayed_after_shutdown(run);
        self
    }

    /// Whether periodic tasks go on after `shutdown`. The default is false.
    #[doc(alias = "setContinueExistingPeriodicTasksAfterShutdownPolicy")]
    pub fn continue_periodic_after_shutdown(mut self, go_on: bool) -> Self {
        self.options = self.options.continue_periodic_after_shutdown(go_on);
        self
    }

    /// Makes the pool's deadlines follow `clock` instead of real time.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Builds the pool. It has no threads until its first task.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn build(mut self) -> Result<ScheduledThreadPoolExecutor, BuildError> {
        let users_hook = self.hooks.on_thread_start.take();
        self.hooks.on_thread_start = Some(std::sync::Arc::new(move || {
            wake_on_time();
            users_hook.iter().for_each(|hook| hook());
        }));
        let clock = self.clock.as_ref().map(ManualClock::in_core);
        let pool = Scheduler::new(self.settings, clock, self.hooks, self.threads.build()?)?;
        pool.set_options(self.options);
        Ok(ScheduledThreadPoolExecutor { pool })
    }
}

/// Gives up the calling thread's timer slack, by which Linux lets each timed sleep run 50 µs over.
fn wake_on_time() {
    // Where a sandbox refuses, the timers are only that much later.
    #[cfg(all(target_os = "linux", not(miri)))]
    let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZero::<u64>::MIN));
}

impl fmt::Debug for ScheduledPoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScheduledPoolBuilder")
            .field("core_threads", &self.settings.core_threads)
            .field("options", &self.options)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
