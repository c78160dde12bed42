//! A [`WaiterSlot`] holds one wait: a state word, a link, a cell for the item and a cell for a waker.
//!
//! The state word has a generation count, one bit for each holder, `LISTENING` (a waker is stored),
//! `GIVES` (the waiter is a giver) and a phase. Each arrow below names who makes that change of
//! phase.
//!
//! ```text
//!            owner            giver              giver
//!   BLANK ─────────▶ WAITING ───────▶ CLAIMED ─────────▶ MATCHED
//!                     │ │ │              │ owner            ▲
//!                     │ │ │ owner        ▼                  │ taker
//!                     │ │ └────────▶ WITHDRAWN              │
//!                     │ └───────────────────────────────────┘
//!                     └────────────▶ CLOSED
//! ```
//!
//! Three parties can hold a slot: its `OWNER`, the `LIST` while it is linked, and one `FULFILLER`,
//! who claims, matches or closes it. The last one to release the slot recycles it.
//!
//! # Who may touch what
//!
//! 1. In `BLANK`, both cells are the owner's.
//! 2. A giver's item goes to the fulfiller that makes the slot `MATCHED`, and otherwise back to the
//!    owner when the slot is `WITHDRAWN` or `CLOSED`.
//! 3. A taker's item cell is the fulfiller's from `CLAIMED` on. `MATCHED` passes it to the owner, and
//!    `WITHDRAWN` leaves it with the fulfiller.
//! 4. The waker cell is the owner's while `LISTENING` is clear. While it is set, the cell goes to
//!    whoever decides the slot, by making it `MATCHED`, `WITHDRAWN` or `CLOSED`.
//!
//! A thread gains each of these rights by a CAS on the state word, so the rules hold whether or not
//! a tag has wrapped. `state` and every successful CAS are `SeqCst`. They pair with each
//! other and with the store in `open`, and so order each cell's accesses as these rules do. Their place
//! in the `SeqCst` order keeps a slot that no longer waits from hiding a later one.

use core::mem::MaybeUninit;

use super::Refusal;
use super::link::TaggedLink;
use crate::lockfree::Vacant;
use crate::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, UnsafeCell};

const PHASE: usize = 0b111;
const BLANK: usize = 0;
const WAITING: usize = 1;
const CLAIMED: usize = 2;
const MATCHED: usize = 3;
const WITHDRAWN: usize = 4;
const CLOSED: usize = 5;

const GIVES: usize = 1 << 3;
const LISTENING: usize = 1 << 4;

const OWNER: usize = 1 << 5;
const LIST: usize = 1 << 6;
const FULFILLER: usize = 1 << 7;
const HOLDERS: usize = OWNER | LIST | FULFILLER;

/// The rest of the word counts the slot's owners.
const GENERATION: usize = 1 << 8;

/// A party that holds a slot.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum Holder {
    Owner = OWNER,
    List = LIST,
    Fulfiller = FULFILLER,
}

/// The state word at one moment.
#[derive(Clone, Copy)]
pub(super) struct WaiterState(usize);

impl WaiterState {
    #[inline]
    pub(super) fn is_waiting(self) -> bool {
        self.0 & PHASE == WAITING
    }

    #[inline]
    pub(super) fn is_decided(self) -> bool {
        self.0 & PHASE >= MATCHED
    }

    #[inline]
    pub(super) fn gives(self) -> bool {
        self.0 & GIVES != 0
    }

    #[inline]
    pub(super) fn is_listening(self) -> bool {
        self.0 & LISTENING != 0
    }

    #[inline]
    fn in_phase(self, phase: usize) -> usize {
        self.0 & !PHASE | phase
    }
}

/// What a fulfiller took from a slot. If `holds_slot` is set, it must still release the slot.
pub(super) struct Fulfillment<R, W> {
    pub(super) result: R,
    pub(super) waker: Option<W>,
    pub(super) holds_slot: bool,
}

/// The atomic words of a slot. They are stored apart from its cells, so that those of the busiest
/// slots share a cache line with the head of the list however large the items are.
pub(super) struct SlotWords {
    next: TaggedLink,
    state: AtomicUsize,
}

impl SlotWords {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { next: TaggedLink::new(), state: AtomicUsize::new(BLANK) }
        }
    }
}

impl Vacant for SlotWords {
    fn vacant() -> Self {
        Self::new()
    }
}

pub(super) struct SlotCells<T, W> {
    waker: UnsafeCell<MaybeUninit<W>>,
    item: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the rules above give each cell to one thread at a time.
unsafe impl<T: Send, W: Send> Sync for SlotCells<T, W> {}

impl<T, W> SlotCells<T, W> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                waker: UnsafeCell::new(MaybeUninit::uninit()),
                item: UnsafeCell::new(MaybeUninit::uninit()),
            }
        }
    }
}

