//! Submitting from an interrupt.

use super::config::StaticConfig;
use super::error::StaticSubmitError;
use super::order::{Priorities, TaskOrder};
use super::pool::StaticPool;
use crate::platform::{Platform, WorkerSource};
use crate::pool::engine::PoolStorage;
use crate::pool::rejected::{Reason, Rejected};
use crate::sync::Release;
use crate::task::{Job, TaskHandle};

/// Submits to a [`StaticPool`] or a [`StaticScheduler`](crate::schedule::StaticScheduler) from an
/// interrupt handler.
///
/// Its calls never wait, start a worker, run a task or apply the rejection policy. They finish even
/// if they have interrupted another call on the same pool.
///
/// ```
/// use corepool::platform::NoSpawner;
/// use corepool::pool::InterruptSubmitter;
/// # use corepool_std::Std as Board;
///
/// type Pool = corepool::static_pool! { platform: Board, workers: 0 };
/// static POOL: Pool = Pool::new(NoSpawner);
///
/// fn uart_interrupt() {
///     let _refused = InterruptSubmitter::new(&POOL).execute(|| println!("a byte has come"));
/// }
/// # uart_interrupt();
/// # assert!(POOL.run_one());
/// ```
pub struct InterruptSubmitter<Pool: 'static>(pub(crate) &'static Pool);

impl<Pool> InterruptSubmitter<Pool> {
    /// The submitter of `pool`. Call this in the handler, or keep the result in a `static`.
    ///
    /// An interrupt cannot start a worker. So if the pool has a spawner, call its
    /// [`interrupt_submitter`](StaticPool::interrupt_submitter) once in thread mode. `prestart` serves
    /// too, if core workers never time out. Until then tasks come back with [`Reason::NoThread`].
    pub const fn new(pool: &'static Pool) -> Self {
        Self(pool)
    }
}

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
    O: TaskOrder,
> InterruptSubmitter<StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, O>>
{
    /// Queues `task`.
    ///
    /// # Errors
    ///
    /// The task, if the queue is full or the pool is shut down. Also if it has a spawner, and no
    /// worker that is sure to stay: `interrupt_submitter` then starts one.
    #[inline]
    pub fn execute(self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P, BYTES>> {
        self.offer(&mut Some(Job::inline(task)), 0)
    }

    /// [`execute`](Self::execute) for a job that was handed back.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn execute_job(self, job: Job<P, BYTES>) -> Result<(), Rejected<P, BYTES>> {
        self.offer(&mut Some(job), 0)
    }

    fn offer(
        self,
        job: &mut Option<Job<P, BYTES>>,
        priority: i32,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.0.bind(job);
        let engine = &self.0.engine;
        // The last worker could time out during the offer, and nobody would start another.
        let offered = if S::SPAWNS && engine.storage.limits().min == 0 && !engine.is_shutdown() {
            Err(Reason::NoThread)
        } else {
            engine.offer(job, priority)
        };
        offered.or_else(|reason| engine.reject(job, reason))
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

impl<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
    const HANDLES: usize,
    C: StaticConfig,
> InterruptSubmitter<StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, Priorities>>
{
    /// [`execute`](Self::execute) with a priority. The smallest runs first, and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn execute_with_priority(
        self,
        priority: i32,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.offer(&mut Some(Job::inline(task)), priority)
    }

    /// [`submit`](Self::submit) with a priority. The smallest runs first, and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    pub fn submit_with_priority<F, T>(
        self,
        priority: i32,
        task: F,
    ) -> Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, BYTES>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.submit_with(task, |job| self.offer(&mut Some(job), priority))
    }
}

impl<P, S, const WORKERS: usize, const QUEUE: usize, const BYTES: usize, const HANDLES: usize, C, O>
    StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, O>
where
    P: Platform,
    S: WorkerSource,
    C: StaticConfig,
    O: TaskOrder,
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
        // Release: pairs with the Acquire in `limits`. If weaker, an interrupt could see the new
        // minimum, and still count a worker that has retired under this lock and the old minimum.
        self.engine.with_workers(|_| self.engine.storage.keeps_last_worker.store(true, Release));
        self.engine.ensure_permanent_worker().map(|()| InterruptSubmitter(self))
    }
}
