//! Waiting for entries that fall due, for the delay queue and the scheduler.
//!
//! Of the waiting takers one is the *watcher*, which sleeps until the first deadline. The others
//! sleep until they are woken, so a deadline wakes one thread and not all.
//!
//! # Why no deadline is missed
//!
//! 1. `watch` is changed only under the lock. While it is set, some taker has set its alarm for that
//!    moment, and that taker clears it when it next looks or leaves.
//! 2. Whoever leaves the lock with a first deadline that `watch` does not cover wakes one taker. That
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
pub(crate) struct Due<A> {
    pub(crate) entries: A,
    pub(crate) is_closed: bool,
    /// The latest reading of the clock. Entries up to it are due, so a burst reads the clock once.
    passed: Instant,
    watch: Option<Instant>,
}

impl<A: DeadlineSet> Due<A> {
    /// Records a reading of the clock, and returns the latest.
    #[inline]
    pub(crate) fn observe(&mut self, now: Instant) -> Instant {
        self.passed = self.passed.max(now);
        self.passed
    }

    #[inline]
    pub(crate) fn needs_taker(&mut self) -> bool {
        match self.entries.first_deadline() {
            Some(first) => first < self.watch.unwrap_or(Instant::NEVER),
            None => self.is_closed,
        }
    }

    #[inline]
    fn look(&mut self) -> Look<A::Entry> {
        match self.entries.first_deadline() {
            Some(first) if first > self.passed => Look::NotYet(first),
            Some(_) => Look::Settled(self.entries.pop_first().ok_or(TakeError::Empty)),
            None if self.is_closed => Look::Settled(Err(TakeError::Closed)),
            None => Look::Settled(Err(TakeError::Empty)),
        }
    }

    fn resign(&mut self, watch: Option<Instant>) {
        if self.watch == watch {
            self.watch = None;
        }
    }
}

enum Look<T> {
    Settled(Result<T, TakeError>),
    /// The first deadline is after the latest reading of the clock.
    NotYet(Instant),
}

/// An agenda behind the short lock, and up to `WAITERS` takers, or any number with `alloc`.
pub(crate) struct DueQueue<A, P: Platform, const WAITERS: usize> {
    state: Lock<Due<A>, P>,
    takers: WaitSet<P, WAITERS>,
}

impl<A: DeadlineSet, P: Platform, const WAITERS: usize> DueQueue<A, P, WAITERS> {
    const_fn! {
        pub(crate) const fn new(entries: A) -> Self {
            let state = Due { entries, is_closed: false, passed: Instant::ZERO, watch: None };
            Self { state: Lock::new(state), takers: WaitSet::new() }
        }
    }

    /// Runs `read` under the lock. It neither adds an entry nor closes the queue.
    #[inline]
    pub(crate) fn inspect<R>(&self, read: impl FnOnce(&mut Due<A>) -> R) -> R {
        self.state.with(read)
    }

    /// Runs `change` under the lock, and then wakes a taker if one is needed.
    #[inline]
    pub(crate) fn edit<R>(&self, change: impl FnOnce(&mut Due<A>) -> R) -> R {
        let (result, needs_taker) = self.state.with(|state| (change(state), state.needs_taker()));
        if needs_taker {
            self.takers.wake_one_after_seq_cst();
        }
        result
    }

    /// Has a taker look again, after a clock that sets no alarms has moved.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) fn notify(&self) {
        self.edit(|state| state.watch = None);
    }

    /// Removes the first entry if it is due.
    #[inline]
    pub(crate) fn poll(&self, time: &impl Time) -> Result<A::Entry, TakeError> {
        if let Look::Settled(outcome) = self.edit(Due::look) {
            return outcome;
        }
        let now = time.now();
        self.edit(|state| {
            state.observe(now);
            match state.look() {
                Look::Settled(outcome) => outcome,
                Look::NotYet(_) => Err(TakeError::Empty),
            }
        })
    }

    /// Waits for the first entry to fall due.
    pub(crate) fn take(&self, time: &impl Time, wait: &Wait<'_, P>) -> Result<A::Entry, TakeError> {
        let is_streaming = self.inspect(|state| state.entries.is_streaming());
        let mut watch = None;
        let mut step = self.step(time, &mut watch);
        loop {
            if let Some(Step::Done(outcome)) = step {
                return outcome;
            }
            let alarm = watch.map_or(Instant::NEVER, |deadline| time.alarm_for(deadline));
            let limited = wait.with_alarm(alarm);
            let waited = self.takers.wait_with(
                if is_streaming && watch.is_none() { SpinPolicy::STREAM } else { SpinPolicy::NONE },
                &limited,
                || self.step(time, &mut watch),
                || self.state.with(Due::needs_taker),
            );
            step = match waited {
                Ok(step) => Some(step),
                Err(WaitError::TimedOut) if limited.deadline() == alarm => {
                    self.step(time, &mut watch)
                }
                Err(reason) => {
                    self.edit(|state| state.resign(watch));
                    return Err(reason.into());
                }
            };
        }
    }

    /// One look by a waiting taker. `None` means that it can sleep on as it is.
    fn step(&self, time: &impl Time, watch: &mut Option<Instant>) -> Option<Step<A::Entry>> {
        let now = time.now();
        self.edit(|state| {
            state.observe(now);
            state.resign(*watch);
            let first = match state.look() {
                Look::Settled(Err(TakeError::Empty)) => None,
                Look::Settled(outcome) => return Some(Step::Done(outcome)),
                Look::NotYet(first) => state.needs_taker().then_some(first),
            };
            state.watch = first.or(state.watch);
            (core::mem::replace(watch, first) != first).then_some(Step::Rearm)
        })
    }
}

enum Step<T> {
    Done(Result<T, TakeError>),
    /// The taker's alarm has changed.
    Rearm,
}
