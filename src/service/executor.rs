//! How bulk calls and completion services submit their jobs.
//!
//! An *executor* is anything that runs jobs. A [`Dispatcher`] holds an executor of any type.

use alloc::boxed::Box;

use crate::platform::{Context, Platform};
use crate::pool::{PoolHandle, Rejected, SubmitError};
use crate::task::{self, BoxAlloc, Job, PoolId, TaskHandle};
use crate::wait::Wait;

type Execute<'a, P> = dyn Fn(Job<P>) -> Result<(), Rejected<P>> + Send + Sync + 'a;

/// An executor of any type: one of this library's pools, or one of the user's own.
pub struct Dispatcher<'a, P: Platform> {
    pub(super) pool: Option<PoolHandle<P>>,
    execute: Box<Execute<'a, P>>,
}

opaque_debug!(Dispatcher<'_, P> where [P: Platform]);

impl<'a, P: Platform> Dispatcher<'a, P> {
    /// An executor that runs jobs with `execute`. If it is a pool, jobs go straight to `pool` instead.
    pub fn new(
        pool: Option<PoolHandle<P>>,
        execute: impl Fn(Job<P>) -> Result<(), Rejected<P>> + Send + Sync + 'a,
    ) -> Self {
        Self { pool, execute: Box::new(execute) }
    }

    #[inline]
    pub(super) fn pool_id(&self) -> PoolId {
        self.pool.as_ref().map_or_else(PoolId::default, |pool| pool.engine().pool_id())
    }

    #[inline]
    pub(super) fn prepare<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Job<P>, TaskHandle<T, P>) {
        task::new_in(BoxAlloc, task, self.pool_id())
    }

    /// Submits a job from [`prepare`](Self::prepare). If the pool blocks when it is full, `wait`
    /// limits that wait.
    #[inline]
    pub(super) fn dispatch(&self, job: Job<P>, wait: &Wait<'_, P>) -> Result<(), Rejected<P>> {
        match &self.pool {
            Some(pool) if pool.0.blocks_when_full() => pool.execute_within(job, || *wait),
            Some(pool) => pool.0.execute(job, 0),
            None => (self.execute)(job),
        }
    }

    /// Whether the caller may be one of the executor's workers. Such a caller must run its tasks
    /// itself, because waiting for them could deadlock. A user's executor may pass jobs to any
    /// pool, so there the answer is true on every pool's workers.
    pub(super) fn is_own_thread(&self) -> bool {
        match &self.pool {
            Some(pool) => pool.engine().is_own_thread(),
            None => Context::with::<P, _>(|context| context.pool().is_some()),
        }
    }
}

/// Makes a job of `task`, gives it to `execute`, and returns a handle to its result.
///
/// # Errors
///
/// The task, if `execute` refuses it.
pub fn submit<P: Platform, T: Send + 'static>(
    execute: impl FnOnce(Job<P>) -> Result<(), Rejected<P>>,
    task: impl FnOnce() -> T + Send + 'static,
) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
    let (job, handle) = task::new_in(BoxAlloc, task, PoolId::default());
    SubmitError::unless(execute(job), handle)
}
