//! Changing a pool while it runs.

use core::time::Duration;

use super::{AllocEngine, BuildError, Pool, PoolKind, Settings};
use crate::platform::Platform;
use crate::sync::Relaxed;
use crate::task::{self, JobKind, Runnable};

impl<P: Platform, Q: PoolKind<P>> Pool<P, Q> {
    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.engine.storage.settings.with(|settings| *settings)
    }

    /// Sets both sizes. No running task is disturbed.
    ///
    /// # Errors
    ///
    /// If the pool could not have been built with them. It then keeps its old sizes.
    pub fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), BuildError> {
        if !self.settings().is_resizable {
            return Err(BuildError::new(
                "max_threads",
                "this pool promises one task at a time; build one that can be resized",
            ));
        }
        self.engine.retune(|settings| Settings { core_threads, max_threads, ..settings })?;
        self.engine.start_workers_for_backlog();
        Ok(())
    }

    /// Sets how long a worker beyond the core may be idle, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is zero while core workers time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), BuildError> {
        self.engine.retune(|settings| Settings { keep_alive, ..settings })
    }

    /// Sets whether core workers time out, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is turned on while the keep-alive is zero.
    pub fn set_core_timeout(&self, core_timeout: bool) -> Result<(), BuildError> {
        self.engine.retune(|settings| Settings { core_timeout, ..settings })
    }

    /// Starts idle core workers, at most `limit`, and says how many.
    pub fn prestart(&self, limit: usize) -> usize {
        self.engine.prestart(limit)
    }

    /// Frees the queue slots of tasks that were cancelled or have already run, and says how many.
    pub fn purge(&self) -> usize {
        self.engine.purge()
    }
}

impl<P: Platform, Q: PoolKind<P>> AllocEngine<P, Q> {
    pub(crate) fn retune(
        &self,
        change: impl FnOnce(Settings) -> Settings,
    ) -> Result<(), BuildError> {
        let is_queue_bounded = self.queue().is_bounded() || Q::FORKS;
        self.storage.settings.with(|settings| {
            let changed = change(*settings);
            changed.check(is_queue_bounded)?;
            *settings = changed;
            self.storage.publish(settings);
            Ok(())
        })?;
        self.interrupt_idle_workers();
        self.storage.room.wake_all();
        Ok(())
    }

    pub(super) fn purge(&self) -> usize {
        // Relaxed: a hint. Reading it first means that a later cancellation is not missed.
        let spent = task::spent_jobs(self.id()).load(Relaxed);
        let purged = self.queue().purge_jobs(&|job| job.kind() == JobKind::Spent);
        self.storage.purged_at.store(spent, Relaxed);
        if purged > 0 {
            self.count_removed(purged);
            self.storage.room.wake_all();
            self.try_terminate();
        }
        purged
    }

    /// Whether a purge might find something.
    #[inline]
    pub(super) fn may_hold_spent_jobs(&self) -> bool {
        // Relaxed: a hint.
        task::spent_jobs(self.id()).load(Relaxed) != self.storage.purged_at.load(Relaxed)
    }
}
