//! Clocks that tick: no wait ends early, and a wrap loses no time.

use std::cell::Cell;
use std::time::Duration;

use corepool::platform::{Bare, Clock, Instant, NoSpawner, Platform};
use corepool::queue::{StaticArrayQueue, TakeError};
use corepool::schedule::StaticScheduler;

use crate::port::Threads;

const SECOND: u64 = 1_000_000_000;

thread_local! {
    /// The true time in nanoseconds. It passes only in a timed sleep.
    static TIME: Cell<u64> = const { Cell::new(0) };
}

fn ticks<const HZ: u64>() -> u64 {
    (u128::from(TIME.get()) * u128::from(HZ) / u128::from(SECOND)) as u64
}

fn sleep<const HZ: u64>(count: u32) {
    let end = u128::from(ticks::<HZ>() + u64::from(count)) * u128::from(SECOND);
    TIME.set(end.div_ceil(HZ.into()) as u64);
}

corepool::tick_clock! {
    struct Slow { hz: 100, ticks: || ticks::<100>() as u32, park_for: sleep::<100> }
}

corepool::tick_clock! {
    struct Watch { hz: 32_768, ticks: || ticks::<32_768>() as u32, park_for: sleep::<32_768> }
}

corepool::tick_clock! {
    struct Fast { hz: 1_000_000, ticks: || ticks::<1_000_000>() as u32, park_for: sleep::<1_000_000> }
}

/// A millisecond tick that does not declare its resolution.
enum Undeclared {}

impl Clock for Undeclared {
    fn now() -> Instant {
        Instant::from_ticks(ticks::<1000>(), 1000)
    }

    fn park_until(deadline: Instant) {
        sleep::<1000>(deadline.to_ticks(1000).saturating_sub(ticks::<1000>()) as u32);
    }
}

/// Checks timeouts and timers of fractions and multiples of `tick`, from each part of a tick.
fn nothing_is_early<P: Platform>(tick: u64) {
    let queue = StaticArrayQueue::<u8, P, 1, 1>::new();
    let timers = Box::leak(Box::new(StaticScheduler::<P, _, 0, 1>::new(NoSpawner)));
    let timers = &*timers;
    for phase in [0, 1, tick / 2, tick - 1] {
        for length in [1, tick / 2, tick, tick * 3 / 2, tick * 5] {
            let check = |wait: &dyn Fn(Duration)| {
                TIME.set(TIME.get() + phase);
                let start = TIME.get();
                wait(Duration::from_nanos(length));
                let took = TIME.get() - start;
                assert!(
                    (length..=length + 2 * tick + 4).contains(&took),
                    "{length} ns took {took}"
                );
            };
            check(&|timeout| assert_eq!(queue.poll_timeout(timeout), Err(TakeError::TimedOut)));
            check(&|delay| {
                timers.schedule(delay, || ()).unwrap();
                while !timers.run_one() {
                    P::Clock::park_until(timers.next_deadline().unwrap());
                }
            });
        }
    }
    let start = TIME.get();
    assert_eq!(queue.poll_timeout(Duration::ZERO), Err(TakeError::TimedOut));
    assert_eq!(TIME.get(), start);
}

#[test]
fn no_timeout_or_timer_is_early() {
    nothing_is_early::<Bare<Threads, Slow>>(SECOND / 100);
    nothing_is_early::<Bare<Threads, Watch>>(SECOND / 32_768);
    nothing_is_early::<Bare<Threads, Undeclared>>(SECOND / 1000);
}

#[test]
fn a_wait_can_last_for_many_wraps() {
    let queue = StaticArrayQueue::<u8, Bare<Threads, Fast>, 1, 1>::new();
    let day = Duration::from_secs(24 * 3600);
    assert_eq!(queue.poll_timeout(day), Err(TakeError::TimedOut));
    assert_eq!(Duration::from_nanos(TIME.get()), day + Duration::from_micros(1));
    assert_eq!(Fast::now().as_nanos(), TIME.get());
}

#[test]
fn ticks_and_instants_convert_both_ways() {
    for hz in [1, 100, 1024, 32_768, 1_000_000, 48_000_000, SECOND] {
        for count in [1, hz, hz + 1, u32::MAX.into(), hz * 3600 * 24 * 365 + 7] {
            let moment = Instant::from_ticks(count, hz);
            assert_eq!(moment.to_ticks(hz), count);
            assert_eq!(Instant::from_nanos(moment.as_nanos() + 1).to_ticks(hz), count + 1);
        }
        assert_eq!(Instant::from_ticks(u64::MAX, hz), Instant::NEVER);
    }
}

#[cfg(feature = "alloc")]
#[test]
fn a_manual_clock_has_no_tick_to_allow_for() {
    use corepool::pool::Settings;
    use corepool::raw::{Hooks, Scheduler};
    use corepool::schedule::ManualClock;

    let clock = ManualClock::<Bare<Threads, Undeclared>>::new();
    let timers =
        Scheduler::new(Settings::new(1, 1), Some(&clock), Hooks::default(), Threads).unwrap();
    let timer = timers.schedule(Duration::from_secs(1), || ()).unwrap();
    assert_eq!(timer.time_left(), Duration::from_secs(1));
    timer.cancel();
}
