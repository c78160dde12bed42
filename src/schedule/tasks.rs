//! A scheduler's tasks, in the order of their deadlines and then of their submission.
//!
//! Plain jobs are due when they come, so they are in order already and need only a FIFO beside the
//! timers.

use core::marker::PhantomData;

use super::ScheduleOptions;
use super::timers::{TimerKey, Timers};
use crate::platform::{Instant, Platform};
use crate::queue::delay::DeadlineSet;
use crate::task::Job;
use crate::task::timer::{EntryIndex, Timer};

/// Where plain jobs wait.
pub trait Backlog<P>: Send {
    const EMPTY: Self;

    fn len(&self) -> usize;
    fn first_turn(&self) -> Option<TimerKey>;
    fn push(&mut self, key: TimerKey, job: Job<P>) -> Result<(), Job<P>>;
    fn pop(&mut self) -> Option<Job<P>>;
}

/// The backlog of a scheduler that takes only timers.
impl<P> Backlog<P> for () {
    const EMPTY: Self = ();

    fn len(&self) -> usize {
        0
    }

    fn first_turn(&self) -> Option<TimerKey> {
        None
    }

    fn push(&mut self, _turn: TimerKey, job: Job<P>) -> Result<(), Job<P>> {
        Err(job)
    }

    fn pop(&mut self) -> Option<Job<P>> {
        None
    }
}

pub(super) struct Tasks<P, T, B> {
    timers: T,
    jobs: B,
    /// The next rank. At one task a nanosecond, it wraps after 584 years.
    submitted: u64,
    latest_was_plain: bool,
    /// How many timers [`Self::remove_at`] has found.
    pub(super) withdrawn: usize,
    pub(super) options: ScheduleOptions,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform, T: Timers<P>, B: Backlog<P>> Tasks<P, T, B> {
    pub(super) const fn new() -> Self {
        Self {
            timers: T::EMPTY,
            jobs: B::EMPTY,
            submitted: 0,
            latest_was_plain: false,
            withdrawn: 0,
            options: ScheduleOptions::new(),
            platform: PhantomData,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.timers.len() + self.jobs.len()
    }

    #[inline]
    pub(super) fn next_rank(&mut self) -> u64 {
        self.submitted += 1;
        self.submitted
    }

    #[inline]
    pub(super) fn add_job(&mut self, now: Instant, job: Job<P>) -> Result<(), Job<P>> {
        let key = TimerKey { deadline: now, rank: self.next_rank() };
        self.latest_was_plain = true;
        self.jobs.push(key, job)
    }

    #[inline]
    pub(super) fn add_timer(&mut self, timer: Timer<P>) {
        self.latest_was_plain = false;
        self.timers.add(timer);
    }

    pub(super) fn deadline_at(&self, place: &EntryIndex) -> Option<Instant> {
        self.timers.get(place.get()?).map(|timer| timer.deadline)
    }

    #[inline]
    pub(super) fn remove_at(&mut self, place: &EntryIndex) -> Option<Timer<P>> {
        let timer = self.timers.remove(place.get()?)?;
        place.set(None);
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
        self.timers.extract(is_unwanted, release);
    }
}

impl<P: Platform, T: Timers<P>, B: Backlog<P>> DeadlineSet for Tasks<P, T, B> {
    type Entry = Job<P>;

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        let (job, timer) = (self.jobs.first_turn(), self.timers.first());
        if TimerKey::is_before(job, timer) { job } else { timer }.map(|key| key.deadline)
    }

    fn is_streaming(&self) -> bool {
        self.latest_was_plain
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
        if TimerKey::is_before(self.jobs.first_turn(), self.timers.first()) {
            return self.jobs.pop();
        }
        let timer = self.timers.pop()?;
        timer.entry_index().set(None);
        Some(timer.into_job())
    }
}
