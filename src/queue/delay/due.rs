//! [`DueQueue`]: waiting for entries that have deadlines, for the delay queue and the scheduler.
//!
//! An entry is *due* once its deadline has passed. A *taker* is a thread that waits for a due
//! entry. One taker is the *leader*, and sleeps with an *alarm* (a timeout) at the first deadline.
//! The others sleep until they are woken, so a deadline wakes only one thread. This is the
//! leader/followers pattern.
//!
//! # Why no deadline is missed
//!
//! 1. `leader_deadline` changes only under the lock. While it is `Some`, a taker has an alarm for
//!    that moment. That taker clears it when it next checks the entries, or when it returns.
//! 2. A thread that releases the lock wakes one taker if the first deadline is earlier than
//!    `leader_deadline`, or if there is an entry and no leader. This covers adding an earlier
//!    entry, a leader that returns with an entry, and a leader that gives up.
//! 3. [`WaitSet`] guarantees that some taker then checks the entries. It removes the first entry or
//!    becomes the leader, and in both cases step 2 applies to it.
//!
//! If an earlier entry makes another taker the leader, the old leader keeps its alarm. That costs
//! one extra check.
//!
//! # Under strict priorities
//!
//! A leader of low priority may be unable to run when its alarm comes. So where several takers can
//! wait, each sets its own alarm and `leader_deadline` stays `None`. By step 2 every edit then wakes
//! all takers. A taker's own checks wake nobody: they only remove entries, so no alarm becomes late.

use core::marker::PhantomData;
use core::mem;

use crate::platform::{self, Instant, Lock, Platform};
use crate::queue::error::TakeError;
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

/// The clock on which the deadlines of a [`DeadlineSet`] are measured.
pub(crate) trait Time {
    fn now(&self) -> Instant;

    /// Whether this is a manual clock, whose readings are exact whatever the platform's tick.
    #[inline]
    fn is_manual(&self) -> bool {
        false
    }

    /// The moment on the platform's clock at which a taker should wake for `deadline`.
    fn alarm_for(&self, deadline: Instant) -> Instant {
        deadline
    }
}

/// The time of the platform's own clock.
pub(crate) struct PlatformTime<P>(PhantomData<fn() -> P>);

impl<P> PlatformTime<P> {
    pub(crate) const CLOCK: Self = Self(PhantomData);
}

impl<P: Platform> Time for PlatformTime<P> {
    #[inline]
    fn now(&self) -> Instant {
        platform::now::<P>()
    }
}

/// The state that the lock of a [`DueQueue`] protects.
// On a microcontroller the large field comes last, so that short load instructions reach the rest.
#[cfg_attr(target_os = "none", repr(C))]
pub(crate) struct DueState<A> {
    pub(crate) is_closed: bool,
    /// The latest reading of the clock. Every entry up to it is due, so a burst of due entries
    /// needs only one reading.
    latest_now: Instant,
    /// The deadline for which the leader has set its alarm, or `None` if there is no leader.
    leader_deadline: Option<Instant>,
    pub(crate) entries: A,
}

impl<A: DeadlineSet> DueState<A> {
    /// Records a reading of the clock, and returns the latest.
    #[inline]
    pub(crate) fn observe(&mut self, now: Instant) -> Instant {
        self.latest_now = self.latest_now.max(now);
        self.latest_now
    }

    /// Whether a taker must wake: to become the leader, or to learn that the queue is closed.
    #[inline]
    pub(crate) fn needs_taker(&mut self) -> bool {
        match self.entries.first_deadline() {
            Some(first) => first < self.leader_deadline.unwrap_or(Instant::NEVER),
            None => self.is_closed,
        }
    }

    /// Stores the first entry in `outcome` if it is due, or `Closed` if there will be none. Returns the
    /// first deadline if that is after the latest reading of the clock.
    ///
    /// `outcome` is `Err(Empty)` before. Writing there spares the callers several copies of the entry.
    #[inline]
    fn try_pop(&mut self, outcome: &mut Result<A::Entry, TakeError>) -> Option<Instant> {
        let found = match self.entries.first_deadline() {
            Some(first) if first > self.latest_now => return Some(first),
            Some(_) => self.entries.pop_first().ok_or(TakeError::Empty),
            None if self.is_closed => Err(TakeError::Closed),
            None => return None,
        };
        mem::forget(mem::replace(outcome, found));
        None
    }

    /// Ends the leadership of the taker whose alarm is for `own_deadline`, unless it was replaced.
    fn step_down(&mut self, own_deadline: Option<Instant>) {
        if self.leader_deadline == own_deadline {
            self.leader_deadline = None;
        }
    }
}

/// A [`DeadlineSet`] behind the short lock. `WAITERS` takers can sleep at once, or any number with
/// `alloc`.
#[cfg_attr(target_os = "none", repr(C))]
pub(crate) struct DueQueue<A, P: Platform, const WAITERS: usize> {
    takers: WaitSet<P, WAITERS>,
    state: Lock<DueState<A>, P>,
}

