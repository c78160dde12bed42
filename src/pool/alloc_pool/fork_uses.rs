//! [`ForkUses`]: whether the child of a `fork()` may have a half-changed copy of a pool.
//!
//! The child reads memory while the parent's other threads write it, like the reader of a sequence lock
//! (Boehm, 2012). The system call stands for that reader's Acquire fences.
//!
//! - **Invariant.** A child that has any write of a call, or of a worker's start, also has the use that
//!   was counted before it. A child that has the end of a call has all of that call's writes.
//! - **Progress.** Every method is wait-free.

// No thread of the parent reads the count, so it would only make the models of whole pools larger.
#[cfg(corepool_loom)]
use core::sync::atomic::{AtomicUsize, fence};

use crate::queue::OnDrop;
#[cfg(not(corepool_loom))]
use crate::sync::{AtomicUsize, fence};
use crate::sync::{Relaxed, Release};

const HAS_STARTED: usize = 1;
const CALL: usize = 2;

/// Whether a pool has started a worker, and how many calls are using it.
#[derive(Debug, Default)]
pub struct ForkUses(AtomicUsize);

impl ForkUses {
    /// Counts the pool as used from now on.
    #[inline]
    pub fn on_start(&self) {
        // Relaxed, both: the fence below orders either one.
        if self.0.load(Relaxed) & HAS_STARTED == 0 {
            self.0.fetch_or(HAS_STARTED, Relaxed);
        }
        // Release: pairs with the `fork()`. If weaker, a child could have a later write without the flag.
        fence(Release);
    }

    /// Counts a call, until the result is dropped.
    #[inline]
    pub fn count_call(&self) -> impl Drop {
        self.0.fetch_add(CALL, Relaxed);
        // Release: pairs with the `fork()`. If weaker, a child could have a write of the call without its count.
        fence(Release);
        // Release: pairs with the `fork()`. If weaker, a child could miss a write of a call that has ended.
        OnDrop(|| _ = self.0.fetch_sub(CALL, Release))
    }

    /// Whether any use is counted. Only the child asks.
    pub fn any(&self) -> bool {
        // Relaxed: the `fork()` orders this load.
        self.0.load(Relaxed) != 0
    }
}
