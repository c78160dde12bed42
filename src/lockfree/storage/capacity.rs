//! Which capacities a queue accepts.

use core::{error, fmt};

/// The largest capacity of a bounded queue: 2³¹ − 1 as in Java, or 2²⁸ − 1 on a 32-bit target.
pub const MAX_CAPACITY: usize = if usize::BITS >= 64 { i32::MAX as usize } else { usize::MAX >> 4 };

/// A queue cannot have the capacity that was asked for.
///
/// ```
/// use corepool_std::{ArrayBlockingQueue, CapacityError};
///
/// assert_eq!(ArrayBlockingQueue::<u8>::new(0).err(), Some(CapacityError::Zero));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum CapacityError {
    /// The capacity is 0.
    Zero,
    /// This capacity is above [`MAX_CAPACITY`].
    TooLarge(usize),
    /// The allocator has no room for this many items.
    OutOfMemory(usize),
}

impl CapacityError {
    /// Passes a capacity from 1 to [`MAX_CAPACITY`].
    ///
    /// # Errors
    ///
    /// `Zero` or `TooLarge`.
    pub const fn check(capacity: usize) -> Result<usize, Self> {
        match capacity {
            0 => Err(Self::Zero),
            1..=MAX_CAPACITY => Ok(capacity),
            _ => Err(Self::TooLarge(capacity)),
        }
    }
}

impl fmt::Display for CapacityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero => f.write_str(
                "a queue's capacity must be at least 1; for a hand-off use a synchronous queue",
            ),
            Self::TooLarge(capacity) => write!(
                f,
                "a queue's capacity must be at most {MAX_CAPACITY}, not {capacity}; \
                 for no limit use an unbounded queue"
            ),
            Self::OutOfMemory(capacity) => write!(
                f,
                "there is no memory for a queue's capacity of {capacity}; \
                 lower it, or use a linked queue, which allocates as it fills"
            ),
        }
    }
}

impl error::Error for CapacityError {}
