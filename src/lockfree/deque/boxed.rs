//! [`BoxDeque`], a growing deque that boxes its items and owns them.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::lockfree::chase_lev::{ChaseLev, Growing, Item, OwnerRef};

/// A Chase-Lev deque whose pointers are `Box<T>`. An [`OwnerRef`] to it pushes and pops.
pub(crate) struct BoxDeque<T> {
    items: ChaseLev<Growing>,
    owns: PhantomData<*mut T>,
}

// SAFETY: the deque owns its items, which are `Send`.
unsafe impl<T: Send> Send for BoxDeque<T> {}
// SAFETY: each item moves to one thread, and the deque never gives out a reference to one.
unsafe impl<T: Send> Sync for BoxDeque<T> {}

impl<T> BoxDeque<T> {
    const_fn! {
        pub(crate) const fn starting_at(index: usize) -> Self {
            Self { items: ChaseLev::starting_at(index, Growing::new()), owns: PhantomData }
        }
    }

    #[inline]
    pub(crate) fn steal(&self) -> Option<T> {
        // SAFETY: the steal removed the item from this deque.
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

impl<T> OwnerRef<'_, BoxDeque<T>> {
    #[inline]
    pub(crate) fn push(&self, item: T) {
        // SAFETY: the owner of a `BoxDeque` is the owner of `items`.
        unsafe { OwnerRef::new(&self.items) }.push(NonNull::from(Box::leak(Box::new(item))).cast());
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        // SAFETY: we are the owner of `items`, and the pop removes the item from it.
        unsafe { OwnerRef::new(&self.items).pop().map(|item| BoxDeque::unbox(item)) }
    }
}

impl<T> Drop for BoxDeque<T> {
    fn drop(&mut self) {
        crate::sync::after_other_owners();
        // A vector drops its remaining items even if one item's destructor panics.
        drop(core::iter::from_fn(|| self.steal()).collect::<alloc::vec::Vec<T>>());
    }
}
