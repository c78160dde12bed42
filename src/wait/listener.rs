//! Waiters in a [`WaitSet`] that never count as searchers.
//!
//! A [`Listener`] registers a future. [`WaitSet::while_listening`] registers a thread that parks in
//! another wait, so that either event can wake it.

use core::num::NonZeroUsize;
use core::task::{Poll, Waker};

use super::limit::WaitError;
use super::set::WaitSet;
use super::slot::{WaitSlot, WakeHandle};
use crate::platform::{self, Platform};

/// A future's registration in a [`WaitSet`]: the index of its slot, if it has one.
///
/// It does not borrow the set, so one struct can hold both it and the pointer that keeps the set
/// alive. Call [`stop`](Self::stop) before dropping it, or its slot is leaked.
#[derive(Debug, Default)]
pub(crate) struct Listener {
    /// The index plus one, which keeps a task's handle small.
    slot: Option<NonZeroUsize>,
}

impl Listener {
    /// The listener of a future whose waker is kept somewhere other than a wait set.
    pub(crate) fn outside_a_set(is_registered: bool) -> Self {
        Self { slot: is_registered.then_some(NonZeroUsize::MAX) }
    }

    #[inline]
    pub(crate) fn is_registered(&self) -> bool {
        self.slot.is_some()
    }

    /// Calls `attempt`. If that fails, registers `waker` to be woken by the next change.
    ///
    /// # Safety
    ///
    /// Every call on one listener must pass the same `set`.
    pub(crate) unsafe fn poll<P: Platform, const N: usize, R>(
        &mut self,
        set: &WaitSet<P, N>,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
    ) -> Poll<Result<R, WaitError>> {
        let was_registered = self.deregister(set);
        let mut found = attempt();
        if found.is_none() {
            let Some((index, _)) = set.register(WakeHandle::Future(waker.clone())) else {
                return Poll::Ready(Err(WaitError::TooManyWaiters));
            };
            self.slot = NonZeroUsize::new(index + 1);
            found = attempt();
        }
        let Some(found) = found else { return Poll::Pending };
        if self.deregister(set) || was_registered {
            set.pass_on_wake_up(is_ready);
        }
        Poll::Ready(Ok(found))
    }

    /// [`poll`](Self::poll) for a condition whose notifier calls `wake_all`. If no slot is free,
    /// the future wakes itself, so that it is polled again.
    ///
    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    pub(crate) unsafe fn poll_until<P: Platform, const N: usize>(
        &mut self,
        set: &WaitSet<P, N>,
        waker: &Waker,
        holds: impl Fn() -> bool,
    ) -> Poll<()> {
        // SAFETY: the caller passes the same `set` to every call, as `poll` requires.
        if core::task::ready!(unsafe { self.poll(set, waker, || holds().then_some(()), || false) })
            .is_ok()
        {
            return Poll::Ready(());
        }
        waker.wake_by_ref();
        Poll::Pending
    }

    /// Deregisters the future. It may have consumed a wake-up, so this wakes another waiter if
    /// `is_ready` returns true.
    ///
    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    #[inline]
    pub(crate) unsafe fn stop<P: Platform, const N: usize>(
        &mut self,
        set: &WaitSet<P, N>,
        is_ready: impl Fn() -> bool,
    ) {
        if self.is_registered() && self.deregister(set) {
            set.pass_on_wake_up(is_ready);
        }
    }

    fn deregister<P: Platform, const N: usize>(&mut self, set: &WaitSet<P, N>) -> bool {
        let Some(slot) = self.slot.take().and_then(|it| set.slots.get(it.get() - 1)) else {
            return false;
        };
        if !set.deregister(slot) {
            slot.orphan();
        }
        true
    }
}

impl<P: Platform, const N: usize> WaitSet<P, N> {
    /// Runs `sleep`, during which [`wake_all`](Self::wake_all) unparks the calling thread. `sleep`
    /// must test the condition before it parks. If it needs a slot and none is free, this only
    /// yields.
    pub(crate) fn while_listening(&self, sleep: impl FnOnce()) {
        struct Registration<'a, P: Platform, const N: usize>(&'a WaitSet<P, N>, &'a WaitSlot<P>);

        impl<P: Platform, const N: usize> Drop for Registration<'_, P, N> {
            fn drop(&mut self) {
                if !self.0.deregister(self.1) {
                    // Parking until the notifier has finished could consume an unpark that is meant
                    // for the caller's own wait.
                    self.1.orphan();
                }
            }
        }

        if P::STRICT_PRIORITIES {
            return self.broadcast().while_listed(|_, _| sleep());
        }
        let Some((_, slot)) = self.register(WakeHandle::Thread(platform::unparker::<P>())) else {
            return platform::sleep_briefly::<P>();
        };
        let _registration = Registration(self, slot);
        sleep();
    }
}
