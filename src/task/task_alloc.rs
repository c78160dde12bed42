//! Memory for a task's cell.
//!
//! A [`TaskAlloc`] supplies the memory for one cell. `BoxAlloc` uses the global allocator. An arena
//! and a reserved static slot are the other two implementations.

use core::ptr::NonNull;

/// A supply of memory for one cell.
pub(crate) trait TaskAlloc {
    /// Returns uninitialized memory with the size and alignment of a `C`.
    fn allocate<C>(self) -> NonNull<C>;

    /// Frees that memory, on any thread.
    ///
    /// # Safety
    ///
    /// `memory` came from `allocate::<C>` of this type. Its value has been dropped, and it is not
    /// used again.
    unsafe fn deallocate<C>(memory: NonNull<C>);
}

/// Allocates each cell from the global allocator.
#[cfg(feature = "alloc")]
pub(crate) struct BoxAlloc;

#[cfg(feature = "alloc")]
impl TaskAlloc for BoxAlloc {
    #[inline]
    fn allocate<C>(self) -> NonNull<C> {
        NonNull::from(alloc::boxed::Box::leak(alloc::boxed::Box::<C>::new_uninit())).cast()
    }

    unsafe fn deallocate<C>(memory: NonNull<C>) {
        let memory = memory.cast::<core::mem::MaybeUninit<C>>();
        // SAFETY: `allocate` leaked a box of this type.
        drop(unsafe { alloc::boxed::Box::from_raw(memory.as_ptr()) });
    }
}
