//! [`AlignedArc`]: a counted pointer that aligns its value by hand.
//!
//! A channel's queue is aligned to cache lines. An `Arc` would ask the allocator for that alignment,
//! and spend a further line on its counts. glibc serves such a request without its per-thread cache,
//! which slows a short-lived channel. This asks for an ordinary block, and keeps its count in the gap before the value:
//!
//! ```text
//!   │ unused │ Header │ value │ unused │
//!   ▲ `block`         ▲ a multiple of the value's alignment
//! ```

use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::NonNull;

use crate::queue::OnDrop;
use crate::sync::{AcqRel, AtomicUsize, Relaxed};

struct Header {
    references: AtomicUsize,
    block: *mut u8,
}

/// Shares a `T` as an `Arc` does. It has no weak pointers, and is invariant in `T`.
pub(super) struct AlignedArc<T>(NonNull<T>, PhantomData<(T, *mut T)>);

// SAFETY: every owner can borrow the value, and the last one drops it.
unsafe impl<T: Send + Sync> Send for AlignedArc<T> {}
// SAFETY: a borrower can clone the pointer, and so become an owner.
unsafe impl<T: Send + Sync> Sync for AlignedArc<T> {}

impl<T> Unpin for AlignedArc<T> {}

impl<T> AlignedArc<T> {
    /// The block is aligned for a header, so the gap is at most `align_of::<T>()` less that alignment.
    const BLOCK: Layout = {
        assert!(align_of::<T>() >= align_of::<Header>());
        let size = size_of::<Header>() + (align_of::<T>() - align_of::<Header>()) + size_of::<T>();
        let Ok(layout) = Layout::from_size_align(size, align_of::<Header>()) else { panic!() };
        layout
    };

    /// Two pointers to `value`.
    #[inline(always)]
    pub(super) fn pair(value: T) -> [Self; 2] {
        // SAFETY: the block holds a header, so its size is not zero.
        let Some(block) = NonNull::new(unsafe { alloc(Self::BLOCK) }) else {
            handle_alloc_error(Self::BLOCK);
        };
        let offset = (block.addr().get() + size_of::<Header>()).next_multiple_of(align_of::<T>())
            - block.addr().get();
        // SAFETY: `BLOCK` has room for a header before `offset`, and for the value after it. The
        // header's size and `offset` are both multiples of the header's alignment.
        let place = unsafe {
            let place = block.add(offset).cast::<T>();
            let header = Header { references: AtomicUsize::new(2), block: block.as_ptr() };
            place.cast::<Header>().sub(1).write(header);
            place.write(value);
            place
        };
        [Self(place, PhantomData), Self(place, PhantomData)]
    }

    #[inline]
    fn header(&self) -> NonNull<Header> {
        // SAFETY: the header is just before the value, in the same block.
        unsafe { self.0.cast::<Header>().sub(1) }
    }

    #[inline]
    fn references(&self) -> &AtomicUsize {
        // SAFETY: this pointer keeps the block alive.
        unsafe { &(*self.header().as_ptr()).references }
    }
}

impl<T> Deref for AlignedArc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this pointer keeps the value alive.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for AlignedArc<T> {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the caller's own reference keeps the count above zero.
        if self.references().fetch_add(1, Relaxed) > isize::MAX as usize {
            // Only leaked clones get here. Each thread exceeds the limit by at most one.
            self.references().fetch_sub(1, Relaxed);
            panic!("a channel has too many ends");
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for AlignedArc<T> {
    #[inline]
    fn drop(&mut self) {
        // AcqRel: pairs with itself, so that the value is dropped after every other owner's use.
        if self.references().fetch_sub(1, AcqRel) == 1 {
            // SAFETY: this was the last pointer. `pair` wrote the header and the value, and took the
            // block with this layout. The block is freed last, also if the value's destructor panics.
            unsafe {
                let Header { block, .. } = self.header().read();
                let _free = OnDrop(|| dealloc(block, Self::BLOCK));
                self.0.drop_in_place();
            }
        }
    }
}
