//! What a scheduler sees of a timer.
//!
//! A [`Timer`] is the entry that the scheduler stores, and an [`EntryIndex`] says where it is stored. A
//! [`Period`] gives a periodic timer its next deadline. [`TimerDriver`] is what a timer needs from its
//! scheduler.

use core::time::Duration;

use crate::platform::{Instant, Platform};
use crate::sync::{AtomicUsize, Relaxed};
use crate::task::job::{Abandoned, Job, JobKind, Runnable};
use crate::task::state::Phase;
use crate::task::task_ref::{Rank, TaskJob, TaskRef, Timing};

/// The time from one run of a periodic task to the next, and from where it counts.
///
/// The lowest bit is set for a fixed rate, and the others are nanoseconds. The value is stored as
/// bytes, because the alignment of a `u64` would add padding to a cell on a 32-bit chip.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub(crate) struct Period([u8; 8]);

impl Period {
    /// This many nanoseconds, which is 292 years, and any more mean never.
    const NEVER: u64 = u64::MAX / 2;

    /// The next run is due this long after the last one was due.
    #[inline]
    pub(crate) fn rate(length: Duration) -> Self {
        Self::new(length, true)
    }

    /// The next run is due this long after the last one ended.
    #[inline]
    pub(crate) fn delay(length: Duration) -> Self {
        Self::new(length, false)
    }

    #[inline(always)]
    fn new(length: Duration, is_rate: bool) -> Self {
        let nanos = Instant::ZERO.saturating_add(length).as_nanos().min(Self::NEVER);
        Self((nanos * 2 + u64::from(is_rate)).to_ne_bytes())
    }

    pub(crate) fn is_rate(self) -> bool {
        u64::from_ne_bytes(self.0) % 2 == 1
    }

    pub(crate) fn nanos(self) -> u64 {
        match u64::from_ne_bytes(self.0) / 2 {
            Self::NEVER => u64::MAX,
            nanos => nanos,
        }
    }
}

/// The scheduler in which timers wait. Each method takes the scheduler's lock.
pub(crate) trait TimerDriver<P: Platform>: Sync {
    /// Removes the entry at `index`, if there is one.
    fn remove_timer(&self, index: &EntryIndex) -> Option<Timer<P>>;

    /// The time until the entry at `index` is due: 0 if there is no entry, and `u64::MAX` for never.
    fn nanos_left(&self, index: &EntryIndex) -> u64;

    /// Removes the entry at `index` if it is due, for a caller that will run it.
    #[cfg(feature = "alloc")]
    fn take_due_timer(&self, index: &EntryIndex) -> Option<Timer<P>>;

    /// If there is an entry at `index`, the time on the platform's clock at which to check it again.
    /// That is `Instant::ZERO` if the entry is due.
    fn alarm_for(&self, index: &EntryIndex) -> Option<Instant>;

    /// Adds a periodic timer for its next run, if [`Timer::requeue`] succeeds under the lock.
    fn reschedule(&self, timer: Timer<P>, period: Period) -> Result<(), Timer<P>>;

    /// Whether a periodic task runs again after a run has panicked.
    fn continues_after_panic(&self) -> bool;
}

/// The index of a timer's entry in its driver, if it has an entry.
///
/// The word holds the index plus one, or 0. Every access is Relaxed, as the driver's lock guards it.
#[derive(Default)]
pub(crate) struct EntryIndex(AtomicUsize);

impl EntryIndex {
    #[inline]
    pub(crate) fn get(&self) -> Option<usize> {
        self.0.load(Relaxed).checked_sub(1)
    }

    #[inline]
    pub(crate) fn set(&self, index: Option<usize>) {
        self.0.store(index.map_or(0, |index| index + 1), Relaxed);
    }
}

/// A timer's entry in its driver. Once it is due, it is also the task's job.
///
/// It must be consumed by `run` or `abandon`, unless a canceller or a joiner has removed it.
pub struct Timer<P: Platform> {
    pub(crate) deadline: Instant,
    /// Orders timers that have the same deadline. The driver sets it.
    pub(crate) rank: Rank,
    /// Always refers to a cell whose extension starts with `TimerFields`.
    pub(super) job: TaskJob<P, false>,
}

