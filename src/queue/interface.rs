//! [`BlockingQueue`]: the calls that every blocking queue has.

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};
use core::time::Duration;

use super::error::{PutError, TakeError};
use super::large::{self, Added, Step, is_large};
use crate::platform::{Context, Platform};
use crate::wait::Wait;

/// A queue whose producers can wait for room and whose consumers can wait for items.
///
/// A call that can wait fails with `Cancelled` inside a cancelled task, even if it need not wait.
pub trait BlockingQueue {
    /// What the queue holds.
    type Item;
    /// The platform on which its threads sleep.
    type Platform: Platform;

    /// Adds an item if there is room now.
    ///
    /// # Errors
    ///
    /// `Full` or `Closed`, with the item.
    fn offer(&self, item: Self::Item) -> Result<(), PutError<Self::Item>>;

    /// Removes the next item if one is ready now.
    ///
    /// # Errors
    ///
    /// `Empty`, or `Closed` once the queue is closed and drained.
    fn poll(&self) -> Result<Self::Item, TakeError>;

    /// The first attempt of a call that may wait. A fair queue returns `Full` while other producers
    /// wait, and a small one may only guess. So a caller must never sleep on this answer alone.
    #[doc(hidden)]
    #[inline(always)]
    fn offer_before_waiting(&self, item: Self::Item) -> Result<(), PutError<Self::Item>> {
        self.offer(item)
    }

    /// The first attempt of a call that may wait. As with `offer_before_waiting`, `Empty` may be
    /// returned although the queue has an item or is closed.
    #[doc(hidden)]
    #[inline(always)]
    fn poll_before_waiting(&self) -> Result<Self::Item, TakeError> {
        self.poll()
    }

    /// Waits for room, just after [`offer`](Self::offer) found none.
    ///
    /// # Errors
    ///
    /// `Closed`, or what ended `wait`, with the item.
    fn wait_to_put(
        &self,
        item: Self::Item,
        wait: &Wait<'_, Self::Platform>,
    ) -> Result<(), PutError<Self::Item>>;

    /// One step of adding a large item, which stays in `item` unless it is added.
    #[doc(hidden)]
    fn add_in_place(&self, item: &mut Option<Self::Item>, step: Step<'_, Self::Platform>) -> Added {
        let Some(taken) = item.take() else { return Ok(()) };
        let added = match step {
            Step::Offer => self.offer(taken),
            Step::OfferBeforeWaiting => self.offer_before_waiting(taken),
            Step::WaitToPut(wait) => self.wait_to_put(taken, wait),
        };
        added.map_err(|refusal| refusal.map(|refused| *item = Some(refused)))
    }

