//! The work-stealing deque of Chase and Lev (2005), with the orderings of Lê, Pop, Cohen and Zappa
//! Nardelli (2013).
//!
//! The items are those from index `top` up to `bottom`. One owner pushes and pops at `bottom`, and
//! any number of thieves take from `top`. An item is a pointer in an atomic slot, so a thief that
//! reads a slot too late has no data race: it loses its CAS and never follows the pointer.
//!
//! # Invariants
//!
//! 1. `top` only rises, by a CAS, and the winner of that CAS owns the item at the old `top`.
//! 2. Only the owner writes `bottom` and the slots, and it never overwrites an item.
//! 3. A pop lowers `bottom`, fences and reads `top`. A thief reads `top`, fences and reads `bottom`.
//!    So either the thief sees that the item is gone, or the owner sees `top` at that item and
//!    competes for it with a CAS. An owner that sees this beforehand skips the fence.
//! 4. By 1 and 3, a thief whose CAS succeeds knows that its item was in the deque for the whole time
//!    since it sighted it. The CAS thus also confirms whatever the thief has read in between:
//!    an owner that finds the item gone acquires that CAS, before it changes what the thief read.
//!
//! # Linearization
//!
//! A push takes effect at its store to `bottom`, a steal and a pop of the last item at their CAS,
//! and any other pop at its fence. A call that finds nothing does so at its second load.
//!
//! # Reclamation, wrapping and progress
//!
//! A buffer that has been outgrown is kept until the deque is dropped, since a thief may still read
//! it. Indices wrap. A thief is misled only if it stalls between sighting and CAS while exactly a
//! multiple of 2^`usize::BITS` items leave at `top`. Push and pop are wait-free, apart from the
//! allocator. A steal is lock-free: its CAS fails only if another call took that item.

mod buffer;
mod fence_free;

use core::ptr::NonNull;

#[cfg(feature = "alloc")]
pub(crate) use buffer::Growing;
pub(crate) use buffer::{Buffer, Fixed};
pub(crate) use fence_free::FenceFreeDeque;

use crate::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, fence};

pub(crate) type Item = NonNull<()>;

/// The oldest item as a thief saw it. The thief may not follow the pointer until it has taken it.
#[derive(Clone, Copy)]
pub(crate) struct StealCandidate {
    pub(crate) index: usize,
    item: *mut (),
}

#[repr(C)]
pub(crate) struct ChaseLev<B> {
    top: AtomicUsize,
    bottom: AtomicUsize,
    buffer: B,
}

/// How many items lie from `top` to `bottom`. A pop of an empty deque makes it -1 for a moment.
#[inline(always)]
fn distance(top: usize, bottom: usize) -> isize {
    bottom.wrapping_sub(top).cast_signed()
}

impl<B: Buffer> ChaseLev<B> {
    const_fn! {
        pub(crate) const fn new(buffer: B) -> Self {
            Self::starting_at(0, buffer)
        }
    }

    const_fn! {
        pub(crate) const fn starting_at(index: usize, buffer: B) -> Self {
            Self { top: AtomicUsize::new(index), bottom: AtomicUsize::new(index), buffer }
        }
    }

