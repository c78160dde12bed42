//! [`TimerStorage`]: where a scheduler keeps its tasks, in the order of their [`TimerKey`]s.
//!
//! A *timer* is a task with a deadline. A *plain job* is a task from `execute` or `submit`, which
//! is due at once. Each queued timer records its *position* in the storage in its `EntryIndex`, so that
//! cancelling it needs no search.
//!
//! A static scheduler uses the [`TimerHeap`] here. A scheduler that allocates uses `Batched`.

use crate::platform::{Instant, Platform};
use crate::queue::delay::{PlatformTime, Time};
use crate::queue::heap::{Heap, HeapOrder, Storage};
use crate::task::Job;
use crate::task::timer::Timer;

/// The order of tasks: by deadline, and then by *rank*, the task's number in the order of
/// submission. The two are compared as one integer, which needs no branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TimerKey {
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

    /// Whether `this` is a key, and `other` is `None` or a later key.
    #[inline]
    pub(super) fn is_before(this: Option<Self>, other: Option<Self>) -> bool {
        this.is_some_and(|this| other.is_none_or(|other| this.as_u128() < other.as_u128()))
    }

    /// The earlier of two keys. `None` counts as later than every key.
    #[inline]
    pub(super) fn earlier(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        if Self::is_before(a, b) { a } else { b }
    }
}

/// The queued tasks of a scheduler. It updates each timer's `EntryIndex` whenever the timer moves.
/// The caller clears the `EntryIndex` of a timer that it gets from `remove_timer` or
/// `extract_timers`.
pub(super) trait TimerStorage<P: Platform>: Send + 'static {
    /// The kind of vector that can hold all of its timers.
    type Storage: Storage;
    /// The clock on which its deadlines are measured.
    type Clock: Time + Send + Sync;

    const EMPTY: Self;

    fn len(&self) -> usize;
    fn first_key(&self) -> Option<TimerKey>;
    fn pop_first(&mut self) -> Option<Job<P>>;
    fn timer_at(&self, position: usize) -> Option<&Timer<P>>;
    fn add_timer(&mut self, timer: Timer<P>);
    fn remove_timer(&mut self, position: usize) -> Option<Timer<P>>;
    fn extract_timers(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        sink: impl FnMut(Timer<P>),
    );

    /// Adds a plain job, whose `key` is later than that of every earlier one. By default there is no
    /// room for plain jobs.
    fn add_job(&mut self, _key: TimerKey, job: Job<P>) -> Result<(), Job<P>> {
        Err(job)
    }
}

/// Converts a timer that has left its storage to the job that runs it.
#[inline]
pub(super) fn into_due_job<P: Platform>(timer: Timer<P>) -> Job<P> {
    timer.entry_index().set(None);
    timer.into_job()
}

/// One heap of timers. A timer's position is its index. Fixed storage is never full, because it has
/// one entry for each of the scheduler's task slots.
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

impl<P: Platform, S: Storage> TimerStorage<P> for TimerHeap<P, S> {
    type Storage = S;
    type Clock = PlatformTime<P>;

    const EMPTY: Self = Self::new();

    #[inline]
    fn len(&self) -> usize {
        Heap::len(self)
    }

    #[inline]
    fn first_key(&self) -> Option<TimerKey> {
        self.get(0).map(TimerKey::of)
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
        self.remove_timer(0).map(into_due_job)
    }

    fn timer_at(&self, position: usize) -> Option<&Timer<P>> {
        self.get(position)
    }

    #[inline]
    fn add_timer(&mut self, timer: Timer<P>) {
        self.push(timer, &ByKey);
    }

    #[inline]
    fn remove_timer(&mut self, position: usize) -> Option<Timer<P>> {
        self.remove(position, &ByKey)
    }

    fn extract_timers(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        sink: impl FnMut(Timer<P>),
    ) {
        self.extract(is_unwanted, sink, &ByKey);
    }
}
