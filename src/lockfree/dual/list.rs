//! The list of waiters, and the slots that it is made of.
//! [`WaiterList`] is Michael's list (2002) on tagged indices. A slot is *dead* when it is in the
//! list but no longer waits. Any thread may remove a dead slot, in two steps: it *freezes* the
//! slot's own link, and then *swings* the previous link past the slot with a CAS. A queue adds
//! Michael and Scott's tail (1996), and a Treiber stack holds the free slots.
//!
//! # Invariants
//!
//! 1. A slot whose link is frozen does not wait, and its link stays as it is until it is unlinked.
//! 2. What was read from a slot is trusted only if the link to that slot is unchanged afterwards.
//!    The slot was then in the list throughout.
//! 3. A queue's tail names the last slot or the one before. The last slot is never frozen, and the
//!    tail passes a slot before that is unlinked. A dead last slot thus stays in the list, so the
//!    list has one spare slot.
//!
//! # Why dead slots do not pile up
//!
//! Every call unlinks the dead slots in front of the first waiter. Those behind it are left to a
//! sweep, which runs when no slot is free. If a sweep passes more waiters than it unlinks slots,
//! `allowance` lets the list create that many more slots before the next sweep. So there are at
//! most about twice as many slots as the most reservations ever held at once, and sweeping adds a
//! constant to the average cost of a reservation.

use super::link::{LAST_INDEX, LinkValue, NONE, TaggedLink};
use super::slot::{Holder, SlotCells, SlotWords, WaiterSlot, WaiterState};
use super::{Order, Refusal};
use crate::lockfree::{Table, Vacant};
use crate::sync::{AtomicUsize, Relaxed};

const SPARE: usize = 1;

/// The words, or the cells, of all slots: the spare, `N` inline ones, and any that were allocated.
#[repr(C)]
struct SlotArray<S, const N: usize> {
    spare: S,
    rest: Table<S, N>,
}

impl<S: Vacant, const N: usize> SlotArray<S, N> {
    #[inline]
    fn get(&self, index: usize) -> Option<&S> {
        match index.checked_sub(SPARE + 1) {
            Some(position) => self.rest.get_or_grow(position),
            None => Some(&self.spare),
        }
    }
}

/// A link in the list, and what it held.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    link: &'a TaggedLink,
    seen: LinkValue,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn at(link: &'a TaggedLink) -> Self {
        Self { link, seen: link.load() }
    }

    #[inline]
    fn is_current(self) -> bool {
        self.link.load() == self.seen
    }

    #[inline]
    fn swing(self, index: usize) -> Option<Self> {
        let seen = self.seen.redirected(index);
        self.link.replace(self.seen, seen).then_some(Self { seen, ..self })
    }
}

/// A slot that was in the list, and waiting.
pub(super) struct ListedWaiter<'a, T, W> {
    pub(super) slot: WaiterSlot<'a, T, W>,
    pub(super) state: WaiterState,
    next: LinkValue,
}

/// How an exchange ended, and the item that its caller is left with.
pub(super) type ExchangeResult<T> = (Result<(), Refusal>, Option<T>);

/// The list changed under a cursor, which must start again from the head.
struct Stale;

/// The fields keep their order, so that the busiest words come first and share a cache line.
#[repr(C)]
pub(super) struct WaiterList<T, O, const N: usize, W> {
    head: TaggedLink,
    tail: TaggedLink,
    free: TaggedLink,
    words: SlotArray<SlotWords, N>,
    cells: SlotArray<SlotCells<T, W>, N>,
    /// How many slots have ever been used. Relaxed throughout: it only hands out indices.
    used: AtomicUsize,
    /// How many may be used without a sweep. Relaxed throughout: it is only advice.
    allowance: AtomicUsize,
    pub(super) order: O,
}

