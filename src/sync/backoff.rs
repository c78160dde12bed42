//! The one back-off, and every tuning of it.
//!
//! A [`SpinPolicy`] says how long a thread pauses between two attempts, and when it gives up. A
//! [`Backoff`] is the part of a policy that one wait has not used yet. Lengths are counted in
//! spin-loop hints.
//!
//! Whether a spin or a yield pays depends on what else the machine runs. So each of them is left out
//! of a growing number of waits when it fails, which [`Skips`] counts. A thread's [`AwaitHistory`]
//! has the counts for its spins, and the process's [`YieldHistory`] has the count for yields.
//!
//! crossbeam's `Backoff` has one fixed schedule, which starts at a single hint. Most policies here
//! start with a longer pause, so that the other thread keeps its cache line for several operations.
//! With two threads that each push and pop, on two x86-64 cores, crossbeam's schedule in place of
//! `CAS_BACKOFF` or `BUSY_BACKOFF` made the three FIFO containers 2.7 to 4.8 times slower. With one
//! producer and one consumer, the two schedules differed by less than the runs did.

use core::mem;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

// A history only tunes the waiting, so the models and the simulator need not see its accesses.
use portable_atomic::AtomicU16;

use super::spin_loop;

/// How a thread spends the time between its attempts, before it sleeps.
#[derive(Clone, Copy, Debug)]
pub struct SpinPolicy {
    /// The first pause. It doubles after each attempt.
    first_pause: u32,
    longest_pause: u32,
    /// The sum of all pauses.
    budget: u32,
    /// How often the thread may give its time slice away once the budget is spent.
    pub(crate) yields: u32,
}

impl SpinPolicy {
    /// For an event that may be far off.
    pub(crate) const NONE: Self = Self::pauses(0, 0, 0);
    /// On one core a partner runs during the first yields, or is not ready to run at all.
    pub(crate) const YIELDS_ON_ONE_CORE: u32 = 2;
    /// For a stream of items. Rare attempts leave the other side's cache lines alone.
    pub(crate) const STREAM: Self = Self::pauses(8, 64, 120).then_yields(4);
    /// The same while items come one at a time, as requests and replies do.
    pub(crate) const LONE_ITEM: Self = Self { first_pause: 2, longest_pause: 2, ..Self::STREAM };
    /// For the next slot of a queue of at most `NEXT_SLOT_CAPACITY`, before `STREAM`.
    pub(crate) const NEXT_SLOT: Self = Self::pauses(3, 3, 48);
    pub(crate) const NEXT_SLOT_CAPACITY: usize = 128;
    /// So many yields on an idle core outlast a wake-up.
    pub(crate) const YIELDS_PER_WAKE_UP: u32 = 48;
    /// For one answer that is on its way, perhaps from a thread that is still waking up.
    pub(crate) const REPLY: Self = Self::pauses(2, 8, 100).then_yields(Self::YIELDS_PER_WAKE_UP);
    /// For a thread that waits for its partner in a hand-off queue. The spin outlasts a context
    /// switch on another core, so that two threads which have met stay on their cores.
    pub(crate) const HAND_OFF: Self = Self::pauses(8, 8, 256).then_yields(16);
    /// The same for a thread that waits in the exchanger, where a match of a small item is quicker.
    pub(crate) const EXCHANGE: Self = Self { first_pause: 4, ..Self::HAND_OFF };
    /// The same for items that take several cache lines.
    pub(crate) const LARGE_EXCHANGE: Self = Self { first_pause: 11, ..Self::HAND_OFF };
    /// One in this many hand-off waiters whose pauses found no partner sleeps without yielding.
    /// Two threads that only yield can share one core while another core is idle. Sleeping lets the
    /// operating system move one of them.
    pub(crate) const HAND_OFF_SLEEP_INTERVAL: usize = 8;
    /// For a submitter to a hand-off queue, whose workers have recently come back quickly.
    pub(crate) const OFFER_BACKOFF: Self = Self::pauses(8, 8, 128);
    /// For a queue whose next slot is in use by another thread's unfinished push or pop.
    pub(crate) const BUSY_BACKOFF: Self = Self::pauses(64, 64, 64).then_yields(16);
    /// The same for a lone item, whose producer is about to finish.
    pub(crate) const LONE_ITEM_BACKOFF: Self =
        Self { first_pause: 1, longest_pause: 2, ..Self::BUSY_BACKOFF };
    /// The sleep between two attempts once that back-off is over. A system may round it up.
    pub const BRIEF_SLEEP: Duration = Duration::from_micros(10);
    /// After a lost CAS. The winner can make many calls while it has the cache line. A
    /// microcontroller has no cache line to compete for, and a model needs only the hint.
    pub(crate) const CAS_BACKOFF: Self = match cfg!(any(target_os = "none", corepool_loom)) {
        true => Self::pauses(1, 1, u32::MAX),
        false => Self::pauses(32, 256, u32::MAX),
    };
    /// What each other thread of a `Crowd` adds. On 64 simulated cores, half of this lets the retries
    /// grow, and twice this leaves workers pausing beside tasks of two microseconds.
    pub(crate) const CROWD_BACKOFF: Self = Self::pauses(16, 16, 16);
    /// For a thief that waits for another thief's barrier, before it runs its own.
    pub(crate) const BARRIER_BACKOFF: Self = Self::pauses(32, 32, 1024);
    /// For a lock that another thread holds, before the caller sleeps on it.
    pub const LOCK_BACKOFF: Self = Self::pauses(32, 512, 1504);
    /// The caller sleeps once one holder has kept the lock for this many of those pauses.
    pub const LOCK_STALLS: u32 = 2;
    /// For an idle fork/join worker. It yields early, since the caller of `invoke` may need its core.
    pub(crate) const IDLE_THIEF: Self = Self::pauses(2, 4, 8).then_yields(56);
    /// For a joiner that looks for work before it tells its pool that it may sleep.
    pub(crate) const JOINER: Self = Self::pauses(2, 16, 200);
    /// For a thief that has found a job. It steals the job only if the owner has not popped it by then.
    pub(crate) const STEAL_BACKOFF: Self = Self::pauses(8, 8, 8);
    /// The same for an idle thief whose victim is a guest. That whole call may take less time than one
    /// steal does.
    pub(crate) const GUEST_STEAL_BACKOFF: Self = Self::pauses(16, 16, 16);
    /// For a thief whose victim has popped that job. Each check costs the victim a cache miss.
    pub(crate) const SHORT_JOIN_BACKOFF: Self = Self::pauses(128, 128, 128);
    /// The same for a thief that is a joiner.
    pub(crate) const JOINER_BACKOFF: Self = Self::pauses(16, 16, 16);
    /// For a thief whose stolen forks took less time than stealing them did.
    pub(crate) const SHORT_FORK_BACKOFF: Self = Self::pauses(128, 128, 2048);
    /// For a worker whose batch of `map` is still being filled. It outlasts a quick input.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) const OPEN_BATCH: Self = Self::pauses(32, 32, 256).then_yields(2);
    /// For that worker once it has closed the batch. It outlasts a store buffer.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) const CLOSED_BATCH: Self = Self::pauses(8, 8, 32);

