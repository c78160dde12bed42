//! An [`AsymmetricFence`] is a pair of fences that order like two `SeqCst` fences. The *light* side
//! costs nothing at run time, because the *heavy* side runs the platform's barrier.
//!
//! Rust's memory model has no such fence. Under loom both sides update one word, which gives the same
//! order. The heavy side makes its update only if `model_barrier` has run, so a model fails if the
//! barrier is left out, or if its refusal is ignored. The simulator has both sides built in.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

pub(super) struct AsymmetricFence(#[cfg(corepool_loom)] loom::sync::atomic::AtomicUsize);

impl AsymmetricFence {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(#[cfg(corepool_loom)] loom::sync::atomic::AtomicUsize::new(0))
        }
    }

    #[inline(always)]
    pub(super) fn light(&self) {
        // AcqRel: pairs with the same update on the other side of the fence.
        #[cfg(corepool_loom)]
        self.0.fetch_add(1, core::sync::atomic::Ordering::AcqRel);
        #[cfg(corepool_sim)]
        crate::sync::light_fence();
        compiler_fence(SeqCst);
    }

    /// Returns false, and orders nothing, if the barrier is refused.
    #[cold]
    pub(super) fn heavy(&self, barrier: fn() -> bool) -> bool {
        compiler_fence(SeqCst);
        let has_run = barrier();
        #[cfg(corepool_loom)]
        if HAS_RUN_BARRIER.with(core::cell::Cell::take) {
            self.light();
        }
        compiler_fence(SeqCst);
        has_run
    }
}

#[cfg(corepool_loom)]
extern crate std;

#[cfg(corepool_loom)]
loom::thread_local! {
    static HAS_RUN_BARRIER: core::cell::Cell<bool> = core::cell::Cell::new(false);
}

/// The barrier of a model's platform.
#[cfg(corepool_loom)]
pub fn model_barrier() -> bool {
    HAS_RUN_BARRIER.with(|has_run| has_run.set(true));
    true
}