    /// Waits for an item, just after [`poll`](Self::poll) found none.
    ///
    /// # Errors
    ///
    /// `Closed`, or what ended `wait`.
    fn wait_to_take(&self, wait: &Wait<'_, Self::Platform>) -> Result<Self::Item, TakeError>;

    /// Refuses producers from now on, lets consumers drain the rest, and wakes both.
    fn close(&self);

    /// Whether the queue has been closed.
    fn is_closed(&self) -> bool;

    /// How many items the queue holds, ready or not.
    #[doc(alias = "size")]
    fn len(&self) -> usize;

    /// The most items that the queue can hold, or `None` if it has no bound.
    fn capacity(&self) -> Option<usize>;

    /// Whether the queue holds nothing.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many more items fit, or `None` if the queue has no bound.
    #[doc(alias = "remainingCapacity")]
    fn remaining_capacity(&self) -> Option<usize> {
        self.capacity().map(|capacity| capacity.saturating_sub(self.len()))
    }

    /// Adds an item, waiting for room.
    ///
    /// # Errors
    ///
    /// `Closed`, `Cancelled` or `TooManyWaiters`, with the item.
    #[inline]
    fn put(&self, item: Self::Item) -> Result<(), PutError<Self::Item>> {
        if const { is_large::<Self::Item>() } {
            return large::put(&mut Some(item), &Wait::forever(), |item, step| {
                self.add_in_place(item, step)
            });
        }
        let wait = |item| self.wait_to_put(item, &Wait::forever());
        offer_or_wait::<_, Self::Platform>(item, |item| self.offer_before_waiting(item), wait)
    }

    /// Adds an item, waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// As for [`put`](Self::put), and `TimedOut`.
    #[inline]
    fn offer_timeout(
        &self,
        item: Self::Item,
        timeout: Duration,
    ) -> Result<(), PutError<Self::Item>> {
        if const { is_large::<Self::Item>() } {
            return large::put(&mut Some(item), &Wait::timeout(timeout), |item, step| {
                self.add_in_place(item, step)
            });
        }
        let wait = |item| self.wait_to_put(item, &Wait::timeout(timeout));
        offer_or_wait::<_, Self::Platform>(item, |item| self.offer_before_waiting(item), wait)
    }

    /// Removes the next item, waiting for one.
    ///
    /// # Errors
    ///
    /// `Closed` once the queue is closed and drained, `Cancelled` or `TooManyWaiters`.
    #[inline]
    fn take(&self) -> Result<Self::Item, TakeError> {
        let wait = || self.wait_to_take(&Wait::forever());
        poll_or_wait::<_, Self::Platform>(|| self.poll_before_waiting(), wait)
    }

    /// Removes the next item, waiting at most `timeout` for one.
    ///
    /// # Errors
    ///
    /// As for [`take`](Self::take), and `TimedOut`.
    #[inline]
    fn poll_timeout(&self, timeout: Duration) -> Result<Self::Item, TakeError> {
        let wait = || self.wait_to_take(&Wait::timeout(timeout));
        poll_or_wait::<_, Self::Platform>(|| self.poll_before_waiting(), wait)
    }

    /// Adds items from the front of `items` until the queue has no more room. It does not wait.
    #[cfg(feature = "alloc")]
    fn offer_batch(&self, items: &mut VecDeque<Self::Item>) {
        while let Some(item) = items.pop_front() {
            if let Err(refusal) = self.offer(item) {
                return items.push_front(refusal.into_inner());
            }
        }
    }

    /// Appends up to `limit` items that are ready now to `items`, and returns their number.
    #[cfg(feature = "alloc")]
    #[doc(alias = "drainTo")]
    fn drain_to(&self, items: &mut Vec<Self::Item>, limit: usize) -> usize {
        let before = items.len();
        // With a huge limit, fast producers could keep this call running for ever, so it stops at
        // the current length. A hand-off queue is an exception, because its length is always 0.
        let limit = if self.capacity() == Some(0) { limit } else { limit.min(self.len()) };
        items.extend((0..limit).map_while(|_| self.poll().ok()));
        items.len() - before
    }
}

/// The steps of every call that may wait for room. Only `wait_to_put` builds a [`Wait`], so that a
/// call which finds room never reads the clock.
#[inline(always)]
pub(super) fn offer_or_wait<T, P: Platform>(
    item: T,
    offer: impl FnOnce(T) -> Result<(), PutError<T>>,
    wait_to_put: impl FnOnce(T) -> Result<(), PutError<T>>,
) -> Result<(), PutError<T>> {
    if Context::is_cancelled::<P>() {
        return Err(PutError::Cancelled(item));
    }
    match offer(item) {
        Err(PutError::Full(item)) => wait_to_put(item),
        result => result,
    }
}

/// The steps of every call that may wait for an item. See [`offer_or_wait`].
#[inline(always)]
pub(super) fn poll_or_wait<T, P: Platform>(
    poll: impl FnOnce() -> Result<T, TakeError>,
    wait_to_take: impl FnOnce() -> Result<T, TakeError>,
) -> Result<T, TakeError> {
    if Context::is_cancelled::<P>() {
        return Err(TakeError::Cancelled);
    }
    match poll() {
        Ok(item) => Ok(item),
        Err(TakeError::Empty) => wait_to_take(),
        Err(closed) => Err(closed),
    }
}
