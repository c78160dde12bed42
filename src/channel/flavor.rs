//! [`Channel`]: a pointer to the queue of a channel, and the counts of its two kinds of end.
//!
//! A channel's *flavor* is the type of its queue. The flavor is stored beside the pointer, so that
//! finding it reads no shared memory.
//!
//! The last sender closes the queue, which lets the receivers drain it. The last receiver closes it
//! too, and then drops the items. No new item can arrive after that, because a closed queue refuses
//! every send.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::{mem, ptr};

use super::aligned_arc::AlignedArc;
use super::buffered::Buffered;
use super::ends::Ends;
use super::hand_off::HandOff;
use super::pipeline::PipelineLink;
use crate::lockfree::{CapacityError, SegmentQueue, StampedRing};
use crate::platform::{self, Platform, contain};
use crate::queue::large::{self, Added, Step, hand_back, is_large};
use crate::queue::{BlockingQueue, PutError, TakeError};
use crate::sync::{AcqRel, Relaxed};
use crate::wait::{Wait, WaitQueue};

pub(super) enum Channel<T, P: Platform> {
    Array(AlignedArc<Buffered<StampedRing<T>, P>>),
    Linked(AlignedArc<Buffered<SegmentQueue<T>, P>>),
    HandOff(AlignedArc<HandOff<T, P>>),
}

/// Evaluates `$body` for the queue of whichever flavor `$channel` has.
macro_rules! dispatch {
    ($channel:expr, |$queue:ident| $body:expr) => {
        match $channel {
            Channel::Array($queue) => $body,
            Channel::Linked($queue) => $body,
            Channel::HandOff($queue) => $body,
        }
    };
}

/// Copies only the pointer, and counts no end.
impl<T, P: Platform> Clone for Channel<T, P> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Array(queue) => Self::Array(queue.clone()),
            Self::Linked(queue) => Self::Linked(queue.clone()),
            Self::HandOff(queue) => Self::HandOff(queue.clone()),
        }
    }
}

impl<T, P: Platform> Channel<T, P> {
    /// The pointers for the first sender and the first receiver of a new channel.
    pub(super) fn bounded(capacity: usize) -> Result<[Self; 2], CapacityError> {
        if capacity == 0 {
            let [sending, receiving] = AlignedArc::pair(HandOff::new());
            return Ok([Self::HandOff(sending), Self::HandOff(receiving)]);
        }
        let [sending, receiving] = AlignedArc::pair(Buffered::new(StampedRing::new(capacity)?));
        Ok([Self::Array(sending), Self::Array(receiving)])
    }

    /// As [`bounded`](Self::bounded), with no bound.
    pub(super) fn unbounded() -> [Self; 2] {
        let [sending, receiving] = AlignedArc::pair(Buffered::new(SegmentQueue::new()));
        [Self::Linked(sending), Self::Linked(receiving)]
    }

    #[inline]
    fn ends(&self) -> &Ends<P> {
        dispatch!(self, |queue| &queue.ends)
    }

    /// Tells this channel from every other that is alive.
    #[inline]
    pub(super) fn id(&self) -> usize {
        ptr::from_ref(self.ends()).addr()
    }

    /// A pointer for a new sender. The caller holds a sender.
    pub(super) fn add_sender(&self) -> Self {
        let pointer = self.clone();
        // Relaxed: the caller's own end keeps the count above zero.
        self.ends().senders.fetch_add(1, Relaxed);
        pointer
    }

    /// A pointer for a new receiver. The caller holds a receiver.
    pub(super) fn add_receiver(&self) -> Self {
        let pointer = self.clone();
        // Relaxed: the caller's own end keeps the count above zero.
        self.ends().receivers.fetch_add(1, Relaxed);
        pointer
    }

    pub(super) fn remove_sender(&self) {
        // AcqRel: pairs with itself, so that `close` comes after every other sender's items.
        if self.ends().senders.fetch_sub(1, AcqRel) == 1 {
            self.close();
        }
    }

