//! Building a `ThreadPoolExecutor`.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use corepool::queue::WorkQueue;
use corepool::raw::{Hooks, PoolQueue, ThreadPool};

use super::{Queue, Rejection, ThreadPoolExecutor};
use crate::placement::cpu_count;
use crate::threads::{ThreadSettings, default_hooks, every_builder};
use crate::{BuildError, Job, Settings, Std};

/// The settings of a [`ThreadPoolExecutor`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `build`"]
pub struct ThreadPoolBuilder {
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    /// All but the two sizes, whose defaults depend on each other.
    pub(crate) settings: Settings,
    queue: Queue,
    /// The clones of a builder share this, and the first to be built takes the queue.
    own_queue: Option<Arc<Mutex<Option<PoolQueue<Std>>>>>,
    rejection: Rejection,
    threads: ThreadSettings,
    hooks: Hooks,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self {
            core_threads: None,
            max_threads: None,
            settings: Settings::new(0, 0),
            queue: Queue::default(),
            own_queue: None,
            rejection: Rejection::default(),
            threads: ThreadSettings::default(),
            hooks: default_hooks(),
        }
    }
}

every_builder!(ThreadPoolBuilder);

impl ThreadPoolBuilder {
    /// How many threads start before any task is queued.
    ///
    /// The default is the CPU count, or [`max_threads`](Self::max_threads) if that is less. It is
    /// also `max_threads` if the pool would never grow past its core: with an unbounded queue, and
    /// without `grow_first`.
    #[doc(alias = "corePoolSize")]
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.core_threads = Some(threads);
        self
    }

    /// The most threads. Those beyond the core start only when the queue is full.
    ///
    /// The default is [`core_threads`](Self::core_threads), and at least 1.
    #[doc(alias = "maximumPoolSize")]
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = Some(threads);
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

    /// How long a thread beyond the core may be idle. The default is 60 seconds.
    #[doc(alias = "keepAliveTime")]
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.settings.keep_alive = keep_alive;
        self
    }

    /// Whether core threads time out too. The default is false.
    #[doc(alias = "allowCoreThreadTimeOut")]
    pub fn core_timeout(mut self, core_timeout: bool) -> Self {
        self.settings.core_timeout = core_timeout;
        self
    }

    /// Whether a task that finds no idle thread starts one, up to the maximum, and only then
    /// queues. The default is false.
    pub fn grow_first(mut self, grow_first: bool) -> Self {
        self.settings.grow_first = grow_first;
        self
    }

    /// Where tasks wait. The default is [`Queue::Linked`], which has no bound.
    #[doc(alias = "workQueue")]
    pub fn queue(mut self, queue: Queue) -> Self {
        (self.queue, self.own_queue) = (queue, None);
        self
    }

    /// Makes tasks wait in a queue of your own, which should be empty and open. It serves one pool,
    /// so only one of this builder's clones can be built with it.
    pub fn custom_queue(mut self, queue: impl WorkQueue<Job, Std> + 'static) -> Self {
        self.own_queue = Some(Arc::new(Mutex::new(Some(PoolQueue::new(queue)))));
        self
    }

    /// What a saturated pool does with a task. The default is `Rejection::Abort`.
    pub fn rejection(mut self, rejection: Rejection) -> Self {
        self.rejection = rejection;
        self
    }

    /// Builds the pool. It has no threads until its first task.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or at odds with another.
    pub fn build(self) -> Result<ThreadPoolExecutor, BuildError> {
        let queue = match self.own_queue {
            None => self.queue.build()?,
            Some(own) => {
                own.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(|| {
                    BuildError::new("custom_queue", "another pool has it; give each clone its own")
                })?
            }
        };
        let mut settings = self.settings;
        let can_grow = settings.grow_first || queue.is_bounded();
        settings.core_threads = self.core_threads.unwrap_or_else(|| match self.max_threads {
            // A maximum above the limit is then refused under its own name.
            Some(max) if !can_grow => max.min(crate::MAX_THREADS),
            max => cpu_count().min(max.unwrap_or(usize::MAX)),
        });
        settings.max_threads = self.max_threads.unwrap_or(settings.core_threads.max(1));
        let pool =
            ThreadPool::new(settings, queue, self.rejection, self.hooks, self.threads.build()?)?;
        Ok(ThreadPoolExecutor { pool })
    }
}

impl fmt::Debug for ThreadPoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("core_threads", &self.core_threads)
            .field("max_threads", &self.max_threads)
            .field("queue", &self.queue)
            .field("rejection", &self.rejection)
            .finish_non_exhaustive()
    }
}
