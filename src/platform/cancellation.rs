//! A [`Cancellation`]: the requests to stop one task, in a form that other threads can observe.
//!
//! A task is asked to stop by `cancel` on its handle, or by `shutdown_now` on its pool. Fork/join runs
//! parts of a task on other threads, which may belong to another pool. Each of them takes the task's
//! `Cancellation` as its own running task.

use super::context::{Context, CurrentPool, RunningTask};
use super::interface::Platform;

/// The task's own flag, and the flag of its pool.
pub(crate) struct Cancellation<'a>([Option<&'a dyn RunningTask>; 2]);

impl Cancellation<'_> {
    /// Lends `work` the cancellation of the calling thread's task.
    #[inline]
    pub(crate) fn with_current<P: Platform, R>(work: impl FnOnce(&Cancellation<'_>) -> R) -> R {
        Context::with::<P, R>(|context| {
            work(&Cancellation([context.task(), context.pool().map(CurrentPool::every_task)]))
        })
    }
}

impl RunningTask for Cancellation<'_> {
    fn is_cancelled(&self) -> bool {
        self.0.iter().flatten().any(|flag| flag.is_cancelled())
    }

    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
        match self.0 {
            [Some(task), Some(pool)] => {
                task.sleep_unless_cancelled(&mut || pool.sleep_unless_cancelled(sleep));
            }
            [Some(only), None] | [None, Some(only)] => only.sleep_unless_cancelled(sleep),
            [None, None] => sleep(),
        }
    }

    #[cfg(feature = "alloc")]
    fn shared_place(&self) -> Option<&dyn core::any::Any> {
        self.0[0]?.shared_place()
    }
}
