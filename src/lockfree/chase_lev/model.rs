//! [`FenceFreeModel`] lets a loom model or a simulation reach the fence-free deque without a pool around it.

use core::ptr::{self, NonNull};

use super::fence_free::{FULL_MARGIN, FenceFreeDeque};
use super::owner::OwnerRef;

type Deque = FenceFreeDeque<16, FULL_MARGIN>;

/// A fence-free deque of numbers, with the margin that ships. Only the thread that made it may call
/// a method other than [`steal`](Self::steal).
pub struct FenceFreeModel(Deque, #[cfg(corepool_loom)] loom::thread::ThreadId);

opaque_debug!(FenceFreeModel);

impl Default for FenceFreeModel {
    fn default() -> Self {
        let model = Self(
            Deque::new(),
            #[cfg(corepool_loom)]
            loom::thread::current().id(),
        );
        model.expose();
        model
    }
}

impl FenceFreeModel {
    fn owner(&self) -> OwnerRef<'_, Deque> {
        #[cfg(corepool_loom)]
        assert_eq!(self.1, loom::thread::current().id());
        // SAFETY: only the thread that made the deque gets here. This type exists only in tests.
        unsafe { OwnerRef::new(&self.0) }
    }

    /// Adds `number`, which is not 0, and returns whether that took a fence.
    pub fn push(&self, number: usize, has_barrier: bool) -> bool {
        let item = NonNull::new(ptr::without_provenance_mut(number)).expect("a number above 0");
        let mut has_fenced = false;
        assert!(self.owner().push(item, || has_barrier, || has_fenced = true));
        has_fenced
    }

    /// Removes the newest number, and returns whether there was one.
    pub fn pop(&self) -> bool {
        self.owner().pop()
    }

    /// Lets thieves take every number without a barrier.
    pub fn expose(&self) {
        self.owner().expose();
    }

    /// Removes the oldest number.
    pub fn steal(&self, barrier: fn() -> bool) -> Option<usize> {
        self.0.steal_if(Some(barrier), || true, |_| Some(())).map(|(item, ())| item.addr().get())
    }
}
