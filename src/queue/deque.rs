//! [`LinkedBlockingDeque`]: a blocking queue with two ends, made of a [`ShrinkingDeque`] behind a
//! lock.

use core::time::Duration;

use super::blocking::Blocking;
use super::error::{PutError, TakeError};
use super::heap::Bound;
use super::interface::{offer_or_wait, poll_or_wait};
use super::large::{self, Added, Step, is_large};
use super::locked::{Locked, cloning_peek};
use super::methods::{impl_default, impl_queue_wrapper};
use super::shrinking_deque::ShrinkingDeque;
use crate::lockfree::{CapacityError, PopError, PushError};
use crate::platform::Platform;
use crate::wait::Wait;

/// A queue, with or without a bound, that can be added to and taken from at both ends.
///
/// The calls that name no end add at the back and remove from the front, so in a pool it is FIFO.
/// An item that is added at either end wakes a consumer at either end. Each call takes the
/// platform's short lock. The items are in one ring buffer, which grows as it fills and shrinks as
/// it drains.
///
/// ```
/// use corepool_std::LinkedBlockingDeque;
///
/// let pages = LinkedBlockingDeque::new();
/// pages.put_last("second")?;
/// pages.put_first("first")?;
/// assert_eq!(pages.take_last()?, "second");
/// assert_eq!(pages.peek(), Some("first"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LinkedBlockingDeque<T, P: Platform>(Blocking<LockedDeque<T, P>, P>);

type LockedDeque<T, P> = Locked<ShrinkingDeque<T>, P>;

/// Defines the calls for one end of the deque.
macro_rules! end_methods {
    (
        $end:literal $front:literal $java:literal:
        $put:ident $offer:ident $offer_timeout:ident $take:ident $poll:ident $poll_timeout:ident
        $peek:ident $peek_with:ident
    ) => {
        #[doc = concat!("Adds an item ", $end, ", waiting for room.")]
        ///
        /// # Errors
        ///
        /// As for [`put`](Self::put).
        #[doc(alias = $java)]
        pub fn $put(&self, item: T) -> Result<(), PutError<T>> {
            if const { is_large::<T>() } {
                return large::put(&mut Some(item), &Wait::forever(), |item, step| {
                    self.add_at::<$front>(item, step)
                });
            }
            let wait = |item| self.0.wait_to_put_with(item, &Wait::forever(), push::<T, P, $front>);
            offer_or_wait::<T, P>(item, |item| self.$offer(item), wait)
        }

        #[doc = concat!("Adds an item ", $end, ", if there is room now.")]
        ///
        /// # Errors
        ///
        /// As for [`offer`](Self::offer).
        pub fn $offer(&self, item: T) -> Result<(), PutError<T>> {
            if const { is_large::<T>() } {
                return large::offer(&mut Some(item), |item, step| {
                    self.add_at::<$front>(item, step)
                });
            }
            self.0.offer_with(item, push::<T, P, $front>)
        }

        #[doc = concat!("Adds an item ", $end, ", waiting at most `timeout` for room.")]
        ///
        /// # Errors
        ///
        /// As for [`offer_timeout`](Self::offer_timeout).
        pub fn $offer_timeout(&self, item: T, timeout: Duration) -> Result<(), PutError<T>> {
            if const { is_large::<T>() } {
                let wait = Wait::timeout(timeout);
                return large::put(&mut Some(item), &wait, |item, step| {
                    self.add_at::<$front>(item, step)
                });
            }
            let wait =
                |item| self.0.wait_to_put_with(item, &Wait::timeout(timeout), push::<T, P, $front>);
            offer_or_wait::<T, P>(item, |item| self.$offer(item), wait)
        }

        #[doc = concat!("Removes the ", $end, " item, waiting for one.")]
        ///
        /// # Errors
        ///
        /// As for [`take`](Self::take).
        pub fn $take(&self) -> Result<T, TakeError> {
            let wait = || self.0.wait_to_take_with(&Wait::forever(), pop::<T, P, $front>);
            poll_or_wait::<T, P>(|| self.$poll(), wait)
        }

        #[doc = concat!("Removes the ", $end, " item, if there is one now.")]
        ///
        /// # Errors
        ///
        /// As for [`poll`](Self::poll).
        pub fn $poll(&self) -> Result<T, TakeError> {
            self.0.poll_with(pop::<T, P, $front>)
        }

        #[doc = concat!("Removes the ", $end, " item, waiting at most `timeout` for one.")]
        ///
        /// # Errors
        ///
        /// As for [`poll_timeout`](Self::poll_timeout).
        pub fn $poll_timeout(&self, timeout: Duration) -> Result<T, TakeError> {
            let wait = || self.0.wait_to_take_with(&Wait::timeout(timeout), pop::<T, P, $front>);
            poll_or_wait::<T, P>(|| self.$poll(), wait)
        }

        cloning_peek! {
            #[doc = concat!("A clone of the ", $end, " item.")]
            $peek => $peek_with
        }

        #[doc = concat!("Calls `read` on the ", $end, " item, under the lock.")]
        pub fn $peek_with<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
            let items = self.0.container();
            items.inspect(|items| if $front { items.0.front() } else { items.0.back() }.map(read))
        }
    };
}

impl<T, P: Platform> LinkedBlockingDeque<T, P> {
    /// `add_in_place` for one end.
    fn add_at<const IS_FIRST: bool>(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        self.0.add_in_place_with(step, |deque| deque.if_room(|items| items.push(item, IS_FIRST)))
    }

    const_fn! {
        /// An empty deque with no bound. If producers can outrun consumers, use
        /// [`bounded`](Self::bounded).
        pub const fn new() -> Self {
            Self(Blocking::new(Locked::new(ShrinkingDeque::new(), Bound::OF_STORAGE)))
        }
    }

    /// An empty deque for at most `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self(Blocking::new(Locked::new(ShrinkingDeque::new(), Bound::at(capacity)?))))
    }

    end_methods! {
        "first" true "putFirst":
        put_first offer_first offer_first_timeout take_first poll_first poll_first_timeout
        peek_first peek_first_with
    }

    end_methods! {
        "last" false "putLast":
        put_last offer_last offer_last_timeout take_last poll_last poll_last_timeout
        peek_last peek_last_with
    }

    cloning_peek! {
        /// A clone of the item that [`take`](Self::take) would give.
        peek => peek_first_with
    }

    /// Drops the items for which `keep` returns false, and returns their number.
    ///
    /// `keep` runs under the lock, once for each item, from first to last. The items are dropped
    /// after it is released.
    #[doc(alias = "removeIf", alias = "clear")]
    pub fn retain(&self, keep: impl FnMut(&T) -> bool) -> usize {
        self.0.retain(keep)
    }
}

impl_default!([T, P: Platform] LinkedBlockingDeque<T, P>);

impl_queue_wrapper!([T, P: Platform] LinkedBlockingDeque<T, P>);

fn push<T, P: Platform, const IS_FIRST: bool>(
    deque: &LockedDeque<T, P>,
    item: T,
) -> Result<(), PushError<T>> {
    deque.push_with(item, |items, item| items.push(item, IS_FIRST))
}

fn pop<T, P: Platform, const IS_FIRST: bool>(deque: &LockedDeque<T, P>) -> Result<T, PopError> {
    deque.pop_with(|items| items.pop(IS_FIRST))
}
