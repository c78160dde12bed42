//! [`Inbox`]: the tasks that have been accepted, and that no worker has seen yet.
//!
//! A submitter only appends an [`Arrival`] here. A worker *collects* all of them in one step, and sorts
//! them into the table of keys. So submitters and workers share a lock once for many tasks, and the
//! table stays in the workers' caches.
//!
//! A thread that holds both locks takes that of the table first.

use alloc::collections::VecDeque;

use crate::platform::Platform;
use crate::pool::rejected::Reason;
use crate::sync::prefetch::{self, Intent};
use crate::task::Job;

/// Arrivals pass from one core to another, so each side prefetches the one that is this far ahead.
pub(super) const AHEAD: usize = 8;

pub(super) struct Arrival<K, P> {
    pub(super) hash: u64,
    pub(super) key: K,
    pub(super) job: Job<P>,
    pub(super) has_handle: bool,
}

pub(super) struct Inbox<K, P> {
    pub(super) arrivals: VecDeque<Arrival<K, P>>,
    /// How many tasks have ever been accepted. It wraps.
    accepted: usize,
    /// An earlier value of the table's `released`, so a submitter needs the table only near the limit.
    pub(super) released: usize,
    /// A runner is in the pool's queue for these arrivals, or the table has undertaken to collect them.
    pub(super) has_runner: bool,
    /// The pool has shut down.
    pub(super) is_closed: bool,
}

impl<K, P: Platform> Inbox<K, P> {
    pub(super) fn new() -> Self {
        let arrivals = VecDeque::new();
        Self { arrivals, accepted: 0, released: 0, has_runner: false, is_closed: false }
    }

    /// At most so many tasks wait. It is exact while `released` is up to date.
    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.accepted.wrapping_sub(self.released)
    }

    /// Takes `arrival` if fewer than `limit` tasks wait. Returns whether the caller must queue a runner.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        arrival: &mut Option<Arrival<K, P>>,
        limit: usize,
    ) -> Result<bool, Reason> {
        if self.is_closed || self.waiting() >= limit {
            return Err(if self.is_closed { Reason::Shutdown } else { Reason::Saturated });
        }
        self.arrivals.push_back(arrival.take().expect("there is an arrival"));
        if let Some(last) = self.arrivals.back() {
            prefetch::line(core::ptr::from_ref(last).wrapping_add(AHEAD), Intent::Write);
        }
        self.accepted = self.accepted.wrapping_add(1);
        Ok(!core::mem::replace(&mut self.has_runner, true))
    }
}
