//! [`ThreadPool`]: a pool that the program has built.

use std::fmt;

use corepool::raw::ForkJoinPool;

use crate::broadcast::BroadcastContext;
use crate::pool::{Pool, Yield};
use crate::scope::{Scope, ScopeFifo};
use crate::start::Owner;

/// A pool apart from the global one. When it is dropped, its threads finish its jobs and then exit.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(rayon_core::current_num_threads), 3);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPool(pub(crate) Owner);

impl ThreadPool {
    fn pool(&self) -> &Pool {
        &self.0.0
    }

    /// Runs `op` on one of this pool's threads, so that its parallel calls use this pool.
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        self.pool().install(false, |_, _| op())
    }

    /// [`broadcast`](crate::broadcast) in this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        self.pool().broadcast(op)
    }

    /// How many of this pool's threads run at once.
    pub fn current_num_threads(&self) -> usize {
        self.pool().core.parallelism()
    }

    /// [`current_thread_index`](crate::current_thread_index), or `None` if the calling thread is not in this pool.
    pub fn current_thread_index(&self) -> Option<usize> {
        self.pool().index()
    }

    /// Whether the calling thread has queued a job that has not started, if it is in this pool.
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.pool().has_pending_tasks()
    }

    /// [`join`](crate::join) in this pool.
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join::join(oper_a, oper_b))
    }

    /// [`scope`](crate::scope) in this pool.
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| Scope::run(self.pool(), op))
    }

    /// [`scope_fifo`](crate::scope_fifo) in this pool.
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| ScopeFifo::run(self.pool(), op))
    }

    /// [`in_place_scope`](crate::in_place_scope) in this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::run(self.pool(), op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo) in this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::run(self.pool(), op)
    }

    /// [`spawn`](crate::spawn) in this pool.
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.pool().spawn(op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo) in this pool.
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.pool().spawn_fifo(op);
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) in this pool.
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        self.pool().spawn_broadcast(op);
    }

    /// [`yield_now`](crate::yield_now), or `None` if the calling thread is not in this pool.
    pub fn yield_now(&self) -> Option<Yield> {
        self.pool().yield_to(ForkJoinPool::run_any_job)
    }

    /// [`yield_local`](crate::yield_local), or `None` if the calling thread is not in this pool.
    pub fn yield_local(&self) -> Option<Yield> {
        self.pool().yield_to(ForkJoinPool::run_local_job)
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("num_threads", &self.current_num_threads()).finish()
    }
}
