//! The memory for a static scheduler's timers.
//!
//! A [`TimerSlot`] has room for one timer's cell, and for nothing else. A slot that holds no cell is
//! in its driver's [`FreeSlots`], and then holds the link to the next free slot. A
//! [`ReservedTimerSlot`] is the right to create a cell in a slot.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::cell::TimerCell;
use super::slot_link::{FreeSlots, SlotDriver, SlotLink};
use crate::platform::Platform;
use crate::task::job::InlineBytes;
use crate::task::task_alloc::TaskAlloc;

type LargestCell<P, const BYTES: usize> = TimerCell<P, InlineBytes<BYTES>, (), SlotLink<()>, 1>;

/// Room for one timer, periodic or not, whose closure and result each take up to `BYTES` bytes.
#[repr(transparent)]
pub(crate) struct TimerSlot<P: Platform, const BYTES: usize>(
    UnsafeCell<MaybeUninit<LargestCell<P, BYTES>>>,
);

// SAFETY: `FreeSlots` gives the slot to one task at a time, and threads may share a task's cell.
unsafe impl<P: Platform, const BYTES: usize> Sync for TimerSlot<P, BYTES> {}

impl<P: Platform, const BYTES: usize> TimerSlot<P, BYTES> {
    pub(crate) const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    /// Reserves a slot for a closure `F` that gives a `T`. The link is for the cell in that slot.
    ///
    /// # Safety
    ///
    /// Every call for one `driver` passes the same `slots`, which are used for no other driver.
    #[inline(always)]
    pub(crate) unsafe fn reserve<D: SlotDriver<P>, F, T>(
        slots: &'static [Self],
        driver: &'static D,
    ) -> Option<(ReservedTimerSlot<P, D, BYTES>, SlotLink<D>)> {
        const { InlineBytes::<BYTES>::assert_task_fits::<F, T>() };
        let memory = Self::take_free(slots, driver)?;
        Some((ReservedTimerSlot(memory, PhantomData), SlotLink::new(driver)))
    }

    fn take_free(slots: &'static [Self], driver: &impl SlotDriver<P>) -> Option<NonNull<()>> {
        driver.locked(|free| {
            if let Some(slot) = free.first {
                // SAFETY: `deallocate` wrote this link, and the lock guards it.
                free.first = unsafe { slot.cast::<NextFree>().read() };
                return Some(slot);
            }
            let slot = slots.get(free.ever_used)?;
            free.ever_used += 1;
            Some(NonNull::from(slot).cast())
        })
    }
}

/// What a free slot holds.
type NextFree = Option<NonNull<()>>;

/// A slot of the driver `D` that holds no cell yet. Its cell must have a [`SlotLink`] to that driver.
pub(crate) struct ReservedTimerSlot<P, D, const BYTES: usize>(NonNull<()>, PhantomData<(P, D)>);

impl<P: Platform, D: SlotDriver<P>, const BYTES: usize> TaskAlloc
    for ReservedTimerSlot<P, D, BYTES>
{
    #[inline]
    fn allocate<C>(self) -> NonNull<C> {
        const {
            assert!(size_of::<C>() <= size_of::<TimerSlot<P, BYTES>>());
            assert!(align_of::<C>() <= align_of::<TimerSlot<P, BYTES>>());
        }
        self.0.cast()
    }

    unsafe fn deallocate<C>(memory: NonNull<C>) {
        /// # Safety
        ///
        /// As for `deallocate`.
        unsafe fn free<P: Platform, D: SlotDriver<P>>(slot: NonNull<()>) {
            // SAFETY: the cell had such a link. Dropping it has left the reference to the driver.
            let driver = unsafe { SlotLink::<D>::driver_of::<P>(slot.cast()) };
            driver.locked(|free: &mut FreeSlots| {
                // SAFETY: the slot is unused, and is large and aligned enough for a pointer.
                unsafe { slot.cast::<NextFree>().write(free.first) };
                free.first = Some(slot);
            });
        }

        // SAFETY: this function has the same requirements.
        unsafe { free::<P, D>(memory.cast()) }
    }
}
