//! The queue with two ends.

use alloc::collections::VecDeque;
use core::time::Duration;

use super::heap::{Bound, Growable, smaller_capacity};
use super::locked::{Collection, Locked, cloning_peek};
use super::{Blocking, BlockingQueue, CapacityError, PutError, TakeError, forward_queue};
use crate::lockfree::{PopError, PushError};
use crate::platform::Platform;
use crate::wait::Wait;

/// A queue, with or without a bound, that can be added to and taken from at both ends.
///
/// The calls that name no end add last and remove first, so in a pool it is FIFO. An item added at
/// either end serves a waiter at either end. Each call takes the platform's short lock. The items are
/// in one ring buffer, which grows as it fills and shrinks as it drains.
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
pub struct LinkedBlockingDeque<T, P: Platform>(Blocking<Locked<ShrinkingDeque<T>, P>, P>);

/// The calls at one end.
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
            End::<T, P, $front>(self).put(item)
        }

        #[doc = concat!("Adds an item ", $end, ", if there is room now.")]
        ///
        /// # Errors
        ///
        /// As for [`offer`](Self::offer).
        pub fn $offer(&self, item: T) -> Result<(), PutError<T>> {
            End::<T, P, $front>(self).offer(item)
        }

        #[doc = concat!("Adds an item ", $end, ", waiting at most `timeout` for room.")]
        ///
        /// # Errors
        ///
        /// As for [`offer_timeout`](Self::offer_timeout).
        pub fn $offer_timeout(&self, item: T, timeout: Duration) -> Result<(), PutError<T>> {
            End::<T, P, $front>(self).offer_timeout(item, timeout)
        }

        #[doc = concat!("Removes the ", $end, " item, waiting for one.")]
        ///
        /// # Errors
        ///
        /// As for [`take`](Self::take).
        pub fn $take(&self) -> Result<T, TakeError> {
            End::<T, P, $front>(self).take()
        }

        #[doc = concat!("Removes the ", $end, " item, if there is one now.")]
        ///
        /// # Errors
        ///
        /// As for [`poll`](Self::poll).
        pub fn $poll(&self) -> Result<T, TakeError> {
            End::<T, P, $front>(self).poll()
        }

        #[doc = concat!("Removes the ", $end, " item, waiting at most `timeout` for one.")]
        ///
        /// # Errors
        ///
        /// As for [`poll_timeout`](Self::poll_timeout).
        pub fn $poll_timeout(&self, timeout: Duration) -> Result<T, TakeError> {
            End::<T, P, $front>(self).poll_timeout(timeout)
        }

        cloning_peek! {
            #[doc = concat!("A clone of the ", $end, " item.")]
            $peek => $peek_with
        }

        #[doc = concat!("Shows the ", $end, " item to `read`, under the lock.")]
        pub fn $peek_with<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
            self.0.container().inspect(|ShrinkingDeque(items)| {
                if $front { items.front() } else { items.back() }.map(read)
            })
        }
    };
}

impl<T, P: Platform> LinkedBlockingDeque<T, P> {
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

    /// Drops the items that `keep` turns down, and says how many went.
    ///
    /// `keep` runs under the lock, once for each item, from first to last. The items are dropped
    /// after it is released.
    #[doc(alias = "removeIf", alias = "clear")]
    pub fn retain(&self, keep: impl FnMut(&T) -> bool) -> usize {
        self.0.retain(keep)
    }
}

impl<T, P: Platform> Default for LinkedBlockingDeque<T, P> {
    fn default() -> Self {
        Self::new()
    }
}

forward_queue!([T, P: Platform] LinkedBlockingDeque<T, P> => 0);

/// One end of a deque, where items both come and go.
struct End<'a, T, P: Platform, const IS_FIRST: bool>(&'a LinkedBlockingDeque<T, P>);

impl<T, P: Platform, const IS_FIRST: bool> End<'_, T, P, IS_FIRST> {
    fn push(deque: &Locked<ShrinkingDeque<T>, P>, item: T) -> Result<(), PushError<T>> {
        deque.push_with(item, |items, item| items.push(item, IS_FIRST))
    }

    fn pop(deque: &Locked<ShrinkingDeque<T>, P>) -> Result<T, PopError> {
        deque.pop_with(|items| items.pop(IS_FIRST))
    }
}

impl<T, P: Platform, const IS_FIRST: bool> BlockingQueue for End<'_, T, P, IS_FIRST> {
    type Item = T;
    type Platform = P;

    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        self.0.0.offer_with(item, Self::push)
    }

    fn poll(&self) -> Result<T, TakeError> {
        self.0.0.poll_with(Self::pop)
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        self.0.0.wait_to_put_with(item, wait, Self::push)
    }

    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        self.0.0.wait_to_take_with(wait, Self::pop)
    }

    fn close(&self) {
        self.0.close();
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }
}

pub(super) struct ShrinkingDeque<T>(VecDeque<T>);

impl<T> ShrinkingDeque<T> {
    pub(super) const fn new() -> Self {
        Self(VecDeque::new())
    }

    #[inline]
    fn push(&mut self, item: &mut Option<T>, is_first: bool) {
        match item.take() {
            Some(item) if is_first => self.0.push_front(item),
            Some(item) => self.0.push_back(item),
            None => {}
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, is_first: bool) -> Option<T> {
        self.shrink();
        if is_first { self.0.pop_front() } else { self.0.pop_back() }
    }

    #[inline]
    fn shrink(&mut self) {
        while let Some(capacity) = smaller_capacity::<T>(self.0.len(), self.0.capacity()) {
            self.0.shrink_to(capacity);
        }
    }
}

impl<T> Collection for ShrinkingDeque<T> {
    type Item = T;
    type Storage = Growable;

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn insert(&mut self, item: &mut Option<T>, _priority: i32) {
        self.push(item, false);
    }

    #[inline]
    fn remove_next(&mut self) -> Option<T> {
        self.pop(true)
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        /// The items go round once. A panic takes those not yet seen round too, to keep the order.
        struct RotateGuard<'a, T>(&'a mut VecDeque<T>, usize);

        impl<T> Drop for RotateGuard<'_, T> {
            fn drop(&mut self) {
                self.0.rotate_left(self.1);
            }
        }

        let len = self.len();
        {
            let RotateGuard(items, unseen) = &mut RotateGuard(&mut self.0, len);
            while *unseen > 0 {
                if is_unwanted(&items[0]) {
                    items.pop_front().into_iter().for_each(&mut sink);
                } else {
                    items.rotate_left(1);
                }
                *unseen -= 1;
            }
        }
        self.shrink();
    }
}
