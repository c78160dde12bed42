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
//! The barrier may come and go. The count `phase` is odd from the time that the owner enables
//! `fence_free_from` until the owner *exposes* its items, which lets thieves take all of them without
//! a barrier. A thief whose barrier is refused leaves the item. The owner exposes it in its next push.
//!
//! Many thieves may want the same item. The first says that it runs a barrier for it, and the others
//! wait briefly for that one. They then check everything again, so no invariant depends on this.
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
//! 8. A thief may take index `i` if `i < t + MARGIN`, for a `t` that it has acquired from
//!    `acked_top`. A fence-free pop of `i`, or a fence-free push of `i + 1`, needed the field to be
//!    enabled for less than `t`. So by 7 the thief sees that call.
//! 9. A thief may also take `i` if it reads the same even `phase` before and after its fence. The
//!    first read acquires every earlier fence-free call. The second shows that the owner's next fence
//!    of 6 follows the thief's, so the field is never again enabled for less than `i`.
//!
//! By 8 and 9 no item is taken twice. Also, a pool need not notify its workers of a fence-free push, if
//! each thief notifies them of the item that it leaves as the oldest, and the owner does so when it
//! exposes its items.
//!
//! One slot is always free, so a push can write its item first and check for room afterwards. A
//! fence-free pop takes effect at its read of `fence_free_from`. Progress is as for the plain deque,
//! provided that the barrier returns. A thief must not stall within a steal while
//! 2^(`Wide::BITS` - 1) items leave the deque.

use super::asymmetric_fence::AsymmetricFence;
use super::buffer::Inline;
use super::owner::OwnerRef;
use super::plain::{ChaseLev, Item};
use crate::sync::{
    AtomicWide, Backoff, Relaxed, Release, SeqCst, SpinPolicy, Wide, fence, narrow, widen,
};

/// How many items thieves can take past `acked_top` without a barrier. With a larger margin, more
/// of the owner's calls fence.
pub(super) const FULL_MARGIN: usize = 2;

/// The models of whole pools shrink the margin. The deque's own models do not.
const POOL_MARGIN: usize = if crate::sync::SHRUNK { 1 } else { FULL_MARGIN };

/// A deque of at most `N - 1` items. Each new owner calls `expose` before its first push.
#[repr(C)]
pub(crate) struct FenceFreeDeque<const N: usize, const MARGIN: usize = POOL_MARGIN> {
    /// The lowest index at which a push is fence-free.
    fence_free_from: AtomicWide,
    /// A value of `top` that the owner is known to respect, as invariant 7 defines.
    acked_top: AtomicWide,
    /// Odd while thieves must keep to the margin. Only the owner writes it.
    phase: AtomicWide,
    fence: AsymmetricFence,
    plain: ChaseLev<Inline<N>>,
    /// The index for which a thief last began a barrier.
    barrier_index: [AtomicWide; SHARES_BARRIERS as usize],
}

/// A chip has few cores, and a model would only grow.
const SHARES_BARRIERS: bool = !cfg!(any(target_os = "none", corepool_loom));

impl<const N: usize, const MARGIN: usize> FenceFreeDeque<N, MARGIN> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self {
                fence_free_from: AtomicWide::new(0),
                acked_top: AtomicWide::new(0),
                phase: AtomicWide::new(0),
                fence: AsymmetricFence::new(),
                plain: ChaseLev::starting_at(0, Inline::new()),
                barrier_index: array_of![AtomicWide::new(0); SHARES_BARRIERS as usize],
            }
        }
    }

    /// Disables `fence_free_from`.
    #[inline]
    fn require_fences(&self, index_in_use: Wide) {
        // Relaxed: only a thief that runs the barrier relies on this store, and the barrier follows it.
        self.fence_free_from.store(index_in_use.wrapping_add(Wide::MAX / 2), Relaxed);
    }

    /// Whether another thief has begun a barrier for `index`, and `acked_top` has changed from `before`
    /// within a short wait. Otherwise the caller runs a barrier itself, so a stopped thief delays nobody
    /// for long.
    #[cold]
    fn shares_barrier(&self, index: Wide, before: Wide) -> bool {
        // Relaxed, both: the caller loads `acked_top` again, and relies only on that.
        let has_begun = self.barrier_index.iter().any(|last| last.swap(index, Relaxed) == index);
        let mut backoff = Backoff::new(SpinPolicy::BARRIER_BACKOFF);
        while has_begun && backoff.spin() {
            if self.acked_top.load(Relaxed) != before {
                return true;
            }
        }
        false
    }

    /// The index of the oldest item, unless the deque is empty.
    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        self.plain.oldest_index()
    }

    /// Removes the oldest item if `wanted` returns `Some` for its index, and returns both values.
    ///
    /// An item past the margin is stolen only if it is exposed, or if the caller gives a `barrier`.
    /// That must make all threads pass a `SeqCst` fence, or else return false. If
    /// `has_many_cores`, this may wait briefly for another thief's barrier instead.
    #[inline]
    pub(crate) fn steal_if<R>(
        &self,
        barrier: Option<fn() -> bool>,
        has_many_cores: impl Fn() -> bool,
        wanted: impl Fn(usize) -> Option<R>,
    ) -> Option<(Item, R)> {
        loop {
            // Relaxed, both: the fence in `peek` acquires them, before its last load of `bottom`.
            let acked_top = self.acked_top.load(Relaxed);
            let phase = self.phase.load(Relaxed);
            let candidate = self.plain.peek()?;
            let (index, reason) = (candidate.index, wanted(narrow(candidate.index))?);
            // Relaxed: the fence in `peek` orders this load, and pairs with the one in `finish_push`.
            let is_exposed = || phase.is_multiple_of(2) && self.phase.load(Relaxed) == phase;
            if index.wrapping_sub(acked_top) < widen(MARGIN) || is_exposed() {
                if let Some(item) = self.plain.take(&candidate) {
                    // The owner's next push now raises `acked_top`, which saves a later barrier.
                    self.require_fences(index);
                    return Some((item, reason));
                }
            // Relaxed: a newer value only saves a barrier, and the next turn loads it again.
            } else if self.acked_top.load(Relaxed) == acked_top {
                let barrier = barrier?;
                if SHARES_BARRIERS && has_many_cores() && self.shares_barrier(index, acked_top) {
                    continue;
                }
                self.require_fences(index);
                if !self.fence.heavy(barrier) {
                    // Relaxed: this only saves the next thief from waiting for our barrier.
                    self.barrier_index.iter().for_each(|last| last.store(!index, Relaxed));
                    return None;
                }
                // This may overwrite a higher value, which is harmless because both satisfy
                // invariant 7.
                // Release: pairs with the fence in `peek` of a thief that has read this value. If weaker,
                // that thief could rely on it without seeing what our barrier made visible.
                self.acked_top.store(index, Release);
            }
        }
    }
}

