//! The errors that only a static pool has.

use core::{error, fmt};

use crate::platform::Platform;
use crate::pool::rejected::{Reason, SubmitError};

/// The error of a static pool that refused a task from `submit`. It holds the task.
pub enum StaticSubmitError<F, T, P: Platform, const BYTES: usize> {
    /// Every task slot is in use.
    NoSlot(F),
    /// The task got a slot, but the pool refused it.
    Rejected(SubmitError<T, P, BYTES>),
}

impl<F, T, P: Platform, const BYTES: usize> StaticSubmitError<F, T, P, BYTES> {
    /// Why the task was refused. Having no slot counts as [`Reason::Saturated`].
    pub fn reason(&self) -> Reason {
        match self {
            Self::NoSlot(_) => Reason::Saturated,
            Self::Rejected(error) => error.reason(),
        }
    }
}

impl<F, T, P: Platform, const BYTES: usize> fmt::Debug for StaticSubmitError<F, T, P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSlot(_) => f.write_str("NoSlot(..)"),
            Self::Rejected(error) => error.fmt(f),
        }
    }
}

impl<F, T, P: Platform, const BYTES: usize> fmt::Display for StaticSubmitError<F, T, P, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSlot(_) => f.write_str(
                "every task slot is in use; drop a handle, or raise `HANDLES` or `TIMERS`",
            ),
            Self::Rejected(error) => error.fmt(f),
        }
    }
}

#[cfg(feature = "defmt")]
impl<F, T, P: Platform, const BYTES: usize> defmt::Format for StaticSubmitError<F, T, P, BYTES> {
    fn format(&self, f: defmt::Formatter<'_>) {
        match self {
            Self::NoSlot(_) => defmt::write!(f, "NoSlot(..)"),
            Self::Rejected(error) => error.format(f),
        }
    }
}

impl<F, T, P: Platform, const BYTES: usize> error::Error for StaticSubmitError<F, T, P, BYTES> {}

/// The error of `lend`: the pool cannot use another worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LendError;

impl fmt::Display for LendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the pool has all its workers, or has shut down")
    }
}

impl error::Error for LendError {}
