//! [`Spin`]: the short, bounded phase of pauses and yields before a thread sleeps.
//!
//! A policy that has yields adapts to the machine:
//!
//! | Recent yields | Pauses | Yields |
//! |---|---|---|
//! | Were quick | All | All, and each is timed |
//! | Were slow, so the cores have other work | Longer, but only while this thread's recent pauses have paid | None |
//!
//! In the second case a wait whose partner is not running goes straight to sleep, as it would on a
//! condition variable. The system then runs it as soon as it is woken.
//!
//! In the first case a thread that has woken another yields for as long as a wake-up takes, if that has
//! paid recently. Otherwise two partners could each fall asleep before the other is awake, for ever.

use core::marker::PhantomData;
use core::mem;

use crate::platform::{self, Clock, Instant, Platform};
use crate::sync::{AwaitHistory, Backoff, Skips, SpinPolicy, YieldHistory};

/// A [`Backoff`] that suits the platform: it does not pause on one core, and it may also yield.
pub(crate) struct Spin<P> {
    pauses: Backoff,
    /// How many yields are left.
    yields: u32,
    has_yielded: bool,
    /// How many more yields a thread makes that has woken another.
    yields_after_waking: u32,
    /// The thread's history before it began those.
    skips_before_waking: Option<Skips>,
    /// The thread's history before this spin, if the result of the pauses is to be recorded.
    skips_before: Option<Skips>,
    deadline: Instant,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Spin<P> {
    const CAN_YIELD: bool = P::YIELDS_BEFORE_SLEEP && !P::STRICT_PRIORITIES;

    #[inline]
    pub(crate) fn new(policy: SpinPolicy) -> Self {
        Self::until(policy, Instant::NEVER)
    }

    /// A spin that also ends at `deadline`.
    #[inline]
    pub(crate) fn until(policy: SpinPolicy, deadline: Instant) -> Self {
        let mut spin = Self { deadline, ..Self::for_retries(policy) };
        let adapts = spin.yields > 0 && !spin.pauses.is_completed();
        match Self::yield_history().filter(|_| adapts) {
            Some(history) if history.is_skipping() => spin.adapt_pauses(policy),
            Some(_) => {
                spin.yields_after_waking =
                    SpinPolicy::YIELDS_PER_WAKE_UP.saturating_sub(spin.yields)
            }
            None => {}
        }
        spin
    }

    /// A spin for a task's result. On a quiet machine it is left out if this thread's last result was slow.
    ///
    /// A worker that is woken during the spin finds no idle core, and may be put on that of another
    /// worker. The system can take milliseconds to part them.
    #[inline]
    pub(crate) fn for_reply(deadline: Instant) -> Self {
        let is_quiet = || Self::yield_history().is_some_and(|history| !history.is_skipping());
        let is_slow = P::await_history().is_some_and(|it| it.was_reply_slow) && is_quiet();
        Self::until(if is_slow { SpinPolicy::NONE } else { SpinPolicy::REPLY }, deadline)
    }

    /// Calls `sleep` after a spin [`for_reply`](Self::for_reply), and records whether it was slow.
    #[inline]
    pub(crate) fn sleep_for_reply<R>(sleep: impl FnOnce() -> R) -> R {
        let start = Self::yield_history().map(|_| platform::now::<P>());
        let result = sleep();
        if let Some((start, mut history)) = start.zip(P::await_history()) {
            let took = platform::now::<P>().saturating_duration_since(start);
            history.was_reply_slow = took > AwaitHistory::SLOW_REPLY;
            P::set_await_history(history);
        }
        result
    }

    /// A spin for [`before_retry`](Self::before_retry). Its pauses do not adapt, because they are
    /// far shorter than the sleep that follows them.
    #[inline]
    pub(crate) fn for_retries(policy: SpinPolicy) -> Self {
        let yields = if Self::CAN_YIELD { policy.yields } else { 0 };
        let (policy, yields) = match platform::cores::<P>() {
            0 | 1 => (SpinPolicy::NONE, yields.min(SpinPolicy::YIELDS_ON_ONE_CORE)),
            _ => (policy, yields),
        };
        Self {
            pauses: Backoff::new(policy),
            yields,
            has_yielded: false,
            yields_after_waking: 0,
            skips_before_waking: None,
            skips_before: None,
            deadline: Instant::NEVER,
            platform: PhantomData,
        }
    }

    /// Spins for a moment until `is_ready`, ahead of a wait that has a spin of its own. It does
    /// nothing if that spin is going to be skipped.
    #[inline]
    pub(crate) fn watch(deadline: Instant, is_ready: impl Fn() -> bool) {
        let is_skipped = Self::yield_history().is_some_and(YieldHistory::is_skipping)
            && P::await_history().is_some_and(|history| history.pauses.is_skipping());
        let mut spin = Self::until(SpinPolicy::NEXT_SLOT, deadline);
        while !is_skipped && spin.pause() && !is_ready() {}
    }

    #[inline]
    fn yield_history() -> Option<&'static YieldHistory> {
        P::yield_history().filter(|_| P::Clock::EXISTS)
    }

