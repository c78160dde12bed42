//! Every way to submit to a pool, of any kind.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::future::poll_fn;
use core::pin::pin;
use core::time::Duration;

use super::backpressure::unless_saturated;
use super::storage::{AllocEngine, PoolKind, PoolThread};
use crate::platform::Platform;
use crate::pool::rejected::{Reason, Rejected, SubmitError};
use crate::pool::stats::Stats;
use crate::queue::WorkQueue;
use crate::task::{self, BoxAlloc, Canceller, Job, Runnable, TaskHandle};
use crate::wait::Wait;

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
pub struct PoolHandle<P: Platform>(pub(crate) Arc<dyn PoolKind<P>>);

impl<P: Platform> PoolHandle<P> {
    /// The pool that the calling thread works for, if any.
    pub fn current() -> Option<Self> {
        PoolThread::with_current(|thread| Some(Self(Arc::clone(&thread?.pool))))
    }

    /// Runs `task` on a worker, or applies the pool's rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, has no worker and cannot start one, or its policy refuses.
    #[inline]
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        self.dispatch(self.job(task), 0)
    }

    /// [`execute`](Self::execute) for a job, such as one that another pool handed back.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    pub fn execute_job(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        // A task that a pool has made, and then handed back, keeps the context that it had.
        let has_context = job.wrappers().has_context
            || Canceller::of_job(&job, Canceller::has_pool_link) == Some(true);
        if let Some(context) = (!has_context).then(|| self.engine().capture_context()).flatten() {
            return self.dispatch(context.job(|| job.run()), 0);
        }
        self.engine().adopt(&job);
        self.dispatch(job, 0)
    }

    /// Like [`execute`](Self::execute), but never applies the rejection policy.
    ///
    /// # Errors
    ///
    /// The task, if the pool cannot take it now.
    #[inline]
    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        self.engine().or_reject(self.job(task), |job| self.admit(job))
    }

    /// Like [`try_execute`](Self::try_execute), but waits at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// The task, if no room came free. One of the pool's own workers gets it back at once, because it
    /// might wait for itself.
    pub fn execute_timeout(
        &self,
        task: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected<P>> {
        self.execute_within(self.job(task), || Wait::timeout(timeout))
    }

    /// Waits for room without blocking a thread, and then gives `task` to the pool. No rejection
    /// policy applies. Dropping the future before it is ready drops the task without running it.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or has no worker and cannot start one.
    pub async fn execute_async(
        &self,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P>> {
        self.admit_async(self.job(task)).await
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
        let (job, handle) = self.new_task(task);
        SubmitError::unless(self.dispatch(job, 0), handle)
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
        let (job, handle) = self.new_task(task);
        SubmitError::unless(self.dispatch_with_priority(job, priority), handle)
    }

    /// [`execute`](Self::execute) with a priority, as in [`submit_with_priority`](Self::submit_with_priority).
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute), and if the queue has no priorities.
    pub fn execute_with_priority(
        &self,
        priority: i32,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P>> {
        self.dispatch_with_priority(self.job(task), priority)
    }

    fn dispatch_with_priority(&self, task: Job<P>, priority: i32) -> Result<(), Rejected<P>> {
        match self.engine().queue().has_priorities() {
            true => self.dispatch(task, priority),
            false => self.engine().reject(&mut Some(task), Reason::NoPriorities),
        }
    }

    /// Like [`try_execute`](Self::try_execute), with a handle to the result.
    ///
    /// # Errors
    ///
    /// The task, if the pool cannot take it now.
    #[inline]
    pub fn try_submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        let (job, handle) = self.new_task(task);
        SubmitError::unless(self.engine().or_reject(job, |job| self.admit(job)), handle)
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
        let (job, handle) = self.new_task(task);
        SubmitError::unless(self.execute_within(job, || Wait::timeout(timeout)), handle)
    }

    /// Like [`execute_async`](Self::execute_async), with a handle to the result.
    ///
    /// # Errors
    ///
    /// As for [`execute_async`](Self::execute_async).
    pub async fn submit_async<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        let (job, handle) = self.new_task(task);
        SubmitError::unless(self.admit_async(job).await, handle)
    }

    /// A future that is ready once the pool has terminated. It starts no shutdown.
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<P> {
        let pool = self.clone();
        async move {
            let is_terminated = || pool.engine().is_terminated().then_some(());
            if is_terminated().is_none() {
                pool.engine().storage.awaiting_termination.wait(is_terminated).await;
            }
        }
    }

    /// Whether the pool refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.engine().is_shutdown()
    }

    /// The pool's counters.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    #[inline]
    pub(crate) fn engine(&self) -> &AllocEngine<P> {
        self.0.engine()
    }

    #[inline]
    pub(super) fn job(&self, task: impl FnOnce() + Send + 'static) -> Job<P> {
        let engine = self.engine();
        match engine.capture_context() {
            None => engine.storage.shared_arena.job(task),
            Some(context) => context.job(task),
        }
    }

    #[inline]
    fn new_task<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Job<P>, TaskHandle<T, P>) {
        task::new_in(BoxAlloc, task, self.engine().pool_id())
    }

    /// Admits a new job, or else applies the pool's rejection policy.
    #[inline(always)]
    pub(crate) fn dispatch(&self, job: Job<P>, priority: i32) -> Result<(), Rejected<P>> {
        let mut job = Some(job);
        self.0.execute(&mut job, priority).or_else(|reason| Rejected::take_from(&mut job, reason))
    }

    /// Admits a new job, or else leaves it in `job`.
    #[inline(always)]
    fn admit(&self, job: &mut Option<Job<P>>) -> Result<(), Reason> {
        self.engine().on_submit(job);
        self.0.admit(job, 0)
    }

    /// Admits a new job, past the queue's capacity if the pool is saturated.
    pub(crate) fn admit_past_capacity(&self, job: &mut Option<Job<P>>) -> Result<(), Reason> {
        match self.admit(job) {
            Err(Reason::Saturated) => self.engine().force(job, 0),
            admitted => admitted,
        }
    }

    /// Waits for room, whatever the policy. `wait` is made late, so that the clock is seldom read.
    pub(crate) fn execute_within<'a>(
        &self,
        job: Job<P>,
        wait: impl FnOnce() -> Wait<'a, P>,
    ) -> Result<(), Rejected<P>> {
        self.engine().or_reject(job, |job| match self.admit(job) {
            Err(Reason::Saturated) => self.engine().wait_for_room(job, 0, &wait()),
            admitted => admitted,
        })
    }

    async fn admit_async(&self, job: Job<P>) -> Result<(), Rejected<P>> {
        let (engine, mut job) = (self.engine(), Some(job));
        engine.on_submit(&mut job);
        let admitted = self.await_room(&mut job).await;
        admitted.or_else(|reason| engine.reject(&mut job, reason))
    }

    async fn await_room(&self, job: &mut Option<Job<P>>) -> Result<(), Reason> {
        let engine = self.engine();
        let attempt = || unless_saturated(self.0.admit(job, 0));
        let (mut admitted, mut counted) =
            (pin!(engine.queue().not_full.futures.wait(attempt)), None);
        let count_if_pending = poll_fn(|cx| {
            let poll = admitted.as_mut().poll(cx);
            if poll.is_pending() {
                counted.get_or_insert_with(|| engine.count_waiting_submitter());
            }
            poll
        });
        count_if_pending.await
    }
}

