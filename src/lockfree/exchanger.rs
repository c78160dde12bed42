//! [`Exchanger`]: where one spinning giver and one spinning taker can meet, in front of a dual list.
//!
//! This is *elimination* (Shavit and Touitou, 1995; Scherer, Lea and Scott, 2005). A match in the list
//! takes about ten atomic operations on several cache lines, and a match here takes three on one.
//!
//! The exchanger has one slot for a giver and one for a taker. A caller *posts* itself in its slot,
//! spins, and then withdraws unless it has been matched. It never sleeps here, so nothing is woken.
//!
//! ```text
//!                          giver         giver            taker           taker
//!   giver's slot:  VACANT ───────▶ BUSY ───────▶ POSTED ─────────▶ BUSY ─────────▶ VACANT
//!                                                        or giver        or giver
//!
//!                          taker           giver            giver           taker
//!   taker's slot:  VACANT ───────▶ POSTED ───────▶ CLAIMED ───────▶ FILLED ───────▶ VACANT
//!                    ▲               │ taker          │ taker
//!                    ├───────────────┘                ▼
//!                    └──────────── giver ──────── WITHDRAWN
//! ```
//!
//! - **Invariants.** The giver's cell belongs to the thread that made its slot `BUSY`, and is full in
//!   `POSTED`. The taker's cell belongs to the claiming giver in `CLAIMED` and `WITHDRAWN`, and to the
//!   taker in `FILLED`. Both are empty whenever no call is in progress. A `keeps_waiting` must not
//!   unwind: its caller would stay posted, and could be matched.
//! - **Linearization.** A match takes effect at a taker's CAS out of `POSTED`, or at a giver's CAS to
//!   `FILLED`. A caller that withdraws has had no effect, as if it had not arrived yet. So a queue may
//!   ignore a posted caller, and needs no ordering between the exchanger and its list. Both
//!   callers have seen the queue open, so a match that follows a `close` counts as just before it.
//! - **Reclamation.** The cells live as long as the exchanger.
//! - **Wrap.** The rest of the giver's word counts its matches, which tells a giver that it was matched
//!   even if another has posted since. A giver that stalls for a whole multiple of `2^(Wide::BITS - 2)`
//!   matches can withdraw another's item. That cannot corrupt memory, or duplicate an item.
//! - **Progress.** Every step is wait-free. A stopped caller keeps others out of its slot, and they use
//!   the list.

use super::storage::ItemCell;
use crate::sync::prefetch::{self, Intent};
use crate::sync::{AcqRel, Acquire, AtomicWide, Relaxed, Release, Wide};

const PHASE: Wide = 0b11;
const VACANT: Wide = 0;
const POSTED: Wide = 1;
const BUSY: Wide = 2;
const ONE_MATCH: Wide = PHASE + 1;

const CLAIMED: Wide = 2;
const FILLED: Wide = 3;
const WITHDRAWN: Wide = 4;

/// A meeting point for two threads that are both running.
#[repr(C)]
pub struct Exchanger<T> {
    giver: AtomicWide,
    taker: AtomicWide,
    givers_item: ItemCell<T>,
    takers_item: ItemCell<T>,
}

opaque_debug!(Exchanger<T> where [T]);

impl<T> Default for Exchanger<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Exchanger<T> {
    const_fn! {
        /// An exchanger in which nobody waits, as all-zero bytes.
        pub const fn new() -> Self {
            Self {
                giver: AtomicWide::new(VACANT),
                taker: AtomicWide::new(VACANT),
                givers_item: ItemCell::new(),
                takers_item: ItemCell::new(),
            }
        }
    }

    /// Takes the last match off the count, as if the count had wrapped. The giver's slot must be vacant.
    #[cfg(corepool_sim)]
    pub fn complete_wrap(&self) {
        self.giver.fetch_sub(ONE_MATCH, Relaxed);
    }

    #[inline]
    fn has_taker(&self) -> bool {
        self.taker.load(Relaxed) == POSTED
    }

    /// Reads `word` after a pause. The caller writes here as soon as it is matched, so this asks for
    /// all the cache lines at once, and for writing. Reading first would move each of them twice.
    #[inline]
    fn watch(&self, word: &AtomicWide) -> Wide {
        prefetch::start(core::slice::from_ref(self), Intent::Write);
        // Acquire: pairs with the CAS in `poll`. What a taker did before its call then happens before
        // the giver returns, as after a match in the list.
        word.load(Acquire)
    }

