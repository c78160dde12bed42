//! The lock-free ring.
//!
//! It is the NCQ of Nikolaev, "A Scalable, Portable, and Memory-Efficient Lock-Free FIFO Queue"
//! (DISC 2019), for any capacity and with an exact `close`. Items sit in cells, and two queues of
//! cell numbers say which cells are filled and which are vacant:
//!
//! ```text
//!   push:  dequeue from Vacant ─▶ write the cell ─▶ enqueue in Filled
//!   pop:   dequeue from Filled ─▶ read the cell  ─▶ enqueue in Vacant
//! ```
//!
//! An item is written before it has a position, so a stalled thread holds one cell and blocks no
//! other item.
//!
//! - **Invariants.** Each cell's number is in one queue or with one call, which then owns the cell.
//!   A queue has an entry for every cell, so whoever holds a number finds the entry at the tail
//!   already dequeued.
//! - **Linearization.** A push takes effect at its CAS on an entry of `Filled`, and `close` at its
//!   CAS on the same entry, so only one of them wins. A pop takes effect at its CAS on the head.
//!   `Empty` and `Full` hold when the entry at a head is read; for `Full`, each call in flight counts
//!   as holding one cell.
//! - **Reclamation.** The cells live as long as the ring.
//! - **Wrap.** A CAS can succeed wrongly only if its thread stalls for a whole multiple of more than
//!   `2^(Wide::BITS - 2)` items. A late store of a tail misleads only if it comes within a lap of that.
//! - **Progress.** Every call is lock-free: it repeats a step only after another call has finished
//!   one. The exception is `purge`, which only a [`HeapRing`] has, and during which pops are `Busy`.

mod indices;
mod slot;

#[cfg(feature = "alloc")]
use {
    super::storage::{self, Freeze},
    super::{Busy, CapacityError},
    crate::sync::AtomicWide,
    alloc::{boxed::Box, vec::Vec},
};

use core::mem::ManuallyDrop;

use self::indices::{HeadAndTail, IndexQueue, QueueRole};
pub use self::slot::{RingSlot, RingStorage};
use super::container::drop_items;
use super::storage::{ItemCell, Laps};
use super::{Container, MAX_CAPACITY, PopError, PushError};
use crate::sync::Wide;

/// A bounded, lock-free FIFO [`Container`]. Name it as a [`StaticRing`] or a `HeapRing`.
// On a microcontroller `ends` comes first, so that short load instructions can reach it.
#[cfg_attr(target_os = "none", repr(C))]
pub struct Ring<S: RingStorage> {
    ends: [HeadAndTail; 2],
    storage: S,
}

opaque_debug!(Ring<S> where [S: RingStorage]);

/// A lock-free ring of `N` items that needs no allocator, and starts as all-zero bytes.
///
/// Each call finishes even if it has interrupted another call on the same ring.
///
/// ```
/// use corepool::lockfree::{Container, StaticRing};
///
/// static SAMPLES: StaticRing<u16, 10> = StaticRing::new();
///
/// SAMPLES.push(512)?;
/// assert_eq!(SAMPLES.pop()?, 512);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A capacity of zero does not compile:
///
/// ```compile_fail,E0080
/// static NO_ROOM: corepool::lockfree::StaticRing<u16, 0> = corepool::lockfree::StaticRing::new();
/// ```
pub type StaticRing<T, const N: usize> = Ring<[RingSlot<T>; N]>;

/// A lock-free ring whose capacity is chosen at run time.
#[cfg(feature = "alloc")]
pub type HeapRing<T> = Ring<Box<[RingSlot<T>]>>;

impl<T, const N: usize> StaticRing<T, N> {
    const_fn! {
        /// An empty ring.
        pub const fn new() -> Self {
            const { assert!(N > 0, "a queue's capacity must be at least 1") };
            const { assert!(N <= MAX_CAPACITY, "a queue's capacity must be at most `MAX_CAPACITY`") };
            Self { ends: array_of![HeadAndTail::new(); 2], storage: array_of![RingSlot::new(); N] }
        }
    }

    /// The same, with counters that wrap after one lap. For tests.
    #[doc(hidden)]
    pub fn near_wrap() -> Self {
        Self::new().started_near_wrap()
    }
}

impl<T, const N: usize> Default for StaticRing<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "alloc")]
impl<T> HeapRing<T> {
    /// An empty ring for exactly `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero, or too large for the limit or for memory.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self {
            ends: [HeadAndTail::new(), HeadAndTail::new()],
            storage: storage::allocate(capacity)?,
        })
    }

    /// The same, with counters that wrap after one lap. For tests.
    #[doc(hidden)]
    pub fn near_wrap(capacity: usize) -> Result<Self, CapacityError> {
        Self::new(capacity).map(Self::started_near_wrap)
    }
}

