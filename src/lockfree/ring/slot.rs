//! A [`RingSlot`] is one element of a ring's array, and a [`RingStorage`] is that array.

#[cfg(feature = "alloc")]
use {crate::lockfree::storage::Zeroed, alloc::boxed::Box};

use crate::lockfree::storage::ItemCell;
use crate::sync::AtomicWide;

/// A cell of a [`Ring`](crate::lockfree::Ring), and one entry of each of its index queues.
pub struct RingSlot<T> {
    /// An entry may name any cell, not only this one.
    pub(super) entries: [AtomicWide; 2],
    pub(super) item: ItemCell<T>,
}

opaque_debug!(RingSlot<T> where [T]);

/// Where a [`Ring`](crate::lockfree::Ring) keeps its slots. A ring can be made only with an array
/// or a boxed slice.
pub trait RingStorage {
    /// What the ring holds.
    type Item;

    /// Whether `purge` works. If it does, a pop can be `Busy`.
    const CAN_PURGE: bool;

    /// The slots, which are the same at each call.
    fn slots(&self) -> &[RingSlot<Self::Item>];
}

impl<T> RingSlot<T> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { entries: array_of![AtomicWide::new(0); 2], item: ItemCell::new() }
        }
    }
}

// SAFETY: both entries start at zero, and an empty cell may hold any bytes.
#[cfg(feature = "alloc")]
unsafe impl<T> Zeroed for RingSlot<T> {
    fn new() -> Self {
        Self::new()
    }
}

impl<T, const N: usize> RingStorage for [RingSlot<T>; N] {
    type Item = T;

    const CAN_PURGE: bool = false;

    #[inline(always)]
    fn slots(&self) -> &[RingSlot<T>] {
        self
    }
}

#[cfg(feature = "alloc")]
impl<T> RingStorage for Box<[RingSlot<T>]> {
    type Item = T;

    const CAN_PURGE: bool = true;

    #[inline(always)]
    fn slots(&self) -> &[RingSlot<T>] {
        self
    }
}
