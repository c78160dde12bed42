//! Counting a scope's tasks, so that its owner knows when the last has gone.
//!
//! One counter would make the thread that adds tasks fight the workers for a cache line. So while the
//! scope's body runs, arrivals go to `added` and departures to `balance`. When the body ends, the
//! owner closes `added` and moves its count over. Later arrivals go to `balance` too.
//!
//! - **Invariant.** `balance` is odd until the owner has moved the count. From then on it is twice
//!   the number of tasks. Only the body and counted tasks add tasks, so zero is final.
//! - **Linearization.** An arrival takes effect at its last addition, and the rest at their update
//!   of `balance`.
//! - **Reclamation.** The owner may leave as soon as it sees zero. Whoever makes it zero has yet to
//!   wake the owner, and so inherits a reference that was set aside at the start.
//! - **Wrapping.** Both words wrap freely. Only 2³¹ tasks *alive at once* could fake a zero on a
//!   32-bit chip, and each takes more than two bytes.
//! - **Progress.** Arriving and departing are wait-free.

use core::mem::ManuallyDrop;

use crate::platform::Platform;
use crate::sync::{Acquire, Arc, AtomicUsize, Padded, Relaxed, Release};
use crate::wait::WaitSet;

const TASK: usize = 2;
/// In `added`: the body has ended.
const CLOSED: usize = 1;
/// In `balance`: the count in `added` is still missing.
const INCOMPLETE: usize = 1;

pub(super) struct ScopeCounter<P: Platform> {
    added: Padded<AtomicUsize>,
    balance: Padded<AtomicUsize>,
    /// Where the owner waits.
    pub(super) owner: WaitSet<P, 1>,
}

impl<P: Platform> ScopeCounter<P> {
    /// A census, with one more reference for whoever brings it to zero.
    pub(super) fn open() -> Arc<Self> {
        let counter = Arc::new(Self {
            added: Padded::new(AtomicUsize::new(0)),
            balance: Padded::new(AtomicUsize::new(INCOMPLETE)),
            owner: WaitSet::new(),
        });
        let _released_at_zero = ManuallyDrop::new(Arc::clone(&counter));
        counter
    }

    /// Counts a task. The caller is the body, or a task that is counted.
    #[inline]
    pub(super) fn add(&self) {
        // Relaxed: the task reaches its worker, and the caller departs, only after these.
        if self.added.fetch_add(TASK, Relaxed) & CLOSED != 0 {
            self.balance.fetch_add(TASK, Relaxed);
        }
    }

    /// # Safety
    ///
    /// `this` is from `Arc::as_ptr` of an open census, and the caller ends one arrival.
    #[inline]
    pub(super) unsafe fn done(this: *const Self) {
        // SAFETY: the caller's promise.
        unsafe { Self::adjust(this, TASK.wrapping_neg()) };
    }

    /// # Safety
    ///
    /// This is the only call for this census, and the body has ended.
    pub(super) unsafe fn close(this: &Arc<Self>) {
        // Relaxed: every arrival is either in this count, or sees the bit.
        let added = this.added.fetch_or(CLOSED, Relaxed);
        // SAFETY: the balance is odd until now, so it has not been zero.
        unsafe { Self::adjust(Arc::as_ptr(this), added.wrapping_sub(INCOMPLETE)) };
    }

    /// # Safety
    ///
    /// `this` is from `Arc::as_ptr`, and the balance cannot be zero until this change is made.
    #[inline]
    unsafe fn adjust(this: *const Self, change: usize) {
        // SAFETY: the reference from `open` lasts until the balance is zero.
        let balance: &AtomicUsize = unsafe { &(*this).balance };
        // Release: gives each task's work to `is_empty`. The owner passes it on with its reference.
        if balance.fetch_add(change, Release).wrapping_add(change) == 0 {
            // SAFETY: zero is reached once, and that reference is for us.
            unsafe { Arc::from_raw(this) }.owner.wake_all();
        }
    }

    /// Whether the body has ended and every task has departed.
    pub(super) fn is_empty(&self) -> bool {
        // Acquire: pairs with `adjust`.
        self.balance.load(Acquire) == 0
    }
}