    const fn pauses(first_pause: u32, longest_pause: u32, budget: u32) -> Self {
        Self { first_pause, longest_pause, budget, yields: 0 }
    }

    const fn then_yields(self, yields: u32) -> Self {
        Self { yields, ..self }
    }

    /// The policy while yields are skipped: it pauses for about as long as they take on an idle core.
    ///
    /// After a failure the partner has probably gone to sleep too. The next spin then outlasts a
    /// wake-up, or the two threads would wake each other for ever.
    #[inline]
    pub(crate) fn without_yields(self, history: Skips) -> Self {
        const HINTS_PER_YIELD: u32 = 32;
        const HINTS_PER_WAKE_UP: u32 = 1024;
        let budget = self.budget + self.yields * HINTS_PER_YIELD;
        let least = if history.next > 0 { HINTS_PER_WAKE_UP } else { 0 };
        Self { budget: budget.max(least), yields: 0, ..self }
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

/// An exponential back-off that is counted in waits: how many of them leave out a spin or a yield.
///
/// Counting waits, and not time, limits the share of waits that a failure slows down, however
/// rarely a program waits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Skips {
    /// How many more waits skip.
    left: u16,
    /// How many waits will skip after the next failure.
    next: u16,
}

impl Skips {
    /// Whether the next wait skips.
    #[inline]
    pub(crate) fn is_skipping(self) -> bool {
        self.left > 0
    }

    /// Counts one wait, and returns whether it skips.
    #[inline]
    pub(crate) fn take(&mut self) -> bool {
        let skips = self.is_skipping();
        self.left -= u16::from(skips);
        skips
    }

    /// The state after a failure. `next` grows by `factor` and then by `step`, up to `most`.
    #[inline]
    fn after_failure(self, factor: u16, step: u16, most: u16) -> Self {
        Self { left: self.next, next: most.min(self.next * factor + step) }
    }

    /// The state after a spin that did not pay. In the end, about one wait in 1,000 spins.
    #[inline]
    pub(crate) fn after_failed_spin(self) -> Self {
        self.after_failure(4, 3, 1023)
    }
}

/// The [`Skips`] of all who wait on one side of a queue. Accesses are `Relaxed` and may overwrite
/// each other, because a wrong count costs only time.
pub(crate) struct SharedSkips {
    left: AtomicU16,
    next: AtomicU16,
}

impl SharedSkips {
    /// The first `left` waits skip.
    pub(crate) const fn new(left: u16) -> Self {
        Self { left: AtomicU16::new(left), next: AtomicU16::new(0) }
    }

    /// Counts one wait, and returns whether it skips.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.left.load(Relaxed).checked_sub(1).map(|left| self.left.store(left, Relaxed)).is_some()
    }