// The cold methods take `self` by value, so that `join` keeps the reference in a register.
impl<const N: usize, const MARGIN: usize> OwnerRef<'_, FenceFreeDeque<N, MARGIN>> {
    /// The index that the next push will use.
    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        self.plain.next_index()
    }

    /// Whether a push at `index` is fence-free and leaves a slot free. The caller has just written
    /// `bottom`.
    #[inline(always)]
    fn is_fence_free(&self, index: Wide) -> bool {
        self.fence.light();
        // Relaxed: the light fence above pairs with the heavy one in `steal_if`, and orders this load.
        index.wrapping_sub(self.fence_free_from.load(Relaxed)) < widen(N - MARGIN - 2)
    }

    /// Makes every call fence until the next push that finds a barrier, and lets thieves take every
    /// item without one. Returns false if they already could.
    #[inline]
    pub(crate) fn expose(&self) -> bool {
        self.require_fences(self.plain.bottom());
        // Relaxed: the owner reads its own store.
        let phase = self.phase.load(Relaxed);
        let was_hidden = phase % 2 == 1;
        if was_hidden {
            // Release: pairs with the first load of `phase` in `steal_if`. If weaker, a thief could
            // miss a fence-free pop, and take the popped item.
            self.phase.store(phase.wrapping_add(1), Release);
        }
        was_hidden
    }

    /// Adds an item, and returns false if the deque is full.
    ///
    /// Unless the push is fence-free, it asks `has_barrier` whether later calls may be, makes a
    /// `SeqCst` fence, and calls `after_fence`.
    #[inline(always)]
    pub(crate) fn push(
        self,
        item: Item,
        has_barrier: impl FnOnce() -> bool,
        after_fence: impl FnOnce(),
    ) -> bool {
        let bottom = self.plain.bottom();
        self.plain.publish(bottom, item);
        self.is_fence_free(bottom) || self.finish_push(has_barrier, after_fence)
    }

    /// Fences after a push, and enables `fence_free_from` if there is a barrier. If the push has
    /// filled the last slot, it pops the item again and returns false.
    #[cold]
    #[inline(never)]
    fn finish_push(self, has_barrier: impl FnOnce() -> bool, after_fence: impl FnOnce()) -> bool {
        let plain = &self.plain;
        // Relaxed: the fence below acquires the thieves' CASes, before the next push reuses a slot.
        let top = plain.top.load(Relaxed);
        // Release: pairs with the load of `acked_top` in `steal_if`. If weaker, a thief could rely on
        // the new margin without seeing an earlier fence-free pop, and take the popped item.
        self.acked_top.store(top, Release);
        if has_barrier() {
            // Relaxed, all three: the owner reads its own store, and the fence below orders both
            // stores before the second load of `top`.
            self.phase.store(self.phase.load(Relaxed) | 1, Relaxed);
            self.fence_free_from.store(top.wrapping_add(widen(MARGIN + 1)), Relaxed);
        } else {
            self.expose();
        }
        // SeqCst: pairs with the fence in `peek`. Either we see that `top` has moved, or a thief that
        // disables `fence_free_from` for a higher `top` does so after our store. `after_fence` relies
        // on this fence too.
        fence(SeqCst);
        if plain.top.load(Relaxed) != top {
            self.require_fences(top);
        }
        // If this pop fails, thieves have emptied the deque, and so the new item was accepted.
        let fits = self.plain.bottom().wrapping_sub(top) < widen(N)
            || !plain.finish_pop(plain.begin_pop());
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
        self.plain.finish_pop(self.plain.bottom())
    }
}
