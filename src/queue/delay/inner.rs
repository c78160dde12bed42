//! [`DelayCore`]: a delay queue that takes each item's deadline as an argument.
//!
//! Consumers wait in the [`DueQueue`], which knows the deadlines. Producers wait for room in
//! `putters`. Both sides test their condition under the lock of the `DueQueue`, so a notification
//! needs no fence.

use core::cmp::Ordering;

use super::due::{DeadlineSet, DueQueue, PlatformTime};
use crate::lockfree::PushError;
use crate::platform::{Instant, Platform};
use crate::queue::blocking::{OnDrop, wait_for_room};
use crate::queue::error::{PutError, TakeError};
use crate::queue::heap::{Bound, Storage};
use crate::queue::interface::BlockingQueue;
use crate::queue::large::{self, Added, Step};
use crate::queue::locked::{Collection, Removed};
use crate::queue::priority::{Comparator, StableHeap};
use crate::sync::Padded;
use crate::wait::{Wait, WaitSet};

pub(super) struct DelayEntry<T> {
    pub(super) deadline: Instant,
    pub(super) item: T,
}

pub(super) struct ByDeadline;

impl<T> Comparator<DelayEntry<T>> for ByDeadline {
    #[inline]
    fn compare(&self, a: &DelayEntry<T>, b: &DelayEntry<T>) -> Ordering {
        a.deadline.cmp(&b.deadline)
    }
}

type DelayHeap<T, S> = StableHeap<DelayEntry<T>, S, ByDeadline>;

impl<T, S: Storage> DeadlineSet for DelayHeap<T, S> {
    type Entry = T;

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        self.first().map(|first| first.deadline)
    }

    #[inline]
    fn pop_first(&mut self) -> Option<T> {
        self.remove_next().map(|first| first.item)
    }
}

pub(super) struct DelayCore<T, P: Platform, S: Storage, const WAITERS: usize> {
    due: DueQueue<DelayHeap<T, S>, P, WAITERS>,
    putters: Padded<WaitSet<P, WAITERS>>,
    bound: Bound,
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> DelayCore<T, P, S, WAITERS> {
    const_fn! {
        pub(super) const fn new(bound: Bound) -> Self {
            let due = DueQueue::new(StableHeap::new(ByDeadline));
            Self { due, putters: Padded::new(WaitSet::new()), bound }
        }
    }

    /// One step of adding an item. Every item stays in place here, since it goes under a lock anyway.
    pub(super) fn add_at(
        &self,
        deadline: Instant,
        item: &mut Option<T>,
        step: Step<'_, P>,
    ) -> Added {
        match step {
            Step::WaitToPut(wait) => {
                wait_for_room(self, &self.putters, (), wait, |()| self.insert(deadline, item))
            }
            _ => self.insert(deadline, item),
        }
    }

    fn insert(&self, deadline: Instant, item: &mut Option<T>) -> Added {
        self.due.edit(|state| match self.bound.room::<S>(state.entries.len(), state.is_closed) {
            Ok(_) => {
                state.entries.insert(&mut item.take().map(|item| DelayEntry { deadline, item }), 0);
                Ok(())
            }
            Err(PushError::Closed(())) => Err(PutError::Closed(())),
            Err(_) => Err(PutError::Full(())),
        })
    }

    pub(super) fn offer_at(&self, deadline: Instant, item: T) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        large::hand_back(self.insert(deadline, item), item)
    }

    pub(super) fn wait_to_put_at(
        &self,
        deadline: Instant,
        item: T,
        wait: &Wait<'_, P>,
    ) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        large::hand_back(self.add_at(deadline, item, Step::WaitToPut(wait)), item)
    }

    pub(super) fn put_at(
        &self,
        deadline: Instant,
        item: &mut Option<T>,
        wait: &Wait<'_, P>,
    ) -> Result<(), PutError<T>> {
        large::put(item, wait, |item, step| self.add_at(deadline, item, step))
    }

    pub(super) fn peek_with<R>(&self, read: impl FnOnce(&DelayEntry<T>) -> R) -> Option<R> {
        self.due.inspect(|state| state.entries.first().map(read))
    }

    pub(super) fn retain(&self, mut keep: impl FnMut(&T) -> bool) -> usize {
        // The first deadline and the room may have changed, even if `keep` panics.
        let _notify = OnDrop(|| {
            self.due.edit(|_| ());
            self.putters.wake_one_after_seq_cst();
        });
        let mut removed = Removed::<T, S, P>::new();
        self.due.inspect(|state| {
            state.entries.extract(|entry| !keep(&entry.item), |entry| removed.push(entry.item));
        });
        removed.drop_all()
    }
}

/// An item that is added without a deadline is due at once.
impl<T, P: Platform, S: Storage, const WAITERS: usize> BlockingQueue
    for DelayCore<T, P, S, WAITERS>
{
    type Item = T;
    type Platform = P;

    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        self.offer_at(Instant::ZERO, item)
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        self.wait_to_put_at(Instant::ZERO, item, wait)
    }

    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        self.add_at(Instant::ZERO, item, step)
    }

    fn poll(&self) -> Result<T, TakeError> {
        let taken = self.due.poll(&PlatformTime::<P>::CLOCK);
        // A failed call repeats the notification of a taker that was preempted, as in `Blocking`.
        if taken.is_ok() || P::STRICT_PRIORITIES {
            self.putters.wake_one_after_seq_cst();
        }
        taken
    }

    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        let taken = self.due.take(&PlatformTime::<P>::CLOCK, wait);
        taken.inspect(|_| self.putters.wake_one_after_seq_cst())
    }

    fn close(&self) {
        self.due.edit(|state| state.is_closed = true);
        self.putters.wake_all();
    }

    fn is_closed(&self) -> bool {
        self.due.inspect(|state| state.is_closed)
    }

    fn len(&self) -> usize {
        self.due.inspect(|state| state.entries.len())
    }

    fn capacity(&self) -> Option<usize> {
        self.bound.get::<S>()
    }
}
