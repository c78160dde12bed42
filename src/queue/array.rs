//! [`ArrayBlockingQueue`]: a blocking [`StampedRing`] that can be fair.
//!
//! In a fair queue, a thread that must wait joins the [`WaitQueue`] of its side, `putters` or
//! `takers`. Only the first thread there waits for the ring. While a side has waiters, a new call
//! on that side does not touch the ring:
//!
//! - A call that may wait joins the wait queue.
//! - Any other call fails if the ring is full (for a producer) or empty (for a consumer). Otherwise
//!   it retries until the waiters have been served.
//!
//! In an unfair queue, both wait queues stay empty.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::blocking::Blocking;
use super::error::{PutError, TakeError};
use super::interface::BlockingQueue;
use super::large::{self, Added, Step, is_large};
use super::methods::{forward, impl_queue_methods};
use super::work::WorkQueue;
use crate::lockfree::{CapacityError, Container, PopError, PushError, StampedRing};
use crate::platform::Platform;
use crate::wait::{Wait, WaitQueue};

/// A bounded FIFO queue that allocates once.
///
/// It takes no lock, but is not lock-free: a call can wait for a thread that was stopped in the
/// middle of another call. Where that matters, use a
/// [`LockFreeBlockingQueue`](super::LockFreeBlockingQueue).
///
/// ```
/// use corepool_std::ArrayBlockingQueue;
///
/// let queue = ArrayBlockingQueue::new(8)?;
/// std::thread::scope(|threads| {
///     threads.spawn(|| {
///         queue.put_all(1..=100).unwrap();
///         queue.close();
///     });
///     assert_eq!(queue.iter().sum::<u32>(), 5050);
/// });
/// # Ok::<(), corepool_std::CapacityError>(())
/// ```
pub struct ArrayBlockingQueue<T, P: Platform> {
    queue: Blocking<StampedRing<T>, P>,
    is_fair: bool,
    putters: WaitQueue<P>,
    takers: WaitQueue<P>,
}

impl<T, P: Platform> ArrayBlockingQueue<T, P> {
    /// An empty queue for exactly `capacity` items, with no order among blocked threads.
    ///
    /// # Errors
    ///
    /// If the capacity is zero, or too large for the limit or for memory.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Self::with_fairness(capacity, false)
    }

    /// Like [`new`](Self::new), but blocked threads are served in the order in which they came, and
    /// no later call overtakes them. They queue under a short lock, which is slower whenever
    /// threads wait.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn fair(capacity: usize) -> Result<Self, CapacityError> {
        Self::with_fairness(capacity, true)
    }

    fn with_fairness(capacity: usize, is_fair: bool) -> Result<Self, CapacityError> {
        let queue = Blocking::new(StampedRing::new(capacity)?);
        Ok(Self { queue, is_fair, putters: WaitQueue::new(), takers: WaitQueue::new() })
    }

    /// The result of a push while other producers wait. `Busy` makes the caller retry.
    #[cold]
    fn refuse_putter(&self) -> PushError<()> {
        if self.is_closed() {
            PushError::Closed(())
        } else if self.remaining_capacity() == Some(0) {
            PushError::Full(())
        } else {
            PushError::Busy(())
        }
    }

    /// The result of a pop while other consumers wait. `Busy` makes the caller retry.
    #[cold]
    fn refuse_taker(&self) -> PopError {
        // The closed flag is read before and after `is_empty`. Only two equal readings show whether
        // the queue was closed at the moment when it was empty.
        match (self.is_closed(), self.is_empty(), self.is_closed()) {
            (true, true, _) => PopError::Closed,
            (false, true, false) => PopError::Empty,
            _ => PopError::Busy,
        }
    }
}

impl_queue_methods!([T, P: Platform] ArrayBlockingQueue<T, P>);

impl<T, P: Platform> BlockingQueue for ArrayBlockingQueue<T, P> {
    type Item = T;
    type Platform = P;

    #[inline(always)]
    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        if const { is_large::<T>() } {
            return large::offer(&mut Some(item), |item, step| self.add_in_place(item, step));
        }
        self.queue.offer_with(
            item,
            #[inline(always)]
            |ring, item| {
                if self.putters.has_waiters() {
                    return Err(self.refuse_putter().map(|()| item));
                }
                ring.push(item)
            },
        )
    }

    #[inline(always)]
    fn poll(&self) -> Result<T, TakeError> {
        self.queue.poll_with(
            #[inline(always)]
            |ring| {
                if self.takers.has_waiters() { Err(self.refuse_taker()) } else { ring.pop() }
            },
        )
    }

    #[inline(always)]
    fn offer_before_waiting(&self, item: T) -> Result<(), PutError<T>> {
        if !self.is_fair {
            self.queue.offer_before_waiting(item)
        } else if self.putters.has_waiters() && !self.is_closed() {
            Err(PutError::Full(item))
        } else {
            self.queue.offer(item)
        }
    }

    #[inline(always)]
    fn poll_before_waiting(&self) -> Result<T, TakeError> {
        if !self.is_fair {
            self.queue.poll_before_waiting()
        } else if self.takers.has_waiters() {
            Err(TakeError::Empty)
        } else {
            self.queue.poll()
        }
    }

    #[inline(never)]
    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        if !self.is_fair {
            return self.queue.wait_to_put(item, wait);
        }
        match self.putters.wait_for_turn(wait) {
            Ok(_entry) => match self.queue.offer(item) {
                Err(PutError::Full(item)) => self.queue.wait_to_put(item, wait),
                result => result,
            },
            Err(reason) => Err(PutError::from_wait(reason, item)),
        }
    }

    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        match step {
            Step::Offer => self.queue.add_in_place_with(step, |ring| {
                if self.putters.has_waiters() {
                    return Err(self.refuse_putter());
                }
                ring.push_in_place(item)
            }),
            Step::OfferBeforeWaiting if self.putters.has_waiters() && !self.is_closed() => {
                Err(PutError::Full(()))
            }
            Step::WaitToPut(wait) if self.is_fair => {
                let turn = self.putters.wait_for_turn(wait);
                let _entry = turn.map_err(|reason| PutError::from_wait(reason, ()))?;
                match self.queue.add_in_place(item, Step::Offer) {
                    Err(PutError::Full(())) => self.queue.add_in_place(item, step),
                    added => added,
                }
            }
            _ => self.queue.add_in_place(item, step),
        }
    }

    #[inline(never)]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        if !self.is_fair {
            return self.queue.wait_to_take(wait);
        }
        let _entry = self.takers.wait_for_turn(wait)?;
        match self.queue.poll() {
            Err(TakeError::Empty) => self.queue.wait_to_take(wait),
            result => result,
        }
    }

    fn offer_batch(&self, items: &mut VecDeque<T>) {
        self.queue.offer_batch_with(items, |ring, items| {
            if self.putters.has_waiters() {
                return Err(self.refuse_putter());
            }
            ring.push_some(items)
        });
    }

    fn drain_to(&self, items: &mut Vec<T>, limit: usize) -> usize {
        self.queue.drain_with(items, limit, |ring, items, limit| {
            if self.takers.has_waiters() {
                return Err(self.refuse_taker());
            }
            ring.pop_some(items, limit)
        })
    }

    forward!(state => queue);
}

/// A pool's workers bypass the wait queues. Waking the same few workers lets the others time out.
impl<T: Send, P: Platform> WorkQueue<T, P> for ArrayBlockingQueue<T, P> {
    forward!(jobs => queue);
}
