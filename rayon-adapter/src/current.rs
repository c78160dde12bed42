//! Calls on the *current* pool, which is the calling thread's own or else the global one.

use corepool::raw::ForkJoinPool;

use crate::pool::{Pool, Yield};
use crate::start::with_current_pool;

/// The most threads that a pool can have. A larger request is reduced to this.
pub fn max_num_threads() -> usize {
    corepool_std::MAX_PARALLELISM
}

/// How many threads of the current pool run at once.
#[inline]
pub fn current_num_threads() -> usize {
    with_current_pool(|pool| pool.core.parallelism())
}

/// The calling thread's index in its pool, which no other running thread has. `None` outside a pool.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Pool::with_own(|own| own?.index())
}

/// Whether the calling thread has queued a job that has not started. `None` outside a pool.
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Pool::with_own(|own| own?.has_pending_tasks())
}

/// Runs `func` in the current pool without waiting for it. A panic goes to the panic handler.
pub fn spawn<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_pool(|pool| pool.spawn(func));
}

/// Like [`spawn`], but one thread's jobs start oldest first.
pub fn spawn_fifo<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_pool(|pool| pool.spawn_fifo(func));
}

/// Runs one job of the calling thread's pool, if there is one. `None` outside a pool.
pub fn yield_now() -> Option<Yield> {
    Pool::with_own(|own| own?.yield_to(ForkJoinPool::run_any_job))
}

/// Like [`yield_now`], but it takes no job from another thread.
pub fn yield_local() -> Option<Yield> {
    Pool::with_own(|own| own?.yield_to(ForkJoinPool::run_local_job))
}
