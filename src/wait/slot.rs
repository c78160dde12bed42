//! A [`WaitSlot`] holds the [`WakeHandle`] of one sleeper. `set` and `broadcast` each describe how
//! they use its states.

use core::mem::MaybeUninit;
use core::task::Waker;

use crate::lockfree::Vacant;
use crate::platform::{self, Platform, Unparker};
use crate::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, UnsafeCell};

pub(super) const FREE: usize = 0;
pub(super) const OWNED: usize = 1;
pub(super) const WAITING: usize = 2;
pub(super) const WAKING: usize = 3;
pub(super) const WOKEN: usize = 4;
pub(super) const ORPHANED: usize = 5;

/// What a notifier needs to wake one waiter.
pub(super) enum WakeHandle<P: Platform> {
    /// A thread that counts as a searcher from the moment it is woken.
    Searcher(Unparker<P>),
    /// A thread that never counts as a searcher.
    Thread(Unparker<P>),
    /// A future. It may never be polled again, so it never counts as a searcher.
    Future(Waker),
}

impl<P: Platform> Clone for WakeHandle<P> {
    fn clone(&self) -> Self {
        match self {
            Self::Searcher(thread) => Self::Searcher(thread.clone()),
            Self::Thread(thread) => Self::Thread(thread.clone()),
            Self::Future(waker) => Self::Future(waker.clone()),
        }
    }
}

impl<P: Platform> WakeHandle<P> {
    #[inline]
    pub(super) fn wake(self) {
        super::Spin::<P>::set_has_woken(true);
        match self {
            Self::Searcher(thread) | Self::Thread(thread) => platform::unpark::<P>(thread),
            Self::Future(waker) => platform::contain::<P>(|| waker.wake()),
        }
    }
}

pub(super) struct WaitSlot<P: Platform> {
    pub(super) state: AtomicUsize,
    pub(super) handle: UnsafeCell<MaybeUninit<WakeHandle<P>>>,
}

// SAFETY: `state` gives one thread at a time access to `handle`, which is `Send`.
unsafe impl<P: Platform> Sync for WaitSlot<P> {}

impl<P: Platform> WaitSlot<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { state: AtomicUsize::new(FREE), handle: UnsafeCell::new(MaybeUninit::uninit()) }
        }
    }

    /// Changes `state` from `from` to `to`, and returns whether it did.
    pub(super) fn try_transition(&self, from: usize, to: usize) -> bool {
        // SeqCst: a notifier's load pairs with the fence in `register`. If weaker, a notifier that
        // issues no fence could miss `WAITING` while that sleeper misses the change. Loading before
        // the CAS avoids taking the cache line of a slot that is in another state.
        // Acquire: pairs with the store of `WAITING` in `register`, or of `FREE` in `free`.
        self.state.load(SeqCst) == from
            && self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    /// # Safety
    ///
    /// The caller has moved `state` out of `WAITING`, and has not yet taken the handle.
    pub(super) unsafe fn take_handle(&self) -> WakeHandle<P> {
        // SAFETY: `register` wrote the handle, and the caller's CAS gave it exclusive access.
        self.handle.with_mut(|handle| unsafe { (*handle).assume_init_read() })
    }

    pub(super) fn is_woken(&self) -> bool {
        // Acquire: pairs with the swap in `WaitSet::wake`, which is the notifier's last access to the slot.
        self.state.load(Acquire) == WOKEN
    }

    pub(super) fn free(&self) {
        // Release: pairs with the CAS in `try_transition`, so that the next owner writes `handle`
        // only after the last read of it.
        self.state.store(FREE, Release);
    }

    /// Gives up a slot that a notifier has claimed, without waiting for that notifier.
    pub(super) fn orphan(&self) {
        // Acquire: pairs with the swap in `WaitSet::wake`. The side that swaps second frees the slot.
        if self.state.swap(ORPHANED, Acquire) == WOKEN {
            self.free();
        }
    }
}

impl<P: Platform> Vacant for WaitSlot<P> {
    fn vacant() -> Self {
        Self::new()
    }
}
