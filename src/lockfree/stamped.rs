//! The stamped ring: one CAS a call, and not lock-free.
//!
//! It is Vyukov's bounded MPMC queue (1024cores.net), with stamps that count laps, so that any
//! capacity works and all-zero bytes are an empty ring.
//!
//! Each slot of a [`StampedRing`] has a *stamp*: a word that says whether a producer or a consumer
//! may use the slot next, and in which lap round the ring.
//!
//! ```text
//!   lap + VACANT ──producer──▶ lap + FILLED ──consumer──▶ next lap + VACANT
//! ```
//!
//! A caller checks the stamp, claims the position with a CAS on the tail or the head, moves
//! the item, and stamps the slot for the other side. It reads the other side's index only to choose
//! the error after a failure. A batch claims a run of slots with one CAS.
//!
//! - **Invariants.** `head ≤ tail ≤ head + capacity`. A slot's item belongs to whoever claimed its
//!   position, until that thread stamps it. The flag in `tail` means closed. The flag in `head`
//!   means that a purge has frozen the consumers.
//! - **Linearization.** A push or pop takes effect at its CAS, and `close` when it sets the flag.
//!   `Empty` and `Closed` hold when the tail is read, and `Full` when the head is. All of these are
//!   `SeqCst`, so if a registered waiter does not see a claim, the claiming thread sees that waiter.
//! - **Reclamation.** The slots live as long as the ring.
//! - **Wrap.** A CAS can succeed wrongly only if its thread stalls for a whole multiple of more than
//!   `2^(Wide::BITS - 2)` items.
//! - **Progress.** A push or pop is one attempt, and is `Busy` if it loses the race. A thread that
//!   stops between its claim and its stamp makes the other side `Busy` at that slot, so a caller that
//!   needs an answer is blocking. `close` is one atomic step.

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};

use super::container::drop_items;
use super::storage::{self, Freeze, ItemCell, Laps, Zeroed};
use super::{Busy, CapacityError, Container, PopError, PushError};
use crate::sync::prefetch;
use crate::sync::{Acquire, AtomicWide, Padded, Relaxed, Release, SeqCst, Wide};

const VACANT: Wide = 0;
const FILLED: Wide = 1;

/// The most slots that one call claims, which bounds how long the other side is `Busy`.
const LONGEST_RUN: usize = 256;

struct StampedSlot<T> {
    stamp: AtomicWide,
    item: ItemCell<T>,
}

// SAFETY: a stamp of zero is `VACANT` in the first lap, and an empty cell may hold any bytes.
unsafe impl<T> Zeroed for StampedSlot<T> {
    fn new() -> Self {
        Self { stamp: AtomicWide::new(VACANT), item: ItemCell::new() }
    }
}

/// Consecutive slots that one caller has claimed. It must fill all of them, or empty all of them,
/// before it drops this value.
///
/// The first is stamped last, by the drop. The other side thus sees the whole batch at once, and
/// does not compete for cache lines that the caller is still writing.
struct ClaimedSlots<'a, T> {
    /// The claimed slots, and the rest of the lap after them.
    onwards: &'a [StampedSlot<T>],
    count: usize,
    /// The stamp that hands a slot to the other side.
    stamp: Wide,
}

impl<T> ClaimedSlots<'_, T> {
    #[inline(always)]
    fn with_cell<R>(&self, index: usize, work: impl FnOnce(&ItemCell<T>) -> R) -> R {
        prefetch::ahead(self.onwards, index, self.count);
        let result = work(&self.onwards[index].item);
        if index > 0 {
            self.publish(index);
        }
        result
    }

    #[inline(always)]
    fn publish(&self, index: usize) {
        // Release: gives the item, or the empty cell, to the other side's load in `claim`.
        self.onwards[index].stamp.store(self.stamp, Release);
    }

    /// # Safety
    ///
    /// The run was claimed at the tail, and this is the only use of `index`, below `count`.
    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the claim made the slot ours.
        self.with_cell(index, |cell| unsafe { cell.put(item) });
    }

    /// # Safety
    ///
    /// The run was claimed at the head, and this is the only use of `index`, below `count`.
    #[inline(always)]
    unsafe fn take(&self, index: usize) -> T {
        // SAFETY: the claim made the slot ours, and its stamp was `FILLED`.
        self.with_cell(index, |cell| unsafe { cell.take() })
    }
}

impl<T> Drop for ClaimedSlots<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.publish(0);
    }
}

