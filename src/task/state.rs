//! A task's state word.
//!
//! A [`TaskState`] is one atomic word that holds a [`Phase`], seven flags and the number of references
//! to the task's cell. [`StateBits`] is a value of that word.
//!
//! ```text
//!             claim             finish
//!   Queued ─────────▶ Claimed ─────────▶ Returned | Panicked | Cancelled | Discarded | TimedOut
//! ```
//!
//! A thread *claims* a task to get exclusive access to the closure, which it then runs or drops. The
//! last five phases are *finished*. After each run of a periodic task, `requeue` changes `Claimed`
//! back to `Queued`, unless `LAST_RUN` is set.
//!
//! - **Invariant.** Only one thread can change `Queued` to `Claimed`. So a closure is either run or
//!   dropped unrun, and never by two threads.
//! - **Linearization.** Each transition is one read-modify-write of the word.
//! - **Reclamation.** The thread that releases the last reference frees the cell. There are no tags.
//! - **Progress.** `claim`, `claim_unless`, `try_dispatch`, `end_runs`, `requeue` and
//!   `finish_for_handle` retry a CAS, and are lock-free. The other methods are wait-free.

use crate::sync::{AcqRel, Acquire, AtomicUsize, Relaxed, Release};

const PHASE: usize = 0b111;
/// The task has been asked to stop.
pub(super) const CANCEL_REQUESTED: usize = 1 << 3;
/// The handle exists, and owns the outcome once there is one. A finished task does not update this.
pub(super) const HAS_HANDLE: usize = 1 << 4;
/// The task's wait set has been used, so `finish` and `request_cancel` must be followed by a wake-up.
pub(super) const HAS_WAITERS: usize = 1 << 5;
/// The task may not go back to `Queued`.
pub(super) const LAST_RUN: usize = 1 << 6;
/// A waiting worker has made a new job for the task. The job in the queue must not claim it.
pub(super) const MOVED: usize = 1 << 7;
/// A worker is about to run the job from the queue, so `MOVED` may not be set.
pub(super) const RESERVED: usize = 1 << 8;
/// A stage owns the handle, and must be notified when the task finishes. Only `alloc` has stages.
pub(super) const HAS_DEPENDENT: usize = if cfg!(feature = "alloc") { 1 << 9 } else { 0 };
/// One unit of the reference count, which fills the remaining bits.
const REFERENCE: usize = (1 << 9) + HAS_DEPENDENT;
/// A queued task, with one reference for its job and one for its handle.
const INITIAL: StateBits = StateBits(HAS_HANDLE | (2 * REFERENCE));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Queued,
    Claimed,
    Returned,
    Panicked,
    Cancelled,
    Discarded,
    #[cfg(feature = "alloc")]
    TimedOut,
}