    /// The index that the next push will use. Only the owner gets an exact answer.
    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        // Relaxed: the owner reads its own store.
        self.bottom.load(Relaxed)
    }

    /// The index of the oldest item, unless the deque is empty.
    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        // SeqCst: for callers that look here after saying that they sleep, or after a steal. If
        // weaker, a thief could miss a push that followed its steal, and announce nothing.
        let top = self.top.load(SeqCst);
        (distance(top, self.bottom.load(SeqCst)) > 0).then_some(top)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.oldest_index().is_none()
    }

    /// An estimate while others use the deque.
    pub(crate) fn len(&self) -> usize {
        // Acquire: keeps the loads in order, so that steals can only make the answer too small. If
        // weaker, a new `bottom` could meet an old `top`, and give a length that never was.
        let bottom = self.bottom.load(Acquire);
        distance(self.top.load(Relaxed), bottom).max(0).cast_unsigned()
    }

    /// Adds an item, unless the buffer is full and cannot grow.
    ///
    /// # Safety
    ///
    /// The caller is the owner: its calls to `push`, `pop` and `is_newest` never overlap.
    #[inline]
    pub(crate) unsafe fn push(&self, item: Item) -> bool {
        let bottom = self.next_index();
        // Acquire: pairs with the CAS in `take`, so a thief has read a slot before we reuse it. If
        // weaker, the thief's read could see the next item in that slot, and take that one twice.
        let top = self.top.load(Acquire);
        // SAFETY: the caller is the owner.
        let has_room = unsafe { self.buffer.make_room(top, bottom) };
        if has_room {
            self.publish(bottom, item);
        }
        has_room
    }

    #[inline(always)]
    fn publish(&self, bottom: usize, item: Item) {
        // Relaxed: published by the store below.
        self.buffer.slot(bottom).store(item.as_ptr(), Relaxed);
        // Release: pairs with the load in `peek`, and publishes the slot and what it points to.
        self.bottom.store(bottom.wrapping_add(1), Release);
    }

    /// Whether a pop would give `item`, unless a thief is quicker.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) unsafe fn is_newest(&self, item: Item) -> bool {
        let newest = self.next_index().wrapping_sub(1);
        // Relaxed: the owner reads its own store.
        !self.is_empty() && self.buffer.slot(newest).load(Relaxed) == item.as_ptr()
    }

    /// Removes the newest item.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline]
    pub(crate) unsafe fn pop(&self) -> Option<Item> {
        // `top` only rises, so a deque that looks empty to its owner is.
        // Acquire: invariant 4. If weaker, the last thief could have read what the owner writes next.
        if self.top.load(Acquire) == self.next_index() {
            return None;
        }
        let newest = self.begin_pop();
        // Relaxed: the owner reads its own store.
        self.finish_pop(newest).then(|| NonNull::new(self.buffer.slot(newest).load(Relaxed)))?
    }

    /// The first half of a pop: hides the newest item, and returns its index.
    #[inline(always)]
    fn begin_pop(&self) -> usize {
        let newest = self.next_index().wrapping_sub(1);
        // Release: a thief that reads this value in `peek` must see the older items too. If
        // weaker, it could take an item whose slot or contents it does not see yet.
        self.bottom.store(newest, Release);
        newest
    }

    /// The second half of a pop: whether the hidden item is the owner's.
    #[inline]
    fn finish_pop(&self, newest: usize) -> bool {
        // `top` only rises, so if no older item is left the CAS below decides alone.
        // Acquire: invariant 4. If weaker, a thief could have read what the owner writes next.
        let mut older_items = distance(self.top.load(Acquire), newest);
        if older_items > 0 {
            // SeqCst: invariant 3. Pairs with the fence in `peek`.
            fence(SeqCst);
            // Acquire: as above. If weaker, the same could happen.
            older_items = distance(self.top.load(Acquire), newest);
        }
        if older_items > 0 {
            return true;
        }
        let is_ours = older_items == 0 && self.advance_top(newest);
        // Release: a thief with a stale `top` may read this in `peek`, and then needs the buffer.
        // Redundant after the fence above, and kept because ThreadSanitizer ignores fences.
        self.bottom.store(newest.wrapping_add(1), Release);
        is_ours
    }

    #[inline]
    fn advance_top(&self, top: usize) -> bool {
        // SeqCst: in one order with the fences of invariant 3, and releases the slot to `push`. If
        // weaker, a pop could miss a steal that a second thief has seen, and take that one's item.
        // Acquire: invariant 4. If weaker, the winner could have read what a losing owner writes next.
        self.top.compare_exchange(top, top.wrapping_add(1), SeqCst, Acquire).is_ok()
    }

    /// The first half of a steal.
    #[inline]
    pub(crate) fn peek(&self) -> Option<StealCandidate> {
        // Looking first spares the fence when there is nothing to steal.
        let index = self.oldest_index()?;
        // SeqCst: invariant 3. Pairs with the fence in `finish_pop`.
        fence(SeqCst);
        // Acquire: pairs with the stores in `publish` and `begin_pop`. If weaker, we could
        // take an item that was pushed after our first look, and not see its contents.
        let is_there = distance(index, self.bottom.load(Acquire)) > 0;
        // Relaxed: the load of `bottom` made the slot visible, and the CAS confirms it.
        is_there.then(|| StealCandidate { index, item: self.buffer.slot(index).load(Relaxed) })
    }

    /// The second half of a steal. It fails if somebody else has taken the item.
    #[inline]
    pub(crate) fn take(&self, candidate: StealCandidate) -> Option<Item> {
        self.advance_top(candidate.index).then(|| NonNull::new(candidate.item))?
    }

    /// Removes the oldest item.
    #[inline]
    pub(crate) fn steal(&self) -> Option<Item> {
        self.steal_if(|| true)
    }

    /// Removes the oldest item if `is_wanted`, which is asked while that item is in the deque.
    #[inline]
    pub(crate) fn steal_if(&self, is_wanted: impl Fn() -> bool) -> Option<Item> {
        loop {
            let candidate = self.peek().filter(|_| is_wanted())?;
            if let Some(item) = self.take(candidate) {
                return Some(item);
            }
        }
    }
}