    /// Hands `item` to a posted taker, and returns whether there was one. Otherwise the item stays.
    #[inline]
    pub fn offer(&self, item: &mut Option<T>) -> bool {
        assert!(item.is_some(), "there is no item to give");
        // Acquire: pairs with the first CAS in `take`, and through it with the stores of `VACANT`, which
        // follow the cell's last use.
        if !self.has_taker()
            || self.taker.compare_exchange(POSTED, CLAIMED, Acquire, Relaxed).is_err()
        {
            return false;
        }
        // SAFETY: the slot is `CLAIMED` or `WITHDRAWN`, and we claimed it.
        unsafe { self.takers_item.put_from(item) };
        // Release: publishes the item to the `fetch_update` in `take`.
        if self.taker.compare_exchange(CLAIMED, FILLED, Release, Relaxed).is_ok() {
            return true;
        }
        // SAFETY: the slot is `WITHDRAWN`, so the cell that we have filled is still ours.
        unsafe { self.takers_item.take_into(item) };
        // Release: pairs with the next giver's first CAS above.
        self.taker.store(VACANT, Release);
        false
    }

    /// Takes the item of a posted giver.
    #[inline]
    pub fn poll(&self) -> Option<T> {
        // Relaxed: a guess, which the CAS confirms.
        let seen = Some(self.giver.load(Relaxed)).filter(|seen| seen & PHASE == POSTED)?;
        let vacant = (seen - POSTED).wrapping_add(ONE_MATCH);
        // AcqRel: pairs with the store of `POSTED` in `put`, for the item, and with the load in `watch`.
        self.giver.compare_exchange(seen, vacant + BUSY, AcqRel, Relaxed).ok()?;
        // SAFETY: we have moved the slot from `POSTED` to `BUSY`.
        let item = unsafe { self.givers_item.take() };
        // Release: pairs with the next giver's first CAS in `put`.
        self.giver.store(vacant, Release);
        Some(item)
    }

    /// Posts `item` for as long as `keeps_waiting`, which may pause, returns true. Returns whether a
    /// taker has it. Otherwise the item stays, also if the slot was in use.
    #[inline]
    pub fn put(&self, item: &mut Option<T>, mut keeps_waiting: impl FnMut() -> bool) -> bool {
        assert!(item.is_some(), "there is no item to give");
        // Relaxed: a guess, which the CAS confirms.
        let vacant = self.giver.load(Relaxed) & !PHASE;
        // Acquire: pairs with the stores of `VACANT`, which follow the cell's last use.
        if self.giver.compare_exchange(vacant, vacant + BUSY, Acquire, Relaxed).is_err() {
            return false;
        }
        // SAFETY: we have made the slot `BUSY`.
        unsafe { self.givers_item.put_from(item) };
        let posted = vacant + POSTED;
        // Release: publishes the item to the CAS in `poll`.
        self.giver.store(posted, Release);
        // If a taker has posted at the same moment, it is the giver that withdraws and matches.
        while !self.has_taker() && keeps_waiting() {
            if self.watch(&self.giver) != posted {
                return true;
            }
        }
        // Acquire, on failure: as in `watch`. On success the item is our own, unless the count has
        // wrapped. It then pairs with another giver's store above.
        if self.giver.compare_exchange(posted, vacant + BUSY, Acquire, Acquire).is_err() {
            return true;
        }
        // SAFETY: we have moved the slot from `POSTED` to `BUSY`.
        unsafe { self.givers_item.take_into(item) };
        // Release: pairs with the next giver's first CAS.
        self.giver.store(vacant, Release);
        self.offer(item)
    }

    /// Posts the caller for as long as `keeps_waiting`, which may pause, returns true. Returns the item
    /// that came, or `None` if none did or the slot was in use.
    #[inline]
    pub fn take(&self, mut keeps_waiting: impl FnMut() -> bool) -> Option<T> {
        // Release: pairs with the first CAS in `offer`, so that the giver returns after what the
        // caller did before. The CAS also passes on the last store of `VACANT`.
        self.taker.compare_exchange(VACANT, POSTED, Release, Relaxed).ok()?;
        while keeps_waiting() && self.watch(&self.taker) != FILLED {}
        let withdraw = |phase| match phase {
            POSTED => Some(VACANT),
            CLAIMED => Some(WITHDRAWN),
            _ => None,
        };
        // Acquire: pairs with the CAS to `FILLED` in `offer`, for the item.
        self.taker.fetch_update(Relaxed, Acquire, withdraw).err()?;
        // SAFETY: the slot is `FILLED`, and we are its taker.
        let item = unsafe { self.takers_item.take() };
        // Release: pairs with the next giver's first CAS in `offer`.
        self.taker.store(VACANT, Release);
        Some(item)
    }
}