    /// Drops the pauses if the thread's history says so. Otherwise this records a success in
    /// advance, because a caller that succeeds does not come back to say so.
    #[inline]
    fn adapt_pauses(&mut self, policy: SpinPolicy) {
        let Some(mut history) = P::await_history() else { return };
        if history.pauses.take() {
            self.pauses = Backoff::new(SpinPolicy::NONE);
        } else {
            self.pauses = Backoff::new(policy.without_yields(history.pauses));
            self.skips_before = Some(mem::take(&mut history.pauses));
        }
        P::set_await_history(history);
    }

    /// Whether the pauses are over, so that the next step is a yield or sleep.
    #[inline]
    pub(crate) fn is_yielding(&self) -> bool {
        self.pauses.is_completed()
    }

    /// Pauses or yields once. Returns false, without doing either, when the thread should sleep or
    /// the deadline has passed.
    #[inline(always)]
    pub(crate) fn pause(&mut self) -> bool {
        if self.pauses.is_completed() {
            return Self::CAN_YIELD && self.yields > 0 && self.yield_if_allowed();
        }
        let is_late = P::Clock::EXISTS
            && self.deadline != Instant::NEVER
            && platform::now::<P>() >= self.deadline;
        !is_late && self.pauses.spin()
    }

    /// Pauses or yields, and once those are over sleeps briefly. This is for a caller that must
    /// retry until another thread has finished a step, since no unpark will tell it when.
    #[inline]
    pub(crate) fn before_retry(&mut self) {
        if !self.pause() {
            platform::sleep_briefly::<P>();
        }
    }

    /// Ends a spin whose pauses are over, and records that they failed.
    pub(crate) fn give_up(&mut self) {
        self.yields = 0;
        if let Some(before) = self.skips_before.take()
            && let Some(mut history) = P::await_history()
        {
            history.pauses = before.after_failed_spin();
            P::set_await_history(history);
        }
    }

    #[inline(never)]
    fn yield_if_allowed(&mut self) -> bool {
        // Only a quick yield restores the ones that are left.
        let left = self.yields - 1;
        self.give_up();
        let history = Self::yield_history();
        let is_first = !mem::replace(&mut self.has_yielded, true);
        if is_first && history.is_some_and(|history| !history.allows_yields()) {
            return false;
        }
        let start = platform::now::<P>();
        if start >= self.deadline {
            self.yields_after_waking = 0;
            self.on_last_yield();
            return false;
        }
        platform::yield_now::<P>();
        let took = || platform::now::<P>().saturating_duration_since(start);
        match history {
            Some(history) if took() > YieldHistory::SLOW_YIELD => history.add_slow_yield(),
            _ if left == 0 => self.on_last_yield(),
            _ => self.yields = left,
        }
        true
    }

    /// Notes whether the calling thread has woken a partner since its last wait.
    #[inline]
    pub(crate) fn set_has_woken(has_woken: bool) {
        if Self::CAN_YIELD
            && let Some(mut history) = P::await_history()
        {
            history.has_woken = has_woken;
            P::set_await_history(history);
        }
    }

    /// Adds the yields of a thread that has woken another, or records that they have failed. As in
    /// `adapt_pauses`, a success is recorded in advance.
    fn on_last_yield(&mut self) {
        let Some(mut history) = P::await_history() else { return };
        let skips = &mut history.yields_after_waking;
        if let Some(before) = self.skips_before_waking.take() {
            *skips = before.after_failed_spin();
        } else if mem::take(&mut history.has_woken) && self.yields_after_waking > 0 && !skips.take()
        {
            self.yields = self.yields_after_waking;
            self.skips_before_waking = Some(mem::take(skips));
        }
        P::set_await_history(history);
    }
}