impl<A: DeadlineSet, P: Platform, const WAITERS: usize> DueQueue<A, P, WAITERS> {
    const HAS_LEADER: bool = !P::STRICT_PRIORITIES || (WAITERS <= 1 && !cfg!(feature = "alloc"));

    const_fn! {
        pub(crate) const fn new(entries: A) -> Self {
            let state = DueState { entries, is_closed: false, latest_now: Instant::ZERO, leader_deadline: None };
            Self { state: Lock::new(state), takers: WaitSet::new() }
        }
    }

    /// Runs `read` under the lock. This wakes no taker, so `read` must not add an entry or close
    /// the queue.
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

    /// [`edit`](Self::edit) for a change that only adds an entry. Given that entry's `deadline`, it need
    /// not find the first one, because any need that earlier entries have has been met by step 2.
    #[inline(always)]
    pub(crate) fn add<R>(
        &self,
        deadline: Option<Instant>,
        change: impl FnOnce(&mut DueState<A>) -> R,
    ) -> R {
        let Some(deadline) = deadline else { return self.edit(change) };
        let (result, alarm) = self.state.with(|state| (change(state), state.leader_deadline));
        if deadline < alarm.unwrap_or(Instant::NEVER) {
            self.takers.wake_one_after_seq_cst();
        }
        result
    }

    /// [`edit`](Self::edit), which wakes a taker whether or not one is needed.
    #[inline]
    pub(crate) fn edit_and_wake<R>(&self, change: impl FnOnce(&mut DueState<A>) -> R) -> R {
        let result = self.state.with(change);
        self.takers.wake_one_after_seq_cst();
        result
    }

    /// [`edit`](Self::edit) for a taker, which adds no entry.
    #[inline]
    fn edit_as_taker<R>(&self, change: impl FnOnce(&mut DueState<A>) -> R) -> R {
        if Self::HAS_LEADER { self.edit(change) } else { self.inspect(change) }
    }

    /// Makes a taker check the entries again. A manual clock sets no alarms, so it calls this when
    /// it moves.
    pub(crate) fn notify(&self) {
        self.edit(|state| state.leader_deadline = None);
    }

    /// Removes the first entry if it is due.
    #[inline]
    pub(crate) fn poll(&self, time: &impl Time) -> Result<A::Entry, TakeError> {
        let mut outcome = Err(TakeError::Empty);
        // The first attempt can save a reading of the clock. On a chip that is not worth its flash.
        if cfg!(target_os = "none") || self.edit_as_taker(|it| it.try_pop(&mut outcome)).is_some() {
            let now = time.now();
            self.edit_as_taker(|state| {
                state.observe(now);
                state.try_pop(&mut outcome);
            });
        }
        outcome
    }

    /// Waits until the first entry is due, and removes it.
    pub(crate) fn take(&self, time: &impl Time, wait: &Wait<'_, P>) -> Result<A::Entry, TakeError> {
        let is_streaming = self.inspect(|state| state.entries.is_streaming());
        let (mut own_deadline, mut outcome) = (None, Err(TakeError::Empty));
        self.step(time, &mut own_deadline, &mut outcome);
        while matches!(outcome, Err(TakeError::Empty)) {
            let alarm = own_deadline.map_or(Instant::NEVER, |deadline| time.alarm_for(deadline));
            let limited = wait.with_alarm(alarm);
            let waited = self.takers.wait_with(
                if is_streaming && own_deadline.is_none() {
                    SpinPolicy::STREAM
                } else {
                    SpinPolicy::NONE
                },
                &limited,
                || self.step(time, &mut own_deadline, &mut outcome).then_some(()),
                || self.state.with(DueState::needs_taker),
            );
            match waited {
                Ok(()) => {}
                Err(WaitError::TimedOut) if limited.deadline() == alarm => {
                    self.step(time, &mut own_deadline, &mut outcome);
                }
                Err(reason) => {
                    self.edit_as_taker(|state| state.step_down(own_deadline));
                    mem::forget(mem::replace(&mut outcome, Err(reason.into())));
                }
            }
        }
        outcome
    }

    /// One check of the entries by a waiting taker, with `outcome` as in [`DueState::try_pop`].
    /// `own_deadline` is `Some` while this taker is the leader. Returns false if the taker can continue
    /// to sleep with its current alarm.
    fn step(
        &self,
        time: &impl Time,
        own_deadline: &mut Option<Instant>,
        outcome: &mut Result<A::Entry, TakeError>,
    ) -> bool {
        let now = time.now();
        self.edit_as_taker(|state| {
            state.observe(now);
            state.step_down(*own_deadline);
            let first = state.try_pop(outcome).filter(|_| state.needs_taker());
            if Self::HAS_LEADER && first.is_some() {
                state.leader_deadline = first;
            }
            mem::replace(own_deadline, first) != first || !matches!(outcome, Err(TakeError::Empty))
        })
    }
}
