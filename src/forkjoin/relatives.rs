//! [`Relatives`]: which workers hold the ancestors and the descendants of a frame.
//!
//! In a large pool, a joiner reads only the deques of workers that have run a descendant of its frame.
//! A notifier likewise looks for sleepy joiners only among the workers that hold an ancestor of its job.
//!
//! # Why a joiner finds every descendant
//!
//! A worker that opens a frame adds itself to the `descendants` of each ancestor, before it pushes a job
//! there. That update is `SeqCst`, and the joiner fences before its load.
//! So a joiner that a notifier misses sees the
//! update, as it sees the push. A worker is never removed while the frame is open. Only the worker itself
//! sets its bit, so it may stop at the first ancestor that has the bit.

use crate::sync::{AtomicUsize, Relaxed, SeqCst};

/// A set of workers, by the numbers of their cells. It contains every number that has no bit.
#[derive(Clone, Copy)]
pub(super) struct Workers(usize);

impl Workers {
    pub(super) const ALL: Self = Self(usize::MAX);

    #[inline]
    fn bit(worker: usize) -> usize {
        if worker < usize::BITS as usize { 1 << worker } else { 0 }
    }

    #[inline]
    pub(super) fn contains(self, worker: usize) -> bool {
        !self.0 & Self::bit(worker) == 0
    }
}

/// Both sets contain the frame's own worker.
pub(super) struct Relatives {
    ancestors: AtomicUsize,
    descendants: AtomicUsize,
}

impl Relatives {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { ancestors: AtomicUsize::new(0), descendants: AtomicUsize::new(0) }
        }
    }

    /// Fills in the sets of a frame that `worker` has just opened. `chain` begins with its parent.
    pub(super) fn open<'a>(&self, worker: usize, chain: impl Iterator<Item = &'a Self>) {
        let (bit, mut chain) = (Workers::bit(worker), chain.peekable());
        // Relaxed, all three: the push of a job publishes these, as it does the frame's other fields.
        let inherited = chain.peek().map_or(0, |parent| parent.ancestors.load(Relaxed));
        self.ancestors.store(inherited | bit, Relaxed);
        self.descendants.store(bit, Relaxed);
        // SeqCst: pairs with the fence of a joiner. If weaker, a thief that notifies without a fence
        // could miss a joiner that misses this update, and which then sleeps beside a job.
        for ancestor in chain {
            if Workers(ancestor.descendants.fetch_or(bit, SeqCst)).contains(worker) {
                break;
            }
        }
    }

    /// The workers that hold this frame or one of its ancestors.
    #[inline]
    pub(super) fn ancestors(&self) -> Workers {
        // Relaxed: the caller has seen a job of this frame, whose push published the set.
        Workers(self.ancestors.load(Relaxed))
    }

    /// The workers that have opened this frame or one of its descendants.
    #[inline]
    pub(super) fn descendants(&self) -> Workers {
        // Relaxed: a joiner loads this again after the fence with which it registers.
        Workers(self.descendants.load(Relaxed))
    }
}
