//! The one back-off, and every tuning of it.
//!
//! A [`SpinPolicy`] says how long a thread pauses between two attempts, and when it gives up. A
//! [`Backoff`] is the part of a policy that one wait has not used yet. Lengths are counted in
//! spin-loop hints. An [`AwaitHistory`] decides whether an `.await` spins at all.
//!
//! crossbeam's `Backoff` has one fixed schedule, which starts at a single hint. Most policies here
//! start with a longer pause, so that the other thread keeps its cache line for several operations.
//! With two threads that each push and pop, on two x86-64 cores, crossbeam's schedule in place of
//! `CAS_BACKOFF` or `BUSY_BACKOFF` made the three FIFO containers 2.7 to 4.8 times slower. With one
//! producer and one consumer, the two schedules differed by less than the runs did.

use core::time::Duration;

use super::spin_loop;

/// How a thread spends the time between its attempts, before it sleeps.
#[derive(Clone, Copy, Debug)]
pub struct SpinPolicy {
    /// The first pause. It doubles after each attempt.
    first_pause: u32,
    longest_pause: u32,
    /// The sum of all pauses.
    budget: u32,
    /// How often the thread gives its time slice away once the budget is spent.
    pub(crate) yields: u32,
}

impl SpinPolicy {
    /// For an event that may be far off.
    pub(crate) const NONE: Self = Self::pauses(0, 0, 0);
    /// For a stream of items. Rare attempts leave the other side's cache lines alone.
    pub(crate) const STREAM: Self = Self::pauses(8, 64, 120).then_yields(4);
    /// For one answer that is on its way, perhaps from a thread that is still waking up.
    pub(crate) const REPLY: Self = Self::pauses(2, 8, 100).then_yields(48);
    /// For a thread that waits for its partner in a hand-off queue. The spin outlasts a context
    /// switch on another core, so that two threads which have met stay on their cores.
    pub(crate) const HAND_OFF: Self = Self::pauses(8, 8, 256).then_yields(16);
    /// One in this many hand-off waiters whose pauses found no partner sleeps without yielding.
    /// Two threads that only yield can share one core while another core is idle. Sleeping lets the
    /// operating system move one of them.
    pub(crate) const HAND_OFF_SLEEP_INTERVAL: usize = 8;
    /// For a submitter to a hand-off queue, whose workers have recently come back quickly.
    pub(crate) const OFFER_BACKOFF: Self = Self::pauses(8, 8, 128);
    /// For a queue whose next slot is in use by another thread's unfinished push or pop.
    pub(crate) const BUSY_BACKOFF: Self = Self::pauses(64, 64, 64);
    /// After a lost CAS. The winner can make many calls while it has the cache line. A
    /// microcontroller has no cache line to compete for, and a model needs only the hint.
    pub(crate) const CAS_BACKOFF: Self = match cfg!(any(target_os = "none", corepool_loom)) {
        true => Self::pauses(1, 1, u32::MAX),
        false => Self::pauses(32, 256, u32::MAX),
    };
    /// For a lock that another thread holds, before the caller sleeps on it.
    pub const LOCK_BACKOFF: Self = Self::pauses(32, 512, 1504);
    /// For an idle fork/join worker. It yields early, since the caller of `invoke` may need its core.
    pub(crate) const IDLE_THIEF: Self = Self::pauses(2, 4, 8).then_yields(56);
    /// For a joiner that looks for work before it tells its pool that it may sleep.
    pub(crate) const JOINER: Self = Self::pauses(2, 16, 200);
    /// For a thief that has found a job. It steals the job only if the owner has not popped it by then.
    pub(crate) const STEAL_BACKOFF: Self = Self::pauses(8, 8, 8);
    /// For a thief whose victim has popped that job. Each check costs the victim a cache miss.
    pub(crate) const SHORT_JOIN_BACKOFF: Self = Self::pauses(128, 128, 128);
    /// For a thief whose stolen forks took less time than stealing them did.
    pub(crate) const SHORT_FORK_BACKOFF: Self = Self::pauses(512, 512, 512);

