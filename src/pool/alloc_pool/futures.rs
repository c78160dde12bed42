//! Waiting for a pool without blocking a thread. These futures work on any runtime.

use alloc::sync::Arc;

use super::{AnyPool, Pool, PoolHandle, PoolKind};
use crate::platform::Platform;
use crate::pool::{Rejected, SubmitError};
use crate::task::{self, Job, TaskHandle};

async fn execute<P: Platform>(pool: &dyn AnyPool<P>, job: Job<P>) -> Result<(), Rejected<P>> {
    let mut held = Some(job);
    pool.room().futures.wait(|| pool.try_execute(&mut held)).await
}

async fn submit<P: Platform, T: Send + 'static>(
    pool: &dyn AnyPool<P>,
    task: impl FnOnce() -> T + Send + 'static,
) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
    // SAFETY: the task and its result borrow nothing.
    let (job, handle) = unsafe { task::on_heap(task, pool.pool_id()) };
    SubmitError::unless(execute(pool, job).await, handle)
}

async fn terminated<P: Platform>(pool: Arc<dyn AnyPool<P>>) {
    if !pool.is_terminated() {
        pool.awaiting_termination().wait(|| pool.is_terminated().then_some(())).await;
    }
}

impl<P: Platform, Q: PoolKind<P>> Pool<P, Q> {
    /// The same as [`PoolHandle::execute_async`].
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or has no worker and cannot start one.
    pub async fn execute_async(
        &self,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P>> {
        execute(&*self.engine, self.engine.storage.shared_arena.job(task)).await
    }

    /// The same as [`PoolHandle::submit_async`].
    ///
    /// # Errors
    ///
    /// As for [`execute_async`](Self::execute_async).
    pub async fn submit_async<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        submit(&*self.engine, task).await
    }

    /// The same as [`PoolHandle::terminated`].
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<P, Q> {
        terminated(self.handle().0)
    }
}

impl<P: Platform> PoolHandle<P> {
    /// Waits for room without blocking a thread, and then gives `task` to the pool. No rejection
    /// policy applies. Dropping the future before it is ready drops the task unrun.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or has no worker and cannot start one.
    pub async fn execute_async(
        &self,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected<P>> {
        execute(&*self.0, self.0.shared_arena().job(task)).await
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
        submit(&*self.0, task).await
    }

    /// A future that is ready once the pool has terminated. It starts no shutdown.
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<P> {
        terminated(Arc::clone(&self.0))
    }
}
