//! [`DeadlineQueue`]: the queue whose items can be removed only when they are due.
//!
//! It converts each [`Deadline`] to an instant, and leaves the rest to [`DelayCore`].

mod deadline;
mod due;
mod inner;

use core::fmt;
use core::time::Duration;

pub use deadline::{Deadline, Delayed};
pub(crate) use due::{DeadlineSet, DueQueue, DueState, PlatformTime, Time};
use inner::DelayCore;

use super::error::{PutError, TakeError};
#[cfg(feature = "alloc")]
use super::heap::Growable;
use super::heap::{Bound, Fixed, Storage};
use super::interface::BlockingQueue;
use super::large::{Added, Step};
use super::locked::cloning_peek;
use super::methods::{consumer_methods, forward, impl_default, impl_iteration, producer_methods};
#[cfg(feature = "alloc")]
use crate::lockfree::CapacityError;
use crate::platform::{self, Clock, Platform};
use crate::wait::Wait;

/// A [`DeadlineQueue`] that allocates as it fills and frees as it drains.
#[cfg(feature = "alloc")]
pub type DelayQueue<T, P> = DeadlineQueue<T, P, Growable, 0>;

/// A [`DeadlineQueue`] of `N` items that needs no allocator, and starts as all-zero bytes.
///
/// Without `alloc`, `WAITERS` consumers and as many producers can sleep at once, and one more gets
/// `TooManyWaiters`. Where the lock is a critical section, an interrupt may offer and `poll`.
///
/// ```
/// use core::time::Duration;
/// use corepool::queue::StaticDelayQueue;
/// use corepool_std::Std;
///
/// static RETRIES: StaticDelayQueue<u16, Std, 4, 1> = StaticDelayQueue::new();
///
/// RETRIES.offer_after(502, Duration::from_millis(2))?;
/// assert_eq!(RETRIES.take()?, 502);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type StaticDelayQueue<T, P, const N: usize, const WAITERS: usize> =
    DeadlineQueue<T, P, Fixed<N>, WAITERS>;

/// A queue whose items leave in the order of their deadlines, and never before them. Equal deadlines
/// leave in the order in which they came.
///
/// Any item can be added with a delay or an instant. An item that is [`Delayed`] can also be added
/// with `put` and `offer`. `len`, `peek` and `retain` include the items that are not yet due. A
/// closed queue still returns each item at its deadline. Each call takes the platform's short lock,
/// for logarithmic time.
///
/// ```
/// use corepool_std::{DelayQueue, TakeError};
/// use std::time::Duration;
///
/// let queue = DelayQueue::new();
/// queue.put_after("tomorrow", Duration::from_secs(86_400))?;
/// queue.put_after("soon", Duration::from_millis(2))?;
/// assert_eq!(queue.take()?, "soon");
/// assert_eq!(queue.poll(), Err(TakeError::Empty));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "DelayQueue")]
pub struct DeadlineQueue<T, P: Platform, S: Storage, const WAITERS: usize>(
    DelayCore<T, P, S, WAITERS>,
);

