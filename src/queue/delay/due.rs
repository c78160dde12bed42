//! Waiting for entries that fall due, for the delay queue and the scheduler.
//!
//! Of the waiting takers one is the *watcher*, which sleeps until the first deadline. The others
//! sleep until they are woken, so a deadline wakes one thread and not all.
//!
//! # Why no deadline is missed
//!
//! 1. `leader_deadline` is changed only under the lock. While it is set, some taker has set its alarm for that
//!    moment, and that taker clears it when it next looks or leaves.
//! 2. Whoever leaves the lock with a first deadline that `leader_deadline` does not cover wakes one taker. That
//!    is so for a nearer entry, for a taker that goes off with an entry, and for one that gives up.
//! 3. By the protocol of [`WaitSet`], some waiting taker then looks. It takes the entry or becomes
//!    the watcher, and in either case 2 applies to it.
//!
//! A watcher that was displaced by a nearer entry keeps its alarm, and merely looks once more.

use crate::platform::{self, Instant, Lock, Platform};
use crate::queue::TakeError;
use crate::wait::{SpinPolicy, Wait, WaitError, WaitSet};

/// Entries in the order of their deadlines.
pub(crate) trait DeadlineSet {
    type Entry;

    fn first_deadline(&mut self) -> Option<Instant>;

    fn pop_first(&mut self) -> Option<Self::Entry>;

    /// Whether the next entry is likely to come soon and be due at once, so that spinning pays.
    fn is_streaming(&self) -> bool {
        false
    }
}

/// The time in which an [`DeadlineSet`]'s deadlines are given.
pub trait Time {
    fn now(&self) -> Instant;

    /// When, on the platform's clock, to wake for `deadline`.
    fn alarm_for(&self, deadline: Instant) -> Instant {
        deadline
    }
}

/// The time of the platform's own clock.
pub(crate) struct PlatformTime<P>(core::marker::PhantomData<P>);

impl<P> PlatformTime<P> {
    pub(crate) const CLOCK: Self = Self(core::marker::PhantomData);
}

impl<P: Platform> Time for PlatformTime<P> {
    #[inline]
    fn now(&self) -> Instant {
        platform::now::<P>()
    }
}

/// What the lock guards.
pub(crate) struct DueState<A> {
    pub(crate) entries: A,
    pub(crate) is_closed: bool,
    /// The latest reading of the clock. Entries up to it are due, so a burst reads the clock once.
    latest_now: Instant,
    leader_deadline: Option<Instant>,
}

impl<A: DeadlineSet> DueState<A> {
    /// Records a reading of the clock, and returns the latest.
    #[inline]
    pub(crate) fn observe(&mut self, now: Instant) -> Instant {
        self.latest_now = self.latest_now.max(now);
        self.latest_now
    }

    #[inline]
    pub(crate) fn needs_taker(&mut self) -> bool {
        match self.entries.first_deadline() {
            Some(first) => first < self.leader_deadline.unwrap_or(Instant::NEVER),
            None => self.is_closed,
        }
    }

    #[inline]
    fn try_pop(&mut self) -> TryPop<A::Entry> {
        match self.entries.first_deadline() {
            Some(first) if first > self.latest_now => TryPop::NotDue(first),
            Some(_) => TryPop::Done(self.entries.pop_first().ok_or(TakeError::Empty)),
            None if self.is_closed => TryPop::Done(Err(TakeError::Closed)),
            None => TryPop::Done(Err(TakeError::Empty)),
        }
    }

    fn step_down(&mut self, leader_deadline: Option<Instant>) {
        if self.leader_deadline == leader_deadline {
            self.leader_deadline = None;
        }
    }
}

enum TryPop<T> {
    Done(Result<T, TakeError>),
    /// The first deadline is after the latest reading of the clock.
    NotDue(Instant),
}

/// An agenda behind the short lock, and up to `WAITERS` takers, or any number with `alloc`.
pub(crate) struct DueQueue<A, P: Platform, const WAITERS: usize> {
    state: Lock<DueState<A>, P>,
    takers: WaitSet<P, WAITERS>,
}

