//! Whatever runs jobs.

use crate::platform::{Context, Platform};
use crate::pool::{AnyPool, Pool, PoolHandle, PoolKind, Rejected, SubmitError};
use crate::task::{self, Job, PoolId, TaskHandle};
use crate::wait::Wait;

/// Whatever runs jobs: a pool, or something of your own.
pub trait Executor<P: Platform>: Send + Sync {
    /// Runs the job, now or later. Dropping it instead cancels its handle.
    ///
    /// # Errors
    ///
    /// The job, if it is refused.
    fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>>;

    /// The pool that this executor is. Calls may then go straight to it.
    #[doc(hidden)]
    fn as_pool(&self) -> Option<PoolRef<'_, P>> {
        None
    }
}

/// One of this library's pools, which can do more for a caller than run jobs.
#[doc(hidden)]
pub struct PoolRef<'a, P: Platform>(pub(super) &'a dyn AnyPool<P>);

opaque_debug!(PoolRef<'_, P> where [P: Platform]);

impl<P: Platform, Q: PoolKind<P>> Executor<P> for Pool<P, Q> {
    fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        Self::execute_job(self, job)
    }

    #[inline]
    fn as_pool(&self) -> Option<PoolRef<'_, P>> {
        Some(PoolRef(&*self.engine))
    }
}

impl<P: Platform> Executor<P> for PoolHandle<P> {
    fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        Self::execute_job(self, job)
    }

    #[inline]
    fn as_pool(&self) -> Option<PoolRef<'_, P>> {
        Some(PoolRef(&*self.0))
    }
}

/// Runs `task` on `executor`, and gives a handle to its result.
///
/// # Errors
///
/// The task, if the executor refuses it.
#[inline]
pub fn submit<P: Platform, T: Send + 'static>(
    executor: &(impl Executor<P> + ?Sized),
    task: impl FnOnce() -> T + Send + 'static,
) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
    let (job, handle) = executor.prepare(task);
    SubmitError::unless(executor.dispatch(job, &Wait::forever()), handle)
}

/// How this module talks to an executor, whether or not it is a pool.
pub(super) trait Dispatch<P: Platform>: Executor<P> {
    #[inline]
    fn pool_id(&self) -> PoolId {
        self.as_pool().map_or_else(PoolId::default, |pool| pool.0.pool_id())
    }

    #[inline]
    fn prepare<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Job<P>, TaskHandle<T, P>) {
        // SAFETY: the task and its result borrow nothing.
        unsafe { task::on_heap(task, self.pool_id()) }
    }

    /// Executes a job from [`prepare`](Self::prepare). A pool that blocks does so within `wait`.
    #[inline]
    fn dispatch(&self, job: Job<P>, wait: &Wait<'_, P>) -> Result<(), Rejected<P>> {
        match self.as_pool() {
            Some(pool) => pool.0.execute_within(job, wait),
            None => self.execute_job(job),
        }
    }

    /// Whether the caller may be one of the executor's workers, which must not just wait for its
    /// tasks. An executor of the user's may pass them on to any pool, and only they know to which.
    fn is_own_thread(&self) -> bool {
        match self.as_pool() {
            Some(pool) => pool.0.is_own_thread(),
            None => Context::with::<P, _>(|context| context.pool().is_some()),
        }
    }
}

impl<P: Platform, E: Executor<P> + ?Sized> Dispatch<P> for E {}
