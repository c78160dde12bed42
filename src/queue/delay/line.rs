//! Items with deadlines, as a container and as a blocking queue.

use core::cmp::Ordering;

use super::due::{DeadlineSet, DueQueue, PlatformTime};
use crate::lockfree::{Container, PopError, PushError};
use crate::platform::{Instant, Platform};
use crate::queue::heap::{Bound, Storage};
use crate::queue::locked::{Collection, Removed};
use crate::queue::priority::{Comparator, Ranked};
use crate::queue::{Blocking, BlockingQueue, OnDrop, PutError, TakeError};
use crate::wait::Wait;

struct Timed<T> {
    deadline: Instant,
    item: T,
}

struct ByDeadline;

impl<T> Comparator<Timed<T>> for ByDeadline {
    #[inline]
    fn compare(&self, a: &Timed<T>, b: &Timed<T>) -> Ordering {
        a.deadline.cmp(&b.deadline)
    }
}

struct Pending<T, S: Storage>(Ranked<Timed<T>, S, ByDeadline>);

impl<T, S: Storage> DeadlineSet for Pending<T, S> {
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
struct Waiting<T, P: Platform, S: Storage, const WAITERS: usize> {
    due: DueQueue<Pending<T, S>, P, WAITERS>,
    bound: Bound,
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> Waiting<T, P, S, WAITERS> {
    fn push_at(&self, item: T, deadline: Instant) -> Result<(), PushError<T>> {
        let mut in_hand = Some(Timed { deadline, item });
        let outcome = self.due.edit(|state| {
            let room = self.bound.room::<S>(state.entries.0.len(), state.is_closed);
            room.map(|_| state.entries.0.insert(&mut in_hand, 0))
        });
        match (outcome, in_hand) {
            (Err(refusal), Some(timed)) => Err(refusal.map(|()| timed.item)),
            _ => Ok(()),
        }
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> Container for Waiting<T, P, S, WAITERS> {
    type Item = T;

    const IS_SEQ_CST: bool = true;
    const CAN_BE_BUSY: bool = false;

    fn push(&self, item: T) -> Result<(), PushError<T>> {
        self.push_at(item, Instant::ZERO)
    }

    fn pop(&self) -> Result<T, PopError> {
        self.due.poll(&PlatformTime::<P>::CLOCK).map_err(|absence| match absence {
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
pub(super) struct Line<T, P: Platform, S: Storage, const WAITERS: usize>(
    Blocking<Waiting<T, P, S, WAITERS>, P, 0, WAITERS>,
);

impl<T, P: Platform, S: Storage, const WAITERS: usize> Line<T, P, S, WAITERS> {
    const_fn! {
        pub(super) const fn new(bound: Bound) -> Self {
            let due = DueQueue::new(Pending(Ranked::new(ByDeadline)));
            Self(Blocking::new(Waiting { due, bound }))
        }
    }

    /// The queue as seen by a producer whose items are due at `deadline`.
    pub(super) fn at(&self, deadline: Instant) -> At<&Self> {
        At { line: self, deadline }
    }

    /// The queue as seen by a consumer.
    pub(super) fn outlet(&self) -> At<&Self> {
        self.at(Instant::ZERO)
    }

    pub(super) fn peek_with<R>(&self, read: impl FnOnce(&T, Instant) -> R) -> Option<R> {
        let due = &self.0.container().due;
        due.inspect(|state| state.entries.0.first().map(|first| read(&first.item, first.deadline)))
    }

    pub(super) fn retain(&self, mut keep: impl FnMut(&T) -> bool) -> usize {
        let due = &self.0.container().due;
        let _even_after_a_panic = OnDrop(|| {
            due.edit(|_| ());
            self.0.announce_room();
        });
        let mut removed = Removed::<T, S, P>::new();
        due.inspect(|state| {
            state.entries.0.extract(|timed| !keep(&timed.item), |timed| removed.push(timed.item));
        });
        removed.drop_all()
    }
}

pub(super) struct At<L> {
    line: L,
    deadline: Instant,
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> BlockingQueue
    for At<&Line<T, P, S, WAITERS>>
{
    type Item = T;
    type Platform = P;

    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        self.line.0.offer_with(item, |waiting, item| waiting.push_at(item, self.deadline))
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        let push = |waiting: &Waiting<T, P, S, WAITERS>, item| waiting.push_at(item, self.deadline);
        self.line.0.wait_to_put_with(item, wait, push)
    }

    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        let taken = self.line.0.container().due.take(&PlatformTime::<P>::CLOCK, wait);
        taken.inspect(|_| self.line.0.announce_room())
    }

    fn poll(&self) -> Result<T, TakeError> {
        self.line.0.poll()
    }

    fn capacity(&self) -> Option<usize> {
        self.line.0.capacity()
    }

    fn len(&self) -> usize {
        self.line.0.len()
    }

    fn close(&self) {
        self.line.0.close();
    }

    fn is_closed(&self) -> bool {
        self.line.0.is_closed()
    }
}