impl<A: DeadlineSet, P: Platform, const WAITERS: usize> DueQueue<A, P, WAITERS> {
    const_fn! {
        pub(crate) const fn new(entries: A) -> Self {
            let state = DueState { entries, is_closed: false, latest_now: Instant::ZERO, leader_deadline: None };
            Self { state: Lock::new(state), takers: WaitSet::new() }
        }
    }

    /// Runs `read` under the lock. It neither adds an entry nor closes the queue.
    #[inline]
    pub(crate) fn inspect<R>(&self, read: impl FnOnce(&mut DueState<A>) -> R) -> R {
        self.state.with(read)
    }

    /// Runs `change` under the lock, and then wakes a taker if one is needed.
    #[inline]
    pub(crate) fn edit<R>(&self, change: impl FnOnce(&mut DueState<A>) -> R) -> R {
        let (result, needs_taker) = self.state.with(|state| (change(state), state.needs_taker()));
        if needs_taker {
            self.takers.wake_one_after_seq_cst();
        }
        result
    }

    /// Has a taker look again, after a clock that sets no alarms has moved.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) fn notify(&self) {
        self.edit(|state| state.leader_deadline = None);
    }

    /// Removes the first entry if it is due.
    #[inline]
    pub(crate) fn poll(&self, time: &impl Time) -> Result<A::Entry, TakeError> {
        if let TryPop::Done(outcome) = self.edit(DueState::try_pop) {
            return outcome;
        }
        let now = time.now();
        self.edit(|state| {
            state.observe(now);
            match state.try_pop() {
                TryPop::Done(outcome) => outcome,
                TryPop::NotDue(_) => Err(TakeError::Empty),
            }
        })
    }

    /// Waits for the first entry to fall due.
    pub(crate) fn take(&self, time: &impl Time, wait: &Wait<'_, P>) -> Result<A::Entry, TakeError> {
        let is_streaming = self.inspect(|state| state.entries.is_streaming());
        let mut leader_deadline = None;
        let mut step = self.step(time, &mut leader_deadline);
        loop {
            if let Some(Step::Done(outcome)) = step {
                return outcome;
            }
            let alarm = leader_deadline.map_or(Instant::NEVER, |deadline| time.alarm_for(deadline));
            let limited = wait.with_alarm(alarm);
            let waited = self.takers.wait_with(
                if is_streaming && leader_deadline.is_none() {
                    SpinPolicy::STREAM
                } else {
                    SpinPolicy::NONE
                },
                &limited,
                || self.step(time, &mut leader_deadline),
                || self.state.with(DueState::needs_taker),
            );
            step = match waited {
                Ok(step) => Some(step),
                Err(WaitError::TimedOut) if limited.deadline() == alarm => {
                    self.step(time, &mut leader_deadline)
                }
                Err(reason) => {
                    self.edit(|state| state.step_down(leader_deadline));
                    return Err(reason.into());
                }
            };
        }
    }

    /// One look by a waiting taker. `None` means that it can sleep on as it is.
    fn step(
        &self,
        time: &impl Time,
        leader_deadline: &mut Option<Instant>,
    ) -> Option<Step<A::Entry>> {
        let now = time.now();
        self.edit(|state| {
            state.observe(now);
            state.step_down(*leader_deadline);
            let first = match state.try_pop() {
                TryPop::Done(Err(TakeError::Empty)) => None,
                TryPop::Done(outcome) => return Some(Step::Done(outcome)),
                TryPop::NotDue(first) => state.needs_taker().then_some(first),
            };
            state.leader_deadline = first.or(state.leader_deadline);
            (core::mem::replace(leader_deadline, first) != first).then_some(Step::Rearm)
        })
    }
}

enum Step<T> {
    Done(Result<T, TakeError>),
    /// The taker's alarm has changed.
    Rearm,
}
