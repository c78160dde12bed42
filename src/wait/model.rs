//! Lets a simulation reach the calls of a [`WaitSet`] that issue no fence.

use super::WaitSet;
use crate::platform::Platform;

impl<P: Platform, const N: usize> WaitSet<P, N> {
    /// Notifies of a `SeqCst` change as a queue does. A pool first asks whether anybody waits.
    pub fn model_notify(&self, asks_first: bool) {
        match asks_first {
            true => _ = self.has_waiters().then(|| self.wake_all()),
            false => self.wake_one_after_seq_cst(),
        }
    }

    /// Waits as a future does until `holds`. `sleep` returns once `waker` has been woken.
    pub fn model_listen(
        &self,
        waker: &core::task::Waker,
        holds: impl Fn() -> bool,
        sleep: impl Fn(),
    ) {
        let mut listener = super::Listener::default();
        // SAFETY: the listener is used only with this set.
        while unsafe { listener.poll_until(self, waker, &holds) }.is_pending() {
            sleep();
        }
    }
}
