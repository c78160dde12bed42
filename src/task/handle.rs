//! Waiting for a task, and taking its outcome.
//!
//! A [`TaskHandle`] is the only reference to a task that may read the outcome. A thread waits with
//! `join` or `wait_timeout`, and a future with `.await`. All three use the task's own wait set.

use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::task::{self, Poll};
use core::time::Duration;

use super::adaptive_spin::spin_for;
use super::error::TaskError;
use super::state::HAS_WAITERS;
use super::task_ref::Canceller;
use super::task_ref::{TaskHeader, TaskRef};
use super::waiters::TaskWaiters;
use crate::platform::{Instant, Platform};
use crate::sync::prefetch::{self, Intent, LINE};
use crate::wait::{Listener, Wait};

/// The owner of a task's result. Join it or await it. Dropping it does not cancel the task.
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "Future", alias = "FutureTask")]
pub struct TaskHandle<T, P: Platform> {
    task: Canceller<P>,
    /// The registration of an `.await` in the task's wait set.
    listener: Listener,
    has_taken_outcome: bool,
    /// `Canceller::cancel`, as a pointer, so that a firmware that never cancels does not link it.
    cancel_on_drop: Option<CancelFn<P>>,
    // The handle is `Send` and `Sync` for any `T`: a task's `T` is `Send`, and `&self` cannot reach it.
    result: PhantomData<fn() -> T>,
}

type CancelFn<P> = fn(&Canceller<P>) -> bool;

impl<T, P: Platform> TaskHandle<T, P> {
    /// # Safety
    ///
    /// This is the task's only handle, and the task returns a `T`.
    #[inline]
    pub(super) unsafe fn new(task: TaskRef<P>) -> Self {
        Self {
            task: Canceller(task),
            listener: Listener::default(),
            has_taken_outcome: false,
            cancel_on_drop: None,
            result: PhantomData,
        }
    }

    /// Waits for the task, and takes its result. The wait continues if the calling task is cancelled.
    ///
    /// A worker may join a task of its own pool. If no other worker is free, a spare thread runs the
    /// task in its place. In a fork/join pool and in a static pool, the worker runs the task itself.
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
        self.prefetch();
        if !self.is_finished() {
            self.stop_listening();
            self.wait(&Wait::forever().uncancellable());
        }
        // SAFETY: a wait without a deadline or a cancellation returns only when the task is finished
        // or inherited.
        unsafe { self.take_outcome() }
    }

    /// Waits at most `timeout`, and returns whether the task has finished.
    ///
    /// It also returns early if the calling task is cancelled.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.is_finished() || self.wait(&Wait::timeout(timeout))
    }

    /// Like [`join`](Self::join), but waits at most `timeout`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (promise, mut answer) = corepool_std::promise();
    /// assert!(answer.join_timeout(Duration::from_millis(1)).unwrap_err().is_timed_out());
    /// promise.set(42);
    /// assert_eq!(answer.join_timeout(Duration::from_secs(1))?, 42);
    /// # Ok::<(), corepool_std::TaskError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`join`](Self::join). If the time runs out, the error is [`TaskError::TimedOut`]. The task
    /// then goes on, and this handle can wait for it again.
    ///
    /// # Panics
    ///
    /// If the result has already been taken.
    #[cfg(feature = "alloc")]
    pub fn join_timeout(&mut self, timeout: Duration) -> Result<T, TaskError> {
        if !self.is_finished() && !self.wait(&Wait::timeout(timeout).uncancellable()) {
            return Err(TaskError::TimedOut);
        }
        self.take_finished()
    }

    /// Takes the result of a task that has finished.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn take_finished(&mut self) -> Result<T, TaskError> {
        assert!(self.is_finished(), "the task has not finished");
        // SAFETY: the task is finished or inherited.
        unsafe { self.take_outcome() }
    }

    /// Whether [`join`](Self::join) would return at once.
    #[doc(alias = "isDone")]
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.task.is_finished() || self.task.is_inherited()
    }

    /// The time until a scheduled task is next due. It is zero for a task that is due, running or
    /// finished, and `Duration::MAX` for one that is never due.
    #[doc(alias = "getDelay", alias = "ScheduledFuture")]
    pub fn time_left(&self) -> Duration {
        if self.task.is_inherited() {
            return Duration::ZERO;
        }
        match self.task.0.extension().nanos_left() {
            u64::MAX => Duration::MAX,
            nanos => Duration::from_nanos(nanos),
        }
    }

    /// Cancels the task. Returns true if this call kept it from starting, or from starting again.
    ///
    /// An unstarted closure is dropped at once. A running task has its cancellation flag set, and
    /// [`join`](Self::join) gives its real outcome.
    pub fn cancel(&self) -> bool {
        self.task.cancel()
    }

    /// Like [`cancel`](Self::cancel), but does not set the flag of a running task.
    pub fn cancel_if_unstarted(&self) -> bool {
        self.task.cancel_if_unstarted()
    }

    /// Returns a value that can cancel the task without this handle.
    pub fn canceller(&self) -> Canceller<P> {
        self.task.clone()
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = Some(Canceller::cancel);
        self
    }

    /// Waits until the task finishes or `wait` ends. Returns true if it has finished.
    pub(crate) fn wait(&self, wait: &Wait<'_, P>) -> bool {
        if self.task.is_inherited() {
            return true;
        }
        if wait.deadline() == Instant::NEVER && wait.check().is_ok() {
            self.task.help_join(wait);
        }
        self.task.sleep(wait)
    }

    /// The task, without the right to its outcome.
    pub(crate) fn task(&self) -> &Canceller<P> {
        &self.task
    }

    /// Starts to load a small cell's cache lines together, and for writing. Otherwise reading the
    /// outcome and then freeing the cell would load each line twice, one after the other.
    #[inline]
    fn prefetch(&self) {
        for offset in [0, LINE, size_of::<(TaskHeader<P>, TaskWaiters<P>, [usize; 2])>()] {
            prefetch::line(self.task.0.0.as_ptr().wrapping_byte_add(offset), Intent::Write);
        }
    }

    /// # Safety
    ///
    /// The task is finished or inherited.
    #[inline]
    unsafe fn take_outcome(&mut self) -> Result<T, TaskError> {
        assert!(!self.has_taken_outcome, "the task's result has already been taken");
        self.has_taken_outcome = true;
        if self.task.is_inherited() && !self.task.is_finished() {
            return Err(TaskError::Cancelled);
        }
        let task = &self.task.0;
        let mut result = MaybeUninit::<Result<T, TaskError>>::uninit();
        // SAFETY: the handle of a finished task may access the payload, which still holds the outcome.
        // The task returns a `T`, so `take` initializes `result`.
        unsafe {
            let phase = task.state().load().phase();
            (task.header().vtable.take)(task.0, phase, result.as_mut_ptr().cast());
            result.assume_init()
        }
    }

    #[inline]
    fn stop_listening(&mut self) {
        // SAFETY: `listener` is only ever used with this task's wait set.
        unsafe { stop_listening(&self.task, &mut self.listener) };
    }
}

