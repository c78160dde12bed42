//! Changing a pool's settings while it runs.

use super::settings::{BuildError, Settings};
use super::storage::AllocEngine;
use crate::platform::Platform;
use crate::pool::start::Growth;
use crate::queue::WorkQueue;

impl<P: Platform> AllocEngine<P> {
    pub(crate) fn settings(&self) -> Settings {
        let current = self.unless_inherited(|| self.storage.settings.with(|settings| *settings));
        current.unwrap_or(self.storage.fork.first_settings)
    }

    /// Sets both sizes, and starts a worker for each queued job that the new sizes have room for.
    pub(crate) fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), BuildError> {
        if !self.settings().is_resizable {
            let problem = "this pool promises one task at a time; build one that can be resized";
            return Err(BuildError::new("max_threads", problem));
        }
        self.change_settings(|settings| Settings { core_threads, max_threads, ..settings })?;
        let backlog = || self.unless_inherited(|| self.queue().queued_jobs()).unwrap_or(0);
        for _ in 0..backlog() {
            if backlog() == 0 || self.start_worker(Growth::Needed, &mut None).is_err() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn change_settings(
        &self,
        change: impl FnOnce(Settings) -> Settings,
    ) -> Result<(), BuildError> {
        self.reconfigure(|| self.apply_settings(change))
    }

    /// Runs `change`, unless this is the child of a `fork()`.
    pub(super) fn reconfigure(
        &self,
        change: impl FnOnce() -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let problem = "this pool's threads are in the parent process; build a new pool";
        self.unless_inherited(change).unwrap_or_else(|| Err(BuildError::new("fork", problem)))
    }

    fn apply_settings(&self, change: impl FnOnce(Settings) -> Settings) -> Result<(), BuildError> {
        let is_queue_bounded = self.queue().is_bounded();
        self.storage.settings.with(|settings| {
            let changed = change(*settings);
            changed.check(is_queue_bounded)?;
            *settings = changed;
            self.storage.publish_limits(settings);
            Ok(())
        })?;
        self.interrupt_idle_workers();
        self.queue().not_full.wake_all();
        Ok(())
    }
}
