//! [`Takers`]: the consumers that wait for an item of a blocking queue, and how long they pause.
//!
//! Long pauses suit a stream: the producer keeps its cache lines, and adds many items during each.
//! But they only delay a lone item, such as a reply. So after long pauses that have brought a lone item,
//! a growing number of waits make short ones. The consumers share that count. Otherwise one with short
//! pauses would take every item at once, and the others would never see that there is a stream.

use core::ops::Deref;

use crate::lockfree::Container;
use crate::platform::Platform;
use crate::sync::SharedSkips;
use crate::wait::{SpinPolicy, Wait, WaitError, WaitSet};

/// A microcontroller has no cache lines to compete for.
const ADAPTS: bool = !cfg!(any(target_os = "none", corepool_loom));

pub(super) struct Takers<P: Platform, const N: usize> {
    waiters: WaitSet<P, N>,
    /// It lies beside `waiters`, which each wait writes anyway.
    long_pauses: [SharedSkips; ADAPTS as usize],
}

impl<P: Platform, const N: usize> Takers<P, N> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { waiters: WaitSet::new(), long_pauses: [const { SharedSkips::new(0) }; ADAPTS as usize] }
        }
    }

    /// Waits until `attempt`, which tries to take an item of `container`, gives a value. It gets the
    /// back-off for a busy container.
    #[inline]
    pub(super) fn wait_for_item<C: Container, R>(
        &self,
        container: &C,
        wait: &Wait<'_, P>,
        mut attempt: impl FnMut(&SpinPolicy) -> Option<R>,
    ) -> Result<R, WaitError> {
        // Short pauses would slow the producer down if there is a lock, or if others search too.
        let long_pauses = self.long_pauses.first().filter(|_| C::CAN_BE_BUSY);
        let expects_lone_item =
            long_pauses.is_some_and(|it| self.waiters.searchers() == 0 && it.take());
        let (policy, when_busy) = match expects_lone_item {
            true => (SpinPolicy::LONE_ITEM, &SpinPolicy::LONE_ITEM_BACKOFF),
            false => (SpinPolicy::STREAM, &SpinPolicy::BUSY_BACKOFF),
        };
        let is_ready = || match self.waiters.searchers() {
            0 => !container.is_empty(),
            searchers => container.len() > searchers,
        };
        let mut has_failed = false;
        let attempt = || {
            let found = attempt(when_busy);
            has_failed |= found.is_none();
            found
        };
        let found = self.waiters.wait_with(
            policy.for_capacity(container.capacity()),
            wait,
            attempt,
            is_ready,
        );
        if let Some(long_pauses) = long_pauses.filter(|_| found.is_ok() && !expects_lone_item) {
            // A quick stream passes the first test, which spares it the read of the producers' end.
            long_pauses.record(!has_failed || !container.is_empty());
        }
        found
    }
}

impl<P: Platform, const N: usize> Deref for Takers<P, N> {
    type Target = WaitSet<P, N>;

    #[inline(always)]
    fn deref(&self) -> &WaitSet<P, N> {
        &self.waiters
    }
}
