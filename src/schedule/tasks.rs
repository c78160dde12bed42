//! [`Tasks`]: the state of a scheduler that the lock of its queue protects.

use core::marker::PhantomData;

use super::options::ScheduleOptions;
use super::timers::{TimerKey, TimerStorage};
use crate::platform::{Instant, Platform};
use crate::queue::delay::DeadlineSet;
use crate::task::Job;
use crate::task::timer::{EntryIndex, Rank, Timer};

// On a microcontroller the storage comes last, so that short load instructions can reach the rest.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct Tasks<P, S> {
    /// The last rank that was assigned.
    submitted: Rank,
    /// Whether the last task that was added is a plain job. More of them are then likely to follow.
    latest_was_plain: bool,
    /// How many timers and work items have been cancelled, or taken by a joiner.
    pub(super) withdrawn: usize,
    pub(super) options: ScheduleOptions,
    platform: PhantomData<fn() -> P>,
    pub(super) storage: S,
}

impl<P: Platform, S: TimerStorage<P>> Tasks<P, S> {
    pub(super) const fn new() -> Self {
        Self {
            storage: S::EMPTY,
            submitted: 0,
            latest_was_plain: false,
            withdrawn: 0,
            options: ScheduleOptions::new(),
            platform: PhantomData,
        }
    }

    #[inline]
    pub(super) fn len(&mut self) -> usize {
        self.storage.gather();
        self.storage.len()
    }

    #[inline]
    pub(super) fn next_rank(&mut self) -> Rank {
        self.submitted = self.submitted.wrapping_add(1);
        self.submitted
    }

    #[inline]
    pub(super) fn add_job(&mut self, now: Instant, job: Job<P>) -> Result<(), Job<P>> {
        let key = TimerKey { deadline: now, rank: self.next_rank() };
        self.latest_was_plain = true;
        self.storage.add_job(key, job)
    }

    /// The storage, for a caller that adds a timer to it.
    #[inline]
    pub(super) fn for_new_timer(&mut self) -> &mut S {
        self.latest_was_plain = false;
        &mut self.storage
    }

    pub(super) fn deadline_at(&mut self, index: &EntryIndex) -> Option<Instant> {
        self.storage.gather();
        self.storage.timer_at(index.get()?).map(|timer| timer.deadline)
    }

    /// The timer is not staged.
    #[inline]
    pub(super) fn remove_at(&mut self, index: &EntryIndex) -> Option<Timer<P>> {
        let timer = self.storage.remove_timer(index.get()?)?;
        index.set(None);
        self.withdrawn = self.withdrawn.wrapping_add(1);
        Some(timer)
    }

    pub(super) fn extract(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        mut sink: impl FnMut(Timer<P>),
    ) {
        let release = |timer: Timer<P>| {
            timer.entry_index().set(None);
            sink(timer);
        };
        self.storage.extract_timers(is_unwanted, release);
    }
}

impl<P: Platform, S: TimerStorage<P>> DeadlineSet for Tasks<P, S> {
    type Entry = Job<P>;

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        self.storage.first_deadline()
    }

    fn is_streaming(&self) -> bool {
        self.latest_was_plain
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
        self.storage.pop_first()
    }
}
