//! The wait set of one task.
//!
//! The threads and futures that join a task wait here. So does the task itself while it blocks, so
//! that `cancel` can wake it. [`TaskWaiters`] and [`RareWaiters`] differ in their number of inline
//! slots, and the trait [`Waiters`] hides that number.

use core::task::{Poll, Waker};

use crate::platform::Platform;
use crate::wait::{Listener, Wait, WaitSet};

/// On bare metal an interrupt handler may poll a handle, so the set must never allocate there.
const CAN_GROW: bool = cfg!(all(feature = "alloc", not(target_os = "none")));

/// Has an inline slot for one joiner, so that a task needs only one allocation. A set that cannot grow
/// has a second slot for the task itself.
pub(crate) type TaskWaiters<P> = WaitSet<P, { if CAN_GROW { 1 } else { 2 } }>;

/// Programs create many timers and stages, and join few, so a set that can grow has no inline slot.
pub(super) type RareWaiters<P> = WaitSet<P, { if CAN_GROW { 0 } else { 2 } }>;

/// A [`WaitSet`] with any number of slots. Each method forwards to the set or to the [`Listener`].
pub(crate) trait Waiters<P: Platform> {
    fn wake_all(&self);
    fn wait_until(&self, wait: &Wait<'_, P>, holds: &dyn Fn() -> bool) -> bool;
    fn while_listening(&self, sleep: &mut dyn FnMut());

    /// # Safety
    ///
    /// `listener` is only ever used with this set.
    unsafe fn poll_until(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        holds: &dyn Fn() -> bool,
    ) -> Poll<()>;

    /// # Safety
    ///
    /// `listener` is only ever used with this set.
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
        // SAFETY: the caller uses `listener` only with this set.
        unsafe { listener.poll_until(self, waker, holds) }
    }

    unsafe fn stop(&self, listener: &mut Listener) {
        // SAFETY: the caller uses `listener` only with this set.
        unsafe { listener.stop(self, || false) }
    }
}
