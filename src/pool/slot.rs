//! A worker's seat, and the roster whose lock guards all seats.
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
//! A seat that is not `Vacant` is counted in the control word. `Started` and `Working` are
//! *confirmed*: a queued task may rely on them.

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::PoolStorage;
use crate::lockfree::Vacant;
use crate::platform::{Launch, Unparker};
use crate::sync::{AtomicBool, AtomicUsize, Padded, UnsafeCell};

/// What a pool knows of its workers. Holding `&mut WorkerSet` proves that the lock is held.
pub(crate) struct WorkerSet {
    pub(super) confirmed: usize,
    pub(super) largest: usize,
    /// Threads that are not workers but that termination waits for: those inside the spawner, in a
    /// stop hook, or running one task.
    pub(super) visitors: usize,
    pub(super) completed_by_visitors: usize,
    pub(super) is_queue_closed: bool,
}

impl WorkerSet {
    pub(super) const fn new() -> Self {
        Self {
            confirmed: 0,
            largest: 0,
            visitors: 0,
            completed_by_visitors: 0,
            is_queue_closed: false,
        }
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

/// The part of a seat that the roster's lock guards.
pub(super) struct SlotData<H: PoolStorage> {
    pub(super) state: SlotState,
    /// Counts reservations, so that a slow starter does not mistake a later worker for its own.
    pub(super) generation: usize,
    pub(super) first_job: Maybe<H::Job>,
    pub(super) thread: Maybe<Unparker<H::Platform>>,
}

/// An `Option` whose `None` is all-zero bytes. A seat is emptied before it is vacated.
pub(super) struct Maybe<T> {
    is_some: bool,
    value: MaybeUninit<T>,
}

impl<T> Maybe<T> {
    const NONE: Self = Self { is_some: false, value: MaybeUninit::uninit() };

    pub(super) fn put(&mut self, value: T) {
        *self = Self { is_some: true, value: MaybeUninit::new(value) };
    }

    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: `put` wrote it, and `take` has not moved it out.
        self.is_some.then(|| unsafe { self.value.assume_init_ref() })
    }

    pub(super) fn take(&mut self) -> Option<T> {
        // SAFETY: `put` wrote it, and clearing the flag keeps it from being read again.
        core::mem::take(&mut self.is_some).then(|| unsafe { self.value.assume_init_read() })
    }
}

/// What a token points to. It is written once, by the seat's first starter, before any token.
#[repr(C)]
pub(super) struct TokenHeader {
    pub(super) launch: Cell<Option<Launch>>,
    pub(super) engine: Cell<Option<NonNull<()>>>,
    pub(super) slot: Cell<usize>,
}

/// The counters have one writer at a time, the seat's worker, and a cache line to themselves.
pub(super) struct WorkerSlot<H: PoolStorage> {
    pub(super) header: TokenHeader,
    data: UnsafeCell<SlotData<H>>,
    pub(super) is_active: AtomicBool,
    /// Kept when the worker leaves, so the sum over all seats never falls.
    pub(super) completed: AtomicUsize,
    /// The last roll call at which the worker found nothing to do. See `Engine::await_idle`.
    pub(super) acked_epoch: AtomicUsize,
}

// SAFETY: the desk holds only `Send` values and is reached under the lock, and the door is never
// written once it can be read.
unsafe impl<H: PoolStorage> Sync for WorkerSlot<H> {}
// SAFETY: as for `Sync`. The door's pointer is to the engine, which is `Sync`.
unsafe impl<H: PoolStorage> Send for WorkerSlot<H> {}

impl<H: PoolStorage> WorkerSlot<H> {
    const_fn! {
        pub(super) const fn new() -> Padded<Self> {
            Padded::new(Self {
                header: TokenHeader { launch: Cell::new(None), engine: Cell::new(None), slot: Cell::new(0) },
                data: UnsafeCell::new(SlotData {
                    state: SlotState::Vacant,
                    generation: 0,
                    first_job: Maybe::NONE,
                    thread: Maybe::NONE,
                }),
                is_active: AtomicBool::new(false),
                completed: AtomicUsize::new(0),
                acked_epoch: AtomicUsize::new(0),
            })
        }
    }

    /// `_locked` is the roster of this seat's own pool: no code here has two pools at hand.
    #[inline]
    pub(super) fn data<R>(
        &self,
        _locked: &mut WorkerSet,
        access: impl FnOnce(&mut SlotData<H>) -> R,
    ) -> R {
        // SAFETY: the lock is held, and its `&mut WorkerSet` is lent to us for as long as the desk is.
        self.data.with_mut(|data| access(unsafe { &mut *data }))
    }

    pub(super) fn state(&self, worker_set: &mut WorkerSet) -> SlotState {
        self.data(worker_set, |data| data.state)
    }

    pub(super) fn set_state(&self, worker_set: &mut WorkerSet, state: SlotState) {
        self.data(worker_set, |data| data.state = state);
    }
}

impl<H: PoolStorage> Vacant for Padded<WorkerSlot<H>> {
    fn vacant() -> Self {
        WorkerSlot::new()
    }
}
