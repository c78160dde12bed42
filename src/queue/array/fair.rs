//! Serving blocked threads in the order in which they came.
//!
//! On a fair queue, a thread that must wait joins a line, and only the first in line waits for the
//! ring. While there is a line, a newcomer that may wait joins it. Any other is refused if the ring
//! has nothing for its side, and otherwise lets the line move first. An unfair queue's lines stay empty.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::lockfree::{Container, PopError, PushError, StampedRing};
use crate::platform::Platform;
use crate::queue::{Blocking, BlockingQueue, PutError, TakeError, WorkQueue, forward_queue};
use crate::wait::{Wait, WaitQueue};

/// A blocking stamped ring, with a line for each side.
pub(super) struct FairRing<T, P: Platform> {
    queue: Blocking<StampedRing<T>, P>,
    is_fair: bool,
    putters: WaitQueue<P>,
    takers: WaitQueue<P>,
}

impl<T, P: Platform> FairRing<T, P> {
    pub(super) fn new(ring: StampedRing<T>, is_fair: bool) -> Self {
        Self {
            queue: Blocking::new(ring),
            is_fair,
            putters: WaitQueue::new(),
            takers: WaitQueue::new(),
        }
    }

    /// What a producer is told while others are in line.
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

    /// What a consumer is told while others are in line.
    #[cold]
    fn refuse_taker(&self) -> PopError {
        // Only an unchanged flag shows whether the queue was closed at the moment it was empty.
        match (self.is_closed(), self.is_empty(), self.is_closed()) {
            (true, true, _) => PopError::Closed,
            (false, true, false) => PopError::Empty,
            _ => PopError::Busy,
        }
    }
}

impl<T, P: Platform> BlockingQueue for FairRing<T, P> {
    type Item = T;
    type Platform = P;

    #[inline(always)]
    fn offer(&self, item: T) -> Result<(), PutError<T>> {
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
        if self.putters.has_waiters() && !self.is_closed() {
            Err(PutError::Full(item))
        } else {
            self.queue.offer(item)
        }
    }

    #[inline(always)]
    fn poll_before_waiting(&self) -> Result<T, TakeError> {
        if self.takers.has_waiters() { Err(TakeError::Empty) } else { self.queue.poll() }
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
                Err(self.refuse_putter())
            } else {
                ring.push_some(items)
            }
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

    forward_queue! { queue as BlockingQueue:
        fn close() -> ();
        fn is_closed() -> bool;
        fn len() -> usize;
        fn capacity() -> Option<usize>;
    }
}

/// A pool's workers do not line up: waking the same few lets the others time out.
impl<T: Send, P: Platform> WorkQueue<T, P> for FairRing<T, P> {
    forward_queue!(jobs => queue);
}
