//! Where a task's cell lives: on the heap, or in a fixed slot.

use core::cell::UnsafeCell;
use core::mem::{self, MaybeUninit};
use core::ptr::NonNull;

use super::cell::{Payload, TaskCell};
use super::job::InlineBytes;
use super::waiters::TaskWaiters;
use super::{Job, PoolId, TaskHandle};
use crate::platform::Platform;
use crate::sync::{Acquire, AtomicBool, Relaxed, Release};

type NewTask<T, P, const BYTES: usize> = (Job<P, BYTES>, TaskHandle<T, P>);

/// Memory for one cell.
pub(crate) trait TaskAlloc {
    /// Memory that is fit for a `C`.
    fn allocate<C>(self) -> NonNull<C>;

    /// # Safety
    ///
    /// `place` came from a home of this type, and its cell has been dropped.
    unsafe fn deallocate<C>(place: NonNull<C>);
}

#[cfg(feature = "alloc")]
pub(crate) struct BoxAlloc;

#[cfg(feature = "alloc")]
impl TaskAlloc for BoxAlloc {
    #[inline]
    fn allocate<C>(self) -> NonNull<C> {
        NonNull::from(alloc::boxed::Box::leak(alloc::boxed::Box::<C>::new_uninit())).cast()
    }

    unsafe fn deallocate<C>(place: NonNull<C>) {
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
    pool_id: PoolId,
) -> NewTask<T, P, 32> {
    // SAFETY: the caller's promise.
    unsafe { allocate::<P, _, F, T, false>(BoxAlloc, task, pool_id) }
}

/// Like [`on_heap`], in memory from `task_alloc`.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn new_in<P: Platform, T: Send + 'static>(
    task_alloc: impl TaskAlloc,
    task: impl FnOnce() -> T + Send + 'static,
    pool_id: PoolId,
) -> NewTask<T, P, 32> {
    // SAFETY: the task and its result borrow nothing.
    unsafe { allocate::<P, _, _, T, false>(task_alloc, task, pool_id) }
}

/// Like [`on_heap`], for a task that borrows: no pool hands its job out.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow goes away.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) unsafe fn new_borrowing<P: Platform, F: FnOnce() -> T + Send, T: Send>(
    task: F,
    pool_id: PoolId,
) -> NewTask<T, P, 32> {
    // SAFETY: the caller's promise.
    unsafe { allocate::<P, _, F, T, true>(BoxAlloc, task, pool_id) }
}

/// # Safety
///
/// As for [`on_heap`].
#[cfg(feature = "alloc")]
#[inline]
unsafe fn allocate<
    P: Platform,
    H: TaskAlloc,
    F: FnOnce() -> T + Send,
    T: Send,
    const BORROWS: bool,
>(
    task_alloc: H,
    task: F,
    pool_id: PoolId,
) -> NewTask<T, P, 32> {
    // SAFETY: the place is fresh from its home, and the caller answers for borrows.
    unsafe {
        if P::has_task_context() {
            let task = P::with_task_context(task);
            return TaskCell::create::<H, 32, BORROWS>(task_alloc.allocate(), task, pool_id);
        }
        TaskCell::create::<H, 32, BORROWS>(task_alloc.allocate(), task, pool_id)
    }
}

type LargestCell<P, const BYTES: usize, X> = TaskCell<P, Payload<InlineBytes<BYTES>, ()>, X>;

/// Room for one task whose closure and result each take up to `BYTES` bytes.
#[repr(C)]
pub(crate) struct TaskSlot<P: Platform, const BYTES: usize, X = TaskWaiters<P>> {
    place: UnsafeCell<MaybeUninit<LargestCell<P, BYTES, X>>>,
    is_taken: AtomicBool,
}

// SAFETY: `is_taken` gives the place to one task at a time, and a cell is `Sync`.
unsafe impl<P: Platform, const BYTES: usize, X> Sync for TaskSlot<P, BYTES, X> {}

impl<P: Platform, const BYTES: usize, X> TaskSlot<P, BYTES, X> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { place: UnsafeCell::new(MaybeUninit::uninit()), is_taken: AtomicBool::new(false) }
        }
    }

    /// Makes a task in the first free slot, or gives the closure back. It never waits.
    pub(crate) fn fill_one<F, T>(
        slots: &'static [Self],
        task: F,
        pool_id: PoolId,
    ) -> Result<NewTask<T, P, BYTES>, F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let Some(slot) = Self::take_one::<F, T>(slots) else { return Err(task) };
        // SAFETY: the slot is ours, and nothing is borrowed.
        Ok(unsafe { TaskCell::create::<Taken<Self>, BYTES, false>(slot.allocate(), task, pool_id) })
    }

    /// Takes the first free slot, for a closure `F` that gives a `T`. It never waits.
    pub(crate) fn take_one<F, T>(slots: &'static [Self]) -> Option<Taken<Self>> {
        const {
            assert!(
                InlineBytes::<BYTES>::fits::<F>(),
                "this closure is too large or too aligned for a task slot: capture less, or raise the pool's closure size"
            );
            assert!(
                InlineBytes::<BYTES>::fits::<T>(),
                "this result is too large or too aligned for a task slot: return less, or raise the pool's closure size"
            );
        }
        // Acquire: pairs with `deallocate`, so the slot's last task is done with it. If weaker, the
        // new closure could be written while that task still reads its own.
        let is_ours =
            |slot: &&Self| slot.is_taken.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        slots.iter().find(is_ours).map(Taken)
    }
}

/// A slot that is its holder's to fill.
pub(crate) struct Taken<Slot: 'static>(&'static Slot);

impl<P: Platform, const BYTES: usize, X> TaskAlloc for Taken<TaskSlot<P, BYTES, X>> {
    fn allocate<C>(self) -> NonNull<C> {
        const {
            assert!(size_of::<C>() <= mem::offset_of!(TaskSlot<P, BYTES, X>, is_taken));
            assert!(align_of::<C>() <= align_of::<TaskSlot<P, BYTES, X>>());
        }
        NonNull::from(self.0).cast()
    }

    unsafe fn deallocate<C>(place: NonNull<C>) {
        // SAFETY: `allocate` made this pointer from a whole `'static` slot.
        let is_taken = unsafe { &(*place.cast::<TaskSlot<P, BYTES, X>>().as_ptr()).is_taken };
        // Release: pairs with `take_one`. If weaker, the next task could overwrite what this one
        // has yet to read.
        is_taken.store(false, Release);
    }
}
