//! The control word: a pool's [`RunState`] and its count of workers, in one atomic.
//!
//! ```text
//!   Running ──▶ Shutdown ──▶ Stop ──▶ Tidying ──▶ Terminated
//!      │           └─────────────────────▲
//!      └─────────────────────▲
//! ```
//!
//! A worker is *counted* from the moment at which its slot is reserved, so that the pool never
//! starts too many. It is *confirmed* once its thread is known to exist. The `HAS_WORKER` bit says
//! that at least one worker is confirmed, so that a queued job will be run.
//!
//! Submitters and workers read the word without a lock. It is written only under the lock of the
//! [`WorkerSet`], together with the worker's slot, so the count and the slots always agree. Each
//! method that writes takes `&mut WorkerSet` as proof that the lock is held.

use super::slot::WorkerSet;
use crate::sync::{AtomicUsize, SeqCst};

const STATE: usize = 0b111;
const HAS_WORKER: usize = 1 << 3;
const WORKER: usize = 1 << 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunState {
    /// The pool accepts tasks.
    Running,
    /// The pool refuses tasks, and finishes its queue.
    Shutdown,
    /// The pool starts no more tasks, and has asked the running ones to stop.
    Stop,
    /// The pool has no workers, and runs its termination hook.
    Tidying,
    Terminated,
    /// The pool's threads belong to the parent of this process. Any state can change to this one.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    Inherited,
}

/// The value of the control word at one moment.
#[derive(Clone, Copy)]
pub(crate) struct ControlSnapshot(usize);

impl ControlSnapshot {
    #[inline]
    pub(crate) fn has_reached(self, state: RunState) -> bool {
        self.0 & STATE >= state as usize
    }

    #[inline]
    pub(crate) fn is_running(self) -> bool {
        self.0 & STATE == RunState::Running as usize
    }

    /// Whether any worker is confirmed.
    #[inline]
    pub(crate) fn has_worker(self) -> bool {
        self.0 & HAS_WORKER != 0
    }

    /// How many workers are counted, including those that are still starting.
    #[inline]
    pub(crate) fn workers(self) -> usize {
        self.0 / WORKER
    }
}

pub(crate) struct Control(AtomicUsize);

impl Control {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    #[inline]
    pub(crate) fn load(&self) -> ControlSnapshot {
        // SeqCst: pairs with the fence in `is_still_needed`, for a submitter that checks for a worker
        // after its offer. It also acquires, from `change`, all that a terminated pool has done.
        ControlSnapshot(self.0.load(SeqCst))
    }

    /// Moves on to `state`, unless the pool is already past it.
    pub(super) fn advance(&self, workers: &mut WorkerSet, state: RunState) {
        self.change(workers, |word| word & !STATE | (word & STATE).max(state as usize));
    }

    cfg_arc! {
        /// Moves on to `Inherited`, with no workers. The caller is the only thread, and takes no lock.
        pub(super) fn inherit(&self) {
            // Relaxed: every later thread is started by the caller.
            self.0.store(RunState::Inherited as usize, crate::sync::Relaxed);
        }
    }

    /// Counts a worker that is about to be started.
    pub(super) fn count_worker(&self, workers: &mut WorkerSet) {
        self.change(workers, |word| word + WORKER);
    }

    /// Stops counting a worker that is not confirmed.
    pub(super) fn uncount_worker(&self, workers: &mut WorkerSet) {
        self.change(workers, |word| word - WORKER);
    }

    /// Records that the thread of a counted worker exists.
    pub(super) fn confirm_worker(&self, workers: &mut WorkerSet) {
        workers.confirmed += 1;
        workers.largest = workers.largest.max(workers.confirmed);
        self.change(workers, |word| word | HAS_WORKER);
    }

    /// Records that submitters may no longer rely on one of the confirmed workers.
    pub(super) fn unconfirm_worker(&self, workers: &mut WorkerSet) {
        workers.confirmed -= 1;
        if workers.confirmed == 0 {
            self.change(workers, |word| word & !HAS_WORKER);
        }
    }

    #[inline]
    fn change(&self, _locked: &mut WorkerSet, change: impl FnOnce(usize) -> usize) {
        // SeqCst: pairs with `load`. If weaker, a fork/join worker that retires could miss new
        // work, while the thread that pushed the work still counts that worker.
        self.0.store(change(self.load().0), SeqCst);
    }
}