cfg_arc! {
    impl<T: Send + 'static, P: Platform> TaskHandle<T, P> {
        pub(crate) fn has_taken_result(&self) -> bool {
            self.has_taken_outcome
        }

        /// Ends an `.await` and `cancel_on_drop`. Returns whether the handle would have cancelled on drop.
        #[inline]
        pub(crate) fn reset(&mut self) -> bool {
            assert!(!self.has_taken_outcome, "the task's result has already been taken");
            self.stop_listening();
            self.cancel_on_drop.take().is_some()
        }

        #[inline]
        pub(crate) fn cancel_on_drop_if(self, cancels: bool) -> Self {
            if cancels { self.cancel_on_drop() } else { self }
        }
    }
}

// A handle is valid in every state that a panic can leave it in.
impl<T, P: Platform> core::panic::UnwindSafe for TaskHandle<T, P> {}
impl<T, P: Platform> core::panic::RefUnwindSafe for TaskHandle<T, P> {}

impl<T, P: Platform> Future for TaskHandle<T, P> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let (task, is_finished) = (&this.task.0, || this.task.is_finished());
        let seen = task.state().load();
        let is_pending = !seen.is_finished() && !this.task.is_inherited();
        // Only the first wait for a task spins. After it, the task is known to be slow.
        if is_pending && (seen.is_set(HAS_WAITERS) || !spin_for::<P>(is_finished)) {
            // SAFETY: `listener` is only ever used with this task's wait set.
            task::ready!(unsafe {
                task.subscribe().poll_until(&mut this.listener, cx.waker(), &is_finished)
            });
        }
        // SAFETY: each way to get here has seen that the task is finished or inherited.
        Poll::Ready(unsafe { this.take_outcome() })
    }
}

impl<T, P: Platform> Unpin for TaskHandle<T, P> {}

impl<T, P: Platform> Drop for TaskHandle<T, P> {
    #[inline]
    fn drop(&mut self) {
        if !self.has_taken_outcome {
            // SAFETY: this is the task's handle, which has not taken the outcome and is not used again.
            unsafe { give_up_outcome(&self.task, self.cancel_on_drop) };
        }
        self.stop_listening();
    }
}

// These two do not depend on the result's type, so a build for size has one copy of each.

/// # Safety
///
/// The caller is the task's handle, which has not taken the outcome and never will.
#[inline]
unsafe fn give_up_outcome<P: Platform>(task: &Canceller<P>, cancel: Option<CancelFn<P>>) {
    if let Some(cancel) = cancel {
        cancel(task);
    }
    let before = task.0.state().drop_handle();
    if before.is_finished() {
        // SAFETY: the task finished while it had the handle, which has not taken the outcome.
        unsafe { task.0.clear(before.phase()) };
    }
}

/// # Safety
///
/// `listener` is only ever used with this task's wait set.
#[inline]
unsafe fn stop_listening<P: Platform>(task: &Canceller<P>, listener: &mut Listener) {
    if listener.is_registered() {
        // SAFETY: this function has the same requirements.
        unsafe { task.0.extension().waiters().stop(listener) };
    }
}

impl<T, P: Platform> fmt::Debug for TaskHandle<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskHandle").field(&self.task.0.state().load().phase()).finish()
    }
}
