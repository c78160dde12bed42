//! The control word: a pool's run state and its count of workers.
//!
//! ```text
//!   Running ──▶ Shutdown ──▶ Stop ──▶ Tidying ──▶ Terminated
//!      │           └─────────────────────▲
//!      └─────────────────────▲
//! ```
//!
//! Every submission and every worker reads it with no lock. It changes only when a worker comes or
//! goes or the state advances, and then under the roster's lock, together with the seat. So each
//! transition asks for the [`WorkerSet`], and the count and the seats never disagree.

use super::slot::WorkerSet;
use crate::sync::{AtomicUsize, SeqCst};

const STATE: usize = 0b111;
/// At least one counted worker is known to have started.
const HAS_WORKER: usize = 1 << 3;
const WORKER: usize = 1 << 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunState {
    /// Accepts tasks.
    Running,
    /// Refuses tasks, and finishes the queue.
    Shutdown,
    /// Starts no more tasks, and has raised every cancellation flag.
    Stop,
    /// Has no workers, and runs the termination hook.
    Tidying,
    Terminated,
}

/// The word at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Snapshot(usize);

impl Snapshot {
    #[inline]
    pub(crate) fn has_reached(self, state: RunState) -> bool {
        self.0 & STATE >= state as usize
    }

    #[inline]
    pub(crate) fn is_running(self) -> bool {
        self.0 & STATE == RunState::Running as usize
    }

    /// Whether a queued task is sure to be run.
    #[inline]
    pub(crate) fn has_worker(self) -> bool {
        self.0 & HAS_WORKER != 0
    }

    /// The workers, including those that are still being started.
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
    pub(crate) fn load(&self) -> Snapshot {
        // SeqCst: a submitter's look after its offer, which pairs with the fence in `Engine::retire`.
        // It also acquires, from `change`, all that the pool did before it terminated.
        Snapshot(self.0.load(SeqCst))
    }

    /// Moves on to `state`, unless the pool is already past it.
    pub(super) fn advance(&self, worker_set: &mut WorkerSet, state: RunState) {
        self.change(worker_set, |word| word & !STATE | (word & STATE).max(state as usize));
    }

    /// Counts a worker that is about to be started.
    pub(super) fn reserve_worker(&self, worker_set: &mut WorkerSet) {
        self.change(worker_set, |word| word + WORKER);
    }

    /// Uncounts a worker that never started, or that has stood down.
    pub(super) fn release_worker(&self, worker_set: &mut WorkerSet) {
        self.change(worker_set, |word| word - WORKER);
    }

    /// Records that a counted worker has started.
    pub(super) fn confirm_worker(&self, worker_set: &mut WorkerSet) {
        worker_set.confirmed += 1;
        worker_set.largest = worker_set.largest.max(worker_set.confirmed);
        self.change(worker_set, |word| word | HAS_WORKER);
    }

    /// Records that submitters may no longer count on a worker.
    pub(super) fn stand_down_worker(&self, worker_set: &mut WorkerSet) {
        worker_set.confirmed -= 1;
        if worker_set.confirmed == 0 {
            self.change(worker_set, |word| word & !HAS_WORKER);
        }
    }

    #[inline]
    fn change(&self, _locked: &mut WorkerSet, change: impl FnOnce(usize) -> usize) {
        // SeqCst: pairs with `load`. If weaker, a fork/join worker that retires could miss new
        // work, while its announcer still counts that worker.
        self.0.store(change(self.load().0), SeqCst);
    }
}
