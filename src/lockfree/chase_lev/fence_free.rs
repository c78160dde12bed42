//! A Chase-Lev deque whose owner fences only near the oldest item.
//!
//! The owner's fence is most of the cost of a `join`, yet thieves want only the oldest items. So the
//! owner skips the fence for items that lie `MARGIN` or more above `top`, and thieves stay below those
//! items. The margin is from Morrison and Afek (2014). A thief that must go further does not wait for
//! the owner. It uses a *barrier*, which makes every thread of the process pass a fence. That is the
//! asymmetric fence of Dice, Huang and Yang (2001).
//!
//! A push or pop that skips the fence is *fence-free*. The field `fence_free_from` has two states:
//!
//! - *Enabled for `t`*, a value of `top`. Pops from index `t + MARGIN` up are fence-free, and so are
//!   pushes from one index higher.
//! - *Disabled*. The field is far from every index in use, so every call fences. On a platform with
//!   no barrier it is always disabled, and this is the plain deque.
//!
//! # Invariants, beside 1 to 4 of the plain deque
//!
//! 5. A push or pop writes `bottom` and then reads `fence_free_from`, with only a compiler fence in
//!    between. A fence-free call does nothing more.
//! 6. Only the owner enables `fence_free_from`, and only for a value of `top` that it reads both
//!    before and after a fence. Any thread may disable it.
//! 7. A thread that acquires the value `t` from `acked_top` sees the write to `bottom` of every call
//!    that was fence-free while the field was enabled for less than `t`. This is true of each value
//!    that `acked_top` has ever held. The owner may store `t` as it enables the field for `t`. A thief
//!    may store `t` after it has seen `top` at `t`, disabled the field and run the barrier, because
//!    by 6 the field is never again enabled for less than `t`.
//! 8. A thief takes index `i` only if `i < t + MARGIN`, for a `t` that it has acquired from
//!    `acked_top`. A fence-free pop of `i`, or a fence-free push of `i + 1`, needed the field to be
//!    enabled for less than `t`. So by 7 the thief sees that call.
//!
//! By 8 no item is taken twice. Also, a pool need not notify its workers of a fence-free push, if each
//! thief notifies them of the item that it leaves as the oldest.
//!
//! One slot is always free, so a push can write its item first and check for room afterwards. A
//! fence-free pop takes effect at its read of `fence_free_from`. Progress is as for the plain deque,
//! provided that the barrier returns. A thief must not stall within a steal while
//! 2^(`usize::BITS` - 1) items leave the deque.

use super::buffer::Inline;
use super::owner::OwnerRef;
use super::plain::{ChaseLev, Item};
use crate::sync::{Acquire, AtomicBool, AtomicUsize, Relaxed, Release, SeqCst, fence};

/// How many items thieves can take past `acked_top` without a barrier. With a larger margin, more
/// of the owner's calls fence.
const MARGIN: usize = if crate::sync::SHRUNK { 1 } else { 2 };

/// A deque of at most `N - 1` items.
#[repr(C)]
pub(crate) struct FenceFreeDeque<const N: usize> {
    /// The lowest index at which a push is fence-free.
    fence_free_from: AtomicUsize,
    /// A value of `top` that the owner is known to respect, as invariant 7 defines.
    acked_top: AtomicUsize,
    /// Whether thieves have a barrier, so that the owner may enable `fence_free_from`.
    has_barrier: AtomicBool,
    fence: AsymmetricFence,
    plain: ChaseLev<Inline<N>>,
}

impl<const N: usize> FenceFreeDeque<N> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self {
                fence_free_from: AtomicUsize::new(0),
                acked_top: AtomicUsize::new(0),
                has_barrier: AtomicBool::new(false),
                fence: AsymmetricFence(#[cfg(corepool_loom)] AtomicUsize::new(0)),
                plain: ChaseLev::starting_at(0, Inline::new()),
            }
        }
    }

    /// Prepares the deque for a new owner, which must call this before its first push.
    ///
    /// # Safety
    ///
    /// The caller is the only owner. `has_barrier` is the same in every call. If it is true, each
    /// `barrier` given to [`steal_if`](Self::steal_if) makes all threads pass a `SeqCst` fence.
    pub(crate) unsafe fn bind(&self, has_barrier: bool) {
        // Relaxed: the first push publishes it.
        self.has_barrier.store(has_barrier, Relaxed);
        self.require_fences(self.plain.next_index());
    }

    /// Disables `fence_free_from`.
    #[inline]
    fn require_fences(&self, index_in_use: usize) {
        // Relaxed: only a thief that runs the barrier relies on this store, and the barrier follows it.
        self.fence_free_from.store(index_in_use.wrapping_add(usize::MAX / 2), Relaxed);
    }

    /// The index of the oldest item, unless the deque is empty.
    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        self.plain.oldest_index()
    }

    /// Removes the oldest item if `wanted` returns `Some` for its index, and returns both values.
    ///
    /// An item past the margin is stolen only if the caller gives a `barrier`.
    #[inline]
    pub(crate) fn steal_if<R>(
        &self,
        barrier: Option<fn()>,
        wanted: impl Fn(usize) -> Option<R>,
    ) -> Option<(Item, R)> {
        loop {
            // Acquire: pairs with the stores to `acked_top` in `finish_push` and below. If weaker, we
            // could rely on the margin and yet read a `bottom` from before a fence-free pop.
            let acked_top = self.acked_top.load(Acquire);
            let candidate = self.plain.peek()?;
            let (index, reason) = (candidate.index, wanted(candidate.index)?);
            // Relaxed: `peek` acquired a push that followed the store in `bind`.
            if index.wrapping_sub(acked_top) < MARGIN || !self.has_barrier.load(Relaxed) {
                if let Some(item) = self.plain.take(&candidate) {
                    // The owner's next push now raises `acked_top`, which saves a later barrier.
                    self.require_fences(index);
                    return Some((item, reason));
                }
            } else {
                let barrier = barrier?;
                self.require_fences(index);
                self.fence.heavy(barrier);
                // This may overwrite a higher value, which is harmless because both satisfy
                // invariant 7.
                // Release: pairs with the load of `acked_top` above, in another thief. If weaker, that
                // thief could rely on this value without seeing what our barrier made visible.
                self.acked_top.store(index, Release);
            }
        }
    }
}

