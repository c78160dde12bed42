//! A platform with one thread and a fake clock, on which a test decides what a yield costs.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::{Clock, Instant, Parker, Platform};
use corepool::raw::{AwaitHistory, YieldHistory};
use corepool_std::Std;

pub const TIME_SLICE: Duration = Duration::from_millis(4);
const BRIEF_SLEEP: Duration = Duration::from_micros(50);

/// One for each test.
static YIELD_HISTORIES: [YieldHistory; 32] = [const { YieldHistory::new() }; 32];
static MACHINES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static NOW: Cell<Instant> = const { Cell::new(Instant::ZERO) };
    static AWAIT_HISTORY: Cell<AwaitHistory> = Cell::default();
    static YIELD_HISTORY: &'static YieldHistory = &YIELD_HISTORIES[MACHINES.fetch_add(1, Relaxed)];
    /// How long a yield takes.
    pub static YIELD_TIME: Cell<Duration> = const { Cell::new(Duration::from_micros(1)) };
    pub static YIELDS: Cell<usize> = const { Cell::new(0) };
    pub static CLOCK_READS: Cell<usize> = const { Cell::new(0) };
    pub static BRIEF_SLEEPS: Cell<usize> = const { Cell::new(0) };
}

/// Each test's thread is a machine of its own, with two cores.
pub enum Machine {}

pub fn pass(time: Duration) {
    NOW.set(NOW.get().saturating_add(time));
}

impl Parker for Machine {
    type Unparker = ();

    fn unparker() {}

    fn park() {
        unreachable!("no other thread exists to unpark this one");
    }

    fn unpark((): ()) {}

    fn yield_now() {
        YIELDS.set(YIELDS.get() + 1);
        pass(YIELD_TIME.get());
    }

    fn sleep_briefly() {
        BRIEF_SLEEPS.set(BRIEF_SLEEPS.get() + 1);
        pass(BRIEF_SLEEP);
    }

    fn cores() -> usize {
        2
    }
}

impl Clock for Machine {
    fn now() -> Instant {
        CLOCK_READS.set(CLOCK_READS.get() + 1);
        NOW.get()
    }

    fn park_until(deadline: Instant) {
        NOW.set(NOW.get().max(deadline));
    }
}

// SAFETY: every default that the contract speaks of is kept.
unsafe impl Platform for Machine {
    type Parker = Self;
    type Clock = Self;
    type Lock = <Std as Platform>::Lock;

    const YIELDS_BEFORE_SLEEP: bool = true;

    fn yield_history() -> Option<&'static YieldHistory> {
        Some(YIELD_HISTORY.with(|history| *history))
    }

    fn await_history() -> Option<AwaitHistory> {
        Some(AWAIT_HISTORY.get())
    }

    fn set_await_history(history: AwaitHistory) {
        AWAIT_HISTORY.set(history);
    }
}
