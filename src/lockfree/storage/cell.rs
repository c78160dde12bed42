//! An [`ItemCell`] is the memory for one item of a container.

use core::mem::MaybeUninit;

use crate::sync::UnsafeCell;

/// Room for one item. Its container knows whether it is full, and who may touch it.
pub(crate) struct ItemCell<T>(pub(super) UnsafeCell<MaybeUninit<T>>);

// SAFETY: every method asks for exclusive access, so items only move between threads.
unsafe impl<T: Send> Sync for ItemCell<T> {}

impl<T> ItemCell<T> {
    const_fn! {
        pub(in crate::lockfree) const fn new() -> Self {
            Self(UnsafeCell::new(MaybeUninit::uninit()))
        }
    }

    /// # Safety
    ///
    /// The caller has the cell to itself.
    #[inline(always)]
    pub(in crate::lockfree) unsafe fn put(&self, item: T) {
        // SAFETY: the caller's promise.
        self.0.with_mut(|cell| unsafe { cell.cast::<T>().write(item) });
    }

    /// # Safety
    ///
    /// The caller has the cell to itself. Only one of `item` and the copy is used or dropped later.
    #[inline(always)]
    pub(in crate::lockfree) unsafe fn put_copy(&self, item: &T) {
        // SAFETY: the caller's promise.
        self.0.with_mut(|cell| unsafe { cell.cast::<T>().copy_from_nonoverlapping(item, 1) });
    }

    /// # Safety
    ///
    /// The caller has the cell to itself, and it is full. It is empty afterwards.
    #[inline(always)]
    pub(in crate::lockfree) unsafe fn take(&self) -> T {
        // SAFETY: the caller's promise.
        self.0.with_mut(|cell| unsafe { cell.cast::<T>().read() })
    }

    /// Counts as a write, so that a model checks that it follows every earlier access.
    #[cfg(feature = "alloc")]
    pub(in crate::lockfree) fn reclaim(&mut self) {
        self.0.with_mut(|_| ());
    }
}
