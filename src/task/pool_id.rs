//! What a task knows about its pool.
//!
//! A task holds no pointer to its pool, because it may outlive the pool. It holds a [`PoolId`].

use portable_atomic::{AtomicUsize, Ordering::Relaxed};

use crate::platform::PanicHandler;

/// Identifies the pool that a task is made for.
#[derive(Clone, Debug, Default)]
pub struct PoolId {
    /// The pool's address, [`NO_WORKERS`](Self::NO_WORKERS), or 0 for no pool.
    pub(crate) pool: usize,
    /// Receives the task's panic if no handle takes it.
    pub(crate) panic_handler: PanicHandler,
}

impl PoolId {
    /// Stands for a pool that can have no worker, so any thread that joins the task runs it. No pool
    /// has this address.
    pub(crate) const NO_WORKERS: usize = 1;
}

/// Counts, for groups of pools, the tasks that were cancelled or run while their job was queued.
///
/// A full pool searches its queue for such jobs only if its count has changed. The count is a hint
/// and orders nothing, so it does not use the atomics of `crate::sync`.
#[allow(clippy::modulo_one, reason = "a small build has one group")]
pub(crate) fn spent_jobs(pool: usize) -> &'static AtomicUsize {
    const GROUPS: usize = if cfg!(feature = "alloc") && !crate::sync::SHRUNK { 61 } else { 1 };
    static COUNTS: [AtomicUsize; GROUPS] = [const { AtomicUsize::new(0) }; GROUPS];
    &COUNTS[pool % GROUPS]
}

pub(super) fn note_spent_job(pool: usize) {
    spent_jobs(pool).fetch_add(1, Relaxed);
}
