//! Running a closure once on every thread of a pool.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::pool::Pool;
use crate::start::with_current_pool;

/// Tells the closure of a broadcast which thread it runs on.
pub struct BroadcastContext<'a> {
    index: usize,
    threads: usize,
    not_send: PhantomData<&'a mut dyn Fn()>,
}

impl BroadcastContext<'_> {
    pub(crate) fn new(index: usize, threads: usize) -> Self {
        Self { index, threads, not_send: PhantomData }
    }

    /// This thread's index, which is below [`num_threads`](Self::num_threads).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads the broadcast runs on.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.threads
    }
}

impl fmt::Debug for BroadcastContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastContext")
            .field("index", &self.index)
            .field("num_threads", &self.threads)
            .finish()
    }
}

impl Pool {
    pub(crate) fn broadcast<R: Send>(
        &self,
        op: impl Fn(BroadcastContext<'_>) -> R + Sync,
    ) -> Vec<R> {
        self.keep_to_own_threads();
        let threads = self.core.parallelism();
        Self::while_serving_own(|| {
            self.core.broadcast(|index| op(BroadcastContext::new(index, threads)))
        })
    }

    pub(crate) fn spawn_broadcast(
        &self,
        op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    ) {
        self.keep_to_own_threads();
        let (handlers, threads) = (Arc::clone(&self.handlers), self.core.parallelism());
        self.core.spawn_broadcast(move |index| {
            handlers.guard(|| op(BroadcastContext::new(index, threads)))
        });
    }
}

/// Runs `op` on every thread of the current pool, and returns the results in the order of the indexes.
///
/// # Panics
///
/// If `op` does, once it has ended on every thread.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    with_current_pool(|pool| pool.broadcast(op))
}

/// Like [`broadcast`], but it does not wait. A panic goes to the pool's panic handler.
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    with_current_pool(|pool| pool.spawn_broadcast(op));
}
