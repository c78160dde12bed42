//! A scheduler's tasks, in the order of their deadlines and then of their submission.
//!
//! Timers are in a heap and know their places in it, so one that is cancelled leaves at once. Plain
//! jobs are due when they come, so they are in order already and need only a FIFO beside it.

use super::ScheduleOptions;
use crate::platform::{Instant, Platform};
use crate::queue::Storage;
use crate::queue::delay::Agenda;
use crate::queue::heap::{Heap, Order};
use crate::task::Job;
use crate::task::timer::{Place, Timer};

/// A deadline and a rank.
pub(super) type Turn = (Instant, u64);

/// Where plain jobs wait.
pub trait Backlog<P>: Send {
    const EMPTY: Self;

    fn len(&self) -> usize;
    fn first_turn(&self) -> Option<Turn>;
    fn push(&mut self, turn: Turn, job: Job<P>) -> Result<(), Job<P>>;
    fn pop(&mut self) -> Option<Job<P>>;
}

/// The backlog of a scheduler that takes only timers.
impl<P> Backlog<P> for () {
    const EMPTY: Self = ();

    fn len(&self) -> usize {
        0
    }

    fn first_turn(&self) -> Option<Turn> {
        None
    }

    fn push(&mut self, _turn: Turn, job: Job<P>) -> Result<(), Job<P>> {
        Err(job)
    }

    fn pop(&mut self) -> Option<Job<P>> {
        None
    }
}

struct ByTurn;

impl<P: Platform> Order<Timer<P>> for ByTurn {
    #[inline]
    fn precedes(&self, a: &Timer<P>, b: &Timer<P>) -> bool {
        // One wide comparison needs no branch.
        let key = |timer: &Timer<P>| {
            (u128::from(timer.deadline.as_nanos()) << u64::BITS) | u128::from(timer.rank)
        };
        key(a) < key(b)
    }

    #[inline]
    fn placed(&self, timer: &Timer<P>, index: usize) {
        timer.place().set(Some(index));
    }
}

pub(super) struct Tasks<P: Platform, S: Storage, B> {
    timers: Heap<Timer<P>, S>,
    jobs: B,
    /// The next rank. At one task a nanosecond, it wraps after 584 years.
    submitted: u64,
    pub(super) options: ScheduleOptions,
}

impl<P: Platform, S: Storage, B: Backlog<P>> Tasks<P, S, B> {
    pub(super) const fn new() -> Self {
        Self { timers: Heap::new(), jobs: B::EMPTY, submitted: 0, options: ScheduleOptions::new() }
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
        let turn = (now, self.next_rank());
        self.jobs.push(turn, job)
    }

    /// Fixed storage has room, because it has as many entries as there are cells.
    #[inline]
    pub(super) fn add_timer(&mut self, timer: Timer<P>) {
        let place = self.timers.place_for(&ByTurn, |old| ByTurn.precedes(&timer, old));
        self.timers.push_at(place, timer, &ByTurn);
    }

    pub(super) fn deadline_at(&self, place: &Place) -> Option<Instant> {
        self.timers.get(place.get()?).map(|timer| timer.deadline)
    }

    #[inline]
    pub(super) fn remove_at(&mut self, place: &Place) -> Option<Timer<P>> {
        self.timers.remove(place.get()?, &ByTurn).inspect(|_| place.set(None))
    }

    pub(super) fn extract(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        mut sink: impl FnMut(Timer<P>),
    ) {
        let release = |timer: Timer<P>| {
            timer.place().set(None);
            sink(timer);
        };
        self.timers.extract(is_unwanted, release, &ByTurn);
    }

    #[inline]
    fn first_timer(&mut self) -> Option<Turn> {
        self.timers.first(&ByTurn).map(|timer| (timer.deadline, timer.rank))
    }
}

impl<P: Platform, S: Storage, B: Backlog<P>> Agenda for Tasks<P, S, B> {
    type Entry = Job<P>;

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        self.first_timer().into_iter().chain(self.jobs.first_turn()).map(|turn| turn.0).min()
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
        match (self.jobs.first_turn(), self.first_timer()) {
            (Some(job), timer) if timer.is_none_or(|timer| job < timer) => self.jobs.pop(),
            _ => {
                let timer = self.timers.pop(&ByTurn)?;
                timer.place().set(None);
                Some(timer.into_job())
            }
        }
    }
}
