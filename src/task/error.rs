//! [`TaskError`], the outcome of a task that returned no value.

use core::{error, fmt};

use crate::platform::Panic;

/// Why a task returned no value.
///
/// ```
/// let pool = corepool_std::executors::single()?;
/// let error = pool.submit(|| panic!("boom"))?.join().unwrap_err();
/// assert!(error.is_panic());
/// assert_eq!(error.to_string(), "the task panicked: boom");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[doc(alias = "ExecutionException", alias = "CancellationException")]
#[non_exhaustive]
pub enum TaskError {
    /// The task ran, and panicked.
    Panicked(Panic),
    /// The task was cancelled, or its job was dropped, before it started.
    Cancelled,
    /// A rejection policy discarded the task before it started.
    Discarded,
    /// The time of a `timeout` or a `join_timeout` ran out.
    #[cfg(feature = "alloc")]
    #[doc(alias = "TimeoutException")]
    TimedOut,
}

impl TaskError {
    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self, Self::Panicked(_))
    }

    /// Whether the task was cancelled before it started.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Cancelled)
    }

    /// Whether a rejection policy discarded the task.
    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Discarded)
    }

    /// Whether the time ran out.
    #[cfg(feature = "alloc")]
    pub fn is_timed_out(&self) -> bool {
        matches!(self, Self::TimedOut)
    }

    /// The value that the task panicked with, for `std::panic::resume_unwind`.
    ///
    /// # Panics
    ///
    /// If the task did not panic.
    #[cfg(feature = "alloc")]
    #[track_caller]
    pub fn into_panic(self) -> alloc::boxed::Box<dyn core::any::Any + Send> {
        match self {
            Self::Panicked(panic) => panic.into_payload(),
            other => panic!("`into_panic` needs a panic, but {other}"),
        }
    }

    fn summary(&self) -> &'static str {
        match self {
            Self::Panicked(_) => "the task panicked",
            Self::Cancelled => "the task was cancelled before it started",
            Self::Discarded => "the task was discarded by the rejection policy",
            #[cfg(feature = "alloc")]
            Self::TimedOut => "the task did not finish in time",
        }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.summary())?;
        if let Self::Panicked(panic) = self
            && let Some(message) = panic.message()
        {
            write!(f, ": {message}")?;
        }
        Ok(())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for TaskError {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str}", self.summary());
    }
}

impl error::Error for TaskError {}
