//! Submitting from an interrupt.

use super::config::StaticConfig;
use super::error::StaticSubmitError;
use super::pool::StaticPool;
use crate::platform::{Platform, WorkerSource};
use crate::pool::rejected::{Reason, Rejected};
use crate::sync::Relaxed;
use crate::task::{Job, TaskHandle};

/// Submits to a [`StaticPool`] from an interrupt handler.
///
/// Its calls never wait, start a worker, run a task or apply the rejection policy. They finish even
/// if they have interrupted another call on the same pool.
pub struct InterruptSubmitter<Pool: 'static>(&'static Pool);

impl<Pool> Clone for InterruptSubmitter<Pool> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Pool> Copy for InterruptSubmitter<Pool> {}

opaque_debug!(InterruptSubmitter<Pool> where [Pool]);

impl<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
    const HANDLES: usize,
    C: StaticConfig,
> InterruptSubmitter<StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C>>
{
    /// The submitter of a pool that has no spawner, and so needs no worker started first.
    pub const fn new(pool: &'static StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C>) -> Self {
        const {
            assert!(
                !S::SPAWNS,
                "a pool with a spawner gives its submitter through `interrupt_submitter`"
            )
        };
        Self(pool)
    }

    /// Queues `task`.
    ///
    /// # Errors
    ///
    /// The task, if the queue is full or the pool is shut down. Also if its last worker has died
    /// without running its token: `interrupt_submitter` then starts another.
    #[inline]
    pub fn execute(self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P, BYTES>> {
        self.execute_job(Job::inline(task))
    }

    /// [`execute`](Self::execute) for a job that was handed back.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn execute_job(self, job: Job<P, BYTES>) -> Result<(), Rejected<P, BYTES>> {
        self.0.bind(&job);
        let engine = &self.0.engine;
        engine.offer(job, 0).map_err(|refusal| engine.reject(refusal))
    }

    /// Queues `task`, and gives a handle to its result.
    ///
    /// # Errors
    ///
    /// The task, if no slot is free or [`execute`](Self::execute) would refuse it.
    pub fn submit<F, T>(
        self,
        task: F,
    ) -> Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, BYTES>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.submit_with(task, |job| self.execute_job(job))
    }
}

impl<P, S, const WORKERS: usize, const QUEUE: usize, const BYTES: usize, const HANDLES: usize, C>
    StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C>
where
    P: Platform,
    S: WorkerSource,
    C: StaticConfig,
{
    /// The way to submit from an interrupt. Call this in thread mode.
    ///
    /// An interrupt cannot start a worker, so a pool with a spawner starts one now and keeps it.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or that worker cannot be started.
    pub fn interrupt_submitter(&'static self) -> Result<InterruptSubmitter<Self>, Reason> {
        if self.is_shutdown() {
            return Err(Reason::Shutdown);
        }
        // Relaxed: the next call and a retiring worker both take the lock of the `WorkerSet`.
        self.engine.storage.keeps_last_worker.store(true, Relaxed);
        self.engine.ensure_permanent_worker().map(|()| InterruptSubmitter(self))
    }
}
