//! `Executor` and `ExecutorService`.

use std::sync::Arc;
use std::time::Duration;

use corepool::raw::{self, Dispatcher};

use crate::{Job, PoolHandle, Rejected, Std, SubmitError, TaskHandle};

/// Whatever runs jobs: a pool, a [`PoolHandle`], or something of your own.
///
/// [`ExecutorExt`] gives every executor `execute`, `submit` and the bulk calls.
///
/// ```
/// use corepool_std::{Executor, ExecutorExt, Job, Rejected, executors};
///
/// struct Direct;
///
/// impl Executor for Direct {
///     fn execute_job(&self, job: Job) -> Result<(), Rejected> {
///         job.run();
///         Ok(())
///     }
/// }
///
/// let all: [Box<dyn Executor>; 2] = [Box::new(Direct), Box::new(executors::fixed(2)?)];
/// for executor in &all {
///     assert_eq!(executor.submit(|| 6 * 7)?.join()?, 42);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Executor: Send + Sync {
    /// Runs the job, now or later. Dropping it instead cancels its handle.
    ///
    /// # Errors
    ///
    /// The job, if it is refused.
    fn execute_job(&self, job: Job) -> Result<(), Rejected>;

    /// The pool that this executor is. Calls may then go straight to it.
    #[doc(hidden)]
    fn as_pool(&self) -> Option<&PoolHandle> {
        None
    }
}

/// An [`Executor`] that can be shut down. Every pool is one.
///
/// ```
/// use corepool_std::{ExecutorService, executors};
/// use std::time::Duration;
///
/// fn stop(service: &dyn ExecutorService) {
///     service.shutdown();
///     if !service.await_termination(Duration::from_secs(10)) {
///         drop(service.shutdown_now());
///     }
/// }
///
/// stop(&executors::fixed(2)?);
/// stop(&executors::work_stealing()?);
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
pub trait ExecutorService: Executor {
    /// Refuses new tasks, and lets the queued ones finish. It does not wait.
    fn shutdown(&self);

    /// Refuses new tasks, asks the running ones to stop, and returns those that have not started.
    #[doc(alias = "shutdownNow")]
    fn shutdown_now(&self) -> Vec<Job>;

    /// Waits at most `timeout` for termination, and says whether it has come.
    #[doc(alias = "awaitTermination")]
    fn await_termination(&self, timeout: Duration) -> bool;

    /// Whether new tasks are refused.
    #[doc(alias = "isShutdown")]
    fn is_shutdown(&self) -> bool;

    /// Whether the service has shut down and its last task has ended.
    #[doc(alias = "isTerminated")]
    fn is_terminated(&self) -> bool;
}

/// The generic methods of every [`Executor`], also of `dyn Executor`. Pools have them without it.
pub trait ExecutorExt: Executor {
    /// Runs `task`.
    ///
    /// # Errors
    ///
    /// The task, if it is refused.
    fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        match self.as_pool() {
            Some(pool) => pool.execute(task),
            None => self.execute_job(in_current_span(Job::new(task))),
        }
    }

    /// Runs `task`, and gives a handle to its result.
    ///
    /// # Errors
    ///
    /// The task, if it is refused.
    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, SubmitError<T>> {
        match self.as_pool() {
            Some(pool) => pool.submit(task),
            None => raw::submit(|job| self.execute_job(in_current_span(job)), task),
        }
    }

    super::bulk_calls!();
}

impl<E: Executor + ?Sized> ExecutorExt for E {}

/// An executor in the form that the core's bulk calls take.
pub(crate) fn dispatcher<'a>(executor: impl Executor + 'a) -> Dispatcher<'a, Std> {
    Dispatcher::new(executor.as_pool().cloned(), move |job| {
        executor.execute_job(in_current_span(job))
    })
}

/// Does for an executor of the user's, which has no hooks, what the `tracing` hook does for a pool.
fn in_current_span(job: Job) -> Job {
    #[cfg(feature = "tracing")]
    if let Some(span) = crate::span::TaskSpan::current() {
        return Job::new(|| span.in_scope(|| job.run()));
    }
    job
}

impl Executor for PoolHandle {
    fn execute_job(&self, job: Job) -> Result<(), Rejected> {
        Self::execute_job(self, job)
    }

    #[inline]
    fn as_pool(&self) -> Option<&PoolHandle> {
        Some(self)
    }
}

/// Implements both traits for a pool, or for a pointer to an executor, by way of `$target`.
macro_rules! impl_service {
    ($name:ty, |$this:ident| $target:expr $(, for $pointee:ident)?) => {
        impl$(<$pointee: $crate::Executor + ?Sized>)? $crate::Executor for $name {
            fn execute_job(&$this, job: $crate::Job) -> Result<(), $crate::Rejected> {
                $target.execute_job(job)
            }

            #[inline]
            fn as_pool(&$this) -> Option<&$crate::PoolHandle> {
                $target.as_pool()
            }
        }

        impl$(<$pointee: $crate::ExecutorService + ?Sized>)? $crate::ExecutorService for $name {
            fn shutdown(&$this) {
                $target.shutdown();
            }

            fn shutdown_now(&$this) -> Vec<$crate::Job> {
                $target.shutdown_now()
            }

            fn await_termination(&$this, timeout: std::time::Duration) -> bool {
                $target.await_termination(timeout)
            }

            fn is_shutdown(&$this) -> bool {
                $target.is_shutdown()
            }

            fn is_terminated(&$this) -> bool {
                $target.is_terminated()
            }
        }
    };
}

pub(crate) use impl_service;

impl_service!(&E, |self| **self, for E);
impl_service!(Box<E>, |self| **self, for E);
impl_service!(Arc<E>, |self| **self, for E);