    const fn pauses(first_pause: u32, longest_pause: u32, budget: u32) -> Self {
        Self { first_pause, longest_pause, budget, yields: 0 }
    }

    const fn then_yields(self, yields: u32) -> Self {
        Self { yields, ..self }
    }

    /// Shortens the pauses for a small queue, which the other side would fill or empty during one.
    #[inline]
    pub(crate) fn for_capacity(self, capacity: Option<usize>) -> Self {
        const SLOTS_PER_HINT: usize = 8;
        let hints = capacity.unwrap_or(usize::MAX) / SLOTS_PER_HINT;
        let limit = |pause: u32| hints.clamp(1, pause as usize) as u32;
        Self {
            first_pause: limit(self.first_pause),
            longest_pause: limit(self.longest_pause),
            ..self
        }
    }
}

/// The pauses that one wait has left.
#[derive(Debug)]
pub struct Backoff(SpinPolicy);

impl Backoff {
    /// All the pauses of `policy`.
    #[inline]
    pub const fn new(policy: SpinPolicy) -> Self {
        Self(policy)
    }

    /// Whether the budget is spent.
    #[inline]
    pub(crate) fn is_completed(&self) -> bool {
        self.0.budget == 0
    }

    /// Makes the next pause. Returns false, without pausing, once the budget is spent.
    #[inline(always)]
    pub fn spin(&mut self) -> bool {
        let left = &mut self.0;
        if left.budget == 0 {
            return false;
        }
        for _ in 0..left.first_pause {
            spin_loop();
        }
        left.budget = left.budget.saturating_sub(left.first_pause);
        left.first_pause = left.longest_pause.min(left.first_pause * 2);
        true
    }
}

/// The results of one thread's recent spins in an `.await` of a task. A platform only stores it.
///
/// The thread spins in every `.await` while its spins are short. Otherwise it skips the spin in an
/// exponentially growing number of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct AwaitHistory {
    /// Grows with each spin that is not short. A short spin resets it.
    misses: u16,
    /// How many more awaits do not spin.
    skips: u16,
}

impl AwaitHistory {
    /// A spin of at most this length costs less than the wake-up that it saves.
    const SHORT_SPIN: Duration = Duration::from_micros(2);
    /// This is long enough for a sleeping worker to wake, so that the next spin can be short.
    pub(crate) const MAX_SPIN: Duration = Duration::from_micros(40);
    /// Ends a spin even if the clock stands still. One check takes at least 20 ns.
    pub(crate) const MAX_CHECKS: u128 = Self::MAX_SPIN.as_nanos() / 20;
    /// With this many misses, at most two in 2¹⁰ awaits spin.
    const MAX_MISSES: u16 = 10;

    /// Calls `spin` unless this await skips it, and returns whether the task has finished. `spin`
    /// returns how long it waited for the task, or `None` if it gave up.
    pub(crate) fn spin_unless_skipped(&mut self, spin: impl FnOnce() -> Option<Duration>) -> bool {
        if self.skips > 0 {
            self.skips -= 1;
            return false;
        }
        let time = spin();
        match time {
            Some(time) if time <= Self::SHORT_SPIN => self.misses = 0,
            // The worker may have been asleep, so the next await tries again.
            Some(_) if self.misses.is_multiple_of(2) => self.misses += 1,
            _ => {
                self.misses = Self::MAX_MISSES.min((self.misses | 1) + 1);
                self.skips = 1 << self.misses;
            }
        }
        time.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spins_in_many_awaits(time: Option<Duration>) -> usize {
        let (mut history, mut spins) = (AwaitHistory::default(), 0);
        for _ in 0..100_000 {
            history.spin_unless_skipped(|| {
                spins += 1;
                time
            });
        }
        spins
    }

    #[test]
    fn an_await_spins_often_only_for_short_tasks() {
        assert_eq!(spins_in_many_awaits(Some(AwaitHistory::SHORT_SPIN)), 100_000);
        assert!((100..250).contains(&spins_in_many_awaits(Some(AwaitHistory::SHORT_SPIN * 5))));
        assert!((50..125).contains(&spins_in_many_awaits(None)));
    }
}
