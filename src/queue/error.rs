//! [`PutError`] and [`TakeError`]: why a call on a queue failed.

use core::{error, fmt};

use crate::wait::WaitError;

/// Why a queue refused an item. Each variant returns that item to the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PutError<T> {
    /// The queue has no room. In a hand-off queue, no consumer is waiting.
    Full(T),
    /// The queue is closed.
    Closed(T),
    /// The time ran out.
    TimedOut(T),
    /// The calling task was cancelled.
    Cancelled(T),
    /// Every waiter slot is taken. This cannot happen with `alloc`.
    TooManyWaiters(T),
}

impl<T> PutError<T> {
    /// The item that was refused.
    pub fn into_inner(self) -> T {
        let (Self::Full(item)
        | Self::Closed(item)
        | Self::TimedOut(item)
        | Self::Cancelled(item)
        | Self::TooManyWaiters(item)) = self;
        item
    }

    /// The same variant, with its item converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> PutError<U> {
        if const { size_of::<T>() + size_of::<U>() > 1024 } {
            // An unoptimized build gives each arm below its own copies of the item.
            return self.variant::<U>()(convert(self.into_inner()));
        }
        match self {
            Self::Full(item) => PutError::Full(convert(item)),
            Self::Closed(item) => PutError::Closed(convert(item)),
            Self::TimedOut(item) => PutError::TimedOut(convert(item)),
            Self::Cancelled(item) => PutError::Cancelled(convert(item)),
            Self::TooManyWaiters(item) => PutError::TooManyWaiters(convert(item)),
        }
    }

    fn variant<U>(&self) -> fn(U) -> PutError<U> {
        match self {
            Self::Full(_) => PutError::Full,
            Self::Closed(_) => PutError::Closed,
            Self::TimedOut(_) => PutError::TimedOut,
            Self::Cancelled(_) => PutError::Cancelled,
            Self::TooManyWaiters(_) => PutError::TooManyWaiters,
        }
    }

    /// The error for a wait that ended before `item` could be added.
    pub fn from_wait(reason: WaitError, item: T) -> Self {
        match reason {
            WaitError::TimedOut => Self::TimedOut(item),
            WaitError::Cancelled => Self::Cancelled(item),
            WaitError::TooManyWaiters => Self::TooManyWaiters(item),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Full(_) => "Full",
            Self::Closed(_) => "Closed",
            Self::TimedOut(_) => "TimedOut",
            Self::Cancelled(_) => "Cancelled",
            Self::TooManyWaiters(_) => "TooManyWaiters",
        }
    }
}

impl<T> fmt::Debug for PutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(..)", self.name())
    }
}

#[cfg(feature = "defmt")]
impl<T> defmt::Format for PutError<T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str}(..)", self.name());
    }
}

impl<T> fmt::Display for PutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("the queue is full"),
            Self::Closed(_) => f.write_str("the queue is closed"),
            Self::TimedOut(_) => WaitError::TimedOut.fmt(f),
            Self::Cancelled(_) => WaitError::Cancelled.fmt(f),
            Self::TooManyWaiters(_) => WaitError::TooManyWaiters.fmt(f),
        }
    }
}

impl<T> error::Error for PutError<T> {}

/// Why a queue returned no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
// In a `Result`, this error can share its bytes with the item. If it were one byte, each move of
// the item would be split into unaligned pieces, which stall the loads that follow.
#[repr(usize)]
pub enum TakeError {
    /// No item is ready.
    Empty,
    /// The queue is closed and drained: no item will ever come.
    Closed,
    /// The time ran out.
    TimedOut,
    /// The calling task was cancelled.
    Cancelled,
    /// Every waiter slot is taken. This cannot happen with `alloc`.
    TooManyWaiters,
}

impl From<WaitError> for TakeError {
    fn from(reason: WaitError) -> Self {
        match reason {
            WaitError::TimedOut => Self::TimedOut,
            WaitError::Cancelled => Self::Cancelled,
            WaitError::TooManyWaiters => Self::TooManyWaiters,
        }
    }
}

impl fmt::Display for TakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("no item is ready"),
            Self::Closed => f.write_str("the queue is closed and empty"),
            Self::TimedOut => WaitError::TimedOut.fmt(f),
            Self::Cancelled => WaitError::Cancelled.fmt(f),
            Self::TooManyWaiters => WaitError::TooManyWaiters.fmt(f),
        }
    }
}

impl error::Error for TakeError {}