impl<T, W> Vacant for SlotCells<T, W> {
    fn vacant() -> Self {
        Self::new()
    }
}

pub(super) struct WaiterSlot<'a, T, W> {
    pub(super) index: usize,
    words: &'a SlotWords,
    cells: &'a SlotCells<T, W>,
}

impl<T, W> Clone for WaiterSlot<'_, T, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, W> Copy for WaiterSlot<'_, T, W> {}

impl<'a, T, W> WaiterSlot<'a, T, W> {
    /// # Safety
    ///
    /// These cells are only ever paired with these words.
    #[inline]
    pub(super) unsafe fn new(
        index: usize,
        words: &'a SlotWords,
        cells: &'a SlotCells<T, W>,
    ) -> Self {
        Self { index, words, cells }
    }

    #[inline]
    pub(super) fn next(&self) -> &'a TaggedLink {
        &self.words.next
    }

    #[inline]
    pub(super) fn state(&self) -> WaiterState {
        // SeqCst: pairs with `update`. If weaker, an owner could see `MATCHED` and read its item
        // before the giver's write.
        WaiterState(self.words.state.load(SeqCst))
    }

    /// Retries a CAS to the result of `change`, until it succeeds or `change` returns `None`.
    /// Returns the state that `change` was given last.
    #[inline]
    fn update(
        &self,
        change: impl Fn(WaiterState) -> Option<usize>,
    ) -> Result<WaiterState, WaiterState> {
        let mut seen = self.state();
        while let Some(new) = change(seen) {
            // SeqCst and Acquire: pair with this CAS in other threads, and with the store in
            // `open`. If weaker, a CAS could win on a later value that equals `seen`, as after a
            // new waker, and read that cell too early.
            match self.words.state.compare_exchange(seen.0, new, SeqCst, Acquire) {
                Ok(_) => return Ok(seen),
                Err(now) => seen = WaiterState(now),
            }
        }
        Err(seen)
    }

    /// Makes the caller the owner of a slot that nobody holds.
    #[inline]
    pub(super) fn acquire(&self) -> bool {
        self.update(|state| {
            let generation = (state.0 & !(GENERATION - 1)).wrapping_sub(GENERATION);
            (state.0 & HOLDERS == 0).then_some(generation | BLANK | OWNER)
        })
        .is_ok()
    }

    /// Clears `holder`'s bit, and says whether the caller must recycle it.
    ///
    /// # Safety
    ///
    /// If `holder` is `Owner` or `Fulfiller`, the caller is that holder, and does not touch the
    /// cells again.
    #[inline]
    pub(super) unsafe fn release(&self, holder: Holder) -> bool {
        let bit = holder as usize;
        self.update(|state| Some(state.0 & !bit)).is_ok_and(|state| state.0 & HOLDERS == bit)
    }

    /// Starts a wait to give `item`, or with `None` to take one.
    ///
    /// # Safety
    ///
    /// The caller has just [acquired](Self::acquire) the slot.
    #[inline]
    pub(super) unsafe fn open(&self, item: &mut Option<T>) {
        // Relaxed: we wrote it last, and nobody changes a blank slot.
        let mut state = self.words.state.load(Relaxed) | WAITING | LIST;
        if item.is_some() {
            // SAFETY: rule 1.
            unsafe { self.write_item(item) };
            state |= GIVES;
        }
        // Release: pairs with `update`. If weaker, a fulfiller whose tag has wrapped could win this
        // state without having come through the link, and read the item too early.
        self.words.state.store(state, Release);
    }

    /// Moves the wait that was `seen` to `phase`, as its fulfiller.
    #[inline]
    fn begin_fulfillment(&self, seen: WaiterState, phase: usize) -> Option<WaiterState> {
        self.update(|state| {
            let is_same_wait = state.is_waiting() && state.0 | LISTENING == seen.0 | LISTENING;
            is_same_wait.then_some(state.in_phase(phase) | FULFILLER)
        })
        .ok()
    }

    /// Takes the item of the giver that was `seen`, if it still waits.
    #[inline]
    pub(super) fn take(&self, seen: WaiterState) -> Option<Fulfillment<T, W>> {
        assert!(seen.gives());
        let before = self.begin_fulfillment(seen, MATCHED)?;
        // SAFETY: rules 2 and 4.
        let (result, waker) = unsafe { (self.read_item(), self.read_waker(before)) };
        Some(Fulfillment { result, waker, holds_slot: true })
    }

    /// Hands `item` to the taker that was `seen`. It stays in `item` if the taker no longer waits.
    #[inline]
    pub(super) fn give(&self, seen: WaiterState, item: &mut Option<T>) -> Fulfillment<(), W> {
        assert!(!seen.gives() && item.is_some());
        if self.begin_fulfillment(seen, CLAIMED).is_none() {
            return Fulfillment { result: (), waker: None, holds_slot: false };
        }
        // SAFETY: rule 3.
        unsafe { self.write_item(item) };
        // If there is no waker to read, the same CAS releases our hold. The owner still holds the
        // slot, so we need not recycle it.
        let matched = self.update(|state| {
            let done = if state.is_listening() { 0 } else { FULFILLER };
            (!state.is_decided()).then_some(state.in_phase(MATCHED) & !done)
        });
        match matched {
            Ok(before) => {
                // SAFETY: rule 4.
                let waker = unsafe { self.read_waker(before) };
                Fulfillment { result: (), waker, holds_slot: before.is_listening() }
            }
            Err(_) => {
                // SAFETY: rule 3.
                *item = Some(unsafe { self.read_item() });
                Fulfillment { result: (), waker: None, holds_slot: true }
            }
        }
    }

    /// Ends the wait that was `seen` because the list is closed, if it still waits.
    pub(super) fn close(&self, seen: WaiterState) -> Option<Fulfillment<(), W>> {
        let before = self.begin_fulfillment(seen, CLOSED)?;
        // SAFETY: rule 4.
        let waker = unsafe { self.read_waker(before) };
        Some(Fulfillment { result: (), waker, holds_slot: true })
    }

    /// Leaves `waker` for whoever decides the slot, and returns the one that is not needed: the
    /// one it replaces, or itself.
    ///
    /// # Safety
    ///
    /// The caller is the owner, and has [opened](Self::open) the slot.
    pub(super) unsafe fn listen(&self, waker: W) -> [Option<W>; 2] {
        let cleared = self.update(|state| {
            (!state.is_decided() && state.is_listening()).then_some(state.0 & !LISTENING)
        });
        let replaced = match cleared {
            // SAFETY: rule 4: we cleared `LISTENING`.
            Ok(before) => unsafe { self.read_waker(before) },
            Err(state) if state.is_decided() => return [Some(waker), None],
            Err(_) => None,
        };
        // SAFETY: rule 4: `LISTENING` is clear.
        self.cells.waker.with_mut(|cell| unsafe {
            (*cell).write(waker);
        });
        match self.update(|state| (!state.is_decided()).then_some(state.0 | LISTENING)) {
            Ok(_) => [replaced, None],
            // SAFETY: rule 4: `LISTENING` is still clear, and we have just written the cell.
            Err(_) => [replaced, unsafe { self.read_waker(WaiterState(LISTENING)) }],
        }
    }

    /// Ends the owner's wait. Returns how it ended, with the item and waker that the owner now has.
    ///
    /// # Safety
    ///
    /// The caller is the owner, has [opened](Self::open) the slot, and calls this once.
    #[inline]
    pub(super) unsafe fn finish(&self) -> (Result<(), Refusal>, Option<T>, Option<W>) {
        let withdrawn =
            self.update(|state| (!state.is_decided()).then_some(state.in_phase(WITHDRAWN)));
        let (state, result, waker) = match withdrawn {
            // SAFETY: rule 4.
            Ok(state) => (state, Err(Refusal::NoPartner), unsafe { self.read_waker(state) }),
            Err(state) if state.0 & PHASE == MATCHED => (state, Ok(()), None),
            Err(state) => (state, Err(Refusal::Closed), None),
        };
        // SAFETY: rule 2 for a giver that was not matched, and rule 3 for a taker that was.
        let item = (state.gives() != result.is_ok()).then(|| unsafe { self.read_item() });
        (result, item, waker)
    }

    /// # Safety
    ///
    /// The item cell is the caller's.
    #[inline]
    unsafe fn write_item(&self, item: &mut Option<T>) {
        self.cells.item.with_mut(|cell| {
            if let Some(item) = item.take() {
                // SAFETY: the caller's promise.
                unsafe { cell.cast::<T>().write(item) };
            }
        });
    }

    /// # Safety
    ///
    /// The item cell is the caller's, and is full.
    #[inline]
    unsafe fn read_item(&self) -> T {
        // SAFETY: the caller's promise.
        self.cells.item.with_mut(|cell| unsafe { (*cell).assume_init_read() })
    }

    /// # Safety
    ///
    /// If `state` is listening, the waker cell is the caller's, and is full.
    #[inline]
    unsafe fn read_waker(&self, state: WaiterState) -> Option<W> {
        // SAFETY: the caller's promise.
        state
            .is_listening()
            .then(|| self.cells.waker.with_mut(|cell| unsafe { (*cell).assume_init_read() }))
    }
}