    /// Records whether a spin that was not skipped has paid.
    #[inline]
    pub(crate) fn record(&self, has_paid: bool) {
        let before = Skips { left: 0, next: self.next.load(Relaxed) };
        // While spins pay this writes nothing, and so takes no cache line from the other side.
        if !has_paid || before.next > 0 {
            let after = if has_paid { Skips::default() } else { before.after_failed_spin() };
            self.left.store(after.left, Relaxed);
            self.next.store(after.next, Relaxed);
        }
    }
}

/// The results of one thread's recent spins. A platform only stores it.
#[derive(Clone, Copy, Debug, Default)]
pub struct AwaitHistory {
    /// For the pauses of a blocking call, while yields are slow.
    pub(crate) pauses: Skips,
    /// For the further yields of a thread that has woken another.
    pub(crate) yields_after_waking: Skips,
    /// Whether the thread has woken a partner since its last wait.
    pub(crate) has_woken: bool,
    /// For the spin in an `.await` of a task, which pays only if it is short.
    awaits: Skips,
    /// Whether the last `.await` found its task late, and this one tries again.
    is_second_try: bool,
    /// Whether the last join that had to wait slept for longer than `SLOW_REPLY`.
    pub(crate) was_reply_slow: bool,
}

impl AwaitHistory {
    /// A spin of at most this length costs less than the wake-up that it saves.
    const SHORT_SPIN: Duration = Duration::from_micros(2);
    /// This is long enough for a sleeping worker to wake, so that the next spin can be short.
    pub(crate) const MAX_SPIN: Duration = Duration::from_micros(40);
    /// Beside a wait of this length, a wake-up costs little.
    pub(crate) const SLOW_REPLY: Duration = Duration::from_micros(200);
    /// Ends a spin even if the clock stands still. One check takes at least 20 ns.
    pub(crate) const MAX_CHECKS: u128 = Self::MAX_SPIN.as_nanos() / 20;

    /// Calls `spin` unless this await skips it, and returns whether the task has finished. `spin`
    /// returns how long it waited for the task, or `None` if it gave up.
    pub(crate) fn spin_unless_skipped(&mut self, spin: impl FnOnce() -> Option<Duration>) -> bool {
        if self.awaits.take() {
            return false;
        }
        let time = spin();
        let was_second_try = mem::take(&mut self.is_second_try);
        match time {
            Some(time) if time <= Self::SHORT_SPIN => self.awaits = Skips::default(),
            // The worker may have been asleep, so the next await tries again.
            Some(_) if !was_second_try => self.is_second_try = true,
            _ => self.awaits = self.awaits.after_failed_spin(),
        }
        time.is_some()
    }
}

/// Whether the process's recent yields have been slow. A platform only stores it.
///
/// Among threads that all wait for each other, a yield is the cheapest way to let a partner run.
/// But a yield to a busy thread lasts for that thread's whole time slice, which is milliseconds,
/// and an unpark cannot end it. Only trying tells the two cases apart. So the threads share what
/// they learn, and a new thread does not pay for it again.
///
/// The fields are those of `Skips`. Accesses are `Relaxed` and may overwrite each other, because
/// a wrong count costs only time.
#[derive(Debug)]
pub struct YieldHistory {
    left: AtomicU16,
    next: AtomicU16,
}

impl YieldHistory {
    /// A longer yield is slow. This is below the shortest time slice, and above the time that
    /// several partners need to fill or drain a queue.
    pub(crate) const SLOW_YIELD: Duration = Duration::from_micros(200);
    /// One slow yield in this many waits is tolerated, since even a quiet machine has some.
    const STEP: u16 = 1024;
    /// Beside busy threads, one wait in this many yields. With more, a machine that has become
    /// quiet would be noticed too late.
    const MOST_SKIPS: u16 = 8192;
    /// The first waits of a process do not yield, so that a short program never risks a time slice.
    const FIRST_SKIPS: u16 = 256;

    /// The history of a process that has not waited yet.
    pub const fn new() -> Self {
        Self { left: AtomicU16::new(Self::FIRST_SKIPS), next: AtomicU16::new(Self::STEP) }
    }

    /// Whether waits skip their yields at present.
    #[inline]
    pub(crate) fn is_skipping(&self) -> bool {
        self.left.load(Relaxed) > 0
    }

    /// Counts a wait whose pauses are over, and returns whether it may yield.
    #[inline]
    pub(crate) fn allows_yields(&self) -> bool {
        let is_skipping = self.is_skipping();
        // Each wait that yields shortens the next back-off. On a quiet machine both counts reach
        // zero, and then no thread writes to this cache line.
        let count = if is_skipping { &self.left } else { &self.next };
        if let Some(less) = count.load(Relaxed).checked_sub(1) {
            count.store(less, Relaxed);
        }
        !is_skipping
    }

    /// Records a slow yield. Those that were already under way when the skips began do not count.
    #[cold]
    pub(crate) fn add_slow_yield(&self) {
        if !self.is_skipping() {
            let before = Skips { left: 0, next: self.next.load(Relaxed) };
            let after = before.after_failure(2, Self::STEP, Self::MOST_SKIPS);
            self.left.store(after.left, Relaxed);
            self.next.store(after.next, Relaxed);
        }
    }
}

impl Default for YieldHistory {
    fn default() -> Self {
        Self::new()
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
