//! A Chase-Lev deque whose owner fences only near the oldest item.
//!
//! The owner's fence is most of the cost of a `join`, yet thieves want only the oldest items. So the
//! owner skips it for items that lie `MARGIN` or more above `top`, and thieves stay below that. The
//! margin is from Morrison and Afek (2014), and the barrier that stands in for an owner who is busy
//! elsewhere is the asymmetric fence of Dice, Huang and Yang (2001).
//!
//! # Invariants, beside those of the plain deque
//!
//! 5. A push or pop writes `bottom`, and then reads `fence_free_from` with only a compiler fence between. It is
//!    *light*, and does no more, if the gate is open and its item is far enough up.
//! 6. Only the owner opens the gate, for a `top` that it reads both before and after a fence. Then
//!    pops from `top + MARGIN` up are light, and pushes from one place higher.
//! 7. Any value `t` that `acked_top` has ever held says: each light call through a gate that was opened
//!    below `t` has its write to `bottom` visible to whoever acquires this value. The owner can say so
//!    as it opens the gate at `t`. So can a thief that has seen `top` at `t`, shut the gate, and put
//!    every thread through a barrier: by 6 the gate never opens below `t` again.
//! 8. A thief takes index `i` only if `i < t + MARGIN` for such a `t`. A light pop of `i`, or a light
//!    push of `i + 1`, went through a gate below `t`, so the thief sees it.
//!
//! By 8 no item is taken twice. Also, a pool need not announce a light push, provided that each
//! thief announces what it leaves behind.
//!
//! One slot is always free, so that a push can write first and look afterwards. Where there is no
//! barrier the gate stays shut, and this is the plain deque. A light pop takes effect at its read of
//! the gate. Progress is as for the plain deque, given that the barrier returns. A thief must not stall
//! within a steal while half as many items leave as there are indices.

use super::{ChaseLev, Fixed, Item};
use crate::sync::{Acquire, AtomicBool, AtomicUsize, Relaxed, Release, SeqCst, fence};

/// How many items thieves can take before the owner must notice. Each makes more calls fence.
const MARGIN: usize = if crate::sync::SHRUNK { 1 } else { 2 };

/// A deque of at most `N - 1` items.
#[repr(C)]
pub(crate) struct FenceFreeDeque<const N: usize> {
    /// The lowest index at which a push is light. A shut gate is far from every index in use.
    fence_free_from: AtomicUsize,
    acked_top: AtomicUsize,
    has_barrier: AtomicBool,
    fence: AsymmetricFence,
    plain: ChaseLev<Fixed<N>>,
}