    pub(super) fn remove_receiver(&self) {
        /// Drops the remaining items after a destructor has panicked. A second panic would abort,
        /// so it is caught.
        struct Rest<'a, T, P: Platform>(&'a Channel<T, P>);

        impl<T, P: Platform> Drop for Rest<'_, T, P> {
            fn drop(&mut self) {
                while let Ok(item) = self.0.poll() {
                    contain::<P>(|| drop(item));
                }
            }
        }

        // AcqRel: pairs with itself, so that `close` comes after every other receiver's calls.
        if self.ends().receivers.fetch_sub(1, AcqRel) == 1 {
            self.close();
            let rest = Rest(self);
            while self.poll().is_ok() {}
            mem::forget(rest);
        }
    }

    #[inline]
    pub(super) fn pipeline(&self) -> &PipelineLink<P> {
        &self.ends().pipeline
    }

    /// The listeners that wait for room. A hand-off has none.
    pub(super) fn not_full(&self) -> Option<&WaitQueue<P>> {
        match self {
            Self::Array(queue) => Some(&queue.not_full),
            Self::Linked(queue) => Some(&queue.not_full),
            Self::HandOff(_) => None,
        }
    }

    /// The listeners that wait for an item.
    #[inline]
    pub(super) fn not_empty(&self) -> &WaitQueue<P> {
        dispatch!(self, |queue| &queue.not_empty)
    }

    /// Whether a receive would return at once.
    #[inline]
    pub(super) fn can_receive(&self) -> bool {
        dispatch!(self, |queue| queue.can_receive())
    }

    /// Adds an item, and makes a `wait` only if it has to wait. Unlike `put`, this looks at the
    /// task's cancellation only if that wait does.
    #[inline(always)]
    pub(super) fn send<'a>(
        &self,
        item: T,
        wait: impl FnOnce() -> Wait<'a, P>,
    ) -> Result<(), PutError<T>> {
        if const { is_large::<T>() } {
            let item = &mut Some(item);
            let added = match self.add_in_place(item, Step::OfferBeforeWaiting) {
                Err(PutError::Full(())) => self.add_in_place(item, Step::WaitToPut(&wait())),
                added => added,
            };
            return hand_back(added, item);
        }
        match self.offer_before_waiting(item) {
            Err(PutError::Full(item)) => self.wait_to_put(item, &wait()),
            outcome => outcome,
        }
    }

    /// As [`send`](Self::send), for removing an item.
    #[inline(always)]
    pub(super) fn recv<'a>(&self, wait: impl FnOnce() -> Wait<'a, P>) -> Result<T, TakeError> {
        match self.poll_before_waiting() {
            Ok(item) => Ok(item),
            Err(TakeError::Empty) => self.wait_to_take(&wait()),
            Err(closed) => Err(closed),
        }
    }
}

impl<T, P: Platform> BlockingQueue for Channel<T, P> {
    type Item = T;
    type Platform = P;

