//! [`Buffered`]: the queue of a channel that stores items.
//!
//! Threads that send or receive wait inside the [`Blocking`] queue. A *listener* is any other
//! waiter: a future, a select or a pipeline stage. There can be thousands of listeners, so they
//! wait in two [`WaitQueue`]s.
//!
//! Each call that moves items wakes one thread and one listener of the other side. A thread thus
//! never depends on a future that has been woken but is not polled.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::ends::Ends;
use crate::lockfree::Container;
use crate::platform::Platform;
use crate::queue::large::{Added, Step, hand_back};
use crate::queue::{Blocking, BlockingQueue, PutError, TakeError};
use crate::wait::{Wait, WaitQueue};

pub(super) struct Buffered<C, P: Platform> {
    queue: Blocking<C, P>,
    /// The listeners that wait for an item.
    pub(super) not_empty: WaitQueue<P>,
    /// The listeners that wait for room.
    pub(super) not_full: WaitQueue<P>,
    pub(super) ends: Ends<P>,
}

impl<C: Container, P: Platform> Buffered<C, P> {
    #[inline(always)]
    pub(super) fn new(container: C) -> Self {
        // The listeners are woken without a fence.
        const { assert!(C::IS_SEQ_CST) };
        let queue = Blocking::new(container);
        Self { queue, not_empty: WaitQueue::new(), not_full: WaitQueue::new(), ends: Ends::new() }
    }

    /// Whether a receive would return at once.
    #[inline]
    pub(super) fn can_receive(&self) -> bool {
        !self.is_empty() || self.is_closed()
    }

    /// Whether a send would return at once.
    #[inline]
    pub(super) fn can_send(&self) -> bool {
        self.remaining_capacity() != Some(0) || self.is_closed()
    }
}

impl<C: Container, P: Platform> BlockingQueue for Buffered<C, P> {
    type Item = C::Item;
    type Platform = P;

    #[inline(always)]
    fn offer(&self, item: C::Item) -> Result<(), PutError<C::Item>> {
        self.queue.offer(item)?;
        self.not_empty.wake_one_after_seq_cst();
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(&self) -> Result<C::Item, TakeError> {
        let outcome = self.queue.poll();
        if outcome.is_ok() {
            self.not_full.wake_one_after_seq_cst();
        }
        outcome
    }

    #[inline(always)]
    fn offer_before_waiting(&self, item: C::Item) -> Result<(), PutError<C::Item>> {
        self.queue.offer_before_waiting(item)?;
        self.not_empty.wake_one_after_seq_cst();
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll_before_waiting(&self) -> Result<C::Item, TakeError> {
        let outcome = self.queue.poll_before_waiting();
        if outcome.is_ok() {
            self.not_full.wake_one_after_seq_cst();
        }
        outcome
    }

    fn wait_to_put(&self, item: C::Item, wait: &Wait<'_, P>) -> Result<(), PutError<C::Item>> {
        let item = &mut Some(item);
        hand_back(self.add_in_place(item, Step::WaitToPut(wait)), item)
    }

    fn add_in_place(&self, item: &mut Option<C::Item>, step: Step<'_, P>) -> Added {
        self.queue.add_in_place(item, step)?;
        self.not_empty.wake_one_after_seq_cst();
        Ok(())
    }

    #[inline(never)]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<C::Item, TakeError> {
        let outcome = self.queue.wait_to_take(wait);
        if outcome.is_ok() {
            self.not_full.wake_one_after_seq_cst();
        }
        outcome
    }

    /// One wake-up is enough for a batch, because each listener wakes the next while items remain.
    fn offer_batch(&self, items: &mut VecDeque<C::Item>) {
        let before = items.len();
        self.queue.offer_batch(items);
        if items.len() < before {
            self.not_empty.wake_one_after_seq_cst();
        }
    }

    fn drain_to(&self, items: &mut Vec<C::Item>, limit: usize) -> usize {
        let count = self.queue.drain_to(items, limit);
        if count > 0 {
            self.not_full.wake_one_after_seq_cst();
        }
        count
    }

    fn close(&self) {
        self.queue.close();
        self.not_empty.wake_all_after_seq_cst();
        self.not_full.wake_all_after_seq_cst();
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    #[inline]
    fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        self.queue.capacity()
    }
}