#[cfg(feature = "alloc")]
impl<T, P: Platform> DelayQueue<T, P> {
    /// An empty queue for at most `capacity` items, due or not.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Bound::at(capacity).map(Self::within)
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> DeadlineQueue<T, P, S, WAITERS> {
    const_fn! {
        /// An empty queue, which holds as many items as its storage does.
        pub const fn new() -> Self {
            Self::within(Bound::OF_STORAGE)
        }
    }

    const_fn! {
        const fn within(bound: Bound) -> Self {
            const { assert!(P::Clock::EXISTS, "a delay queue needs a platform with a `Clock`") };
            Self(DelayCore::new(bound))
        }
    }

    /// Adds an item that is due after a `Duration` or at an instant, waiting for room. A delay
    /// counts from this call. With `Duration::MAX`, the item is never due.
    ///
    /// # Errors
    ///
    /// As for [`put`](Self::put).
    pub fn put_after(&self, item: T, due: impl Deadline<P>) -> Result<(), PutError<T>> {
        self.0.put_at(due.resolve(platform::now::<P>), &mut Some(item), &Wait::forever())
    }

    /// Like [`put_after`](Self::put_after), if there is room now.
    ///
    /// # Errors
    ///
    /// As for [`offer`](Self::offer).
    pub fn offer_after(&self, item: T, due: impl Deadline<P>) -> Result<(), PutError<T>> {
        self.0.offer_at(due.resolve(platform::now::<P>), item)
    }

    /// Like [`put_after`](Self::put_after), waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// As for [`offer_timeout`](Self::offer_timeout).
    pub fn offer_after_timeout(
        &self,
        item: T,
        due: impl Deadline<P>,
        timeout: Duration,
    ) -> Result<(), PutError<T>> {
        self.0.put_at(due.resolve(platform::now::<P>), &mut Some(item), &Wait::timeout(timeout))
    }

    consumer_methods!(T, .0);

    cloning_peek! {
        /// A clone of the item with the first deadline, due or not.
        peek => peek_with
    }

    /// Calls `read` on the item with the first deadline, due or not, under the lock.
    pub fn peek_with<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.peek_with(|first| read(&first.item))
    }

    /// The time until the first item is due, which is zero if it is, or `None` if there is no item.
    pub fn next_delay(&self) -> Option<Duration> {
        let deadline = self.0.peek_with(|first| first.deadline)?;
        Some(time_left(deadline, platform::now::<P>()))
    }

    /// Drops the items, due or not, for which `keep` returns false, and returns their number.
    ///
    /// `keep` runs under the lock, once for each item, in no particular order. The items are
    /// dropped after the lock is released. With [`Fixed`] storage, they are kept on the caller's
    /// stack until then.
    #[doc(alias = "removeIf", alias = "clear")]
    pub fn retain(&self, keep: impl FnMut(&T) -> bool) -> usize {
        self.0.retain(keep)
    }
}

/// The time from `now` to `deadline`, which is `Duration::MAX` for `Instant::NEVER`.
pub(crate) fn time_left(deadline: platform::Instant, now: platform::Instant) -> Duration {
    match deadline {
        platform::Instant::NEVER => Duration::MAX,
        _ => deadline.saturating_duration_since(now),
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> DeadlineQueue<T, P, S, WAITERS>
where
    T: Delayed<Deadline: Deadline<P>>,
{
    producer_methods!(T);
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> BlockingQueue
    for DeadlineQueue<T, P, S, WAITERS>
where
    T: Delayed<Deadline: Deadline<P>>,
{
    type Item = T;
    type Platform = P;

    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        self.0.offer_at(item.deadline().resolve(platform::now::<P>), item)
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        self.0.wait_to_put_at(item.deadline().resolve(platform::now::<P>), item, wait)
    }

    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        let Some(due) = item.as_ref().map(T::deadline) else { return Ok(()) };
        self.0.add_at(due.resolve(platform::now::<P>), item, step)
    }

    forward!(state => 0);
    forward! { 0 as BlockingQueue:
        fn poll() -> Result<T, TakeError>;
        fn wait_to_take(wait: &Wait<'_, P>) -> Result<T, TakeError>;
    }
}

impl_default!([T, P: Platform, S: Storage, const WAITERS: usize] DeadlineQueue<T, P, S, WAITERS>);
impl_iteration!(
    [T, P: Platform, S: Storage, const WAITERS: usize] DeadlineQueue<T, P, S, WAITERS> => T, .0
);

impl<T, P: Platform, S: Storage, const WAITERS: usize> fmt::Debug
    for DeadlineQueue<T, P, S, WAITERS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DelayQueue")
            .field("len", &self.len())
            .field("next_delay", &self.next_delay())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}
