//! What a pool keeps for each worker.
//!
//! A [`WorkerSlot`] belongs to one worker at a time, and is reused. Its [`SlotData`] is guarded by
//! the lock of the pool's one [`WorkerSet`]. The data holds the [`SlotState`]:
//!
//! ```text
//!            reserve            spawn returned            token is run
//!   Vacant ──────────▶ Starting ──────────────▶ Started ──────────────▶ Working
//!     ▲                 │   │ └──────────── token is run ──────────────────▲ │
//!     │    spawn failed │   │ token dropped        │ token dropped           │ retire
//!     ├─────────────────┘   ▼                      │                         │
//!     ├──────────────── Abandoned                  │                         │
//!     └────────────────────────────────────────────┴─────────────────────────┘
//! ```
//!
//! The control word counts each slot that is not `Vacant`. The worker of a slot that is `Started` or
//! `Working` is also *confirmed*: a queued job may rely on it. Neither holds for the slot of a spare
//! thread, which has a `Role`. The module `spares` describes those.

use core::mem::{self, MaybeUninit};

use crate::lockfree::Vacant;
use crate::platform::{Platform, Unparker};
use crate::sync::{AtomicBool, AtomicUsize, Padded, Relaxed, Release, UnsafeCell};

/// What a pool knows of its threads as a whole. Holding `&mut WorkerSet` proves that its lock is held.
pub(crate) struct WorkerSet {
    pub(super) confirmed: usize,
    /// The highest value that `confirmed` has had.
    pub(super) largest: usize,
    /// The pool does not terminate while a thread holds a termination guard. A thread takes one to do
    /// work for the pool without being a counted worker: to call the spawner, to run a stop hook, or
    /// to run one job.
    pub(super) termination_guards: usize,
    /// How many jobs were run by threads that have no slot.
    pub(super) completed_without_slot: usize,
    pub(super) is_queue_closed: bool,
    /// How many slots hold a spare thread.
    #[cfg(feature = "alloc")]
    pub(super) spares: usize,
}

impl WorkerSet {
    pub(super) const EMPTY: Self = Self {
        confirmed: 0,
        largest: 0,
        termination_guards: 0,
        completed_without_slot: 0,
        is_queue_closed: false,
        #[cfg(feature = "alloc")]
        spares: 0,
    };

    pub(super) fn spares(&self) -> usize {
        #[cfg(feature = "alloc")]
        return self.spares;
        #[cfg(not(feature = "alloc"))]
        0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SlotState {
    Vacant,
    Starting,
    Abandoned,
    Started,
    Working,
}

/// What a spare thread does.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A spare that runs one job in the place of a waiting thread.
    Lent(Loan),
    /// The same, after the waiting thread has asked for a place again.
    Reclaimed(Loan),
    /// A spare with nothing to do.
    Parked,
}

/// The thread that has lent its place to a spare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Loan {
    /// The index of that thread's slot, if it has one.
    pub(super) lender: Option<usize>,
    /// How many tasks are waiting, one for the next, for the job that the spare runs.
    pub(super) depth: u32,
}

/// The part of a slot that the lock of the [`WorkerSet`] guards.
pub(super) struct SlotData<P: Platform, J> {
    pub(super) state: SlotState,
    /// Counts reservations, so that a slow starter does not mistake a later worker for its own.
    pub(super) generation: usize,
    pub(super) first_job: ZeroedOption<J>,
    pub(super) thread: ZeroedOption<Unparker<P>>,
    /// The role of a spare. It is empty for a worker, so that a new slot is all zero.
    #[cfg(feature = "alloc")]
    pub(super) spare: ZeroedOption<Role>,
}

/// An `Option` whose `None` is all-zero bytes, which keeps a `static` pool out of flash. It never
/// drops its value, so a slot is emptied before it is vacated.
pub(super) struct ZeroedOption<T> {
    is_some: bool,
    value: MaybeUninit<T>,
}

impl<T> ZeroedOption<T> {
    const NONE: Self = Self { is_some: false, value: MaybeUninit::uninit() };

    pub(super) fn put(&mut self, value: T) {
        *self = Self { is_some: true, value: MaybeUninit::new(value) };
    }

