//! Items with deadlines, as a container and as a blocking queue.

use core::cmp::Ordering;

use super::due::{DeadlineSet, DueQueue, PlatformTime};
use crate::lockfree::{Container, PopError, PushError};
use crate::platform::{Instant, Platform};
use crate::queue::heap::{Bound, Storage};
use crate::queue::locked::{Collection, Removed};
use crate::queue::priority::{Comparator, StableHeap};
use crate::queue::{Blocking, BlockingQueue, OnDrop, PutError, TakeError};
use crate::wait::Wait;

struct DelayEntry<T> {
    deadline: Instant,
    item: T,
}

struct ByDeadline;

impl<T> Comparator<DelayEntry<T>> for ByDeadline {
    #[inline]
    fn compare(&self, a: &DelayEntry<T>, b: &DelayEntry<T>) -> Ordering {
        a.deadline.cmp(&b.deadline)
    }
}

struct DelayHeap<T, S: Storage>(StableHeap<DelayEntry<T>, S, ByDeadline>);

impl<T, S: Storage> DeadlineSet for DelayHeap<T, S> {
    type Entry = T;

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        self.0.first().map(|first| first.deadline)
    }

    #[inline]
    fn pop_first(&mut self) -> Option<T> {
        self.0.remove_next().map(|first| first.item)
    }
}

/// Consumers wait inside this container, which knows the deadlines. Producers wait around it.
struct DelayContainer<T, P: Platform, S: Storage, const WAITERS: usize> {
    due: DueQueue<DelayHeap<T, S>, P, WAITERS>,
    bound: Bound,
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> DelayContainer<T, P, S, WAITERS> {
    fn push_at(&self, item: T, deadline: Instant) -> Result<(), PushError<T>> {
        let mut pending = Some(DelayEntry { deadline, item });
        let outcome = self.due.edit(|state| {
            let room = self.bound.room::<S>(state.entries.0.len(), state.is_closed);
            room.map(|_| state.entries.0.insert(&mut pending, 0))
        });
        match (outcome, pending) {
            (Err(refusal), Some(entry)) => Err(refusal.map(|()| entry.item)),
            _ => Ok(()),
        }
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> Container
    for DelayContainer<T, P, S, WAITERS>
{
    type Item = T;

    const IS_SEQ_CST: bool = true;
    const CAN_BE_BUSY: bool = false;

    fn push(&self, item: T) -> Result<(), PushError<T>> {
        self.push_at(item, Instant::ZERO)
    }

    fn pop(&self) -> Result<T, PopError> {
        self.due.poll(&PlatformTime::<P>::CLOCK).map_err(|error| match error {
            TakeError::Closed => PopError::Closed,
            _ => PopError::Empty,
        })
    }

    fn close(&self) {
        self.due.edit(|state| state.is_closed = true);
    }

    fn is_closed(&self) -> bool {
        self.due.inspect(|state| state.is_closed)
    }

    fn len(&self) -> usize {
        self.due.inspect(|state| state.entries.0.len())
    }

    fn capacity(&self) -> Option<usize> {
        self.bound.get::<S>()
    }
}

/// A delay queue of any items.
pub(super) struct DelayCore<T, P: Platform, S: Storage, const WAITERS: usize>(
    Blocking<DelayContainer<T, P, S, WAITERS>, P, 0, WAITERS>,
);

impl<T, P: Platform, S: Storage, const WAITERS: usize> DelayCore<T, P, S, WAITERS> {
    const_fn! {
        pub(super) const fn new(bound: Bound) -> Self {
            let due = DueQueue::new(DelayHeap(StableHeap::new(ByDeadline)));
            Self(Blocking::new(DelayContainer { due, bound }))
        }
    }

    /// The queue as seen by a producer whose items are due at `deadline`.
    pub(super) fn at(&self, deadline: Instant) -> At<&Self> {
        At { inner: self, deadline }
    }

    /// The queue as seen by a consumer.
    pub(super) fn consumer(&self) -> At<&Self> {
        self.at(Instant::ZERO)
    }

    pub(super) fn peek_with<R>(&self, read: impl FnOnce(&T, Instant) -> R) -> Option<R> {
        let due = &self.0.container().due;
        due.inspect(|state| state.entries.0.first().map(|first| read(&first.item, first.deadline)))
    }

    pub(super) fn retain(&self, mut keep: impl FnMut(&T) -> bool) -> usize {
        let due = &self.0.container().due;
        let _notify = OnDrop(|| {
            due.edit(|_| ());
            self.0.notify_not_full();
        });
        let mut removed = Removed::<T, S, P>::new();
        due.inspect(|state| {
            state.entries.0.extract(|entry| !keep(&entry.item), |entry| removed.push(entry.item));
        });
        removed.drop_all()
    }
}

pub(super) struct At<L> {
    inner: L,
    deadline: Instant,
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> BlockingQueue
    for At<&DelayCore<T, P, S, WAITERS>>
{
    type Item = T;
    type Platform = P;

    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        self.inner.0.offer_with(item, |container, item| container.push_at(item, self.deadline))
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        let push = |container: &DelayContainer<T, P, S, WAITERS>, item| {
            container.push_at(item, self.deadline)
        };
        self.inner.0.wait_to_put_with(item, wait, push)
    }

    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        let taken = self.inner.0.container().due.take(&PlatformTime::<P>::CLOCK, wait);
        taken.inspect(|_| self.inner.0.notify_not_full())
    }

    fn poll(&self) -> Result<T, TakeError> {
        self.inner.0.poll()
    }

    fn capacity(&self) -> Option<usize> {
        self.inner.0.capacity()
    }

    fn len(&self) -> usize {
        self.inner.0.len()
    }

    fn close(&self) {
        self.inner.0.close();
    }

    fn is_closed(&self) -> bool {
        self.inner.0.is_closed()
    }
}
