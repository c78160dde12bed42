//! Waiting in a [`WaitSet`] without searching: for futures, and for a thread that sleeps elsewhere.

use core::task::{Poll, Waker};

use super::set::{WaitSlot, WakeHandle};
use super::{WaitError, WaitSet};
use crate::platform::{self, Platform};

/// A future's place in a [`WaitSet`].
///
/// It holds no borrow, so it can sit beside the pointer that keeps the set alive. Its owner calls
/// [`stop`](Self::stop) before dropping it. Forgetting to leaks one slot.
#[derive(Debug, Default)]
pub(crate) struct Listener {
    slot: Option<usize>,
}

impl Listener {
    #[inline]
    pub(crate) fn is_listed(&self) -> bool {
        self.slot.is_some()
    }

    /// Makes an attempt, and if it fails arranges for `waker` to hear of the next change.
    ///
    /// # Safety
    ///
    /// Every call on one listener names the same set.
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
            self.slot = Some(index);
            found = attempt();
        }
        let Some(found) = found else { return Poll::Pending };
        if self.deregister(set) || was_registered {
            set.pass_on_wake_up(is_ready);
        }
        Poll::Ready(Ok(found))
    }

    /// [`poll`](Self::poll) for a condition that is announced with `wake_all`. A waiter too many
    /// asks to be polled again.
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
        // SAFETY: the caller's promise.
        if core::task::ready!(unsafe { self.poll(set, waker, || holds().then_some(()), || false) })
            .is_ok()
        {
            return Poll::Ready(());
        }
        waker.wake_by_ref();
        Poll::Pending
    }

    /// Stops listening, and passes on a wake-up that this listener may have used up.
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
        if self.is_listed() && self.deregister(set) {
            set.pass_on_wake_up(is_ready);
        }
    }

    fn deregister<P: Platform, const N: usize>(&mut self, set: &WaitSet<P, N>) -> bool {
        let Some(slot) = self.slot.take().and_then(|index| set.slots.get(index)) else {
            return false;
        };
        if !set.deregister(slot) {
            slot.orphan();
        }
        true
    }
}

impl<P: Platform, const N: usize> WaitSet<P, N> {
    /// Runs `sleep`, during which [`wake_all`](Self::wake_all) unparks the calling thread.
    /// `sleep` looks at the condition before it parks. A waiter too many only yields instead.
    pub(crate) fn while_listening(&self, sleep: impl FnOnce()) {
        struct Registration<'a, P: Platform, const N: usize>(&'a WaitSet<P, N>, &'a WaitSlot<P>);

        impl<P: Platform, const N: usize> Drop for Registration<'_, P, N> {
            fn drop(&mut self) {
                if !self.0.deregister(self.1) {
                    // Parking here could use up a token that belongs to the caller's own wait.
                    self.1.orphan();
                }
            }
        }

        let Some((_, slot)) = self.register(WakeHandle::Thread(platform::unparker::<P>())) else {
            return platform::yield_now::<P>();
        };
        let _registration = Registration(self, slot);
        sleep();
    }
}