impl<S: RingStorage> Ring<S> {
    fn started_near_wrap(self) -> Self {
        self.queue(QueueRole::Filled).start_near_wrap();
        self.queue(QueueRole::Vacant).start_near_wrap();
        self
    }

    #[inline(always)]
    fn queue(&self, role: QueueRole) -> IndexQueue<'_, S::Item> {
        let slots = self.storage.slots();
        IndexQueue { ends: &self.ends[role as usize], slots, role, laps: Laps::new(slots.len()) }
    }

    // Both index queues use `enqueue` and `dequeue`, so that a build for size has one copy of each.
    #[inline]
    fn enqueue(&self, role: QueueRole, number: usize) -> bool {
        self.queue(role).enqueue(number)
    }

    #[inline]
    fn dequeue(&self, role: QueueRole, flag: Wide) -> Result<usize, PopError> {
        self.queue(role).dequeue(flag)
    }

    #[inline(always)]
    fn cell(&self, number: usize) -> &ItemCell<S::Item> {
        // SAFETY: the queues start with the numbers below the capacity, and only pass them around.
        &unsafe { self.storage.slots().get_unchecked(number) }.item
    }

    /// Adds a bitwise copy of `item`, so that a large item is moved only once.
    ///
    /// # Safety
    ///
    /// If this succeeds, the caller neither uses nor drops `item` again.
    #[inline(always)]
    pub(crate) unsafe fn push_copy(&self, item: &S::Item) -> Result<(), PushError<()>> {
        let Ok(number) = self.dequeue(QueueRole::Vacant, 0) else {
            return Err(if self.is_closed() { PushError::Closed(()) } else { PushError::Full(()) });
        };
        // SAFETY: a number from `Vacant` is ours. Only one of the item and its copy is used later.
        unsafe { self.cell(number).put_copy(item) };
        if self.enqueue(QueueRole::Filled, number) {
            return Ok(());
        }
        self.enqueue(QueueRole::Vacant, number);
        Err(PushError::Closed(()))
    }

    /// Takes the item out of a cell, and puts the number of the cell in `Vacant`.
    ///
    /// # Safety
    ///
    /// The caller holds `number`, and its cell is full.
    #[inline(always)]
    unsafe fn vacate(&self, number: usize) -> S::Item {
        // SAFETY: the caller's promise.
        let item = unsafe { self.cell(number).take() };
        self.enqueue(QueueRole::Vacant, number);
        item
    }

    #[inline(always)]
    fn pop_if(&self, flag: Wide) -> Result<S::Item, PopError> {
        // SAFETY: a number from `Filled` is ours, and names a full cell.
        self.dequeue(QueueRole::Filled, flag).map(|number| unsafe { self.vacate(number) })
    }
}

impl<S: RingStorage> Container for Ring<S> {
    type Item = S::Item;

    const IS_SEQ_CST: bool = true;
    const CAN_BE_BUSY: bool = S::CAN_PURGE;
    const HOLDS_A_CELL: bool = !S::CAN_PURGE;

    #[inline]
    fn push(&self, item: S::Item) -> Result<(), PushError<S::Item>> {
        let item = ManuallyDrop::new(item);
        // SAFETY: `item` is used again only after a refusal.
        unsafe { self.push_copy(&item) }.map_err(|it| it.map(|()| ManuallyDrop::into_inner(item)))
    }

    #[inline]
    fn pop(&self) -> Result<S::Item, PopError> {
        self.pop_if(0)
    }

    fn close(&self) {
        self.queue(QueueRole::Filled).close();
    }

    fn is_closed(&self) -> bool {
        self.queue(QueueRole::Filled).is_closed()
    }

    fn len(&self) -> usize {
        self.queue(QueueRole::Filled).len()
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.storage.slots().len())
    }

    #[cfg(feature = "alloc")]
    fn purge(&self, is_spent: &dyn Fn(&S::Item) -> bool) -> Result<usize, Busy> {
        if S::CAN_PURGE { storage::purge(self, is_spent) } else { Ok(0) }
    }
}

// SAFETY: a consumer dequeues only if the flag is as it expects, and the cells of the numbers in
// `Filled` are full and belong to no call.
#[cfg(feature = "alloc")]
unsafe impl<S: RingStorage> Freeze for Ring<S> {
    fn head_and_flag(&self) -> (&AtomicWide, Wide) {
        let filled = self.queue(QueueRole::Filled);
        (&filled.ends.head, filled.laps.flag())
    }

    fn cells(&self, head: Wide) -> Result<Vec<&ItemCell<S::Item>>, Busy> {
        Ok(self.queue(QueueRole::Filled).numbers(head).map(|number| self.cell(number)).collect())
    }

    fn pop_frozen(&self) -> Result<S::Item, PopError> {
        self.pop_if(self.head_and_flag().1)
    }
}

impl<S: RingStorage> Drop for Ring<S> {
    fn drop(&mut self) {
        crate::sync::after_other_owners();
        drop_items(self);
    }
}
