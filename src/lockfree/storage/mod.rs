//! What the FIFO containers share: item cells, positions, capacity checks and purging.

mod capacity;
mod cell;
mod laps;
#[cfg(feature = "alloc")]
mod purge;

#[cfg(feature = "alloc")]
use alloc::boxed::Box;

pub use capacity::{CapacityError, MAX_CAPACITY};
pub(super) use cell::ItemCell;
pub(super) use laps::Laps;
#[cfg(feature = "alloc")]
pub(super) use purge::{Freeze, purge};

use crate::sync::{AtomicWide, SeqCst, Wide};

/// A slot that starts as zero bytes.
///
/// # Safety
///
/// Outside a model, zero bytes are a valid value, and mean the same as [`new`](Self::new).
#[cfg(feature = "alloc")]
pub(super) unsafe trait Zeroed: Sized {
    fn new() -> Self;
}

/// Allocates the slots of a ring without touching them, so a large ring costs only what it uses.
#[cfg(feature = "alloc")]
pub(super) fn allocate<S: Zeroed>(capacity: usize) -> Result<Box<[S]>, CapacityError> {
    const { assert!(size_of::<S>() > 0) };
    CapacityError::check(capacity)?;
    let no_memory = CapacityError::OutOfMemory(capacity);
    let layout = core::alloc::Layout::array::<S>(capacity).map_err(|_| no_memory)?;
    // glibc serves zeroed memory without its per-thread cache, which slows a short-lived channel.
    const SMALL: usize = 256;
    if cfg!(corepool_loom) || (const { size_of::<S>() <= SMALL } && layout.size() <= SMALL) {
        let mut slots = alloc::vec::Vec::new();
        slots.try_reserve_exact(capacity).map_err(|_| no_memory)?;
        slots.resize_with(capacity, S::new);
        return Ok(slots.into_boxed_slice());
    }
    // SAFETY: neither the capacity nor the size of a slot is zero.
    let slots = unsafe { alloc::alloc::alloc_zeroed(layout) }.cast::<S>();
    if slots.is_null() {
        return Err(no_memory);
    }
    // SAFETY: the global allocator gave us this very layout, and zero bytes are valid slots.
    Ok(unsafe { Box::from_raw(core::ptr::slice_from_raw_parts_mut(slots, capacity)) })
}

/// The head and the tail as they were at one moment. It retries only if a consumer succeeded.
#[inline]
pub(super) fn snapshot(head: &AtomicWide, tail: impl Fn() -> Wide) -> (Wide, Wide) {
    // SeqCst: both loads pair with a consumer's CAS, and enclose the load of the tail. If weaker,
    // both could read an old head beside a new tail, and give a length that the container never had.
    let mut before = head.load(SeqCst);
    loop {
        let tail = tail();
        let after = head.load(SeqCst);
        if after == before {
            return (after, tail);
        }
        before = after;
    }
}
