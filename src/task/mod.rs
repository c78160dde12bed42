//! Tasks: the [`Job`] that travels through a queue, and the [`TaskHandle`] that waits for it.
//!
//! A plain closure lives inside its job. A task with a result lives in a cell, on the heap or in a
//! fixed slot, which its job and its handle share.

#[cfg(feature = "alloc")]
mod adaptive_spin;
#[cfg(feature = "alloc")]
pub(crate) mod arena;
mod cell;
mod error;
mod handle;
mod job;
#[cfg(feature = "alloc")]
mod shared_arena;
mod state;
mod task_alloc;
pub(crate) mod timer;
mod waiters;

pub(crate) use cell::PoolId;
pub use error::TaskError;
pub use handle::{Canceller, TaskHandle};
pub use job::Job;
pub(crate) use job::{Abandoned, JobKind, RunInPlace, Runnable};
#[cfg(feature = "alloc")]
pub(crate) use shared_arena::SharedArena;
#[cfg(feature = "alloc")]
pub(crate) use task_alloc::{BoxAlloc, new_borrowing, new_in, on_heap};
pub(crate) use task_alloc::{Taken, TaskAlloc, TaskSlot};

use portable_atomic::{AtomicUsize, Ordering::Relaxed};

/// Counts, for groups of pools, the tasks that were cancelled or run while their job was queued.
///
/// A full pool looks for such jobs only if its count has moved. It is a hint and orders nothing, so
/// it bypasses the sync, and a task needs no pointer to its pool.
#[allow(clippy::modulo_one, reason = "a small build has one group")]
pub(crate) fn spent_jobs(pool: usize) -> &'static AtomicUsize {
    const GROUPS: usize = if cfg!(feature = "alloc") && !crate::sync::SHRUNK { 61 } else { 1 };
    static COUNTS: [AtomicUsize; GROUPS] = [const { AtomicUsize::new(0) }; GROUPS];
    &COUNTS[pool % GROUPS]
}

fn note_spent_job(pool: usize) {
    spent_jobs(pool).fetch_add(1, Relaxed);
}
