//! The errors that hand a task back.

use core::{error, fmt};

use crate::platform::Platform;
use crate::queue::PutError;
use crate::task::{Job, Runnable, TaskHandle};

/// Why a pool refused a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// A whole word, so that an error which holds a job moves in whole words.
#[repr(usize)]
pub enum Reason {
    /// The queue is full, and the pool can grow no further.
    Saturated,
    /// The pool has been shut down.
    Shutdown,
    /// The pool has no worker, and none could be started.
    NoThread,
    /// No room came free in time.
    TimedOut,
    /// The submitting task was cancelled while it waited for room.
    Cancelled,
    /// The task has a priority, and the pool's queue has none.
    NoPriorities,
    /// The task is periodic, and its period or delay is zero.
    ZeroPeriod,
}

impl Reason {
    /// Why a pool refuses a job that its queue has refused.
    #[inline]
    pub(crate) fn of_queue(error: PutError<()>) -> Self {
        if matches!(error, PutError::Closed(())) { Self::Shutdown } else { Self::Saturated }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated",
            Self::Shutdown => "the pool is shut down",
            Self::NoThread => "the pool has no worker and could not start one",
            Self::TimedOut => "the pool stayed saturated until the timeout",
            Self::Cancelled => "its submitter was cancelled while waiting for room",
            Self::ZeroPeriod => "a period or a delay between runs must be above zero",
            Self::NoPriorities => {
                "the pool's queue has no priorities; build it with a priority queue"
            }
        })
    }
}

impl error::Error for Reason {}

/// The error of a pool that refused a task. It holds the task.
///
/// ```
/// let pool = corepool_std::executors::single()?;
/// pool.shutdown();
/// let rejected = pool.execute(|| println!("late")).unwrap_err();
/// assert_eq!(rejected.reason(), corepool_std::Reason::Shutdown);
/// rejected.into_job().run();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "RejectedExecutionException")]
pub struct Rejected<P, const BYTES: usize = 32> {
    job: Job<P, BYTES>,
    reason: Reason,
}

impl<P, const BYTES: usize> Rejected<P, BYTES> {
    /// Refuses a job. An executor of your own returns this.
    #[inline]
    pub fn new(job: Job<P, BYTES>, reason: Reason) -> Self {
        job.bind(0);
        Self { job, reason }
    }

    /// Refuses the job in `place`, if there is one. It makes no copy of the job on the stack.
    #[inline]
    pub(crate) fn take_from(place: &mut Option<Job<P, BYTES>>, reason: Reason) -> Result<(), Self> {
        /// Sets the `Option` to `None` after the job has been read from it.
        struct Forget<'a, T>(&'a mut Option<T>);

        impl<T> Drop for Forget<'_, T> {
            fn drop(&mut self) {
                // SAFETY: the pointer comes from a reference.
                unsafe { core::ptr::write(self.0, None) };
            }
        }

        let place = Forget(place);
        let Some(job) = &*place.0 else { return Ok(()) };
        job.bind(0);
        // SAFETY: `Forget` keeps the job from being dropped in `place` too.
        Err(Self { job: unsafe { core::ptr::read(job) }, reason })
    }

    /// Why the task was refused.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The task, to run or to offer again.
    pub fn into_job(self) -> Job<P, BYTES> {
        self.job
    }
}

impl<P, const BYTES: usize> fmt::Debug for Rejected<P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<P, const BYTES: usize> fmt::Display for Rejected<P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task was rejected: {}", self.reason)
    }
}

#[cfg(feature = "defmt")]
impl<P, const BYTES: usize> defmt::Format for Rejected<P, BYTES> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Rejected({})", self.reason);
    }
}

impl<P, const BYTES: usize> error::Error for Rejected<P, BYTES> {}

/// What `submit` returns for a refused task: the [`Rejected`] job, and the handle that waits for it.
pub struct SubmitError<T, P: Platform, const BYTES: usize = 32> {
    rejected: Rejected<P, BYTES>,
    handle: TaskHandle<T, P>,
}

impl<T, P: Platform, const BYTES: usize> SubmitError<T, P, BYTES> {
    /// The handle if its job was admitted, and otherwise both in an error.
    #[inline]
    pub(crate) fn unless(
        admitted: Result<(), Rejected<P, BYTES>>,
        handle: TaskHandle<T, P>,
    ) -> Result<TaskHandle<T, P>, Self> {
        match admitted {
            Ok(()) => Ok(handle),
            Err(rejected) => Err(Self { rejected, handle }),
        }
    }

    /// Why the task was refused.
    pub fn reason(&self) -> Reason {
        self.rejected.reason
    }

    /// The task, with nobody waiting for its result.
    pub fn into_job(self) -> Job<P, BYTES> {
        self.rejected.job
    }

    /// The task and its handle. The handle finishes when the job is run or dropped.
    pub fn into_parts(self) -> (Job<P, BYTES>, TaskHandle<T, P>) {
        (self.rejected.job, self.handle)
    }
}

impl<T, P: Platform, const BYTES: usize> From<SubmitError<T, P, BYTES>> for Rejected<P, BYTES> {
    fn from(error: SubmitError<T, P, BYTES>) -> Self {
        error.rejected
    }
}

impl<T, P: Platform, const BYTES: usize> fmt::Debug for SubmitError<T, P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rejected.fmt(f)
    }
}

impl<T, P: Platform, const BYTES: usize> fmt::Display for SubmitError<T, P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rejected.fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl<T, P: Platform, const BYTES: usize> defmt::Format for SubmitError<T, P, BYTES> {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.rejected.format(f);
    }
}

impl<T, P: Platform, const BYTES: usize> error::Error for SubmitError<T, P, BYTES> {}
