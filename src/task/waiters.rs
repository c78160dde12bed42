//! Those who sleep on one task: its joiners, and the task itself when it can be cancelled.

use core::task::{Poll, Waker};

use crate::platform::Platform;
use crate::wait::{Listener, Wait, WaitSet};

/// On a chip an interrupt may await a task, so its set must not grow even if it can.
const CAN_GROW: bool = cfg!(all(feature = "alloc", not(target_os = "none")));

/// Has a slot for a joiner, so that a task is one allocation. If it cannot grow, it has one for the
/// task too.
pub(crate) type TaskWaiters<P> = WaitSet<P, { if CAN_GROW { 1 } else { 2 } }>;

/// Timers are many and seldom joined, so the first sleeper pays for its slot.
pub(super) type TimerWaiters<P> = WaitSet<P, { if CAN_GROW { 0 } else { 2 } }>;

/// A [`WaitSet`] of either size. Each method is the set's or the listener's own.
pub(super) trait Waiters<P: Platform> {
    fn wake_all(&self);
    fn wait_until(&self, wait: &Wait<'_, P>, holds: &dyn Fn() -> bool) -> bool;
    fn while_listening(&self, sleep: &mut dyn FnMut());

    /// # Safety
    ///
    /// `listener` only ever names this set.
    unsafe fn poll_until(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        holds: &dyn Fn() -> bool,
    ) -> Poll<()>;

    /// # Safety
    ///
    /// `listener` only ever names this set.
    unsafe fn stop(&self, listener: &mut Listener);
}

impl<P: Platform, const N: usize> Waiters<P> for WaitSet<P, N> {
    fn wake_all(&self) {
        WaitSet::wake_all(self);
    }

    fn wait_until(&self, wait: &Wait<'_, P>, holds: &dyn Fn() -> bool) -> bool {
        self.wait_until_even_if_full(wait, holds)
    }

    fn while_listening(&self, sleep: &mut dyn FnMut()) {
        WaitSet::while_listening(self, sleep);
    }

    unsafe fn poll_until(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        holds: &dyn Fn() -> bool,
    ) -> Poll<()> {
        // SAFETY: the caller's promise.
        unsafe { listener.poll_until(self, waker, holds) }
    }

    unsafe fn stop(&self, listener: &mut Listener) {
        // SAFETY: the caller's promise.
        unsafe { listener.stop(self, || false) }
    }
}

/// The part of a cell that holds its waiters.
pub(super) trait HoldsWaiters<P: Platform>: 'static {
    fn waiters(&self) -> &dyn Waiters<P>;
}

impl<P: Platform> HoldsWaiters<P> for TaskWaiters<P> {
    fn waiters(&self) -> &dyn Waiters<P> {
        self
    }
}
