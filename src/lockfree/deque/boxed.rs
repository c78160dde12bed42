//! A deque that owns its items.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::lockfree::chase_lev::{ChaseLev, Growing, Item};

/// A Chase-Lev deque of boxes, each of which it owns.
pub(crate) struct BoxDeque<T> {
    items: ChaseLev<Growing>,
    owns: PhantomData<*mut T>,
}

// SAFETY: each item goes to one thread, and none is ever lent.
unsafe impl<T: Send> Send for BoxDeque<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for BoxDeque<T> {}

impl<T> BoxDeque<T> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self::starting_at(0)
        }
    }

    const_fn! {
        pub(crate) const fn starting_at(index: usize) -> Self {
            Self { items: ChaseLev::starting_at(index, Growing::new()), owns: PhantomData }
        }
    }

    /// # Safety
    ///
    /// The caller is the owner: its pushes and pops never overlap.
    #[inline]
    pub(crate) unsafe fn push(&self, item: T) {
        // SAFETY: the caller is the owner. The buffer grows, so the push succeeds.
        unsafe { self.items.push(NonNull::from(Box::leak(Box::new(item))).cast()) };
    }

    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline]
    pub(crate) unsafe fn pop(&self) -> Option<T> {
        // SAFETY: the caller is the owner, and the pop won the item.
        unsafe { self.items.pop().map(|item| Self::unbox(item)) }
    }

    #[inline]
    pub(crate) fn steal(&self) -> Option<T> {
        // SAFETY: the steal won the item.
        self.items.steal().map(|item| unsafe { Self::unbox(item) })
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// # Safety
    ///
    /// The caller has removed `item` from this deque.
    #[inline]
    unsafe fn unbox(item: Item) -> T {
        // SAFETY: `push` boxed a `T`, and the deque gives each item out once.
        *unsafe { Box::from_raw(item.cast::<T>().as_ptr()) }
    }
}

impl<T> Drop for BoxDeque<T> {
    fn drop(&mut self) {
        // A vector goes on dropping after one item has panicked.
        drop(core::iter::from_fn(|| self.steal()).collect::<alloc::vec::Vec<T>>());
    }
}
