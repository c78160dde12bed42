//! A task's state word.
//!
//! ```text
//!             claim             finish
//!   Queued ─────────▶ Claimed ─────────▶ Returned | Panicked | Cancelled | Discarded
//! ```
//!
//! A periodic task goes from `Claimed` back to `Queued` after each run, until it is told to end.
//! Beside the phase, the word holds four flags and the count of references.
//!
//! - **Invariant.** One `claim` succeeds for each run, whether its caller means to run the task or to drop it.
//!   That is the promise of one fate.
//! - **Linearization.** Each transition is one read-modify-write of this word.
//! - **Reclamation.** Whoever gives up the last reference frees the cell. There are no tags.
//! - **Progress.** `claim`, `end_runs` and `requeue` are lock-free, and the rest wait-free.

use crate::sync::{AcqRel, Acquire, AtomicUsize, Relaxed, Release};

const PHASE: usize = 0b111;
/// The task has been asked to stop.
const CANCEL_REQUESTED: usize = 1 << 3;
/// The handle is alive, and owns the outcome once there is one.
const HANDLE: usize = 1 << 4;
/// Somebody has slept on this task, so changes must be announced.
const HAS_WAITERS: usize = 1 << 5;
/// The task may not go back to `Queued`.
const LAST_RUN: usize = 1 << 6;
const REFERENCE: usize = 1 << 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Queued,
    Claimed,
    Returned,
    Panicked,
    Cancelled,
    Discarded,
}

/// The word at one moment.
#[derive(Clone, Copy)]
pub(super) struct StateBits(usize);

impl StateBits {
    #[inline]
    pub(super) fn phase(self) -> Phase {
        match self.0 & PHASE {
            0 => Phase::Queued,
            1 => Phase::Claimed,
            2 => Phase::Returned,
            3 => Phase::Panicked,
            4 => Phase::Cancelled,
            _ => Phase::Discarded,
        }
    }

    #[inline]
    pub(super) fn is_finished(self) -> bool {
        self.0 & PHASE > Phase::Claimed as usize
    }

    #[inline]
    pub(super) fn is_cancel_requested(self) -> bool {
        self.0 & CANCEL_REQUESTED != 0
    }

    #[inline]
    pub(super) fn has_handle(self) -> bool {
        self.0 & HANDLE != 0
    }

    #[inline]
    pub(super) fn has_waiters(self) -> bool {
        self.0 & HAS_WAITERS != 0
    }

    #[inline]
    pub(super) fn is_last_run(self) -> bool {
        self.0 & LAST_RUN != 0
    }

    #[inline]
    pub(super) fn is_last_reference(self) -> bool {
        self.0 / REFERENCE == 1
    }

    #[inline]
    fn with_phase(self, phase: Phase) -> usize {
        self.0 & !PHASE | phase as usize
    }
}

pub(super) struct TaskState(AtomicUsize);

