//! A Chase-Lev deque whose owner fences only near the oldest item.
//!
//! The owner's fence is most of the cost of a `join`, yet thieves want only the oldest items. So
//! the owner skips it for an item that lies at least `MARGIN` above the `top` that it reads, and
//! thieves stay below that margin. The margin is from Morrison and Afek (2014), and the barrier
//! that stands in for the owner is the asymmetric fence of Dice, Huang and Yang (2001).
//!
//! # Invariants, beside those of the plain deque
//!
//! 5. A *light* push or pop writes `bottom`, and then reads `top` with only a compiler fence between.
//! 6. Any value `t` that `noticed` has ever held says: each light call that read a `top` below `t`
//!    has its write to `bottom` visible to whoever acquires this value. The owner can say so of a
//!    `top` that it has read. So can a thief, once it has put every thread through a barrier.
//! 7. A thief takes index `i` only if `i < t + MARGIN` for such a `t`. A light pop of `i` read a
//!    `top` of at most `i - MARGIN`, which is below `t`. By 6 the thief sees that pop.
//! 8. A push of `i` is light only if it read a `top` below `i - MARGIN`. By the same step, the thief
//!    that takes `i - 1` sees item `i`. So a pool need not announce a light push, provided that each
//!    thief announces what it leaves behind.
//!
//! Where there is no barrier nothing is light, and this is the plain deque. Linearization, wrapping
//! and progress are the same too. A light pop takes effect at its read of `top`.

use super::{ChaseLev, Fixed, Item};
use crate::shim::{Acquire, AtomicUsize, Relaxed, Release};

/// How many items thieves can take before the owner must notice. Each makes more calls fence.
const MARGIN: usize = if cfg!(corepool_loom) { 1 } else { 2 };

/// What became of a push.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pushed {
    /// The thief of the item before it will see it.
    Light,
    /// Thieves may have missed it.
    Unannounced,
    /// It did not fit.
    Refused,
}

#[repr(C)]
pub(crate) struct LightDeque<const N: usize> {
    noticed: AtomicUsize,
    /// How many places beyond the margin are light: all of them, or none.
    light_places: AtomicUsize,
    fence: AsymmetricFence,
    plain: ChaseLev<Fixed<N>>,
}

impl<const N: usize> LightDeque<N> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self {
                noticed: AtomicUsize::new(0),
                light_places: AtomicUsize::new(0),
                fence: AsymmetricFence::new(),
                plain: ChaseLev::new(Fixed::new()),
            }
        }
    }

    /// Lets the owner skip fences from now on.
    ///
    /// # Safety
    ///
    /// The caller is the owner. Every `barrier` given to [`steal_if`](Self::steal_if) makes all
    /// threads pass a `SeqCst` fence.
    pub(crate) unsafe fn lighten(&self) {
        // Relaxed: the next push publishes it, before which the deque is too short for light calls.
        self.light_places.store(N - MARGIN - 1, Relaxed);
    }

    #[inline(always)]
    fn is_light(&self, index: usize, top: usize, margin: usize) -> bool {
        // Relaxed: the owner reads its own store.
        index.wrapping_sub(top).wrapping_sub(margin) < self.light_places.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn next_index(&self) -> usize {
        self.plain.next_index()
    }

    #[inline]
    pub(crate) fn oldest_index(&self) -> Option<usize> {
        self.plain.oldest_index()
    }

    /// Pushes if that needs no fence and no look at `top` beforehand, and says how it went.
    /// `Refused` means only that [`push`](Self::push) has to decide.
    ///
    /// # Safety
    ///
    /// The caller is the owner: its pushes and pops never overlap.
    #[inline(always)]
    pub(crate) unsafe fn push_lightly(&self, item: Item) -> Pushed {
        let bottom = self.next_index();
        // Acquire: pairs with the stores of a `top` that was acquired, so the slot is free to reuse.
        let noticed = self.noticed.load(Acquire);
        if !self.is_light(bottom, noticed, MARGIN + 1) {
            return Pushed::Refused;
        }
        self.plain.publish(bottom, item);
        self.fence.light();
        // Relaxed: invariant 5.
        if self.plain.top.load(Relaxed) == noticed { Pushed::Light } else { Pushed::Unannounced }
    }

    /// Adds an item that the caller must announce, unless the deque is full.
    ///
    /// # Safety
    ///
    /// As for [`push_lightly`](Self::push_lightly).
    #[inline]
    pub(crate) unsafe fn push(&self, item: Item) -> bool {
        // SAFETY: the caller is the owner.
        unsafe {
            self.notice_steals();
            self.plain.push(item)
        }
    }

    /// Opens the oldest items to thieves that have no barrier to spare.
    ///
    /// # Safety
    ///
    /// As for [`push_lightly`](Self::push_lightly).
    #[inline]
    pub(crate) unsafe fn notice_steals(&self) {
        // Acquire: pairs with a thief's CAS. Release: invariant 6, pairs with `steal_if`.
        self.noticed.store(self.plain.top.load(Acquire), Release);
    }

    /// Removes the newest item, and says whether there was one. The owner knows which it is.
    ///
    /// # Safety
    ///
    /// As for [`push_lightly`](Self::push_lightly).
    #[inline(always)]
    pub(crate) unsafe fn pop(&self) -> bool {
        let newest = self.plain.withdraw_newest();
        self.fence.light();
        // Relaxed: invariant 5.
        self.is_light(newest, self.plain.top.load(Relaxed), MARGIN) || self.win_with_fence()
    }

    #[cold]
    #[inline(never)]
    fn win_with_fence(&self) -> bool {
        self.plain.win(self.next_index())
    }

    /// Removes the oldest item if `wanted` gives something for its index.
    ///
    /// An item that the owner has not opened is left alone, unless there is a `barrier` to force it.
    #[inline]
    pub(crate) fn steal_if<R>(
        &self,
        barrier: Option<fn()>,
        wanted: impl Fn(usize) -> Option<R>,
    ) -> Option<(Item, R)> {
        loop {
            // Acquire: invariant 6. Pairs with the stores in `notice_steals` and below.
            let noticed = self.noticed.load(Acquire);
            let sighting = self.plain.sight()?;
            let reason = wanted(sighting.index)?;
            // Relaxed: `sight` acquired a push that followed `lighten`, if any light call has.
            let is_plain = self.light_places.load(Relaxed) == 0;
            if is_plain || sighting.index.wrapping_sub(noticed) < MARGIN {
                if let Some(item) = self.plain.take(sighting) {
                    return Some((item, reason));
                }
            } else {
                self.fence.heavy(barrier?);
                // Release: invariant 6. Undoing a later store is harmless, since both are true.
                self.noticed.store(sighting.index, Release);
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
        self.0.fetch_add(1, crate::shim::AcqRel);
        core::sync::atomic::compiler_fence(crate::shim::SeqCst);
    }

    #[cold]
    fn heavy(&self, barrier: fn()) {
        self.light();
        barrier();
        core::sync::atomic::compiler_fence(crate::shim::SeqCst);
    }
}
