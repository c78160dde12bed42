//! How bulk calls and completion services submit their jobs.
//!
//! An *executor* is anything that runs jobs. A [`Dispatcher`] holds an executor of any type.

use alloc::boxed::Box;

use crate::platform::{Context, Instant, Intent, Platform};
use crate::pool::{PoolHandle, PoolThread, Rejected, SubmitError};
use crate::task::{self, BoxAlloc, Canceller, Job, PoolId, TaskHandle};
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
            Some(pool) if pool.0.blocks_when_full() => dispatch_blocking(pool, job, wait),
            Some(pool) => pool.dispatch(job, 0),
            None => dispatch_to(&self.execute, job),
        }
    }
}

#[inline]
fn dispatch_blocking<P: Platform>(
    pool: &PoolHandle<P>,
    job: Job<P>,
    wait: &Wait<'_, P>,
) -> Result<(), Rejected<P>> {
    let engine = pool.engine();
    if wait.deadline() == Instant::NEVER || !engine.is_own_task() {
        return pool.execute_within(job, || *wait);
    }
    // A worker with a deadline can neither wait for itself nor lend its place for an unknown time.
    engine.or_reject(job, |job| pool.admit_past_capacity(job))
}

/// Gives a job to an executor of the user's. A pool to which that submits a closure meanwhile assumes
/// that the closure contains the job.
fn dispatch_to<P: Platform>(
    execute: impl FnOnce(Job<P>) -> Result<(), Rejected<P>>,
    job: Job<P>,
) -> Result<(), Rejected<P>> {
    match Canceller::of_job(&job, Canceller::clone) {
        Some(task) => Context::with_intent::<P, _>(Intent::Dispatching(&task), || execute(job)),
        None => execute(job),
    }
}

/// If the caller works for the pool of `task`, makes sure that the task gets a thread. The other
/// arguments are those of [`PoolThread::help`].
pub(super) fn help<P: Platform>(
    task: &Canceller<P>,
    wait: &Wait<'_, P>,
    is_done: &dyn Fn() -> bool,
    sleep: &mut dyn FnMut(&Wait<'_, P>),
) {
    let help =
        |thread: Option<&PoolThread<P>>| thread.map(|it| it.help(task, wait, is_done, sleep));
    PoolThread::with_lender(|pool| task.is_in(pool), help);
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
    SubmitError::unless(dispatch_to(execute, job), handle)
}