/// A bounded FIFO [`Container`] that is fast, but is `Busy` when a peer is half-way or wins a race.
///
/// ```
/// use corepool::lockfree::{Container, PushError, StampedRing};
///
/// let ring = StampedRing::new(1)?;
/// ring.push('a')?;
/// assert_eq!(ring.push('b'), Err(PushError::Full('b')));
/// assert_eq!(ring.pop()?, 'a');
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct StampedRing<T> {
    head: Padded<AtomicWide>,
    tail: Padded<AtomicWide>,
    slots: Box<[StampedSlot<T>]>,
    laps: Laps,
}

opaque_debug!(StampedRing<T> where [T]);

impl<T> StampedRing<T> {
    /// An empty ring for exactly `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero, or too large for the limit or for memory.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self {
            slots: storage::allocate(capacity)?,
            laps: Laps::new(capacity),
            head: Padded::new(AtomicWide::new(0)),
            tail: Padded::new(AtomicWide::new(0)),
        })
    }

    /// The same, with counters that wrap after one lap. For tests.
    #[doc(hidden)]
    pub fn near_wrap(capacity: usize) -> Result<Self, CapacityError> {
        let ring = Self::new(capacity)?;
        let stamps = ring.slots.iter().map(|slot| &slot.stamp);
        for word in stamps.chain([&*ring.head, &*ring.tail]) {
            // Relaxed: the ring is not yet shared.
            word.store(ring.laps.last_lap(), Relaxed);
        }
        Ok(ring)
    }

    /// Tries once to claim up to `most` slots whose stamps show `turn`, if the flag of `index`
    /// equals `flag`.
    #[inline(always)]
    fn claim(
        &self,
        index: &AtomicWide,
        flag: Wide,
        turn: Wide,
        most: usize,
    ) -> Option<ClaimedSlots<'_, T>> {
        let laps = self.laps;
        // Relaxed: a guess, which the CAS confirms.
        let position = index.load(Relaxed);
        // SAFETY: `Laps::advance` keeps the offset of every position below the capacity.
        let onwards = unsafe { self.slots.get_unchecked(laps.offset(position)..) };
        let due = laps.lap(position) + turn;
        // Acquire: pairs with the other side's stamp in `ClaimedSlots::publish`.
        let is_due = |slot: &&StampedSlot<T>| slot.stamp.load(Acquire) == due;
        let count = onwards.iter().take(most).take_while(is_due).count();
        if count == 0 || position & laps.flag() != flag {
            return None;
        }
        // SeqCst: pairs with the loads in `push_error` and `pop_error`, and comes before the
        // caller's check for waiters. It also pairs with the release in `FreezeGuard::drop`, after
        // a purge has moved items.
        index.compare_exchange(position, laps.advance(position, count), SeqCst, Relaxed).ok()?;
        let stamp = if turn == VACANT { due + FILLED } else { laps.next_lap(position) };
        Some(ClaimedSlots { onwards, count, stamp })
    }

    /// Whether the slot at `index` shows `turn`.
    #[inline]
    fn is_due(&self, index: &AtomicWide, turn: Wide) -> bool {
        // Relaxed, both: the answer is a guess, which `claim` confirms.
        let position = index.load(Relaxed);
        self.slots[self.laps.offset(position)].stamp.load(Relaxed) == self.laps.lap(position) + turn
    }

    #[inline(always)]
    fn claim_vacant(&self, most: usize) -> Result<ClaimedSlots<'_, T>, PushError<()>> {
        self.claim(&self.tail, 0, VACANT, most).ok_or_else(|| self.push_error())
    }

    #[inline(always)]
    fn claim_filled(&self, flag: Wide, most: usize) -> Result<ClaimedSlots<'_, T>, PopError> {
        self.claim(&self.head, flag, FILLED, most).ok_or_else(|| self.pop_error())
    }

    #[cold]
    fn push_error(&self) -> PushError<()> {
        let laps = self.laps;
        // SeqCst, both: pair with the CAS in `claim`, and with `close`. If weaker, a push could
        // report `Full` after a pop that came first in the `SeqCst` order.
        let tail = self.tail.load(SeqCst);
        if tail & laps.flag() != 0 {
            PushError::Closed(())
        } else if (self.head.load(SeqCst) & !laps.flag()).wrapping_add(laps.one_lap()) == tail {
            PushError::Full(())
        } else {
            PushError::Busy(())
        }
    }

    #[cold]
    fn pop_error(&self) -> PopError {
        // SeqCst, both: pair with the CAS in `claim`, and with `close`. If weaker, the head could
        // be read after the tail, and a pop could report `Empty` for a ring that never was empty.
        let head = self.head.load(SeqCst) & !self.laps.flag();
        match self.tail.load(SeqCst) ^ head {
            0 => PopError::Empty,
            difference if difference == self.laps.flag() => PopError::Closed,
            _ => PopError::Busy,
        }
    }

    #[inline(always)]
    fn pop_if(&self, flag: Wide) -> Result<T, PopError> {
        // SAFETY: the run was claimed at the head, and has one slot.
        self.claim_filled(flag, 1).map(|run| unsafe { run.take(0) })
    }
}