impl<P: Platform> AllocEngine<P> {
    /// Gives a new job its time, and records which task has submitted it.
    #[inline(always)]
    pub(super) fn on_submit(&self, job: &mut Option<Job<P>>) {
        let Some(job) = job else { return };
        self.stamp_in_place(job);
        // Only a pool's thread, a task or an executor of the user's has a context.
        if !P::context().is_null() {
            self.track(job);
        }
    }
}

/// Any pool or handle, also behind `&`, `Box` or `Arc`.
pub trait AsPool<P: Platform> {
    /// The pool's handle.
    fn as_pool_handle(&self) -> &PoolHandle<P>;
}

impl<P: Platform> AsPool<P> for PoolHandle<P> {
    #[inline]
    fn as_pool_handle(&self) -> &Self {
        self
    }
}

macro_rules! forward_to_pointee {
    ($($pointer:ty),*) => {$(
        impl<P: Platform, E: AsPool<P> + ?Sized> AsPool<P> for $pointer {
            #[inline]
            fn as_pool_handle(&self) -> &PoolHandle<P> {
                E::as_pool_handle(self)
            }
        }
    )*};
}

forward_to_pointee!(&E, Box<E>, Arc<E>);

// A panic costs one task, and leaves the pool as it was.
impl<P: Platform> core::panic::UnwindSafe for PoolHandle<P> {}
impl<P: Platform> core::panic::RefUnwindSafe for PoolHandle<P> {}

impl<P: Platform> Clone for PoolHandle<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: Platform> fmt::Debug for PoolHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine().describe_pool("PoolHandle", f)
    }
}
