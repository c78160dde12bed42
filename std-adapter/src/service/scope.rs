//! Tasks that borrow, on a `ThreadPoolExecutor`.

use crate::{Std, ThreadPoolExecutor};

/// Runs tasks that may borrow anything that outlives the scope, and the scope itself.
pub type Scope<'scope, 'env> = corepool::service::Scope<'scope, 'env, Std>;

/// The one owner of a scoped task's result. Dropping it lets the task run on.
pub type ScopedHandle<'scope, T> = corepool::service::ScopedHandle<'scope, T, Std>;

impl ThreadPoolExecutor {
    /// Runs `body` on the calling thread, and waits for the tasks that it gives to the scope. They
    /// may borrow the caller's locals, and add tasks of their own.
    ///
    /// They go through the pool's queue and policy like any other. If a policy discards one, or
    /// `shutdown_now` finds it unstarted, the calling thread runs it, unless it has a handle to tell
    /// that it was dropped. A task may open a scope on its own pool, even on one thread.
    ///
    /// ```
    /// let pool = corepool_std::executors::fixed(2)?;
    /// let mut words = [String::from("core"), String::from("pool")];
    /// pool.scope(|s| words.iter_mut().try_for_each(|word| s.execute(|| word.push('!'))))?;
    /// assert_eq!(words, ["core!", "pool!"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Once every task has ended, if `body` panicked or a task's panic was not joined.
    pub fn scope<'env, R>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        self.pool.scope(body)
    }
}