impl<T> Container for StampedRing<T> {
    type Item = T;

    const IS_SEQ_CST: bool = true;
    const CAN_GUESS: bool = true;

    #[inline(always)]
    fn push(&self, item: T) -> Result<(), PushError<T>> {
        match self.claim_vacant(1) {
            // SAFETY: the run was claimed at the tail, and has one slot.
            Ok(run) => unsafe { run.put(0, item) },
            Err(refusal) => return Err(refusal.map(|()| item)),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_in_place(&self, item: &mut Option<T>) -> Result<(), PushError<()>> {
        // A slot that is claimed must be filled.
        assert!(item.is_some(), "there is no item to push");
        let run = self.claim_vacant(1)?;
        // SAFETY: the run was claimed at the tail, and has one slot.
        run.with_cell(0, |cell| unsafe { cell.put_from(item) });
        Ok(())
    }

    #[inline(always)]
    fn pop(&self) -> Result<T, PopError> {
        self.pop_if(0)
    }

    #[inline(always)]
    fn pop_into(&self, place: &mut Option<T>) -> Result<(), PopError> {
        // SAFETY: the run was claimed at the head, and has one slot.
        self.claim_filled(0, 1).map(|run| run.with_cell(0, |cell| unsafe { cell.take_into(place) }))
    }

    #[inline]
    fn may_have_room(&self) -> bool {
        self.is_due(&self.tail, VACANT)
    }

    #[inline]
    fn may_have_item(&self) -> bool {
        self.is_due(&self.head, FILLED)
    }

    fn close(&self) {
        // SeqCst: pairs with the loads of `tail` in `push_error` and `pop_error`.
        self.tail.fetch_or(self.laps.flag(), SeqCst);
    }

    fn is_closed(&self) -> bool {
        // SeqCst: pairs with `close`.
        self.tail.load(SeqCst) & self.laps.flag() != 0
    }

    fn len(&self) -> usize {
        // SeqCst: pairs with the CAS in `claim`.
        let (head, tail) = storage::snapshot(&self.head, || self.tail.load(SeqCst));
        self.laps.distance(head, tail)
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.slots.len())
    }

    fn purge(&self, is_spent: &dyn Fn(&T) -> bool) -> Result<usize, Busy> {
        storage::purge(self, is_spent)
    }

    #[inline]
    fn push_some(&self, items: &mut VecDeque<T>) -> Result<(), PushError<()>> {
        if !items.is_empty() {
            let run = self.claim_vacant(items.len().min(LONGEST_RUN))?;
            for (index, item) in items.drain(..run.count).enumerate() {
                // SAFETY: the run was claimed at the tail, and each index comes once.
                unsafe { run.put(index, item) };
            }
        }
        Ok(())
    }

    #[inline]
    fn pop_some(&self, items: &mut Vec<T>, limit: usize) -> Result<(), PopError> {
        if limit > 0 {
            let most = limit.min(LONGEST_RUN).min(self.slots.len());
            // Allocating after the claim would keep producers waiting.
            items.reserve(most);
            let run = self.claim_filled(0, most)?;
            // SAFETY: the run was claimed at the head, and each index comes once.
            items.extend((0..run.count).map(|index| unsafe { run.take(index) }));
        }
        Ok(())
    }
}

// SAFETY: a consumer claims only if the flag is as it expects, and a producer leaves a `FILLED` slot
// alone.
unsafe impl<T> Freeze for StampedRing<T> {
    fn head_and_flag(&self) -> (&AtomicWide, Wide) {
        (&self.head, self.laps.flag())
    }

    fn cells(&self, head: Wide) -> Result<Vec<&ItemCell<T>>, Busy> {
        let laps = self.laps;
        let positions = core::iter::successors(Some(head), |&at| Some(laps.advance(at, 1)));
        let cell = |position| {
            let slot = &self.slots[laps.offset(position)];
            // Acquire: pairs with `ClaimedSlots::publish`.
            let is_filled = slot.stamp.load(Acquire) == laps.lap(position) + FILLED;
            is_filled.then_some(&slot.item).ok_or(Busy)
        };
        positions.take(self.len()).map(cell).collect()
    }

    fn pop_frozen(&self) -> Result<T, PopError> {
        self.pop_if(self.laps.flag())
    }
}

impl<T> Drop for StampedRing<T> {
    fn drop(&mut self) {
        crate::sync::after_other_owners();
        drop_items(self);
    }
}
