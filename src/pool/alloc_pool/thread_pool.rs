//! The plain kind of pool: one queue, and a rejection policy.

use core::time::Duration;

use super::hooks::Hooks;
use super::owner::{PoolOwner, owned_pool};
use super::pool_queue::PoolQueue;
use super::rejection::Rejection;
use super::settings::{BuildError, Settings};
use super::storage::{AllocEngine, AllocStorage, PoolKind};
use crate::platform::{Platform, Spawner};
use crate::pool::rejected::Reason;
use crate::queue::WorkQueue;
use crate::task::Job;

/// A thread pool for any platform with an allocator. `corepool-std` wraps it for OS threads.
#[doc(alias = "ThreadPoolExecutor")]
pub struct ThreadPool<P: Platform> {
    owner: PoolOwner<P>,
}

owned_pool!(ThreadPool);

impl<P: Platform> ThreadPool<P> {
    /// A pool with no workers yet.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or conflicts with another or with the queue.
    pub fn new(
        settings: Settings,
        queue: PoolQueue<P>,
        rejection: Rejection<P>,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        settings.check(queue.jobs.is_bounded())?;
        let kind = |engine| ThreadPoolKind { engine, rejection };
        Ok(Self {
            owner: PoolOwner::new(AllocStorage::build(settings, queue, hooks, spawner, kind)),
        })
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.engine().settings()
    }

    /// Sets both sizes. No running task is disturbed.
    ///
    /// # Errors
    ///
    /// If the pool could not have been built with them. It then keeps its old sizes.
    pub fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), BuildError> {
        self.engine().resize(core_threads, max_threads)
    }

    /// Sets how long a worker beyond the core may be idle, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is zero while core workers time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), BuildError> {
        self.engine().change_settings(|settings| Settings { keep_alive, ..settings })
    }

    /// Sets whether core workers time out, also for those that are idle now.
    ///
    /// # Errors
    ///
    /// If it is turned on while the keep-alive is zero.
    pub fn set_core_timeout(&self, core_timeout: bool) -> Result<(), BuildError> {
        self.engine().change_settings(|settings| Settings { core_timeout, ..settings })
    }

    /// Sets the capacity of a queue from [`PoolQueue::resizable`]. Queued tasks stay, even above it.
    ///
    /// # Errors
    ///
    /// If the pool has another kind of queue, or the capacity is zero or above the limit.
    pub fn set_queue_capacity(&self, capacity: usize) -> Result<(), BuildError> {
        let engine = self.engine();
        let change = || {
            engine.queue().set_capacity(capacity)?;
            engine.queue().not_full.wake_all();
            Ok(())
        };
        engine.reconfigure(change)
    }

    /// Starts idle core workers, at most `limit`, and says how many.
    pub fn prestart(&self, limit: usize) -> usize {
        self.engine().unless_inherited(|| self.engine().prestart(limit)).unwrap_or(0)
    }

    /// Removes the queued jobs whose tasks were cancelled or have run, and says how many there were.
    pub fn purge(&self) -> usize {
        self.engine().unless_inherited(|| self.engine().queue().purge()).unwrap_or(0)
    }
}

struct ThreadPoolKind<P: Platform> {
    engine: AllocEngine<P>,
    rejection: Rejection<P>,
}

impl<P: Platform> PoolKind<P> for ThreadPoolKind<P> {
    fn engine(&self) -> &AllocEngine<P> {
        &self.engine
    }

    fn admit(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), Reason> {
        self.engine.admit(job, priority)
    }

    fn execute(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), Reason> {
        self.engine.on_submit(job);
        if self.blocks_when_full() {
            // Each offer that fails would take a cache line from the workers.
            self.engine.queue().watch_for_room();
        }
        let admitted = self.engine.admit(job, priority);
        admitted.or_else(|reason| self.rejection.apply(&self.engine, job, reason, priority))
    }

    fn blocks_when_full(&self) -> bool {
        matches!(self.rejection, Rejection::Block)
    }
}