impl<const N: usize> FenceFreeDeque<N> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self {
                fence_free_from: AtomicUsize::new(0),
                acked_top: AtomicUsize::new(0),
                has_barrier: AtomicBool::new(false),
                fence: AsymmetricFence::new(),
                plain: ChaseLev::new(Fixed::new()),
            }
        }
    }

    /// Makes the caller the owner.
    ///
    /// # Safety
    ///
    /// There is no other owner. `has_barrier` is the same in every call, and if it is true then
    /// each `barrier` given to [`steal_if`](Self::steal_if) makes all threads pass a `SeqCst` fence.
    pub(crate) unsafe fn bind(&self, has_barrier: bool) {
        // Relaxed: the first push publishes it.
        self.has_barrier.store(has_barrier, Relaxed);
        self.require_fences(self.next_index());
    }

    #[inline]
    fn require_fences(&self, index_in_use: usize) {
        // Relaxed: only a thief that forces relies on this store, and its barrier follows.
        self.fence_free_from.store(index_in_use.wrapping_add(usize::MAX / 2), Relaxed);
    }

    /// Invariant 5's read: whether a push at `index` is light, and leaves a slot free.
    #[inline(always)]
    fn is_fence_free(&self, index: usize) -> bool {
        self.fence.light();
        // Relaxed: the two halves of the asymmetric fence order it.
        index.wrapping_sub(self.fence_free_from.load(Relaxed)) < N - MARGIN - 2
    }

    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        self.plain.next_index()
    }

    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        self.plain.oldest_index()
    }

    /// Adds an item, and says whether that was light.
    ///
    /// # Safety
    ///
    /// The caller is the owner. After a false it calls [`finish_push`](Self::finish_push) next.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, item: Item) -> bool {
        let bottom = self.next_index();
        self.plain.publish(bottom, item);
        self.is_fence_free(bottom)
    }

    /// Fences a push that was not light. Returns false if it took the item back for lack of room.
    ///
    /// # Safety
    ///
    /// The caller is the owner, and has just pushed.
    #[inline]
    pub(crate) unsafe fn finish_push(&self) -> bool {
        // Acquire: pairs with a thief's CAS, so it has read a slot before we reuse it. If weaker,
        // the thief's read could see the next item in that slot, and take that one twice.
        let top = self.plain.top.load(Acquire);
        // Release: invariant 7. Pairs with the load in `steal_if`. If weaker, a thief could trust
        // the new margin without seeing an earlier light pop, and take the popped item.
        self.acked_top.store(top, Release);
        // Relaxed, all three: the fence orders them.
        let opens = self.has_barrier.load(Relaxed);
        if opens {
            self.fence_free_from.store(top.wrapping_add(MARGIN + 1), Relaxed);
        }
        // SeqCst: invariant 6, and pairs with the fence in `peek`. The caller's announcement needs it too.
        fence(SeqCst);
        if !opens || self.plain.top.load(Relaxed) != top {
            self.require_fences(top);
        }
        // If this pop fails, thieves have emptied the deque, and that item too is on its way.
        self.next_index().wrapping_sub(top) < N || !self.plain.finish_pop(self.plain.begin_pop())
    }

    /// Removes the newest item, and says whether there was one. The owner knows which it is.
    ///
    /// # Safety
    ///
    /// The caller is the owner.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self) -> bool {
        let newest = self.plain.begin_pop();
        self.is_fence_free(newest.wrapping_add(1)) || self.finish_pop_with_fence()
    }

    #[cold]
    #[inline(never)]
    fn finish_pop_with_fence(&self) -> bool {
        self.plain.finish_pop(self.next_index())
    }

    /// Removes the oldest item if `wanted` gives something for its index.
    ///
    /// An item beyond the margin is left alone, unless there is a `barrier` to force it.
    #[inline]
    pub(crate) fn steal_if<R>(
        &self,
        barrier: Option<fn()>,
        wanted: impl Fn(usize) -> Option<R>,
    ) -> Option<(Item, R)> {
        loop {
            // Acquire: invariant 7. Pairs with the stores in `finish_push` and below. If weaker, we
            // could trust the margin and yet read a `bottom` from before a light pop.
            let acked_top = self.acked_top.load(Acquire);
            let candidate = self.plain.peek()?;
            let reason = wanted(candidate.index)?;
            // Relaxed: `peek` acquired a push that followed `bind`.
            if candidate.index.wrapping_sub(acked_top) < MARGIN || !self.has_barrier.load(Relaxed) {
                if let Some(item) = self.plain.take(candidate) {
                    // So that the owner's next push moves the margin up, and no barrier is needed.
                    self.require_fences(candidate.index);
                    return Some((item, reason));
                }
            } else {
                let barrier = barrier?;
                self.require_fences(candidate.index);
                self.fence.heavy(barrier);
                // Release: invariant 7. Undoing a later store is harmless, since both are true. If
                // weaker, another thief could trust this without seeing what our barrier made
                // visible.
                self.acked_top.store(candidate.index, Release);
            }
        }
    }
}

/// Two fences that order like `SeqCst` ones against each other, of which only one costs anything.
///
/// Rust's memory model has no such thing. Under loom both update one word, which gives that order
/// and gives none to a thief that leaves its side out.
struct AsymmetricFence(#[cfg(corepool_loom)] AtomicUsize);

impl AsymmetricFence {
    const_fn! {
        const fn new() -> Self {
            Self(#[cfg(corepool_loom)] AtomicUsize::new(0))
        }
    }

    #[inline(always)]
    fn light(&self) {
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