opaque_debug!(Timer<P> where [P: Platform]);

impl<P: Platform> Timer<P> {
    #[inline]
    pub(super) fn task(&self) -> &TaskRef<P> {
        &self.job.0
    }

    #[inline]
    pub(crate) fn entry_index(&self) -> &EntryIndex {
        // SAFETY: a timer's cell has an `EntryIndex` directly after its header. `Timer::create` and
        // `new_timed_stage` assert that.
        unsafe { self.task().0.add(1).cast().as_ref() }
    }

    cfg_arc! {
        /// Starts to load the cell into the cache, for a timer that is about to run.
        #[inline]
        pub(crate) fn prefetch(&self) {
            use crate::sync::prefetch::{Intent, line};
            let header = self.task().0.as_ptr();
            line(header, Intent::Read);
            line(header.wrapping_add(1).wrapping_byte_add(size_of::<EntryIndex>()), Intent::Read);
        }
    }

    #[inline]
    pub(crate) fn is_periodic(&self) -> bool {
        self.task().header().vtable.timing == Timing::Periodic
    }

    /// Whether the timer is bound to this pool. It is not after the pool has returned its job.
    pub(crate) fn belongs_to(&self, pool: usize) -> bool {
        self.task().header().pool.load(Relaxed) == pool
    }

    /// Gives up the claim on a periodic task after a run. Returns false if the task was cancelled.
    pub(crate) fn requeue(&self) -> bool {
        self.task().state().requeue()
    }

    #[inline]
    pub(crate) fn into_job(self) -> Job<P> {
        // SAFETY: a timer's closure and result are `'static`.
        unsafe { Job::from_small(self) }
    }

    #[inline(never)]
    fn run_periodic(self) {
        // Once the next entry is added, another thread may finish the task and drop that entry. This
        // second reference keeps the cell and the driver alive until `add_next_entry` has returned.
        let task = self.task().clone();
        if !task.state().claim() {
            return;
        }
        let add_next = || task.extension().add_next_entry(self.job.0, self.deadline, self.rank);
        // SAFETY: this thread has claimed the task, and keeps the claim unless `add_next` succeeds.
        // `Queued` means that the payload still holds the closure.
        unsafe {
            match task.run() {
                // A worker that joins the task now has a new deadline to wait for.
                Phase::Queued if add_next() => task.notify(task.state().load()),
                Phase::Queued => task.abandon_claimed(Abandoned::Cancelled),
                outcome => task.finish(outcome),
            }
        }
    }
}

impl<P: Platform> Runnable for Timer<P> {
    #[inline]
    fn run(self) {
        let seen = self.task().state().load();
        if self.is_periodic() {
            self.run_periodic();
        } else if seen.is_last_reference() && seen.phase() == Phase::Queued {
            // SAFETY: no other thread can reach the cell, so this thread may access the payload
            // without a claim, and must drop the outcome.
            unsafe { self.task().clear(self.task().run()) };
        } else {
            self.job.run();
        }
    }

    #[cfg(feature = "alloc")]
    #[inline]
    fn run_named(self, slot: Option<&crate::task::NameSlot>) -> JobKind {
        slot.inspect(|slot| slot.set(Some(self.task().header().vtable.name)));
        self.run_entry()
    }

    #[cfg(feature = "alloc")]
    fn wrappers(&self) -> crate::task::Wrappers {
        crate::task::Wrappers { queued_at: Some(self.deadline), ..<_>::default() }
    }

    fn abandon(self, why: Abandoned) {
        self.job.abandon(why);
    }

    fn bind(&self, pool: usize) {
        self.job.bind(pool);
    }

    fn kind(&self) -> JobKind {
        self.job.kind()
    }

    fn header(&self) -> Option<core::ptr::NonNull<()>> {
        self.job.header()
    }
}
