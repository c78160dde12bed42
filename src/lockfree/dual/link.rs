//! A [`TaggedLink`] is an atomic word that names a slot. A [`LinkValue`] is one value of that word.
//!
//! From the high bits down, the word is `tag | FROZEN | index`. The tag changes each time that the
//! link is redirected, so a CAS with an old value fails even if the index is the same again.
//! `FROZEN` means that the slot which contains the link is being removed from the list.

use crate::sync::{AtomicWide, Relaxed, Release, SeqCst, Wide};

/// A narrow word gives as many of its bits to the tag as it can.
const INDEX_BITS: u32 = match Wide::BITS {
    64.. => 23,
    _ if cfg!(feature = "alloc") => 11,
    _ => 7,
};

/// The index that names no slot.
pub(super) const NONE: usize = 0;
pub(super) const LAST_INDEX: usize = (1 << INDEX_BITS) - 1;

const FROZEN: Wide = 1 << INDEX_BITS;
const TAG: Wide = FROZEN << 1;

/// What a [`TaggedLink`] held at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LinkValue(Wide);

impl LinkValue {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize & LAST_INDEX
    }

    /// Whether the link's own slot is leaving the list, or has left.
    #[inline]
    pub(super) fn is_frozen(self) -> bool {
        self.0 & FROZEN != 0
    }

    /// The next value of the link, naming `index`.
    #[inline]
    pub(super) fn redirected(self, index: usize) -> Self {
        // Tags count down from zero, so that every test crosses the wrap at its first step.
        Self((self.0 & !(TAG - 1)).wrapping_sub(TAG) | index as Wide)
    }

    #[inline]
    pub(super) fn frozen(self) -> Self {
        Self(self.0 | FROZEN)
    }
}

pub(super) struct TaggedLink(AtomicWide);

impl TaggedLink {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(AtomicWide::new(0))
        }
    }

    #[inline]
    pub(super) fn load(&self) -> LinkValue {
        // SeqCst: pairs with the CAS in `replace` and the store in `prepare`. It must also follow
        // the caller's own `SeqCst` write, to `is_closed` in `close` or to a pool's count of
        // workers.
        LinkValue(self.0.load(SeqCst))
    }

    /// Changes the link, unless it has changed since `seen`.
    #[inline]
    pub(super) fn replace(&self, seen: LinkValue, new: LinkValue) -> bool {
        // SeqCst: pairs with `load`, and must precede a new waiter's load of `is_closed`.
        self.0.compare_exchange(seen.0, new.0, SeqCst, Relaxed).is_ok()
    }

    /// Sets the link of a slot that only the caller holds.
    #[inline]
    pub(super) fn prepare(&self, index: usize) {
        // Relaxed: nobody else writes it now.
        let next = LinkValue(self.0.load(Relaxed)).redirected(index);
        // Release: a late reader that `load`s this value also sees that the slot left the list. If
        // weaker, it could pair this link with an old view of the list, and follow it into the free
        // slots.
        self.0.store(next.0, Release);
    }
}
