//! The pool on the heap, with settings that can change, hooks, and every rejection policy.

mod futures;
mod handle;
mod hooks;
mod not_full;
mod rejection;
mod settings;
mod stopwatch;
mod storage;
mod tuning;

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub(crate) use handle::AnyPool;
pub use handle::PoolHandle;
pub use hooks::Hooks;
pub use rejection::{PoolView, Rejection};
pub use settings::{BuildError, MAX_THREADS, Settings};
pub use stopwatch::StampedJob;
pub use storage::DynQueue;
pub(crate) use storage::{AllocEngine, AllocStorage, PoolKind};

use super::{Engine, Reason, Refusal, Rejected, Stats, SubmitError};
use crate::platform::{Platform, Spawner};
use crate::task::{self, Job, Runnable, TaskHandle};
use crate::wait::Wait;

/// A thread pool on the heap, for any platform. `corepool-std` wraps it for OS threads.
///
/// Dropping it shuts it down, finishes the queue and joins the threads. On one of its own threads,
/// dropping it does not wait.
#[doc(alias = "ThreadPoolExecutor")]
pub struct Pool<P: Platform, Q: PoolKind<P> = DynQueue<P>> {
    pub(crate) engine: Arc<AllocEngine<P, Q>>,
}

impl<P: Platform, Q: PoolKind<P>> Pool<P, Q> {
    /// A pool with no workers yet.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or at odds with another or with the queue.
    pub fn new(
        settings: Settings,
        queue: Q,
        rejection: Rejection<P>,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        settings.check(queue.is_bounded() || Q::FORKS)?;
        let spawner = Box::new(spawner);
        let engine = Arc::new_cyclic(|this: &Weak<AllocEngine<P, Q>>| {
            Engine::new(AllocStorage::new(this, settings, queue, rejection, hooks, spawner))
        });
        Ok(Self { engine })
    }

    /// Runs `task` on a worker, or applies the rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, has no worker and cannot start one, or its policy refuses.
    #[inline]
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        self.engine.execute(self.engine.storage.shared_arena.job(task), 0)
    }

    /// [`execute`](Self::execute) for a job.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        job.bind(self.engine.id());
        self.engine.execute(job, 0)
    }

    /// Like [`execute`](Self::execute), but never applies the rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if there is no place for it now.
    #[inline]
    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        let engine = &*self.engine;
        engine
            .admit_or_purge(self.engine.storage.shared_arena.job(task), 0)
            .map_err(|refusal| engine.reject(refusal))
    }

    /// Like [`try_execute`](Self::try_execute), but waits at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// The task, if no room came free. The pool's own workers do not wait.
    pub fn execute_timeout(
        &self,
        task: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected<P>> {
        self.engine.execute_timeout(self.engine.storage.shared_arena.job(task), timeout)
    }

    /// Runs `task` on a worker, and gives a handle to its result.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        self.submit_with(task, |job| self.engine.execute(job, 0))
    }

    /// [`submit`](Self::submit) with a priority. The smallest runs first, and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute), and if the queue has no priorities.
    pub fn submit_with_priority<T: Send + 'static>(
        &self,
        priority: i32,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        self.submit_with(task, |task| {
            if self.engine.queue().has_priorities() {
                self.engine.execute(task, priority)
            } else {
                Err(self.engine.reject(Refusal { task, reason: Reason::NoPriorities }))
            }
        })
    }

    /// Like [`execute_timeout`](Self::execute_timeout), with a handle to the result.
    ///
    /// # Errors
    ///
    /// The task, if no room came free.
    pub fn submit_timeout<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        self.submit_with(task, |job| self.engine.execute_timeout(job, timeout))
    }

    #[inline]
    fn submit_with<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        execute: impl FnOnce(Job<P>) -> Result<(), Rejected<P>>,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        // SAFETY: the task and its result borrow nothing.
        let (job, handle) = unsafe { task::on_heap(task, self.engine.pool_id()) };
        SubmitError::unless(execute(job), handle)
    }

    /// A handle that can only submit, and does not keep the pool running.
    pub fn handle(&self) -> PoolHandle<P> {
        PoolHandle(Arc::<AllocEngine<P, Q>>::clone(&self.engine))
    }

    /// Refuses new tasks, and lets the queued ones finish. It does not wait.
    pub fn shutdown(&self) {
        if !self.engine.queue().ignores_shutdown() {
            self.engine.shutdown();
        }
    }

    /// Refuses new tasks, raises every running task's flag, and returns the unstarted jobs.
    pub fn shutdown_now(&self) -> Vec<Job<P>> {
        let mut unstarted = Vec::new();
        if !self.engine.queue().ignores_shutdown() {
            self.engine.shutdown_now(|job| unstarted.push(job));
        }
        unstarted
    }

    /// Waits at most `timeout` for the pool to terminate, and says whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        if self.engine.queue().ignores_shutdown() {
            self.await_idle(timeout);
            return false;
        }
        self.engine.await_termination(&Wait::timeout(timeout))
    }

    /// Waits at most `timeout` until no task is ready or running, and says whether that came about.
    pub fn await_idle(&self, timeout: Duration) -> bool {
        self.engine.await_idle(&Wait::timeout(timeout))
    }

    /// Whether the pool refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.engine.is_shutdown()
    }

    /// Whether the pool has shut down and its last worker has left.
    pub fn is_terminated(&self) -> bool {
        self.engine.is_terminated()
    }

    /// The pool's counters.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// Shuts the pool down and lets go of it without waiting. Its threads end by themselves.
    pub fn detach(self) {
        self.engine.storage.detach();
    }

    /// Writes the state and the counts under `name`, for a wrapper's `Debug`.
    ///
    /// # Errors
    ///
    /// If the formatter fails.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.describe(name, f)
    }
}

impl<P: Platform, Q: PoolKind<P>> Drop for Pool<P, Q> {
    fn drop(&mut self) {
        let engine = &*self.engine;
        engine.shutdown();
        Q::on_drop(engine);
        if !engine.storage.is_detached()
            && engine.await_termination(&Wait::forever().uncancellable())
        {
            engine.storage.spawner.join_all();
        }
    }
}

impl<P: Platform, Q: PoolKind<P>> fmt::Debug for Pool<P, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Pool", f)
    }
}
