//! A pool of any kind, as those who only submit to it see it.

use alloc::sync::{Arc, Weak};
use core::fmt;

use super::not_full::{NotFull, WaitQueue};
use super::{AllocEngine, PoolKind, Rejection};
use crate::platform::{Context, Platform};
use crate::pool::{Engine, Refusal, Rejected, Stats, SubmitError};
use crate::task::{self, Job, PoolId, Runnable, SharedArena, TaskHandle};
use crate::wait::Wait;

/// A heap pool without the type of its queue.
pub(crate) trait AnyPool<P: Platform>: Send + Sync {
    fn id(&self) -> usize;
    fn pool_id(&self) -> PoolId;
    fn shared_arena(&self) -> &SharedArena;
    fn execute(&self, job: Job<P>) -> Result<(), Rejected<P>>;
    fn admit_within(
        &self,
        job: Job<P>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Result<(), Refusal<Job<P>>>;
    /// Like `execute`, but a pool that blocks does so only within `wait`.
    fn execute_within(&self, job: Job<P>, wait: &Wait<'_, P>) -> Result<(), Rejected<P>>;
    /// Waits for room, whatever the policy.
    fn execute_when_room(&self, job: Job<P>) -> Result<(), Rejected<P>>;
    /// One attempt of a future that waits for room. `None` leaves the job in `held`.
    fn try_execute(&self, held: &mut Option<Job<P>>) -> Option<Result<(), Rejected<P>>>;
    fn room(&self) -> &NotFull<P>;
    fn awaiting_termination(&self) -> &WaitQueue<P>;
    fn count_rejection(&self);
    fn is_own_thread(&self) -> bool;
    fn is_terminated(&self) -> bool;
    fn is_shutdown(&self) -> bool;
    fn stats(&self) -> Stats;
    fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl<P: Platform, Q: PoolKind<P>> AnyPool<P> for AllocEngine<P, Q> {
    fn id(&self) -> usize {
        Engine::id(self)
    }

    fn shared_arena(&self) -> &SharedArena {
        &self.storage.shared_arena
    }

    fn pool_id(&self) -> PoolId {
        Engine::pool_id(self)
    }

    fn execute(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        Engine::execute(self, job, 0)
    }

    fn admit_within(
        &self,
        job: Job<P>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Result<(), Refusal<Job<P>>> {
        Engine::admit_within(self, job, priority, wait)
    }

    fn execute_within(&self, job: Job<P>, wait: &Wait<'_, P>) -> Result<(), Rejected<P>> {
        if matches!(self.storage.rejection, Rejection::Block) {
            Engine::admit_within(self, job, 0, wait).map_err(|refusal| self.reject(refusal))
        } else {
            Engine::execute(self, job, 0)
        }
    }

    fn execute_when_room(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        Engine::admit_within(self, job, 0, &Wait::forever()).map_err(|refusal| self.reject(refusal))
    }

    fn try_execute(&self, held: &mut Option<Job<P>>) -> Option<Result<(), Rejected<P>>> {
        Some(self.try_admit(held, 0)?.map_err(|refusal| self.reject(refusal)))
    }

    fn room(&self) -> &NotFull<P> {
        &self.storage.room
    }

    fn awaiting_termination(&self) -> &WaitQueue<P> {
        &self.storage.awaiting_termination
    }

    fn is_own_thread(&self) -> bool {
        Engine::is_own_thread(self)
    }

    fn is_terminated(&self) -> bool {
        Engine::is_terminated(self)
    }

    fn count_rejection(&self) {
        Engine::count_rejection(self);
    }

    fn is_shutdown(&self) -> bool {
        Engine::is_shutdown(self)
    }

    fn stats(&self) -> Stats {
        Engine::stats(self)
    }

    fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Engine::describe(self, name, f)
    }
}

/// A cloneable way to submit to a pool. It cannot shut the pool down, and does not keep it running.
///
/// ```
/// use corepool_std::PoolHandle;
///
/// let pool = corepool_std::executors::fixed(2)?;
/// let outer = pool.submit(|| {
///     let own_pool = PoolHandle::current().unwrap();
///     own_pool.submit(|| 21).unwrap().join().unwrap() * 2
/// })?;
/// assert_eq!(outer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct PoolHandle<P: Platform>(pub(crate) Arc<dyn AnyPool<P>>);

impl<P: Platform> PoolHandle<P> {
    /// The pool that the calling thread works for, if any.
    pub fn current() -> Option<Self> {
        Context::with::<P, _>(|context| {
            let pool = context.pool()?.as_any().downcast_ref::<Weak<dyn AnyPool<P>>>()?;
            pool.upgrade().map(Self)
        })
    }

    /// Runs `task` on a worker, or applies the pool's rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if the pool refuses it.
    #[inline]
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        self.0.execute(self.0.shared_arena().job(task))
    }

    /// [`execute`](Self::execute) for a job.
    ///
    /// # Errors
    ///
    /// The job, if the pool refuses it.
    pub fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        job.bind(self.0.id());
        self.0.execute(job)
    }

    /// Runs `task` on a worker, and gives a handle to its result.
    ///
    /// # Errors
    ///
    /// The task, if the pool refuses it.
    #[inline]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        // SAFETY: the task and its result borrow nothing.
        let (job, handle) = unsafe { task::on_heap(task, self.0.pool_id()) };
        SubmitError::unless(self.0.execute(job), handle)
    }

    /// Whether the pool refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.0.is_shutdown()
    }

    /// The pool's counters.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

impl<P: Platform> Clone for PoolHandle<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: Platform> fmt::Debug for PoolHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("PoolHandle", f)
    }
}
