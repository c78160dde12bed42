//! [`Age`]: when the oldest job of a deque was queued, compared with its worker's other jobs.
//!
//! A worker has several deques, and a thief should take the oldest job of them all. That one is usually
//! the largest. Newer jobs may also block until it has run, as consumers do for their producer.

use crate::sync::{AtomicUsize, Relaxed};

/// The owner sets it when it pushes to an empty deque. Every access is Relaxed: that push publishes
/// the values, and they only decide which deque a thief tries first.
pub(super) struct Age {
    /// The index at which the worker's next `StackJob` was to be pushed.
    next_index: AtomicUsize,
    stamp: AtomicUsize,
}

/// Compares two counts that wrap.
fn is_before(count: usize, other: usize) -> bool {
    count.wrapping_sub(other).cast_signed() < 0
}

impl Age {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { next_index: AtomicUsize::new(0), stamp: AtomicUsize::new(0) }
        }
    }

    #[inline]
    pub(super) fn set(&self, next_index: usize, stamp: u64) {
        self.next_index.store(next_index, Relaxed);
        self.stamp.store(stamp as usize, Relaxed);
    }

    /// It changes whenever the deque has been empty and gets a job.
    #[cfg_attr(not(target_has_atomic = "ptr"), allow(dead_code, reason = "only tasks need it"))]
    #[inline]
    pub(super) fn stamp(&self) -> usize {
        self.stamp.load(Relaxed)
    }

    /// Whether the job is older than the `StackJob` at `index`.
    #[inline]
    pub(super) fn is_older_than_index(&self, index: usize) -> bool {
        !is_before(index, self.next_index.load(Relaxed))
    }

    #[cfg_attr(not(target_has_atomic = "ptr"), allow(dead_code, reason = "only tasks need it"))]
    pub(super) fn is_older_than(&self, other: &Self) -> bool {
        is_before(self.stamp.load(Relaxed), other.stamp.load(Relaxed))
    }
}
