//! [`Signal`]: a [`Waker`] that unparks a thread, so that the thread can listen as a future does.

use alloc::sync::Arc;
use alloc::task::Wake;
use core::task::Waker;

use crate::platform::{self, Lock, Platform, Unparker};
use crate::sync::{AtomicBool, Relaxed};
use crate::wait::Wait;

/// A flag that its waker raises, and that one thread waits for.
///
/// Every access is `Relaxed`. After `lower` the thread registers the waker, which orders its next test
/// after each change whose wake-up `lower` has erased. A wake-up through that registration happens
/// after `lower`, and so is not erased.
pub(super) struct Signal<P: Platform> {
    is_raised: AtomicBool,
    /// The lock only makes the unparker `Sync`.
    thread: Lock<Unparker<P>, P>,
}

impl<P: Platform> Signal<P> {
    /// A lowered signal for the calling thread, and its waker.
    pub(super) fn new() -> (Arc<Self>, Waker) {
        let thread = Lock::new(platform::unparker::<P>());
        let signal = Arc::new(Self { is_raised: AtomicBool::new(false), thread });
        // A waker needs a plain `Arc`, whose order loom cannot see. It would take the drop for a race.
        #[cfg(corepool_loom)]
        core::mem::forget(Arc::clone(&signal));
        (Arc::clone(&signal), Waker::from(signal))
    }

    pub(super) fn is_raised(&self) -> bool {
        self.is_raised.load(Relaxed)
    }

    /// Lowers the signal. The caller must then register, and test whatever it waits for.
    pub(super) fn lower(&self) {
        self.is_raised.store(false, Relaxed);
    }

    /// Sleeps until the signal is raised, or `wait` ends.
    pub(super) fn sleep(&self, wait: &Wait<'_, P>) {
        while !self.is_raised() && wait.check().is_ok() {
            wait.park_unless(|| self.is_raised());
        }
    }
}

impl<P: Platform> Wake for Signal<P> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    /// It unparks even if the signal is raised, since an earlier waker may have been preempted.
    fn wake_by_ref(self: &Arc<Self>) {
        self.is_raised.store(true, Relaxed);
        platform::unpark::<P>(self.thread.with(|thread| thread.clone()));
    }
}
