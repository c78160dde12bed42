//! [`NotFull`]: the threads and futures that wait for room in a pool's queue.

use super::limit::{Wait, WaitError};
use super::queue::WaitQueue;
use super::set::WaitSet;
use crate::platform::Platform;
use crate::sync::SpinPolicy;

/// The waiters for room. There are few threads, but there can be thousands of futures.
pub(crate) struct NotFull<P: Platform> {
    threads: WaitSet<P, 1>,
    pub(crate) futures: WaitQueue<P>,
}

impl<P: Platform> NotFull<P> {
    pub(crate) fn new() -> Self {
        Self { threads: WaitSet::new(), futures: WaitQueue::new() }
    }

    /// Blocks the calling thread, as [`WaitSet::wait`] does. `capacity` is that of the queue, or near it.
    #[inline]
    pub(crate) fn wait<R>(
        &self,
        capacity: usize,
        wait: &Wait<'_, P>,
        attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
    ) -> Result<R, WaitError> {
        // A queue cannot say how much room it has, so we wake only one thread at a time.
        let is_ready = || self.threads.searchers() == 0 && is_ready();
        self.threads.wait_with(
            SpinPolicy::STREAM.for_capacity(Some(capacity)),
            wait,
            attempt,
            is_ready,
        )
    }

    /// Wakes one thread and one future. The caller has made room with a `SeqCst` write.
    #[inline]
    pub(crate) fn wake_one_after_seq_cst(&self) {
        self.threads.wake_one_after_seq_cst();
        self.futures.wake_one_after_seq_cst();
    }

    /// The same for room that has had its wake-up, which may have been in vain. It wakes no future while
    /// one is awake, since that could then be overtaken. The caller has fenced.
    pub(crate) fn repeat_wake_up(&self) {
        self.threads.wake_one_after_seq_cst();
        self.futures.wake_one_if_all_sleep();
    }

    /// Wakes every thread, and the first future. Each future that finds room wakes the next one.
    pub(crate) fn wake_all(&self) {
        self.threads.wake_all();
        // `WaitSet::wake_all` has issued the `SeqCst` fence that this call needs.
        self.futures.wake_one_after_seq_cst();
    }
}
