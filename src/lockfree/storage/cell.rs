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

    /// Moves the item in `place` here. Unlike `place.take()`, it makes no copy on the stack, whose wide
    /// loads would wait for the narrow stores before them.
    ///
    /// # Safety
    ///
    /// The caller has the cell to itself.
    #[cfg(any(feature = "alloc", not(target_os = "none")))]
    #[inline(always)]
    pub(in crate::lockfree) unsafe fn put_from(&self, place: &mut Option<T>) {
        if let Some(item) = place {
            // SAFETY: the caller's promise. Overwriting `place` keeps it from dropping the item too.
            unsafe {
                self.put_copy(item);
                core::ptr::write(place, None);
            }
        }
    }

    /// Moves the item to `place`. It leaks what `place` holds.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take).
    #[cfg(any(feature = "alloc", not(target_os = "none")))]
    #[inline(always)]
    pub(in crate::lockfree) unsafe fn take_into(&self, place: &mut Option<T>) {
        // SAFETY: the caller's promise, and the pointer comes from a reference.
        unsafe { core::ptr::write(place, Some(self.take())) };
    }

    /// Counts as a write, so that a model checks that it follows every earlier access.
    #[cfg(feature = "alloc")]
    pub(in crate::lockfree) fn reclaim(&mut self) {
        #[cfg(not(corepool_scaling))]
        self.0.with_mut(|_| ());
    }
}
