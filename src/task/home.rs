//! Where a task's cell lives: on the heap, or in a fixed slot.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::cell::{Cell, Stage};
use super::job::Space;
use super::{Job, Origin, TaskHandle};
use crate::platform::Platform;
use crate::shim::{Acquire, AtomicBool, Relaxed, Release};

/// A source of memory for a cell of type `C`.
pub(super) trait Home<C> {
    /// # Safety
    ///
    /// `place` came from this home, and its cell has been dropped.
    unsafe fn give_back(place: NonNull<C>);
}

#[cfg(feature = "alloc")]
struct Heap;

#[cfg(feature = "alloc")]
impl<C> Home<C> for Heap {
    unsafe fn give_back(place: NonNull<C>) {
        // SAFETY: `allocate` leaked this box.
        drop(unsafe { alloc::boxed::Box::from_raw(place.cast::<MaybeUninit<C>>().as_ptr()) });
    }
}

/// Makes a task in one allocation.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow goes away.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) unsafe fn on_heap<P: Platform, F: FnOnce() -> T + Send, T: Send>(
    task: F,
    origin: Origin,
) -> (Job<P>, TaskHandle<T, P>) {
    // SAFETY: the caller's promise.
    unsafe { allocate::<P, F, T, false>(task, origin) }
}

/// Like [`on_heap`], for a task that borrows: no pool hands its job out.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow goes away.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) unsafe fn borrowing_on_heap<P: Platform, F: FnOnce() -> T + Send, T: Send>(
    task: F,
    origin: Origin,
) -> (Job<P>, TaskHandle<T, P>) {
    // SAFETY: the caller's promise.
    unsafe { allocate::<P, F, T, true>(task, origin) }
}

/// # Safety
///
/// As for [`on_heap`].
#[cfg(feature = "alloc")]
#[inline]
unsafe fn allocate<P: Platform, F: FnOnce() -> T + Send, T: Send, const BORROWS: bool>(
    task: F,
    origin: Origin,
) -> (Job<P>, TaskHandle<T, P>) {
    use alloc::boxed::Box;
    let place = NonNull::from(Box::leak(Box::<Cell<P, Stage<F, T>>>::new_uninit()));
    // SAFETY: the place is fresh from the heap, and the caller answers for borrows.
    unsafe { Cell::create::<Heap, 32, BORROWS>(place.cast(), task, origin) }
}

/// Room for one task whose closure and result each take up to `BYTES` bytes.
#[repr(C)]
pub(crate) struct TaskSlot<P: Platform, const BYTES: usize> {
    place: UnsafeCell<MaybeUninit<Cell<P, Stage<Space<BYTES>, ()>>>>,
    is_taken: AtomicBool,
}

// SAFETY: `is_taken` gives the place to one task at a time, and a cell is `Sync`.
unsafe impl<P: Platform, const BYTES: usize> Sync for TaskSlot<P, BYTES> {}

impl<P: Platform, const BYTES: usize> TaskSlot<P, BYTES> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { place: UnsafeCell::new(MaybeUninit::uninit()), is_taken: AtomicBool::new(false) }
        }
    }

    /// Makes a task in the first free slot, or gives the closure back. It never waits.
    pub(crate) fn fill_one<F, T>(
        slots: &'static [Self],
        task: F,
        origin: Origin,
    ) -> Result<(Job<P, BYTES>, TaskHandle<T, P>), F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        const {
            assert!(
                Space::<BYTES>::fits::<F>(),
                "this closure is too large or too aligned for a task slot: capture less, or raise the pool's closure size"
            );
            assert!(
                Space::<BYTES>::fits::<T>(),
                "this result is too large or too aligned for a task slot: return less, or raise the pool's closure size"
            );
        }
        // Acquire: pairs with `give_back`, so the slot's last task is done with it.
        let is_ours =
            |slot: &&Self| slot.is_taken.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        match slots.iter().find(is_ours) {
            // SAFETY: the slot is ours, begins with its place, and fits the cell. Nothing is borrowed.
            Some(slot) => Ok(unsafe {
                Cell::create::<Self, BYTES, false>(NonNull::from(slot).cast(), task, origin)
            }),
            None => Err(task),
        }
    }
}

impl<P: Platform, C, const BYTES: usize> Home<C> for TaskSlot<P, BYTES> {
    unsafe fn give_back(place: NonNull<C>) {
        // SAFETY: `fill_one` made this pointer from a whole `'static` slot.
        let is_taken = unsafe { &(*place.cast::<Self>().as_ptr()).is_taken };
        // Release: pairs with `fill_one`.
        is_taken.store(false, Release);
    }
}
