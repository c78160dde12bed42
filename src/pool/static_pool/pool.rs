//! [`StaticPool`]: an engine over static storage, and the slots for tasks that have handles.

use core::fmt;
use core::time::Duration;

use super::config::{Defaults, StaticConfig};
use super::error::{LendError, StaticSubmitError};
use super::order::{Fifo, Priorities, TaskOrder};
use super::storage::StaticStorage;
use crate::platform::{Platform, WorkerSource};
use crate::pool::engine::Engine;
use crate::pool::rejected::{Rejected, SubmitError};
use crate::pool::stats::Stats;
use crate::queue::WorkQueue;
use crate::queue::static_work::empty_queue;
use crate::task::{Job, PoolId, Runnable, TaskHandle, TaskSlot};
use crate::wait::Wait;

type Storage<P, S, C, O, const WORKERS: usize, const QUEUE: usize, const BYTES: usize> =
    StaticStorage<
        P,
        <O as TaskOrder>::Queue<Job<P, BYTES>, P, QUEUE, WORKERS>,
        S,
        C,
        WORKERS,
        BYTES,
    >;

/// A thread pool that needs no allocator, and starts as all-zero bytes.
///
/// [`static_pool!`](crate::static_pool) writes this type from named settings.
///
/// | Parameter | Meaning |
/// |---|---|
/// | `P` | The platform, usually [`Bare`](crate::platform::Bare). |
/// | `S` | The [`Spawner`](crate::platform::Spawner), or [`NoSpawner`](crate::platform::NoSpawner) for lent cores and superloops. |
/// | `WORKERS` | The most workers. 0 suits a superloop. |
/// | `QUEUE` | How many tasks can wait. |
/// | `BYTES` | The largest closure, and the largest result. It is rounded up to a multiple of 8. |
/// | `HANDLES` | How many tasks from [`submit`](Self::submit) can be alive at once. |
/// | `C` | The other settings: see [`StaticConfig`]. |
/// | `O` | The order of the queue: [`Fifo`] or [`Priorities`]. |
///
/// ```
/// use corepool::platform::{Bare, NoSpawner, SpinParker};
/// use corepool::pool::StaticPool;
///
/// static POOL: StaticPool<Bare<SpinParker>, NoSpawner, 0, 8, 16, 2> = StaticPool::new(NoSpawner);
///
/// let answer = POOL.submit(|| 6 * 7)?;
/// while POOL.run_one() {}
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A closure that is too large does not compile:
///
/// ```compile_fail,E0080
/// # use corepool::{platform::NoSpawner, pool::StaticPool};
/// static POOL: StaticPool<corepool_std::Std, NoSpawner, 0, 8, 16> = StaticPool::new(NoSpawner);
///
/// let samples = [0_u8; 17];
/// POOL.execute(move || assert_eq!(samples.len(), 17)).unwrap();
/// ```
///
/// Nor does one that is aligned to more than 8 bytes:
///
/// ```compile_fail,E0080
/// # use corepool::{platform::NoSpawner, pool::StaticPool};
/// static POOL: StaticPool<corepool_std::Std, NoSpawner, 0, 8, 64> = StaticPool::new(NoSpawner);
///
/// #[repr(align(16))]
/// struct DmaBuffer([u8; 16]);
///
/// let buffer = DmaBuffer([0; 16]);
/// POOL.execute(move || drop(buffer)).unwrap();
/// ```
///
/// Nor does a result that is too large:
///
/// ```compile_fail,E0080
/// # use corepool::{platform::NoSpawner, pool::StaticPool};
/// static POOL: StaticPool<corepool_std::Std, NoSpawner, 0, 8, 16, 1> = StaticPool::new(NoSpawner);
///
/// POOL.submit(|| [0_u8; 17]).unwrap();
/// ```
#[doc(alias = "ThreadPoolExecutor")]
pub struct StaticPool<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize = 16,
    const HANDLES: usize = 0,
    C: StaticConfig = Defaults,
    O: TaskOrder = Fifo,
> {
    pub(super) engine: Engine<Storage<P, S, C, O, WORKERS, QUEUE, BYTES>, WORKERS>,
    task_slots: [TaskSlot<P, BYTES>; HANDLES],
}

impl<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
    const HANDLES: usize,
    C: StaticConfig,
    O: TaskOrder,
> StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, O>
{
    const_fn! {
        /// A pool with no workers yet. Bad settings are a compile error.
        ///
        /// A spawner with a non-zero field moves the whole pool from `.bss` into flash.
        pub const fn new(spawner: S) -> Self {
            // SAFETY: every method that can start a worker takes `&'static self`.
            let storage = unsafe { StaticStorage::new(empty_queue(), spawner) };
            Self {
                engine: Engine::new(storage),
                task_slots: array_of![TaskSlot::new(); HANDLES],
            }
        }
    }

    /// Runs `task` on a worker. From an interrupt, use an [`InterruptSubmitter`](super::InterruptSubmitter) instead.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, cannot start its first worker, or is saturated under
    /// [`StaticRejection::Abort`](crate::pool::StaticRejection::Abort).
    #[inline]
    pub fn execute(
        &'static self,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.admit(&mut Some(Job::inline(task)), 0)
    }

    /// [`execute`](Self::execute) for a job that was handed back.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn execute_job(&'static self, job: Job<P, BYTES>) -> Result<(), Rejected<P, BYTES>> {
        self.admit(&mut Some(job), 0)
    }

    fn admit(
        &'static self,
        job: &mut Option<Job<P, BYTES>>,
        priority: i32,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.bind(job);
        let Err(reason) = self.engine.admit(job, priority) else { return Ok(()) };
        let evict = || self.engine.queue().evict_job(priority);
        let applied = self.engine.apply_policy(C::REJECTION, job, reason, priority, evict);
        applied.or_else(|reason| Rejected::take_from(job, reason))
    }

    /// Tells a task that has a handle who may run it in `join`.
    #[inline]
    pub(super) fn bind(&self, job: &Option<Job<P, BYTES>>) {
        if HANDLES > 0
            && let Some(job) = job
        {
            job.bind(if WORKERS == 0 { PoolId::NO_WORKERS } else { self.engine.id() });
        }
    }

    /// Runs `task` on a worker, and gives a handle to its result. If `WORKERS` is 0, joining a task
    /// that has not started runs it.
    ///
    /// The task holds one of the `HANDLES` slots until both its handle and the pool have let go of
    /// it. A worker lets go just after it has woken the joiner, so allow one slot more a worker.
    ///
    /// # Errors
    ///
    /// The task, if no slot is free or [`execute`](Self::execute) would refuse it.
    pub fn submit<F, T>(
        &'static self,
        task: F,
    ) -> Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, BYTES>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with(task, |job| self.execute_job(job))
    }

    pub(super) fn submit_with<F, T>(
        &'static self,
        task: F,
        execute: impl FnOnce(Job<P, BYTES>) -> Result<(), Rejected<P, BYTES>>,
    ) -> Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, BYTES>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        const { assert!(HANDLES > 0, "`submit` needs task slots: raise the pool's `HANDLES`") };
        match TaskSlot::try_new_task(&self.task_slots, task, self.engine.pool_id()) {
            Ok((job, handle)) => {
                SubmitError::unless(execute(job), handle).map_err(StaticSubmitError::Rejected)
            }
            Err(task) => {
                self.engine.count_rejection();
                Err(StaticSubmitError::NoSlot(task))
            }
        }
    }

    /// Makes the calling core a worker until the pool has shut down. It never times out.
    ///
    /// # Errors
    ///
    /// If the pool already has `WORKERS` workers, or has shut down and has no tasks left.
    pub fn lend(&'static self) -> Result<(), LendError> {
        const { assert!(WORKERS > 0, "`lend` needs a worker slot: raise the pool's `WORKERS`") };
        if self.engine.lend() { Ok(()) } else { Err(LendError) }
    }

    /// Runs one queued task on the caller, and says whether there was one. A superloop calls this.
    pub fn run_one(&'static self) -> bool {
        self.engine.run_one()
    }

    /// Starts all core workers now, and says how many that was.
    pub fn prestart(&'static self) -> usize {
        self.engine.prestart(WORKERS)
    }

    /// Refuses new tasks, and lets the queued ones finish. It does not wait.
    pub fn shutdown(&'static self) {
        self.engine.shutdown();
    }

    /// Refuses new tasks, and gives each unstarted job to `hand_back`. It does not wait.
    pub fn shutdown_now(&'static self, hand_back: impl FnMut(Job<P, BYTES>)) {
        self.engine.shutdown_now(hand_back);
    }

    /// Waits at most `timeout` for the pool to terminate, and says whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.engine.await_termination(&Wait::timeout(timeout))
    }

    /// Shuts down, and waits until the workers have finished the queue. It needs no clock.
    ///
    /// Call it from outside the pool. Without workers, the caller finishes the queue itself.
    pub fn close(&'static self) {
        self.shutdown();
        while self.stats().threads == 0 && self.run_one() {}
        self.engine.await_termination(&Wait::forever().uncancellable());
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
}

impl<
    P: Platform,
    S: WorkerSource,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
    const HANDLES: usize,
    C: StaticConfig,
> StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, Priorities>
{
    /// [`execute`](Self::execute) with a priority. The smallest runs first, and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    ///
    /// ```
    /// # use corepool::platform::NoSpawner;
    /// # use corepool_std::Std as Board;
    /// type Pool = corepool::static_pool! { platform: Board, workers: 0, priorities: true };
    /// static POOL: Pool = Pool::new(NoSpawner);
    ///
    /// POOL.execute(|| println!("second"))?;
    /// POOL.execute_with_priority(-1, || println!("first"))?;
    /// while POOL.run_one() {}
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn execute_with_priority(
        &'static self,
        priority: i32,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P, BYTES>> {
        self.admit(&mut Some(Job::inline(task)), priority)
    }

    /// [`submit`](Self::submit) with a priority. The smallest runs first, and plain tasks have 0.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    pub fn submit_with_priority<F, T>(
        &'static self,
        priority: i32,
        task: F,
    ) -> Result<TaskHandle<T, P>, StaticSubmitError<F, T, P, BYTES>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with(task, |job| self.admit(&mut Some(job), priority))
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
    O: TaskOrder,
> fmt::Debug for StaticPool<P, S, WORKERS, QUEUE, BYTES, HANDLES, C, O>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.describe("StaticPool", f)
    }
}
