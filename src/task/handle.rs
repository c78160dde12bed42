//! Waiting for a task, and cancelling it.

use core::fmt;
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{self, Poll};
use core::time::Duration;

use super::TaskError;
use super::cell::TaskRef;
use crate::platform::Platform;
use crate::wait::{Listener, Spin, SpinPolicy, Wait};

/// The one owner of a task's result. Join it or await it. Dropping it lets the task run on.
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "Future", alias = "FutureTask")]
pub struct TaskHandle<T, P: Platform> {
    task: TaskRef<P>,
    /// Only ever names the task's own wait set.
    listener: Listener,
    has_taken_outcome: bool,
    cancels_on_drop: bool,
    // A handle exists only for a `T: Send`, and never lends it.
    result: PhantomData<fn() -> T>,
}

impl<T, P: Platform> TaskHandle<T, P> {
    /// # Safety
    ///
    /// This is the task's only handle, and the task returns a `T`.
    #[inline]
    pub(super) unsafe fn new(task: TaskRef<P>) -> Self {
        Self {
            task,
            listener: Listener::default(),
            has_taken_outcome: false,
            cancels_on_drop: false,
            result: PhantomData,
        }
    }

    /// Waits for the task, and takes its result. The caller's own cancellation flag does not end it.
    ///
    /// A worker that joins an unstarted task of its own pool runs that task itself, once it is due.
    /// It does not run a periodic task, which is over only when it ends itself, panics or is cancelled.
    ///
    /// # Errors
    ///
    /// If the task panicked, or never ran.
    ///
    /// # Panics
    ///
    /// If `.await` has already taken the result.
    #[doc(alias = "get")]
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        self.task.prefetch();
        if !self.is_finished() {
            self.stop_listening();
            self.task.run_if_ours();
            self.wait(&Wait::forever().uncancellable());
        }
        self.take_outcome()
    }

    /// Waits at most `timeout`, and says whether the task has finished.
    ///
    /// It also returns early if the calling task is cancelled.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.is_finished() || self.wait(&Wait::timeout(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[doc(alias = "isDone")]
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.task.header().state.load().is_finished()
    }

    /// The time until a scheduled task is next due. It is zero for a task that is due, running or
    /// finished, and `Duration::MAX` for one that is set to never.
    #[doc(alias = "getDelay", alias = "ScheduledFuture")]
    pub fn time_left(&self) -> Duration {
        self.task.time_left()
    }

    /// Cancels the task, and says whether this call kept it from starting, or from starting again.
    ///
    /// An unstarted closure is dropped at once. A running task has its cancellation flag raised, and
    /// [`join`](Self::join) gives its real outcome.
    pub fn cancel(&self) -> bool {
        self.task.cancel()
    }

    /// Like [`cancel`](Self::cancel), but raises no flag in a task that is running.
    pub fn cancel_if_unstarted(&self) -> bool {
        self.task.cancel_if_unstarted()
    }

    /// A way to cancel the task from elsewhere.
    pub fn canceller(&self) -> Canceller<P> {
        Canceller(self.task.clone())
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    pub(crate) fn wait(&self, wait: &Wait<'_, P>) -> bool {
        if wait.check().is_err() {
            return self.is_finished();
        }
        let mut spin = Spin::<P>::new(SpinPolicy::REPLY);
        while !self.is_finished() {
            if !spin.pause() || (spin.is_yielding() && wait.check().is_err()) {
                return self.task.subscribe().wait_until(wait, &|| self.is_finished());
            }
        }
        true
    }

    /// Spins for the task, the first time that it is awaited and only where that has been paying.
    fn finishes_while_spinning(&self) -> bool {
        #[cfg(feature = "alloc")]
        if !self.task.header().state.load().has_waiters() {
            let pool = self.task.header().pool.load(crate::sync::Relaxed);
            return super::adaptive_spin::spin_for::<P>(pool, || self.is_finished());
        }
        false
    }

    #[inline]
    fn take_outcome(&mut self) -> Result<T, TaskError> {
        assert!(!self.has_taken_outcome, "the task's result has already been taken");
        self.has_taken_outcome = true;
        // SAFETY: we are the handle, this is the first time, and both callers saw the task finish.
        unsafe { self.task.take_outcome() }
    }

    #[inline]
    fn stop_listening(&mut self) {
        if self.listener.is_listed() {
            // SAFETY: the listener only ever names this set.
            unsafe { self.task.waiters().stop(&mut self.listener) };
        }
    }
}

impl<T, P: Platform> Future for TaskHandle<T, P> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if !this.is_finished() && !this.finishes_while_spinning() {
            let is_finished = || this.task.header().state.load().is_finished();
            // SAFETY: the listener only ever names this set.
            task::ready!(unsafe {
                this.task.subscribe().poll_until(&mut this.listener, cx.waker(), &is_finished)
            });
        }
        Poll::Ready(this.take_outcome())
    }
}

impl<T, P: Platform> Unpin for TaskHandle<T, P> {}

impl<T, P: Platform> Drop for TaskHandle<T, P> {
    #[inline]
    fn drop(&mut self) {
        if !self.has_taken_outcome {
            if self.cancels_on_drop {
                self.task.cancel();
            }
            // SAFETY: we are the handle, and have not taken the outcome.
            unsafe { self.task.detach() };
        }
        self.stop_listening();
    }
}

impl<T, P: Platform> fmt::Debug for TaskHandle<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskHandle").field(&self.task.header().state.load().phase()).finish()
    }
}

/// Cancels one task from any thread. It does not keep the closure or the result alive.
pub struct Canceller<P: Platform>(TaskRef<P>);

opaque_debug!(Canceller<P> where [P: Platform]);

impl<P: Platform> Clone for Canceller<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Platform> Canceller<P> {
    /// The same as [`TaskHandle::cancel`].
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }

    /// The same as [`TaskHandle::cancel_if_unstarted`].
    pub fn cancel_if_unstarted(&self) -> bool {
        self.0.cancel_if_unstarted()
    }

    /// Runs the task here, if it is still queued in the pool that this thread works for.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) fn run_if_ours(&self) {
        self.0.run_if_ours();
    }

    /// The same as [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.0.header().state.load().is_finished()
    }
}