impl<T, O: Order, const N: usize, W> WaiterList<T, O, N, W> {
    const_fn! {
        pub(super) const fn new(order: O) -> Self {
            const { assert!(N < LAST_INDEX, "too many waiter slots for this target") };
            Self {
                head: TaggedLink::new(),
                tail: TaggedLink::new(),
                free: TaggedLink::new(),
                words: SlotArray { spare: SlotWords::new(), rest: Table::new(array_of![SlotWords::new(); N]) },
                cells: SlotArray { spare: SlotCells::new(), rest: Table::new(array_of![SlotCells::new(); N]) },
                used: AtomicUsize::new(0),
                allowance: AtomicUsize::new(0),
                order,
            }
        }
    }

    #[inline]
    pub(super) fn slot(&self, index: usize) -> WaiterSlot<'_, T, W> {
        self.slot_or_grow(index).expect("links name slots that exist")
    }

    #[inline]
    fn slot_or_grow(&self, index: usize) -> Option<WaiterSlot<'_, T, W>> {
        // SAFETY: the words and the cells have the same index.
        Some(unsafe { WaiterSlot::new(index, self.words.get(index)?, self.cells.get(index)?) })
    }

    /// The waiter to match next.
    #[inline]
    pub(super) fn first(&self) -> Option<ListedWaiter<'_, T, W>> {
        self.front().1
    }

    #[inline]
    fn front(&self) -> (Cursor<'_>, Option<ListedWaiter<'_, T, W>>) {
        loop {
            let mut head = Cursor::at(&self.head);
            if let Ok(waiter) = self.waiter_at(&mut head, &mut 0) {
                return (head, waiter);
            }
        }
    }

    /// Unlinks and counts dead slots, until the cursor names a waiter or there is none.
    #[inline]
    fn waiter_at<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        unlinked: &mut usize,
    ) -> Result<Option<ListedWaiter<'a, T, W>>, Stale> {
        while cursor.seen.index() != NONE {
            let slot = self.slot(cursor.seen.index());
            // The state is read before the link. So if the slot appears dead and last in the list,
            // both were true at one moment.
            let state = slot.state();
            let next = slot.next().load();
            let tail = self.order.is_fair().then(|| Cursor::at(&self.tail));
            if !cursor.is_current() {
                return Err(Stale);
            }
            if !next.is_frozen() {
                if state.is_waiting() {
                    return Ok(Some(ListedWaiter { slot, state, next }));
                }
                match tail {
                    Some(_) if next.index() == NONE => break,
                    Some(tail) if tail.seen.index() == slot.index => _ = tail.swing(next.index()),
                    _ => {}
                }
                if !slot.next().replace(next, next.frozen()) {
                    continue;
                }
            }
            *cursor = cursor.swing(next.index()).ok_or(Stale)?;
            *unlinked += 1;
            // SAFETY: the list touches no cell.
            unsafe { self.release(slot, Holder::List) };
        }
        Ok(None)
    }

    /// Links an opened slot, unless the waiters are of the other kind.
    #[inline]
    pub(super) fn insert(&self, slot: WaiterSlot<'_, T, W>, gives: bool) -> bool {
        loop {
            // `gap` is the link that will name our slot. It is read no later than the first waiter.
            // If it is unchanged at our CAS, no waiter has come since, so all waiters are of our
            // kind.
            let back = self.order.is_fair().then(|| self.back());
            let (head, first) = self.front();
            if first.is_some_and(|waiter| waiter.state.gives() != gives) {
                return false;
            }
            let gap = back.map_or(head, |(_, gap)| gap);
            slot.next().prepare(gap.seen.index());
            if gap.swing(slot.index).is_some() {
                if let Some((tail, _)) = back {
                    tail.swing(slot.index);
                }
                return true;
            }
        }
    }

    /// A queue's tail, and the link of its last slot.
    #[inline]
    fn back(&self) -> (Cursor<'_>, Cursor<'_>) {
        loop {
            let tail = Cursor::at(&self.tail);
            let last = Cursor::at(match tail.seen.index() {
                NONE => &self.head,
                index => self.slot(index).next(),
            });
            if last.seen.index() != NONE {
                tail.swing(last.seen.index());
            } else if tail.is_current() {
                return (tail, last);
            }
        }
    }

    /// Unlinks every dead slot. Returns how many waiters it passed and how many slots it unlinked.
    pub(super) fn sweep(&self) -> (usize, usize) {
        let (mut cursor, mut waiters, mut unlinked) = (Cursor::at(&self.head), 0, 0);
        loop {
            match self.waiter_at(&mut cursor, &mut unlinked) {
                Ok(Some(ListedWaiter { slot, next, .. })) => {
                    cursor = Cursor { link: slot.next(), seen: next };
                    waiters += 1;
                }
                Ok(None) => return (waiters, unlinked),
                Err(Stale) => (cursor, waiters) = (Cursor::at(&self.head), 0),
            }
        }
    }

    /// A slot that the caller now owns.
    ///
    /// # Errors
    ///
    /// `TooManyWaiters` if all are held and the table cannot grow, at a moment when the caller
    /// `must_wait`. `NoPartner` if it finds that it need not.
    #[inline]
    pub(super) fn allocate(
        &self,
        must_wait: impl Fn() -> bool,
    ) -> Result<WaiterSlot<'_, T, W>, Refusal> {
        loop {
            let free = Cursor::at(&self.free);
            let slot = if free.seen.index() == NONE {
                if !must_wait() {
                    return Err(Refusal::NoPartner);
                }
                match self.unused(free) {
                    Ok(slot) => slot.ok_or(Refusal::TooManyWaiters)?,
                    Err(Stale) => continue,
                }
            } else {
                let slot = self.slot(free.seen.index());
                match free.swing(slot.next().load().index()) {
                    Some(_) => slot,
                    None => continue,
                }
            };
            // `acquire` fails only after a tag has wrapped. Even then, two callers never own one
            // slot.
            if slot.acquire() {
                return Ok(slot);
            }
        }
    }

    /// Takes a slot that has never been used. It may sweep first, and returns `Stale` if `free`,
    /// which was empty, has then changed.
    #[cold]
    fn unused(&self, free: Cursor<'_>) -> Result<Option<WaiterSlot<'_, T, W>>, Stale> {
        let used = self.used.load(Relaxed);
        let is_at_limit = used == SPARE + N || used == LAST_INDEX;
        if is_at_limit || used >= self.allowance.load(Relaxed) {
            let (waiters, unlinked) = self.sweep();
            self.allowance.store((used + waiters).saturating_sub(unlinked), Relaxed);
            if !free.is_current() {
                return Err(Stale);
            }
        }
        let index = used + 1;
        if index > LAST_INDEX || self.slot_or_grow(index).is_none() {
            return Ok(None);
        }
        match self.used.compare_exchange(used, index, Relaxed, Relaxed) {
            Ok(_) => Ok(Some(self.slot(index))),
            Err(_) => Err(Stale),
        }
    }

    /// Releases `holder`'s hold on a slot. The last holder pushes the slot on the free stack.
    ///
    /// # Safety
    ///
    /// As for [`WaiterSlot::release`].
    #[inline]
    pub(super) unsafe fn release(&self, slot: WaiterSlot<'_, T, W>, holder: Holder) {
        // SAFETY: the caller's promise.
        if unsafe { slot.release(holder) } {
            loop {
                let free = Cursor::at(&self.free);
                slot.next().prepare(free.seen.index());
                if free.swing(slot.index).is_some() {
                    return;
                }
            }
        }
    }

    /// Ends the owner's wait, and releases its slot.
    ///
    /// # Safety
    ///
    /// The caller owns the opened slot, and uses it no more.
    #[inline]
    pub(super) unsafe fn leave(&self, slot: WaiterSlot<'_, T, W>) -> ExchangeResult<T> {
        // SAFETY: the caller's promise.
        let (result, item, _waker) = unsafe { slot.finish() };
        // SAFETY: the caller's promise.
        unsafe { self.release(slot, Holder::Owner) };
        (result, item)
    }

    pub(super) fn slots_used(&self) -> usize {
        self.used.load(Relaxed)
    }
}