    #[inline(always)]
    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        if const { is_large::<T>() } {
            return large::offer(&mut Some(item), |item, step| self.add_in_place(item, step));
        }
        dispatch!(self, |queue| queue.offer(item))
    }

    #[inline(always)]
    fn offer_before_waiting(&self, item: T) -> Result<(), PutError<T>> {
        dispatch!(self, |queue| queue.offer_before_waiting(item))
    }

    // An unoptimized build would keep the copies of all three flavors in one frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(&self) -> Result<T, TakeError> {
        dispatch!(self, |queue| queue.poll())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll_before_waiting(&self) -> Result<T, TakeError> {
        dispatch!(self, |queue| queue.poll_before_waiting())
    }

    #[inline(never)]
    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        hand_back(self.add_in_place(item, Step::WaitToPut(wait)), item)
    }

    /// A hand-off has a limit of millions of waiters, and the errors of a channel cannot report it.
    /// So this and `wait_to_take` try again after `TooManyWaiters`.
    #[inline]
    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        let mut add = |step: Step<'_, P>| dispatch!(self, |queue| queue.add_in_place(item, step));
        let Step::WaitToPut(wait) = step else { return add(step) };
        // This is the result if the task is cancelled before any call has one.
        let mut outcome = Err(PutError::Cancelled(()));
        self.pipeline().wait(wait, true, &mut |limit| {
            outcome = add(limit.map_or(Step::OfferBeforeWaiting, Step::WaitToPut));
            match outcome {
                Err(PutError::Full(())) => outcome = Err(PutError::Cancelled(())),
                Err(PutError::TooManyWaiters(())) => platform::sleep_briefly::<P>(),
                _ => {}
            }
            matches!(outcome, Ok(()) | Err(PutError::Closed(()) | PutError::TimedOut(())))
        });
        outcome
    }

    #[inline(never)]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        // This is the result if the task is cancelled before any call has one.
        let mut outcome = Err(TakeError::Cancelled);
        self.pipeline().wait(wait, false, &mut |limit| {
            outcome = match limit {
                Some(limit) => dispatch!(self, |queue| queue.wait_to_take(limit)),
                None => self.poll(),
            };
            match outcome {
                Err(TakeError::Empty) => outcome = Err(TakeError::Cancelled),
                Err(TakeError::TooManyWaiters) => platform::sleep_briefly::<P>(),
                _ => {}
            }
            matches!(outcome, Ok(_) | Err(TakeError::Closed | TakeError::TimedOut))
        });
        outcome
    }

    fn offer_batch(&self, items: &mut VecDeque<T>) {
        dispatch!(self, |queue| queue.offer_batch(items));
    }

    fn drain_to(&self, items: &mut Vec<T>, limit: usize) -> usize {
        dispatch!(self, |queue| queue.drain_to(items, limit))
    }

    /// Whoever closed the queue first also wakes the waiters.
    fn close(&self) {
        if !self.is_closed() {
            dispatch!(self, |queue| queue.close());
        }
    }

    fn is_closed(&self) -> bool {
        dispatch!(self, |queue| queue.is_closed())
    }

    fn len(&self) -> usize {
        dispatch!(self, |queue| queue.len())
    }

    fn capacity(&self) -> Option<usize> {
        dispatch!(self, |queue| queue.capacity())
    }
}

/// Gives an end `$name`, a tuple struct around a [`Channel`], what senders and receivers share.
macro_rules! impl_end {
    ($name:ident: $add:ident, $remove:ident) => {
        impl<T, P: Platform> $name<T, P> {
            /// How many items the channel holds. In a hand-off this is always 0.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether the channel holds nothing. A hand-off is always empty.
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// Whether the channel has no room. A hand-off is always full.
            pub fn is_full(&self) -> bool {
                self.0.remaining_capacity() == Some(0)
            }

            /// The most items that the channel can hold, or `None` if it has no bound.
            pub fn capacity(&self) -> Option<usize> {
                self.0.capacity()
            }

            /// Whether every end of the other kind has been dropped. A receiver may still have
            /// items to drain.
            pub fn is_disconnected(&self) -> bool {
                self.0.is_closed()
            }

            /// Whether `other` is an end of the same channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.0.id() == other.0.id()
            }
        }

        impl<T, P: Platform> Clone for $name<T, P> {
            fn clone(&self) -> Self {
                Self(self.0.$add())
            }
        }

        impl<T, P: Platform> Drop for $name<T, P> {
            fn drop(&mut self) {
                self.0.$remove();
            }
        }

        // A panic in a destructor or a waker leaves the channel usable.
        impl<T, P: Platform> core::panic::UnwindSafe for $name<T, P> {}
        impl<T, P: Platform> core::panic::RefUnwindSafe for $name<T, P> {}

        opaque_debug!($name<T, P> where [T, P: Platform]);
    };
}

pub(super) use impl_end;
