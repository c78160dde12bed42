//! Static memory for task cells, for pools that do not allocate.
//!
//! A [`TaskSlot`] has room for one cell, and is free or reserved. A [`ReservedSlot`] is the right to create
//! a cell in a reserved slot. The slot becomes free when the last reference to that cell is dropped.

use core::cell::UnsafeCell;
use core::mem::{self, MaybeUninit};
use core::ptr::NonNull;

use super::cell::{NewTask, TaskCell, new_task};
use super::job::InlineBytes;
use super::pool_id::PoolId;
use super::task_alloc::TaskAlloc;
use super::waiters::TaskWaiters;
use crate::platform::Platform;
use crate::sync::{Acquire, AtomicBool, Relaxed, Release};

type LargestCell<P, const BYTES: usize> = TaskCell<P, InlineBytes<BYTES>, (), TaskWaiters<P>>;

/// Room for a cell whose closure and result each take up to `BYTES` bytes.
#[repr(C)]
pub(crate) struct TaskSlot<P: Platform, const BYTES: usize> {
    cell: UnsafeCell<MaybeUninit<LargestCell<P, BYTES>>>,
    is_reserved: AtomicBool,
}

// SAFETY: `is_reserved` gives `cell` to one task at a time, and threads may share a task's cell.
unsafe impl<P: Platform, const BYTES: usize> Sync for TaskSlot<P, BYTES> {}

impl<P: Platform, const BYTES: usize> TaskSlot<P, BYTES> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { cell: UnsafeCell::new(MaybeUninit::uninit()), is_reserved: AtomicBool::new(false) }
        }
    }

    /// Creates a task in the first free slot, or returns the closure. It never waits.
    pub(crate) fn try_new_task<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        slots: &'static [Self],
        task: F,
        pool_id: PoolId,
    ) -> Result<NewTask<T, P, BYTES>, F> {
        let Some(slot) = Self::reserve::<F, T>(slots) else { return Err(task) };
        // SAFETY: the closure and its result are `'static`.
        Ok(unsafe { new_task::<P, _, F, T, BYTES, false>(slot, task, pool_id) })
    }

    /// Reserves the first free slot, for a closure `F` that gives a `T`. It never waits.
    fn reserve<F, T>(slots: &'static [Self]) -> Option<ReservedSlot<Self>> {
        const { InlineBytes::<BYTES>::assert_task_fits::<F, T>() };
        // Acquire: pairs with the Release in `deallocate`. If weaker, this thread could write the new
        // closure while the slot's previous task still reads its own.
        let try_reserve =
            |it: &&Self| it.is_reserved.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        slots.iter().find(try_reserve).map(ReservedSlot)
    }
}

/// A reserved slot that holds no cell yet.
struct ReservedSlot<Slot: 'static>(&'static Slot);

impl<P: Platform, const BYTES: usize> TaskAlloc for ReservedSlot<TaskSlot<P, BYTES>> {
    fn allocate<C>(self) -> NonNull<C> {
        const {
            assert!(size_of::<C>() <= mem::offset_of!(TaskSlot<P, BYTES>, is_reserved));
            assert!(align_of::<C>() <= align_of::<TaskSlot<P, BYTES>>());
        }
        NonNull::from(self.0).cast()
    }

    unsafe fn deallocate<C>(memory: NonNull<C>) {
        // SAFETY: `allocate` made this pointer from a reference to a whole `'static` slot.
        let reserved = unsafe { &(*memory.cast::<TaskSlot<P, BYTES>>().as_ptr()).is_reserved };
        // Release: pairs with the Acquire in `reserve`. If weaker, the slot's next task could
        // overwrite the cell before this task has finished reading it.
        reserved.store(false, Release);
    }
}
