//! Timers in the order of their turns. Each knows its place, so one that is cancelled leaves at once.

use crate::platform::{Instant, Platform};
use crate::queue::Storage;
use crate::queue::heap::{Heap, HeapOrder};
use crate::task::timer::Timer;

/// A deadline and then a rank, which compare as one number and so without a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerKey {
    pub(super) deadline: Instant,
    pub(super) rank: u64,
}

impl TimerKey {
    #[inline]
    pub(super) fn of<P: Platform>(timer: &Timer<P>) -> Self {
        Self { deadline: timer.deadline, rank: timer.rank }
    }

    #[inline]
    pub(super) fn as_u128(self) -> u128 {
        (u128::from(self.deadline.as_nanos()) << u64::BITS) | u128::from(self.rank)
    }

    /// Whether there is a turn `this`, and none before it in `other`.
    #[inline]
    pub(super) fn is_before(this: Option<Self>, other: Option<Self>) -> bool {
        this.is_some_and(|this| other.is_none_or(|other| this.as_u128() < other.as_u128()))
    }
}

/// A set of timers. It keeps each one's `EntryIndex` up to date until the timer leaves.
pub trait Timers<P: Platform>: Send {
    const EMPTY: Self;

    fn len(&self) -> usize;
    fn first(&self) -> Option<TimerKey>;
    fn get(&self, place: usize) -> Option<&Timer<P>>;
    fn add(&mut self, timer: Timer<P>);
    fn pop(&mut self) -> Option<Timer<P>>;
    fn remove(&mut self, place: usize) -> Option<Timer<P>>;
    fn extract(&mut self, is_unwanted: impl Fn(&Timer<P>) -> bool, sink: impl FnMut(Timer<P>));
}

/// A timer's place is its index. Fixed storage has room, as it has an entry for every cell.
pub(super) type TimerHeap<P, S> = Heap<Timer<P>, S>;

struct ByKey;

impl<P: Platform> HeapOrder<Timer<P>> for ByKey {
    #[inline]
    fn precedes(&self, a: &Timer<P>, b: &Timer<P>) -> bool {
        TimerKey::of(a).as_u128() < TimerKey::of(b).as_u128()
    }

    #[inline]
    fn on_move(&self, timer: &Timer<P>, index: usize) {
        timer.entry_index().set(Some(index));
    }
}

impl<P: Platform, S: Storage> Timers<P> for TimerHeap<P, S> {
    const EMPTY: Self = Self::new();

    #[inline]
    fn len(&self) -> usize {
        Heap::len(self)
    }

    #[inline]
    fn first(&self) -> Option<TimerKey> {
        Heap::get(self, 0).map(TimerKey::of)
    }

    fn get(&self, place: usize) -> Option<&Timer<P>> {
        Heap::get(self, place)
    }

    #[inline]
    fn add(&mut self, timer: Timer<P>) {
        self.push(timer, &ByKey);
    }

    #[inline]
    fn pop(&mut self) -> Option<Timer<P>> {
        Heap::remove(self, 0, &ByKey)
    }

    #[inline]
    fn remove(&mut self, place: usize) -> Option<Timer<P>> {
        Heap::remove(self, place, &ByKey)
    }

    fn extract(&mut self, is_unwanted: impl Fn(&Timer<P>) -> bool, sink: impl FnMut(Timer<P>)) {
        Heap::extract(self, is_unwanted, sink, &ByKey);
    }
}
