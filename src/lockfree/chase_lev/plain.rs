//! The work-stealing deque of Chase and Lev (2005), with the orderings of Lê, Pop, Cohen and Zappa
//! Nardelli (2013).
//!
//! A [`ChaseLev`] holds the items from index `top` up to, but not including, index `bottom`. One
//! thread, the *owner*, pushes and pops at `bottom` through an [`OwnerRef`]. Any number of *thieves*
//! steal at `top`. A steal has two steps: `peek` reads a [`StealCandidate`], and `take` claims it.
//!
//! An item is a pointer in an atomic slot. A thief that reads a slot too late therefore has no data
//! race: its CAS on `top` fails, and it never dereferences the pointer.
//!
//! # Invariants
//!
//! 1. `top` only rises, by a CAS. The winner of that CAS owns the item at the old `top`.
//! 2. Only the owner writes `bottom` and the slots, and it never overwrites an item.
//! 3. A pop lowers `bottom`, fences and reads `top`. A thief reads `top`, fences and reads `bottom`.
//!    So either the thief sees that the item is gone, or the owner sees `top` at that item and
//!    competes for it with a CAS. An owner that sees this before its fence skips the fence.
//! 4. By 1 and 3, if a thief's CAS succeeds, its item was in the deque for the whole time since
//!    `peek`. So the CAS also confirms whatever the thief has read about the item in between. An
//!    owner that finds the item gone acquires that CAS before it changes what the thief has read.
//!
//! # Linearization
//!
//! A push takes effect at its store to `bottom`. A steal, and a pop of the last item, take effect at
//! their CAS, and any other pop at its fence. A call that finds nothing does so at its second load.
//!
//! # Reclamation, wrapping and progress
//!
//! An array that a larger one has replaced is kept until the deque is dropped, since a thief may
//! still read it. Indices wrap. A thief takes a wrong item only if it stalls between `peek` and `take`
//! while exactly a multiple of 2^`Wide::BITS` items leave at `top`. A steal moves `top`, and so does the
//! owner's pop of its last item. Callers outside this module see only the low bits of an index.
//!
//! Push and pop are wait-free, apart
//! from the allocator. A steal is lock-free: its CAS fails only if another call took that item.

use core::ptr::NonNull;

use super::buffer::Buffer;
use super::owner::OwnerRef;
use crate::sync::{Acquire, AtomicWide, Relaxed, Release, SeqCst, Wide, fence, narrow, widen};

pub(crate) type Item = NonNull<()>;

/// The oldest item as a thief saw it. The thief must not dereference it before `take` succeeds.
pub(super) struct StealCandidate {
    pub(super) index: Wide,
    item: *mut (),
}

#[repr(C)]
pub(crate) struct ChaseLev<B> {
    pub(super) top: AtomicWide,
    bottom: AtomicWide,
    buffer: B,
}

/// How many items lie from `top` to `bottom`. A pop of an empty deque makes it -1 for a moment.
#[allow(clippy::unnecessary_cast, reason = "`Wide` is `usize` on some targets")]
#[inline(always)]
fn distance(top: Wide, bottom: Wide) -> isize {
    bottom.wrapping_sub(top).cast_signed().clamp(isize::MIN as _, isize::MAX as _) as isize
}

impl<B: Buffer> ChaseLev<B> {
    const_fn! {
        /// An empty deque whose first item gets `index`. That is 0, except in tests of wrapping.
        pub(crate) const fn starting_at(index: usize, buffer: B) -> Self {
            let index = widen(index.wrapping_neg()).wrapping_neg();
            Self { top: AtomicWide::new(index), bottom: AtomicWide::new(index), buffer }
        }
    }