// The cold methods take `self` by value, so that `join` keeps the reference in a register.
impl<const N: usize> OwnerRef<'_, FenceFreeDeque<N>> {
    /// The index that the next push will use.
    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        self.plain.next_index()
    }

    /// Whether a push at `index` is fence-free and leaves a slot free. The caller has just written
    /// `bottom`.
    #[inline(always)]
    fn is_fence_free(&self, index: usize) -> bool {
        self.fence.light();
        // Relaxed: the light fence above pairs with the heavy one in `steal_if`, and orders this load.
        index.wrapping_sub(self.fence_free_from.load(Relaxed)) < N - MARGIN - 2
    }

    /// Adds an item, and returns false if the deque is full.
    ///
    /// Unless the push is fence-free, it makes a `SeqCst` fence and then calls `after_fence`.
    #[inline(always)]
    pub(crate) fn push(self, item: Item, after_fence: impl FnOnce()) -> bool {
        let bottom = self.next_index();
        self.plain.publish(bottom, item);
        self.is_fence_free(bottom) || self.finish_push(after_fence)
    }

    /// Fences after a push, and enables `fence_free_from`. If the push has filled the last slot, it
    /// pops the item again and returns false.
    #[cold]
    #[inline(never)]
    fn finish_push(self, after_fence: impl FnOnce()) -> bool {
        let plain = &self.plain;
        // Acquire: pairs with a thief's CAS in `advance_top`, so the thief has read a slot before we
        // reuse it. If weaker, it could read the next item in that slot, which would be taken twice.
        let top = plain.top.load(Acquire);
        // Release: pairs with the load of `acked_top` in `steal_if`. If weaker, a thief could rely on
        // the new margin without seeing an earlier fence-free pop, and take the popped item.
        self.acked_top.store(top, Release);
        // Relaxed: only an owner writes `has_barrier`. The fence below orders the store here before
        // the second load of `top`.
        let has_barrier = self.has_barrier.load(Relaxed);
        if has_barrier {
            self.fence_free_from.store(top.wrapping_add(MARGIN + 1), Relaxed);
        }
        // SeqCst: pairs with the fence in `peek`. Either we see that `top` has moved, or a thief that
        // disables `fence_free_from` for a higher `top` does so after our store. `after_fence` relies
        // on this fence too.
        fence(SeqCst);
        if !has_barrier || plain.top.load(Relaxed) != top {
            self.require_fences(top);
        }
        // If this pop fails, thieves have emptied the deque, and so the new item was accepted.
        let fits = self.next_index().wrapping_sub(top) < N || !plain.finish_pop(plain.begin_pop());
        after_fence();
        fits
    }

    /// Removes the newest item, and returns whether there was one. The owner knows which item it is.
    #[inline(always)]
    pub(crate) fn pop(self) -> bool {
        self.is_fence_free(self.plain.begin_pop().wrapping_add(1)) || self.finish_pop_with_fence()
    }

    #[cold]
    #[inline(never)]
    fn finish_pop_with_fence(self) -> bool {
        self.plain.finish_pop(self.next_index())
    }
}

/// A pair of fences that order like two `SeqCst` fences. The `light` side costs nothing at run time,
/// because the `heavy` side runs the barrier.
///
/// Rust's memory model has no such fence. Under loom both sides update one word. That gives the same
/// order, and gives no order to a thief that omits its side.
struct AsymmetricFence(#[cfg(corepool_loom)] AtomicUsize);

impl AsymmetricFence {
    #[inline(always)]
    fn light(&self) {
        // AcqRel: pairs with the same update on the other side of the fence.
        #[cfg(corepool_loom)]
        self.0.fetch_add(1, crate::sync::AcqRel);
        core::sync::atomic::compiler_fence(crate::sync::SeqCst);
    }

    #[cold]
    fn heavy(&self, barrier: fn()) {
        self.light();
        barrier();
        core::sync::atomic::compiler_fence(crate::sync::SeqCst);
    }
}
