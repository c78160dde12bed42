//! Reading and replacing the calling thread's [`Context`].

use core::mem;
use core::ptr::NonNull;

use super::context::{Context, CurrentPool, Intent, RunningTask};
use super::interface::Platform;

impl Context {
    const OUTSIDE: Self =
        Self { pool: None, task: None, intent: None, fork_join_worker: None, forker: None };

    /// Lends the calling thread's context to `read`.
    #[inline]
    pub(crate) fn with<P: Platform, R>(read: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: the pointer is null or set by an `enter` further up this stack, which outlasts us.
        read(unsafe { P::context().as_ref() }.unwrap_or(&Self::OUTSIDE))
    }

    /// Runs `work` as a worker of `pool`.
    #[inline]
    pub(crate) fn as_worker<P: Platform, R>(pool: &dyn CurrentPool, work: impl FnOnce() -> R) -> R {
        // SAFETY: the reference is reachable only during `enter`, and `pool()` shortens it again.
        let pool = unsafe { mem::transmute::<&dyn CurrentPool, &'static dyn CurrentPool>(pool) };
        Self { pool: Some(pool), ..Self::OUTSIDE }.enter::<P, R>(work)
    }

    /// Runs `work` as `task`. Cancelling a task further up the stack does not reach it.
    #[inline]
    pub(crate) fn as_task<P: Platform, R>(
        task: Option<&dyn RunningTask>,
        work: impl FnOnce() -> R,
    ) -> R {
        Self::as_task_with_forker::<P, R>(task, None, work)
    }

    #[inline]
    fn as_task_with_forker<P: Platform, R>(
        task: Option<&dyn RunningTask>,
        forker: Option<NonNull<()>>,
        work: impl FnOnce() -> R,
    ) -> R {
        // SAFETY: the reference is reachable only during `enter`, and `task()` shortens it again.
        let task = unsafe {
            mem::transmute::<Option<&dyn RunningTask>, Option<&'static dyn RunningTask>>(task)
        };
        Self::with::<P, R>(|outer| {
            Self { task, intent: None, forker, ..*outer }.enter::<P, R>(work)
        })
    }

    /// Runs `work` with `intent`. A task that runs inside `work` does not see it.
    #[inline]
    pub(crate) fn with_intent<P: Platform, R>(intent: Intent<'_>, work: impl FnOnce() -> R) -> R {
        // SAFETY: the reference is reachable only during `enter`, and `intent()` shortens it again.
        let intent = unsafe { mem::transmute::<&Intent<'_>, &'static Intent<'static>>(&intent) };
        Self::with::<P, R>(|outer| Self { intent: Some(intent), ..*outer }.enter::<P, R>(work))
    }

    #[inline]
    pub(crate) fn intent(&self) -> Option<Intent<'_>> {
        self.intent.copied()
    }

    /// Runs `work` as the fork/join worker whose `ForkContext` is `worker`.
    #[inline]
    pub(crate) fn as_fork_join_worker<P: Platform, R>(
        worker: NonNull<()>,
        work: impl FnOnce() -> R,
    ) -> R {
        Self::with::<P, R>(|outer| {
            Self { fork_join_worker: Some(worker), forker: None, ..*outer }.enter::<P, R>(work)
        })
    }

    /// What the innermost [`as_fork_join_worker`](Self::as_fork_join_worker) was given.
    #[inline(always)]
    pub(crate) fn fork_join_worker<P: Platform>() -> Option<NonNull<()>> {
        Self::with::<P, _>(|context| context.fork_join_worker)
    }

    /// Runs `work` as a part of `task`, with `forker` as the place where a free `join` forks.
    #[inline]
    pub(crate) fn as_forker<P: Platform, R>(
        forker: NonNull<()>,
        task: Option<&dyn RunningTask>,
        work: impl FnOnce() -> R,
    ) -> R {
        Self::as_task_with_forker::<P, R>(task, Some(forker), work)
    }

    /// Whether the calling thread is inside an [`as_forker`](Self::as_forker) for `task`.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn forks_as<P: Platform>(task: &dyn RunningTask) -> bool {
        Self::with::<P, _>(|context| {
            context.forker.is_some() && context.task.is_some_and(|it| core::ptr::addr_eq(it, task))
        })
    }

    /// An opaque pointer to the worker in which the running task forks, once it has begun to.
    #[inline(always)]
    pub fn forker(&self) -> Option<NonNull<()>> {
        self.forker
    }

    /// Runs `work` in this context.
    #[inline]
    pub(crate) fn enter<P: Platform, R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore<P: Platform>(*const Context, core::marker::PhantomData<P>);

        impl<P: Platform> Drop for Restore<P> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the outer context is further up this stack, or null.
                unsafe { P::set_context(self.0) }
            }
        }

        let _restore = Restore::<P>(P::context(), core::marker::PhantomData);
        // SAFETY: `_restore` replaces the pointer before the borrow of `self` ends.
        unsafe { P::set_context(self) };
        work()
    }

    /// Runs `block`. The calling thread's pool counts the thread as blocked meanwhile.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn while_blocked<P: Platform, R>(block: impl FnOnce() -> R) -> R {
        let (mut block, mut result) = (Some(block), None);
        let mut sleep = || result = block.take().map(|block| block());
        Self::with::<P, _>(|context| match context.pool() {
            Some(pool) => pool.while_blocked(&mut sleep),
            None => sleep(),
        });
        result.expect("a pool calls the closure that blocks")
    }

    /// Like [`fork_join_worker`](Self::fork_join_worker), for this context.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn worker(&self) -> Option<NonNull<()>> {
        self.fork_join_worker
    }

    #[inline]
    pub(crate) fn pool(&self) -> Option<&dyn CurrentPool> {
        self.pool
    }

    #[inline]
    pub(crate) fn task(&self) -> Option<&dyn RunningTask> {
        self.task
    }

    /// Catches the panic of a task's own code, and counts it for the pool that this thread works for.
    #[inline(always)]
    pub(crate) fn catch_task_panic<P: Platform, R>(
        task: impl FnOnce() -> R,
    ) -> Result<R, super::Panic> {
        let outcome = P::catch_panic(task);
        #[cfg(feature = "alloc")]
        if outcome.is_err() {
            Self::with::<P, _>(|context| context.pool().map(|pool| pool.thread().count_panic()));
        }
        outcome
    }

    /// Whether the calling thread is a worker of the pool with this id.
    #[inline]
    pub(crate) fn works_for<P: Platform>(pool: usize) -> bool {
        Self::with::<P, _>(|context| context.pool().is_some_and(|current| current.id() == pool))
    }

    /// Whether the task on the calling thread has been asked to stop.
    #[inline]
    pub fn is_cancelled<P: Platform>() -> bool {
        Self::with::<P, _>(|context| {
            context.task().is_some_and(RunningTask::is_cancelled)
                || context.pool().is_some_and(CurrentPool::cancels_tasks)
        })
    }
}