/// The value of the state word at one moment.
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
            #[cfg(feature = "alloc")]
            6 => Phase::TimedOut,
            _ => Phase::Discarded,
        }
    }

    #[inline]
    pub(super) fn is_finished(self) -> bool {
        self.0 & PHASE > Phase::Claimed as usize
    }

    #[inline]
    pub(super) fn is_set(self, flag: usize) -> bool {
        self.0 & flag != 0
    }

    /// Whether the task is queued, and no thread has undertaken to run it.
    #[inline]
    pub(super) fn is_waiting(self) -> bool {
        self.phase() == Phase::Queued && !self.is_set(MOVED | RESERVED)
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
    #[inline]
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(INITIAL.0))
    }

    #[inline]
    pub(super) fn load(&self) -> StateBits {
        // Acquire: pairs with the Release in the `finish` methods, so the caller may read the
        // outcome, and with the one in `request_cancel`, so it sees the canceller's earlier writes.
        StateBits(self.0.load(Acquire))
    }

    /// Changes `Queued` to `Claimed`. Returns false if the task is in any other phase.
    #[inline]
    pub(super) fn claim(&self) -> bool {
        self.claim_unless(0).is_ok()
    }

    /// Like [`claim`](Self::claim), but also fails if `flag` is set. The error is the word's value.
    #[inline]
    pub(super) fn claim_unless(&self, flag: usize) -> Result<(), StateBits> {
        // A guess instead of a load fetches the cache line only once, and for writing.
        let mut seen = INITIAL;
        while seen.phase() == Phase::Queued && !seen.is_set(flag) {
            // Relaxed: whatever passed the task's reference to this thread also published the closure.
            match self.0.compare_exchange(seen.0, seen.with_phase(Phase::Claimed), Relaxed, Relaxed)
            {
                Ok(_) => return Ok(()),
                Err(actual) => seen = StateBits(actual),
            }
        }
        Err(seen)
    }

    /// Sets `flag`, which is `MOVED` or `RESERVED`, if the task is queued and has neither.
    pub(super) fn try_dispatch(&self, flag: usize) -> bool {
        let dispatch = |word| StateBits(word).is_waiting().then_some(word | flag);
        // Relaxed: the flags publish nothing. A waiter that loses fences, in `PoolThread::help`.
        self.0.fetch_update(Relaxed, Relaxed, dispatch).is_ok()
    }

    /// Clears `RESERVED`, for a job that one pool has handed back and another now takes.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn end_reservation(&self) {
        if self.load().is_set(RESERVED) {
            // Relaxed: a waiter that sees this and the old pool does what it would do if it saw neither.
            self.0.fetch_and(!RESERVED, Relaxed);
        }
    }

    /// Sets `LAST_RUN` on an unfinished task, and claims it if it is queued. Returns the old value.
    #[inline]
    pub(super) fn end_runs(&self) -> StateBits {
        // Relaxed: `requeue` runs under the driver's lock, and never stages its entry. So the caller
        // takes that lock before it drops the closure, and its turn is the later one.
        let (Ok(before) | Err(before)) = self.0.fetch_update(Relaxed, Relaxed, |word| {
            (!StateBits(word).is_finished())
                .then_some(StateBits(word).with_phase(Phase::Claimed) | LAST_RUN)
        });
        StateBits(before)
    }

    /// Changes the caller's `Claimed` back to `Queued`. Returns false if `LAST_RUN` forbids that.
    pub(super) fn requeue(&self) -> bool {
        let requeued =
            |word| (word & LAST_RUN == 0).then_some(StateBits(word).with_phase(Phase::Queued));
        // Relaxed: the caller holds the driver's lock, which the next run and a canceller take.
        self.0.fetch_update(Relaxed, Relaxed, requeued).is_ok()
    }

    /// Changes the caller's `Claimed` to `outcome`. Returns the old value.
    #[inline]
    pub(super) fn finish(&self, outcome: Phase) -> StateBits {
        // Release: pairs with the Acquire in `load` and `drop_handle`, and publishes the outcome.
        // No Acquire is needed: if the handle is gone, this thread drops what it wrote itself.
        StateBits(self.0.fetch_add(outcome as usize - Phase::Claimed as usize, Release))
    }

    /// Does `finish` and `release` in one step. The caller holds two references, and keeps one.
    #[inline]
    pub(super) fn finish_and_release(&self, outcome: Phase) -> StateBits {
        let change = (outcome as usize - Phase::Claimed as usize).wrapping_sub(REFERENCE);
        // Release: pairs with the Acquire in `load` and `drop_handle`. If weaker, the handle could
        // see the finished phase before it sees the effects of dropping the closure.
        StateBits(self.0.fetch_add(change, Release))
    }

    /// Does `finish` and `release` in one step, if only the phase has changed since `new`. Then the
    /// handle exists and nobody waits, so the caller has nothing more to do.
    ///
    /// It takes a pointer because the handle may free the cell before this function returns.
    ///
    /// # Safety
    ///
    /// The caller holds a reference to the task, and gives it up if this returns true.
    #[inline]
    pub(super) unsafe fn try_finish_and_release(this: *const Self, outcome: Phase) -> bool {
        // SAFETY: the caller's reference keeps the word alive until the CAS has taken effect.
        let word = unsafe { &(*this).0 };
        let finished = INITIAL.with_phase(outcome) - REFERENCE;
        // Release: pairs with the Acquire in `load` and `drop_handle`, which read the outcome, and
        // with the one in `release`, which frees the cell.
        word.compare_exchange(INITIAL.with_phase(Phase::Claimed), finished, Release, Relaxed)
            .is_ok()
    }

    /// Does `finish` and `release` in one step if the handle exists and no stage owns it. It then
    /// returns the old value.
    ///
    /// # Safety
    ///
    /// The caller has claimed the task and holds a reference, which it gives up if this is `Some`.
    #[inline]
    pub(super) unsafe fn finish_for_handle(this: *const Self, outcome: Phase) -> Option<StateBits> {
        // SAFETY: the caller's reference keeps the word alive until the CAS has taken effect.
        let word = unsafe { &(*this).0 };
        let finished = |word| {
            let seen = StateBits(word);
            (seen.is_set(HAS_HANDLE) && !seen.is_set(HAS_DEPENDENT))
                .then(|| seen.with_phase(outcome) - REFERENCE)
        };
        // Release: pairs with the Acquire in `load` and `drop_handle`, which read the outcome, and
        // with the one in `release`, which frees the cell.
        word.fetch_update(Release, Relaxed, finished).ok().map(StateBits)
    }

    /// Sets `CANCEL_REQUESTED`. Returns the old value.
    pub(super) fn request_cancel(&self) -> StateBits {
        // Release: pairs with the Acquire in `load`, by which the running task reads the flag.
        StateBits(self.0.fetch_or(CANCEL_REQUESTED, Release))
    }

    /// Sets `HAS_WAITERS`. The caller must load the word again before it sleeps.
    pub(super) fn set_has_waiters(&self) {
        // Relaxed: every change of the word is a read-modify-write. A later one returns this flag,
        // and the caller's next load sees an earlier one.
        self.0.fetch_or(HAS_WAITERS, Relaxed);
    }

    /// Sets `HAS_DEPENDENT`. Returns the old value.
    ///
    /// # Safety
    ///
    /// The word stays alive until the flag is set. Its cell may be freed before this returns.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) unsafe fn set_has_dependent(this: *const Self) -> StateBits {
        // Release: pairs with the load in `notify_dependent`, and publishes the stage.
        // A caller that finds the task finished makes that load itself, and so acquires the outcome.
        // SAFETY: the caller keeps the word alive.
        StateBits(unsafe { &(*this).0 }.fetch_or(HAS_DEPENDENT, Release))
    }

    /// Clears `HAS_HANDLE`, unless the task is finished. Returns the old value.
    #[inline]
    pub(super) fn drop_handle(&self) -> StateBits {
        // Only the caller of `finish` reads the flag, so a finished task needs no write.
        let seen = self.load();
        if seen.is_finished() {
            return seen;
        }
        // Acquire: pairs with the Release in the `finish` methods. If the task has finished since
        // the load above, the caller drops the outcome.
        StateBits(self.0.fetch_and(!HAS_HANDLE, Acquire))
    }

    /// Adds a reference.
    pub(super) fn retain(&self) {
        // Relaxed: the caller's own reference keeps the cell alive.
        if self.0.fetch_add(REFERENCE, Relaxed) > isize::MAX as usize {
            self.0.fetch_sub(REFERENCE, Relaxed);
            panic!("too many cancellers for one task");
        }
    }

    /// Gives up a reference. Returns true if it was the last one.
    ///
    /// # Safety
    ///
    /// The caller holds that reference, and does not use it again except to free the cell.
    #[inline]
    pub(super) unsafe fn release(this: *const Self) -> bool {
        // SAFETY: the caller's reference keeps the word alive until the subtraction has taken effect.
        let word = unsafe { &(*this).0 };
        // Acquire and AcqRel: pair with the Release in every other call that gives up a reference, so
        // all uses of the cell happen before it is freed.
        StateBits(word.load(Acquire)).is_last_reference()
            || StateBits(word.fetch_sub(REFERENCE, AcqRel)).is_last_reference()
    }
}
