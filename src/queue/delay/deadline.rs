//! [`Deadline`] and [`Delayed`]: how a caller or an item says when it is due.

use core::time::Duration;

use crate::platform::{self, Instant, Platform};

/// A moment on the clock of platform `P`: an [`Instant`], or a `Duration` from now. With
/// `corepool-std`, a `std::time::Instant` is one too.
pub trait Deadline<P> {
    /// Converts this to an instant. `now` reads the clock. A moment that is too far away for the
    /// clock becomes [`Instant::NEVER`].
    fn resolve(self, now: impl FnOnce() -> Instant) -> Instant;

    /// [`resolve`](Self::resolve) on a manual clock, which has no tick in progress to allow for.
    #[doc(hidden)]
    fn resolve_exactly(self, now: Instant) -> Instant
    where
        Self: Sized,
    {
        self.resolve(|| now)
    }
}

impl<P> Deadline<P> for Instant {
    #[inline]
    fn resolve(self, _now: impl FnOnce() -> Instant) -> Instant {
        self
    }
}

impl<P: Platform> Deadline<P> for Duration {
    #[inline]
    fn resolve(self, now: impl FnOnce() -> Instant) -> Instant {
        platform::deadline_after::<P>(now(), self)
    }

    fn resolve_exactly(self, now: Instant) -> Instant {
        now.saturating_add(self)
    }
}

/// An item that knows when it may leave a delay queue.
///
/// ```
/// use corepool_std::{DelayQueue, Delayed};
/// use std::time::Instant;
///
/// struct Lease {
///     expires: Instant,
/// }
///
/// impl Delayed for Lease {
///     type Deadline = Instant;
///
///     fn deadline(&self) -> Instant {
///         self.expires
///     }
/// }
///
/// let leases = DelayQueue::new();
/// leases.put(Lease { expires: Instant::now() })?;
/// assert!(leases.take()?.expires <= Instant::now());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Delayed {
    /// An instant, or a `Duration` that counts from the call that adds the item, not from the end
    /// of its wait for room.
    type Deadline;

    /// When the item is due. The queue calls this outside its lock when the item is offered, and
    /// once more if it must wait for room. It stores the result.
    #[doc(alias = "getDelay")]
    fn deadline(&self) -> Self::Deadline;
}
