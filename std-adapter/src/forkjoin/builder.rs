//! Building a `ForkJoinPool`.

use std::fmt;
use std::time::Duration;

use corepool::forkjoin::MAX_PARALLELISM;
use corepool::raw::{self, ForkJoinSettings, Hooks};

use super::ForkJoinPool;
use crate::BuildError;
use crate::placement::cpu_count;
use crate::threads::{ThreadSettings, default_hooks, every_builder};

/// The settings of a [`ForkJoinPool`].
///
/// ```
/// let pool = corepool_std::ForkJoinPool::builder()
///     .parallelism(3)
///     .thread_name("render")
///     .stack_size(16 << 20)
///     .build()?;
/// let name = pool.invoke(|_| std::thread::current().name().map(str::to_owned));
/// assert_eq!(name.as_deref(), Some("render-1"));
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
#[derive(Clone)]
#[must_use = "a builder does nothing until `build`"]
pub struct ForkJoinBuilder {
    pub(super) settings: ForkJoinSettings,
    pub(super) threads: ThreadSettings,
    pub(super) hooks: Hooks,
}

impl Default for ForkJoinBuilder {
    fn default() -> Self {
        Self {
            settings: ForkJoinSettings::new(cpu_count().min(MAX_PARALLELISM)),
            threads: ThreadSettings::default(),
            hooks: default_hooks(),
        }
    }
}

every_builder!(ForkJoinBuilder);

impl ForkJoinBuilder {
    /// How many workers run at once. The default is the CPU count.
    #[doc(alias = "num_threads")]
    pub fn parallelism(mut self, parallelism: usize) -> Self {
        self.settings.parallelism = parallelism;
        self
    }

    /// How many more threads may stand in for workers that are blocked. The default is 256.
    ///
    /// Beyond that, a worker blocks with nobody in its place.
    #[doc(alias = "maximumPoolSize")]
    pub fn max_spare_threads(mut self, threads: usize) -> Self {
        self.settings.max_spare_threads = threads;
        self
    }

    /// How long a worker may be idle before its thread ends. The default is 60 seconds.
    #[doc(alias = "keepAliveTime")]
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.settings.keep_alive = keep_alive;
        self
    }

    /// Whether a worker runs the tasks that it has itself submitted oldest first, which suits tasks
    /// that are never joined. The default is newest first. Joins and scopes are not affected.
    #[doc(alias = "asyncMode")]
    pub fn fifo(mut self, fifo: bool) -> Self {
        self.settings.fifo = fifo;
        self
    }

    /// Whether the pool may call `membarrier` on Linux, or `FlushProcessWriteBuffers` on Windows, which
    /// lets most joins skip a fence. The default is true.
    ///
    /// A pool copes by itself with a sandbox that refuses the call. Turn this off for one that kills
    /// the process instead.
    #[doc(alias = "membarrier", alias = "seccomp")]
    pub fn process_barrier(mut self, process_barrier: bool) -> Self {
        self.settings.process_barrier = process_barrier;
        self
    }

    /// Builds the pool. It has no threads until its first task.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn build(self) -> Result<ForkJoinPool, BuildError> {
        let has_own_setup = self.threads.stack_size.is_some() || self.threads.factory.is_some();
        Ok(ForkJoinPool {
            has_plain_threads: !has_own_setup && !self.hooks.has_thread_or_task_hooks(),
            pool: raw::ForkJoinPool::new(self.settings, self.hooks, self.threads.build()?)?,
        })
    }
}

impl fmt::Debug for ForkJoinBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForkJoinBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
