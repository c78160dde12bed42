//! Counting a scope's tasks, so that its owner knows when the last one has ended.
//!
//! A [`ScopeCounter`] has two words, so that the thread that adds tasks does not share a cache line
//! with the workers that end them. While the scope's body runs, `add` increments `added`, and `done`
//! decrements `balance`. When the body ends, `close` sets `CLOSED` in `added` and adds that word's count
//! to `balance`. After that, `add` increments `balance` too.
//!
//! - **Invariant.** `balance` is odd until `close` has updated it. From then on it is twice the number
//!   of unfinished tasks. Only the body and unfinished tasks call `add`, so zero is final.
//! - **Linearization.** `add` takes effect at its last `fetch_add`. `done` and `close` take effect when
//!   they update `balance`.
//! - **Reclamation.** The owner may drop its `Arc` as soon as it sees zero, but the thread that wrote
//!   the zero must still wake the owner. So `open` leaks one reference, which that thread releases.
//! - **Wrapping.** Both words may wrap. A false zero needs 2³¹ unfinished tasks on a 32-bit chip, and
//!   those cannot fit in memory, because each takes more than two bytes.
//! - **Progress.** `add` and `done` are wait-free.

use core::mem::ManuallyDrop;

use crate::platform::Platform;
use crate::sync::{Acquire, Arc, AtomicUsize, Padded, Relaxed, Release};
use crate::wait::WaitSet;

const TASK: usize = 2;
/// This bit of `added` is set once the body has ended.
const CLOSED: usize = 1;
/// This bit of `balance` is set until `close` has added the count from `added`.
const INCOMPLETE: usize = 1;

pub(super) struct ScopeCounter<P: Platform> {
    added: Padded<AtomicUsize>,
    balance: Padded<AtomicUsize>,
    /// The owner of the scope waits here for `is_empty`.
    pub(super) owner: WaitSet<P, 1>,
}

impl<P: Platform> ScopeCounter<P> {
    /// Creates a counter, and leaks one reference for the thread that brings `balance` to zero.
    pub(super) fn open() -> Arc<Self> {
        let counter = Arc::new(Self {
            added: Padded::new(AtomicUsize::new(0)),
            balance: Padded::new(AtomicUsize::new(INCOMPLETE)),
            owner: WaitSet::new(),
        });
        let _released_at_zero = ManuallyDrop::new(Arc::clone(&counter));
        counter
    }

    /// Counts one more task. The caller is the body, or a task that is still counted.
    #[inline]
    pub(super) fn add(&self) {
        // Relaxed: submitting the task orders these before its `done`. The caller's own `done` or
        // `close` comes later on this thread.
        if self.added.fetch_add(TASK, Relaxed) & CLOSED != 0 {
            self.balance.fetch_add(TASK, Relaxed);
        }
    }

    /// # Safety
    ///
    /// `this` is `Arc::as_ptr` of a counter from `open`, and this call matches one call of `add`.
    #[inline]
    pub(super) unsafe fn done(this: *const Self) {
        // SAFETY: the caller's task is still counted, so `balance` has not reached zero.
        unsafe { Self::adjust(this, TASK.wrapping_neg()) };
    }

    /// # Safety
    ///
    /// This is the only call of `close` for this counter, and the body has ended.
    pub(super) unsafe fn close(this: &Arc<Self>) {
        // Relaxed: the `fetch_add` in `add` is either included in this value, or returns `CLOSED`.
        let added = this.added.fetch_or(CLOSED, Relaxed);
        // SAFETY: `balance` is odd until this change, so it has not been zero.
        unsafe { Self::adjust(Arc::as_ptr(this), added.wrapping_sub(INCOMPLETE)) };
    }

    /// # Safety
    ///
    /// `this` is from `Arc::as_ptr`, and the balance cannot be zero until this change is made.
    #[inline]
    unsafe fn adjust(this: *const Self, change: usize) {
        // SAFETY: the reference from `open` lasts until the balance is zero.
        let balance: &AtomicUsize = unsafe { &(*this).balance };
        // Release: pairs with the Acquire in `is_empty`, so the owner sees every task's writes.
        // Dropping the `Arc` orders the use of the counter before it is freed.
        if balance.fetch_add(change, Release).wrapping_add(change) == 0 {
            // SAFETY: `balance` reaches zero only once, so only this thread takes the leaked
            // reference.
            unsafe { Arc::from_raw(this) }.owner.wake_all();
        }
    }

    /// Whether the body and all tasks have ended.
    pub(super) fn is_empty(&self) -> bool {
        // Acquire: pairs with the Release in `adjust`.
        self.balance.load(Acquire) == 0
    }
}