    /// Moves the value of `source` here, with no copy of it on the stack.
    pub(super) fn put_from(&mut self, source: &mut Option<T>) {
        if let Some(value) = source {
            self.is_some = true;
            // SAFETY: overwriting `source` keeps the value from being dropped there too.
            unsafe {
                self.value.as_mut_ptr().copy_from_nonoverlapping(value, 1);
                core::ptr::write(source, None);
            }
        }
    }

    /// Moves the value, if there is one, to `target`, which is `None`. It makes no copy on the stack.
    pub(super) fn take_into(&mut self, target: &mut Option<T>) {
        if mem::take(&mut self.is_some) {
            // SAFETY: the value was written, and clearing the flag keeps it from being read again.
            unsafe { core::ptr::write(target, Some(self.value.assume_init_read())) };
        }
    }

    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: `put` wrote the value, and `take` has not moved it out.
        self.is_some.then(|| unsafe { self.value.assume_init_ref() })
    }

    pub(super) fn take(&mut self) -> Option<T> {
        // SAFETY: `put` wrote the value, and clearing the flag keeps it from being read again.
        mem::take(&mut self.is_some).then(|| unsafe { self.value.assume_init_read() })
    }
}

/// One worker's state. `J` is the pool's type of job.
pub(super) struct WorkerSlot<P: Platform, J> {
    data: UnsafeCell<SlotData<P, J>>,
    /// Whether the worker is inside a job or its hooks.
    pub(super) is_active: AtomicBool,
    /// Whether the worker is starting or waiting for a job, and so would take one.
    pub(super) is_idle: AtomicBool,
    /// Rises, under the lock, when a parked spare gets a role and when a loan ends.
    #[cfg(feature = "alloc")]
    pub(super) handovers: AtomicUsize,
    /// How many jobs the slot's workers have finished. It is never reset.
    pub(super) completed: AtomicUsize,
    /// The last epoch in which the worker found no job, or [`NOT_ACKED`].
    pub(super) acked_epoch: AtomicUsize,
}

/// The `acked_epoch` of a new worker. Epochs are even, so this is none of them.
pub(super) const NOT_ACKED: usize = 1;

// SAFETY: `data` holds only `Send` values, and is reached only under the lock.
unsafe impl<P: Platform, J: Send> Sync for WorkerSlot<P, J> {}

impl<P: Platform, J> WorkerSlot<P, J> {
    const_fn! {
        pub(super) const fn new() -> Padded<Self> {
            Padded::new(Self {
                data: UnsafeCell::new(SlotData {
                    state: SlotState::Vacant,
                    generation: 0,
                    first_job: ZeroedOption::NONE,
                    thread: ZeroedOption::NONE,
                    #[cfg(feature = "alloc")]
                    spare: ZeroedOption::NONE,
                }),
                is_active: AtomicBool::new(false),
                is_idle: AtomicBool::new(false),
                #[cfg(feature = "alloc")]
                handovers: AtomicUsize::new(0),
                completed: AtomicUsize::new(0),
                acked_epoch: AtomicUsize::new(0),
            })
        }
    }

    /// `_locked` must be the set of this slot's own pool. No code in `pool` handles two pools at once.
    #[inline]
    pub(super) fn data<R>(
        &self,
        _locked: &mut WorkerSet,
        access: impl FnOnce(&mut SlotData<P, J>) -> R,
    ) -> R {
        // SAFETY: the lock is held, and we borrow its `WorkerSet` for as long as we borrow the data.
        self.data.with_mut(|data| access(unsafe { &mut *data }))
    }

    pub(super) fn state(&self, workers: &mut WorkerSet) -> SlotState {
        self.data(workers, |data| data.state)
    }

    pub(super) fn is_spare(&self, _locked: &mut WorkerSet) -> bool {
        #[cfg(feature = "alloc")]
        return self.data(_locked, |data| data.spare.get().is_some());
        #[cfg(not(feature = "alloc"))]
        false
    }

    /// Counts a job that the slot's own thread has finished.
    #[inline]
    pub(super) fn count_completed(&self) {
        // Release: pairs with the load in `stats`, so whoever sees the count sees what the job did.
        self.completed.store(self.completed.load(Relaxed).wrapping_add(1), Release);
    }

    pub(super) fn set_state(&self, workers: &mut WorkerSet, state: SlotState) {
        self.data(workers, |data| data.state = state);
    }
}

impl<P: Platform, J> Vacant for Padded<WorkerSlot<P, J>> {
    fn vacant() -> Self {
        WorkerSlot::new()
    }
}
