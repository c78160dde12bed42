//! What every blocking queue offers.

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};
use core::time::Duration;

use super::{PutError, TakeError};
use crate::platform::{Context, Platform};
use crate::wait::Wait;

/// A queue whose producers can wait for room and whose consumers can wait for items.
///
/// A call that can wait fails with `Cancelled` inside a cancelled task, even if it need not wait.
pub trait BlockingQueue {
    /// What the queue holds.
    type Item;
    /// Where its threads sleep.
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

    /// The first attempt of a call that may wait. A fair queue says `Full` while others wait.
    #[doc(hidden)]
    #[inline(always)]
    fn offer_before_waiting(&self, item: Self::Item) -> Result<(), PutError<Self::Item>> {
        self.offer(item)
    }

    /// The first attempt of a call that may wait. A fair queue says `Empty` while others wait.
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
        put_within(self, item, Wait::forever)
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
        put_within(self, item, || Wait::timeout(timeout))
    }

    /// Removes the next item, waiting for one.
    ///
    /// # Errors
    ///
    /// `Closed` once the queue is closed and drained, `Cancelled` or `TooManyWaiters`.
    #[inline]
    fn take(&self) -> Result<Self::Item, TakeError> {
        take_within(self, Wait::forever)
    }

    /// Removes the next item, waiting at most `timeout` for one.
    ///
    /// # Errors
    ///
    /// As for [`take`](Self::take), and `TimedOut`.
    #[inline]
    fn poll_timeout(&self, timeout: Duration) -> Result<Self::Item, TakeError> {
        take_within(self, || Wait::timeout(timeout))
    }

    /// Moves in as many items from the front of `items` as there is room for now.
    #[cfg(feature = "alloc")]
    fn offer_batch(&self, items: &mut VecDeque<Self::Item>) {
        while let Some(item) = items.pop_front() {
            if let Err(refusal) = self.offer(item) {
                return items.push_front(refusal.into_inner());
            }
        }
    }

    /// Appends up to `limit` items that are ready now to `items`, and says how many.
    #[cfg(feature = "alloc")]
    #[doc(alias = "drainTo")]
    fn drain_to(&self, items: &mut Vec<Self::Item>, limit: usize) -> usize {
        let before = items.len();
        // Fast producers could feed a huge limit for ever. A hand-off queue has no length to go by.
        let limit = if self.capacity() == Some(0) { limit } else { limit.min(self.len()) };
        items.extend((0..limit).map_while(|_| self.poll().ok()));
        items.len() - before
    }
}

// The wait is made late, so that a call which need not wait never reads the clock.
#[inline]
fn put_within<Q: BlockingQueue + ?Sized>(
    queue: &Q,
    item: Q::Item,
    wait: impl FnOnce() -> Wait<'static, Q::Platform>,
) -> Result<(), PutError<Q::Item>> {
    if Context::is_cancelled::<Q::Platform>() {
        return Err(PutError::Cancelled(item));
    }
    match queue.offer_before_waiting(item) {
        Err(PutError::Full(item)) => queue.wait_to_put(item, &wait()),
        result => result,
    }
}

#[inline]
fn take_within<Q: BlockingQueue + ?Sized>(
    queue: &Q,
    wait: impl FnOnce() -> Wait<'static, Q::Platform>,
) -> Result<Q::Item, TakeError> {
    if Context::is_cancelled::<Q::Platform>() {
        return Err(TakeError::Cancelled);
    }
    match queue.poll_before_waiting() {
        Ok(item) => Ok(item),
        Err(TakeError::Empty) => queue.wait_to_take(&wait()),
        Err(closed) => Err(closed),
    }
}