    /// The index that the next push will use. Only the owner gets an exact answer.
    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        narrow(self.bottom())
    }

    #[inline(always)]
    pub(super) fn bottom(&self) -> Wide {
        // Relaxed: the owner reads its own store.
        self.bottom.load(Relaxed)
    }

    /// The index of the oldest item, unless the deque is empty.
    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        self.top_unless_empty().map(narrow)
    }

    #[inline]
    fn top_unless_empty(&self) -> Option<Wide> {
        // SeqCst: both loads pair with the fence that a pool's worker makes after a push. They serve
        // a caller that has just registered as a sleeper, or has just stolen. If weaker, a thief
        // could miss a push that followed its steal, and notify nobody of that item.
        let top = self.top.load(SeqCst);
        (distance(top, self.bottom.load(SeqCst)) > 0).then_some(top)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.oldest_index().is_none()
    }

    /// The number of items. It is an estimate while other threads use the deque.
    pub(crate) fn len(&self) -> usize {
        // Acquire: pairs with the owner's stores to `bottom`, so the `top` that we load next is at
        // least as new. If weaker, a new `bottom` and an old `top` could give a length that the deque
        // never had.
        let bottom = self.bottom.load(Acquire);
        distance(self.top.load(Relaxed), bottom).max(0).cast_unsigned()
    }

    /// Removes the oldest item.
    #[inline]
    pub(crate) fn steal(&self) -> Option<Item> {
        self.steal_if(|| true)
    }

    /// Removes the oldest item if `is_wanted`, which is called between `peek` and `take`.
    #[inline]
    pub(crate) fn steal_if(&self, is_wanted: impl Fn() -> bool) -> Option<Item> {
        loop {
            if let Some(item) = self.take(&self.peek().filter(|_| is_wanted())?) {
                return Some(item);
            }
        }
    }

    /// The first step of a steal: reads the oldest item, and leaves it in the deque.
    #[inline]
    pub(super) fn peek(&self) -> Option<StealCandidate> {
        // This check saves the fence when there is nothing to steal.
        let index = self.top_unless_empty()?;
        // SeqCst: pairs with the fence in `finish_pop`, so we and the owner cannot miss each other.
        fence(SeqCst);
        // Acquire: pairs with the stores to `bottom` in `publish` and `begin_pop`. If weaker, we
        // could take an item that was pushed after the check above, and not see its contents.
        let is_there = distance(index, self.bottom.load(Acquire)) > 0;
        // Relaxed: the load of `bottom` made the slot visible, and the CAS in `take` confirms it.
        is_there.then(|| StealCandidate { index, item: self.buffer.slot(index).load(Relaxed) })
    }

    /// The second step of a steal. It fails if another call has taken the item.
    #[inline]
    pub(super) fn take(&self, candidate: &StealCandidate) -> Option<Item> {
        self.advance_top(candidate.index).then(|| NonNull::new(candidate.item))?
    }

    #[inline]
    fn advance_top(&self, top: Wide) -> bool {
        // SeqCst: orders this CAS with the fences in `peek` and `finish_pop`, and releases the slot to
        // the load of `top` in `push`. If weaker, a pop could miss a steal that a second thief has
        // seen, and take the second thief's item.
        // Acquire: a CAS that fails pairs with the one that won. If weaker, the thief that won could
        // have read what an owner that lost writes next.
        self.top.compare_exchange(top, top.wrapping_add(1), SeqCst, Acquire).is_ok()
    }

    /// Writes `item` at `bottom`, and makes it visible to thieves. Only the owner calls it.
    #[inline(always)]
    pub(super) fn publish(&self, bottom: Wide, item: Item) {
        // Relaxed: the store to `bottom` publishes the slot.
        self.buffer.slot(bottom).store(item.as_ptr(), Relaxed);
        // Release: pairs with the load of `bottom` in `peek`. It publishes the slot and its pointee.
        self.bottom.store(bottom.wrapping_add(1), Release);
    }

    /// The first step of the owner's pop: lowers `bottom`, and returns the newest item's index.
    #[inline(always)]
    pub(super) fn begin_pop(&self) -> Wide {
        let newest = self.bottom().wrapping_sub(1);
        // Release: pairs with the load of `bottom` in `peek`, which must see the older items too. If
        // weaker, a thief could take an item whose slot or contents it does not see yet.
        self.bottom.store(newest, Release);
        newest
    }

    /// The second step of the owner's pop: whether the owner gets the item at `newest`.
    #[inline]
    pub(super) fn finish_pop(&self, newest: Wide) -> bool {
        // `top` only rises. So if no older item is left, the CAS below decides without a fence.
        // Acquire: pairs with a thief's CAS in `advance_top`. If weaker, that thief could have read
        // what the owner writes next.
        let mut older_items = distance(self.top.load(Acquire), newest);
        if older_items > 0 {
            // SeqCst: pairs with the fence in `peek`, so we and a thief cannot miss each other.
            fence(SeqCst);
            // Acquire: pairs with a thief's CAS in `advance_top`. If weaker, that thief could have
            // read what the owner writes next.
            older_items = distance(self.top.load(Acquire), newest);
        }
        if older_items > 0 {
            return true;
        }
        let is_ours = older_items == 0 && self.advance_top(newest);
        // Release: pairs with the load of `bottom` in `peek`, by a thief that has a stale `top` and
        // goes on to read the buffer. Redundant after the fence above, and kept because
        // ThreadSanitizer ignores fences.
        self.bottom.store(newest.wrapping_add(1), Release);
        is_ours
    }
}

impl<B: Buffer> OwnerRef<'_, ChaseLev<B>> {
    /// Adds an item. A buffer that cannot grow must have room for it.
    #[inline]
    pub(crate) fn push(&self, item: Item) {
        let bottom = self.bottom();
        // Acquire: pairs with a thief's CAS in `advance_top`, so the thief has read a slot before we
        // reuse it. If weaker, it could read the next item in that slot, which would be taken twice.
        self.buffer.reserve(self.top.load(Acquire), bottom);
        self.publish(bottom, item);
    }

    /// Removes the newest item.
    #[inline]
    pub(crate) fn pop(&self) -> Option<Item> {
        // `top` only rises, so a deque that seems empty to its owner really is empty.
        // Acquire: pairs with the last thief's CAS in `advance_top`. If weaker, that thief could have
        // read what the owner writes next.
        if self.top.load(Acquire) == self.bottom() {
            return None;
        }
        let newest = self.begin_pop();
        // Relaxed: the owner reads its own store.
        self.finish_pop(newest).then(|| NonNull::new(self.buffer.slot(newest).load(Relaxed)))?
    }

    /// Whether a pop would return `item`, unless a thief takes it first.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn is_newest(&self, item: Item) -> bool {
        let newest = self.bottom().wrapping_sub(1);
        // Relaxed: the owner reads its own store.
        !self.is_empty() && self.buffer.slot(newest).load(Relaxed) == item.as_ptr()
    }
}
