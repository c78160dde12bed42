//! Tasks: the [`Job`] that travels through a queue, and the [`TaskHandle`] that waits for it.
//!
//! A plain closure lives inside its job. A task with a result lives in a cell, on the heap or in a
//! fixed slot, which its job and its handle share.

#[cfg(feature = "alloc")]
pub(crate) mod arena;
mod cell;
#[cfg(feature = "alloc")]
mod eagerness;
mod error;
mod handle;
mod home;
mod job;
#[cfg(feature = "alloc")]
mod lodging;
mod state;
pub(crate) mod timer;
mod waiters;

pub(crate) use cell::Origin;
pub use error::TaskError;
pub use handle::{Canceller, TaskHandle};
pub(crate) use home::{Home, Taken, TaskSlot};
#[cfg(feature = "alloc")]
pub(crate) use home::{OnHeap, borrowing_on_heap, in_home, on_heap};
pub use job::Job;
pub(crate) use job::{Abandoned, RunInPlace, Runnable, Standing};
#[cfg(feature = "alloc")]
pub(crate) use lodging::Lodging;

use portable_atomic::{AtomicUsize, Ordering::Relaxed};

/// Counts, for groups of pools, the tasks that were cancelled or run while their job was queued.
///
/// A full pool looks for such jobs only if its count has moved. It is a hint and orders nothing, so
/// it bypasses the shim, and a task needs no pointer to its pool.
#[allow(clippy::modulo_one, reason = "a small build has one group")]
pub(crate) fn spent_jobs(pool: usize) -> &'static AtomicUsize {
    const GROUPS: usize = if cfg!(feature = "alloc") && !crate::shim::SHRUNK { 61 } else { 1 };
    static COUNTS: [AtomicUsize; GROUPS] = [const { AtomicUsize::new(0) }; GROUPS];
    &COUNTS[pool % GROUPS]
}

fn note_spent_job(pool: usize) {
    spent_jobs(pool).fetch_add(1, Relaxed);
}
