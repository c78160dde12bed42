//! [`TimerStorage`]: where a scheduler keeps its tasks, in the order of their [`TimerKey`]s.
//!
//! A *timer* is a task with a deadline. A *plain job* is a task from `execute` or `submit`, which
//! is due at once. Each queued timer records its *position* in the storage in its `EntryIndex`, so that
//! cancelling it needs no search.
//!
//! A static scheduler uses `StaticTimers`, and one that allocates uses `Batched`.

use crate::platform::{Instant, Platform};
use crate::queue::delay::Time;
use crate::queue::heap::{HeapOrder, Storage};
use crate::task::Job;
use crate::task::timer::{Rank, Timer};

/// The order of tasks: by deadline, and then by *rank*, the task's number in the order of
/// submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TimerKey {
    pub(super) deadline: Instant,
    pub(super) rank: Rank,
}

impl TimerKey {
    #[inline]
    pub(super) fn of<P: Platform>(timer: &Timer<P>) -> Self {
        Self { deadline: timer.deadline, rank: timer.rank }
    }

    #[inline]
    pub(super) fn precedes(&self, other: &Self) -> bool {
        if Rank::BITS == u64::BITS {
            return self.as_u128() < other.as_u128();
        }
        // A short rank wraps, so this counts both ranks from half a wrap before that of `other`.
        let origin = other.rank.wrapping_sub(Rank::MAX / 2 + 1);
        let widen = |key: &Self| {
            u128::from(key.deadline.as_nanos()) << Rank::BITS
                | u128::from(key.rank.wrapping_sub(origin))
        };
        widen(self) < widen(other)
    }

    /// The key as one integer, whose comparison needs no branch.
    #[inline]
    pub(super) fn as_u128(self) -> u128 {
        (u128::from(self.deadline.as_nanos()) << u64::BITS) | u128::from(self.rank)
    }

    /// Whether `this` is a key, and `other` is `None` or a later key.
    #[inline]
    pub(super) fn is_before(this: Option<Self>, other: Option<Self>) -> bool {
        this.is_some_and(|this| other.is_none_or(|other| this.precedes(&other)))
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
    /// The kind of vector that can hold what one call of `extract_timers` removes.
    type Extracted: Storage;
    /// The clock on which its deadlines are measured.
    type Clock: Time + Send + Sync;

    const EMPTY: Self;
    /// Whether it puts its timers in order only in `first_deadline`, which is then worth avoiding.
    const IS_LAZY: bool = false;

    /// Takes in the timers that are staged. Returns how many have ever been removed while they were.
    #[inline(always)]
    fn gather(&mut self) -> usize {
        0
    }

    /// Staged timers are not counted.
    fn len(&self) -> usize;
    fn first_deadline(&mut self) -> Option<Instant>;
    fn pop_first(&mut self) -> Option<Job<P>>;
    fn timer_at(&self, position: usize) -> Option<&Timer<P>>;
    fn add_timer(&mut self, timer: Timer<P>);
    fn remove_timer(&mut self, position: usize) -> Option<Timer<P>>;

    /// Removes some or all of the unwanted timers. Call [`begin_extraction`](Self::begin_extraction)
    /// first, and then this until [`is_extracting`](Self::is_extracting) is false.
    fn extract_timers(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        sink: impl FnMut(Timer<P>),
    );

    /// Removes the plain jobs for which `is_spent` returns true. The others keep their order.
    #[cfg(feature = "alloc")]
    fn purge_jobs(&mut self, _is_spent: &dyn Fn(&Job<P>) -> bool) -> alloc::vec::Vec<Job<P>> {
        alloc::vec::Vec::new()
    }

    fn begin_extraction(&mut self) {}

    fn is_extracting(&self) -> bool {
        false
    }

    /// [`pop_first`](Self::pop_first) for a job that goes back to the user, and not to a worker.
    fn drain_first(&mut self) -> Option<Job<P>> {
        self.pop_first()
    }

    /// The job for a timer that is not in the storage.
    #[inline]
    fn into_job(timer: Timer<P>) -> Job<P> {
        timer.into_job()
    }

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

/// The order of a heap of timers, in which a timer's position is its index.
pub(super) struct ByKey;

impl<P: Platform> HeapOrder<Timer<P>> for ByKey {
    #[inline]
    fn precedes(&self, a: &Timer<P>, b: &Timer<P>) -> bool {
        TimerKey::of(a).precedes(&TimerKey::of(b))
    }

    #[inline]
    fn on_move(&self, timer: &Timer<P>, index: usize) {
        timer.entry_index().set(Some(index));
    }
}
