//! Removing items from the middle of a FIFO container.
//!
//! A flag in the head freezes consumers: their CAS on the head fails, and they report `Busy`.
//! Producers continue beyond the tail, so only the purge can touch the items between head and tail.
//! An item is *spent* if the purge must remove it. The purge moves the other items towards the
//! tail, which leaves the spent ones in front, and pops these. No hole is left, so length and
//! capacity stay exact.
//!
//! A consumer that read the head before a purge can win its CAS afterwards only if the head did not
//! move, and then no item did.
//!
//! A purge takes effect when it reads the tail. It is blocking: consumers cannot go on until it ends.
//! It frees nothing shared, and has no tag of its own.

use alloc::vec::Vec;
use core::ptr;

use super::ItemCell;
use crate::lockfree::{Busy, Container, PopError};
use crate::sync::{AtomicWide, Relaxed, Release, Wide};

/// A container whose consumers can be frozen.
///
/// # Safety
///
/// While the flag is set in the head, only [`pop_frozen`](Self::pop_frozen) removes items, and
/// nobody else touches the cells that [`cells`](Self::cells) returns. Those are full.
pub(crate) unsafe trait Freeze: Container {
    /// The head, and the flag that freezes it.
    fn head_and_flag(&self) -> (&AtomicWide, Wide);

    /// The cells from `head`, which is frozen, to the tail.
    fn cells(&self, head: Wide) -> Result<Vec<&ItemCell<Self::Item>>, Busy>;

    /// Pops from a frozen head.
    fn pop_frozen(&self) -> Result<Self::Item, PopError>;
}

/// Clears the flag in the head when it is dropped.
struct FreezeGuard<'a> {
    head: &'a AtomicWide,
    flag: Wide,
}

impl Drop for FreezeGuard<'_> {
    fn drop(&mut self) {
        // Release: hands the items back to the next consumer's CAS on the head.
        self.head.fetch_and(!self.flag, Release);
    }
}

pub(crate) fn purge<C: Freeze>(
    container: &C,
    is_spent: &dyn Fn(&C::Item) -> bool,
) -> Result<usize, Busy> {
    // Declared first, so that the items' destructors run after the head is unfrozen.
    let mut spent = Vec::new();
    let (head, flag) = container.head_and_flag();
    // Relaxed: `cells` loads the head again for the length. That acquires the last purge's
    // `FreezeGuard::drop` and the last consumer's CAS, whose release sequences this update continues.
    let position = head.fetch_or(flag, Relaxed);
    if position & flag != 0 {
        return Err(Busy);
    }
    let _frozen = FreezeGuard { head, flag };
    let cells = container.cells(position)?;

    // `is_spent` sees every item before the first one moves, so a panic leaves the order as it was.
    // SAFETY: the cells are full, and ours while the head is frozen.
    let is_cell_spent =
        |cell: &ItemCell<C::Item>| cell.0.with(|item| is_spent(unsafe { &*item.cast() }));
    let kept: Vec<_> = cells.iter().filter(|cell| !is_cell_spent(cell)).collect();
    let count = cells.len() - kept.len();
    spent.reserve_exact(count);

    for (from, to) in kept.into_iter().rev().zip(cells.iter().rev()) {
        if !ptr::eq(*from, *to) {
            // SAFETY: as above, and the two cells differ.
            from.0.with_mut(|from| to.0.with_mut(|to| unsafe { ptr::swap(from, to) }));
        }
    }
    spent.extend((0..count).map_while(|_| container.pop_frozen().ok()));
    Ok(count)
}