impl TaskState {
    /// A queued task, with one reference for its job and one for its handle.
    #[inline]
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(HANDLE | (2 * REFERENCE)))
    }

    #[inline]
    pub(super) fn load(&self) -> StateBits {
        // Acquire: pairs with `finish` for the outcome, and with `request_cancel` for what led to it.
        StateBits(self.0.load(Acquire))
    }

    /// Takes the closure, if nobody has.
    #[inline]
    pub(super) fn claim(&self) -> bool {
        // Guessing the usual word fetches the cache line once, for writing.
        let mut seen = StateBits(HANDLE | (2 * REFERENCE));
        while seen.phase() == Phase::Queued {
            // Relaxed: the closure came to this thread with the reference to the task.
            match self.0.compare_exchange(seen.0, seen.with_phase(Phase::Claimed), Relaxed, Relaxed)
            {
                Ok(_) => return true,
                Err(actual) => seen = StateBits(actual),
            }
        }
        false
    }

    /// Forbids further runs, claims the task if it is queued, and returns the word from before.
    #[inline]
    pub(super) fn end_runs(&self) -> StateBits {
        // Acquire: pairs with `requeue`, as the caller drops the closure that the last run used. If
        // weaker, it could drop what that run has yet to write.
        let (Ok(before) | Err(before)) = self.0.fetch_update(Acquire, Relaxed, |word| {
            (!StateBits(word).is_finished())
                .then_some(StateBits(word).with_phase(Phase::Claimed) | LAST_RUN)
        });
        StateBits(before)
    }

    /// Gives up the caller's claim so that the task can run again, unless that is forbidden.
    pub(super) fn requeue(&self) -> bool {
        let requeued =
            |word| (word & LAST_RUN == 0).then_some(StateBits(word).with_phase(Phase::Queued));
        // Release: pairs with `end_runs`. The next run gets the closure with the timer's entry. If
        // weaker, a canceller could drop the closure as it was before this run.
        self.0.fetch_update(Release, Relaxed, requeued).is_ok()
    }

    /// Publishes the outcome, and returns the word from before.
    #[inline]
    pub(super) fn finish(&self, outcome: Phase) -> StateBits {
        // Release: gives the outcome to `load` and `drop_handle`.
        // Relaxed otherwise: if the handle is gone, the outcome never leaves this thread.
        StateBits(self.0.fetch_add(outcome as usize - Phase::Claimed as usize, Release))
    }

    /// `finish` and `release` in one step, for a caller that holds another reference too.
    #[inline]
    pub(super) fn finish_and_release(&self, outcome: Phase) -> StateBits {
        let change = (outcome as usize - Phase::Claimed as usize).wrapping_sub(REFERENCE);
        // Release: as in `finish`. The caller's other reference keeps this from being the last. If
        // weaker, the handle could see the phase and read the outcome before it is written.
        StateBits(self.0.fetch_add(change, Release))
    }

    /// `finish` and `release` in one step, if the handle is alive and nobody sleeps.
    ///
    /// It takes a pointer because its success lets the handle free the cell.
    ///
    /// # Safety
    ///
    /// The caller holds a reference to the task, and gives it up if this returns true.
    #[inline]
    pub(super) unsafe fn try_finish_and_release(this: *const Self, outcome: Phase) -> bool {
        let usual = StateBits(HANDLE | (2 * REFERENCE) | Phase::Claimed as usize);
        // SAFETY: the caller's reference keeps the word alive until the CAS has taken effect.
        let word = unsafe { &(*this).0 };
        // Release: gives the outcome to `load` and `drop_handle`, and the cell to `release`.
        word.compare_exchange(usual.0, usual.with_phase(outcome) - REFERENCE, Release, Relaxed)
            .is_ok()
    }

    /// Asks the task to stop, and returns the word from before.
    pub(super) fn request_cancel(&self) -> StateBits {
        // Release: pairs with the task's `load`.
        StateBits(self.0.fetch_or(CANCEL_REQUESTED, Release))
    }

    /// Asks for later changes to be announced. The caller then looks at the word again.
    pub(super) fn set_has_waiters(&self) {
        // Relaxed: a change either sees this in its own read-modify-write, or comes before it.
        self.0.fetch_or(HAS_WAITERS, Relaxed);
    }

    /// Gives up the claim to the outcome, and returns the word from before.
    #[inline]
    pub(super) fn drop_handle(&self) -> StateBits {
        // Once the task is finished nobody asks again whether it has a handle.
        let seen = self.load();
        if seen.is_finished() {
            return seen;
        }
        // Acquire: pairs with `finish`, as the caller drops an outcome that is already there.
        StateBits(self.0.fetch_and(!HANDLE, Acquire))
    }

    pub(super) fn retain(&self) {
        // Relaxed: the caller's own reference keeps the cell alive.
        if self.0.fetch_add(REFERENCE, Relaxed) > isize::MAX as usize {
            self.0.fetch_sub(REFERENCE, Relaxed);
            panic!("too many cancellers for one task");
        }
    }

    /// Gives up a reference, and says whether it was the last.
    ///
    /// # Safety
    ///
    /// The caller holds that reference.
    #[inline]
    pub(super) unsafe fn release(this: *const Self) -> bool {
        // SAFETY: the caller's reference keeps the word alive until the subtraction has taken effect.
        let word = unsafe { &(*this).0 };
        // Acquire and AcqRel: every other `release` and `try_finish_and_release` comes before the freeing.
        StateBits(word.load(Acquire)).is_last_reference()
            || StateBits(word.fetch_sub(REFERENCE, AcqRel)).is_last_reference()
    }
}
