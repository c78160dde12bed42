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

use super::buffered::Buffered;
use super::hand_off::HandOff;
use super::pipeline::PipelineLink;
use crate::lockfree::{CapacityError, SegmentQueue, StampedRing};
use crate::platform::{self, Platform, contain};
use crate::queue::{BlockingQueue, PutError, TakeError};
use crate::sync::{AcqRel, Arc, AtomicUsize, Relaxed};
use crate::wait::{Wait, WaitQueue};

/// What all ends of one channel share.
pub(super) struct Shared<Q, P: Platform> {
    pub(super) queue: Q,
    ends: Ends,
    pipeline: PipelineLink<P>,
}

/// How many ends of each kind exist. The `Arc` aborts before either count can overflow.
struct Ends {
    senders: AtomicUsize,
    receivers: AtomicUsize,
}

pub(super) enum Channel<T, P: Platform> {
    Array(Arc<Shared<Buffered<StampedRing<T>, P>, P>>),
    Linked(Arc<Shared<Buffered<SegmentQueue<T>, P>, P>>),
    HandOff(Arc<Shared<HandOff<T, P>, P>>),
}

/// Evaluates `$body` for the [`Shared`] of whichever flavor `$channel` has.
macro_rules! dispatch {
    ($channel:expr, |$shared:ident| $body:expr) => {
        match $channel {
            Channel::Array($shared) => $body,
            Channel::Linked($shared) => $body,
            Channel::HandOff($shared) => $body,
        }
    };
}

impl<Q, P: Platform> Shared<Q, P> {
    /// Counts one sender and one receiver.
    #[inline]
    fn new(queue: Q) -> Arc<Self> {
        let ends = Ends { senders: AtomicUsize::new(1), receivers: AtomicUsize::new(1) };
        Arc::new(Self { queue, ends, pipeline: PipelineLink::new() })
    }
}

/// Copies only the pointer, and counts no end.
impl<T, P: Platform> Clone for Channel<T, P> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Array(shared) => Self::Array(Arc::clone(shared)),
            Self::Linked(shared) => Self::Linked(Arc::clone(shared)),
            Self::HandOff(shared) => Self::HandOff(Arc::clone(shared)),
        }
    }
}

impl<T, P: Platform> Channel<T, P> {
    pub(super) fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Ok(match capacity {
            0 => Self::HandOff(Shared::new(HandOff::new())),
            _ => Self::Array(Shared::new(Buffered::new(StampedRing::new(capacity)?))),
        })
    }

    pub(super) fn unbounded() -> Self {
        Self::Linked(Shared::new(Buffered::new(SegmentQueue::new())))
    }

    #[inline]
    fn ends(&self) -> &Ends {
        dispatch!(self, |shared| &shared.ends)
    }

    /// Tells this channel from every other that is alive.
    #[inline]
    pub(super) fn id(&self) -> usize {
        ptr::from_ref(self.ends()).addr()
    }

    /// A pointer for a new sender. The caller holds a sender.
    pub(super) fn add_sender(&self) -> Self {
        // Relaxed: the caller's own end keeps the count above zero.
        self.ends().senders.fetch_add(1, Relaxed);
        self.clone()
    }

    /// A pointer for a new receiver. The caller holds a receiver.
    pub(super) fn add_receiver(&self) -> Self {
        // Relaxed: the caller's own end keeps the count above zero.
        self.ends().receivers.fetch_add(1, Relaxed);
        self.clone()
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
        dispatch!(self, |shared| &shared.pipeline)
    }

    /// The listeners that wait for room. A hand-off has none.
    pub(super) fn not_full(&self) -> Option<&WaitQueue<P>> {
        match self {
            Self::Array(shared) => Some(&shared.queue.not_full),
            Self::Linked(shared) => Some(&shared.queue.not_full),
            Self::HandOff(_) => None,
        }
    }

    /// The listeners that wait for an item.
    #[inline]
    pub(super) fn not_empty(&self) -> &WaitQueue<P> {
        dispatch!(self, |shared| &shared.queue.not_empty)
    }

    /// Whether a receive would return at once.
    #[inline]
    pub(super) fn can_receive(&self) -> bool {
        dispatch!(self, |shared| shared.queue.can_receive())
    }

    /// Adds an item, and makes a `wait` only if it has to wait. Unlike `put`, this looks at the
    /// task's cancellation only if that wait does.
    #[inline(always)]
    pub(super) fn send<'a>(
        &self,
        item: T,
        wait: impl FnOnce() -> Wait<'a, P>,
    ) -> Result<(), PutError<T>> {
        match self.offer_before_waiting(item) {
            Err(PutError::Full(item)) => self.wait_to_put(item, &wait()),
            outcome => outcome,
        }
    }

    /// As [`send`](Self::send), for removing an item.
    #[inline(always)]
    pub(super) fn recv<'a>(&self, wait: impl FnOnce() -> Wait<'a, P>) -> Result<T, TakeError> {
        match self.poll() {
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
        dispatch!(self, |shared| shared.queue.offer(item))
    }

    #[inline(always)]
    fn offer_before_waiting(&self, item: T) -> Result<(), PutError<T>> {
        dispatch!(self, |shared| shared.queue.offer_before_waiting(item))
    }

    #[inline(always)]
    fn poll(&self) -> Result<T, TakeError> {
        dispatch!(self, |shared| shared.queue.poll())
    }

    /// A hand-off has a limit of millions of waiters, and the errors of a channel cannot report it.
    /// So this and `wait_to_take` try again after `TooManyWaiters`.
    #[inline(never)]
    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        // This is the result if the task is cancelled before any call has one.
        let mut outcome = Err(PutError::Cancelled(item));
        self.pipeline().wait(wait, true, &mut |limit| {
            let Err(refusal) = mem::replace(&mut outcome, Ok(())) else { return true };
            outcome = match limit {
                Some(limit) => {
                    dispatch!(self, |shared| shared.queue.wait_to_put(refusal.into_inner(), limit))
                }
                None => self.offer_before_waiting(refusal.into_inner()),
            };
            if matches!(outcome, Err(PutError::TooManyWaiters(_))) {
                platform::sleep_briefly::<P>();
            }
            matches!(outcome, Ok(()) | Err(PutError::Closed(_) | PutError::TimedOut(_)))
        });
        match outcome {
            Err(PutError::Full(item)) => Err(PutError::Cancelled(item)),
            outcome => outcome,
        }
    }

    #[inline(never)]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        // This is the result if the task is cancelled before any call has one.
        let mut outcome = Err(TakeError::Cancelled);
        self.pipeline().wait(wait, false, &mut |limit| {
            outcome = match limit {
                Some(limit) => dispatch!(self, |shared| shared.queue.wait_to_take(limit)),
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
        dispatch!(self, |shared| shared.queue.offer_batch(items));
    }

    fn drain_to(&self, items: &mut Vec<T>, limit: usize) -> usize {
        dispatch!(self, |shared| shared.queue.drain_to(items, limit))
    }

    /// Whoever closed the queue first also wakes the waiters.
    fn close(&self) {
        if !self.is_closed() {
            dispatch!(self, |shared| shared.queue.close());
        }
    }

    fn is_closed(&self) -> bool {
        dispatch!(self, |shared| shared.queue.is_closed())
    }

    fn len(&self) -> usize {
        dispatch!(self, |shared| shared.queue.len())
    }

    fn capacity(&self) -> Option<usize> {
        dispatch!(self, |shared| shared.queue.capacity())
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
