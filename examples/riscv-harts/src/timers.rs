//! A periodic task, on a hart that sleeps until its hardware alarm.

use core::ops::ControlFlow;
use core::time::Duration;

use corepool::platform::Clock;
use corepool::schedule::StaticScheduler;
use semihosting::println;

use crate::port::{Chip, Harts};

const PERIOD: Duration = Duration::from_millis(5);
const RUNS: u32 = 20;

static TIMERS: StaticScheduler<Chip, Harts, 1, 2> = StaticScheduler::new(Harts);

pub fn check() {
    // The worker may already sleep for this timer when a nearer one comes.
    let distant = TIMERS.schedule(Duration::from_secs(3_600), || unreachable!()).unwrap();

    let first = Harts::now().saturating_add(PERIOD);
    let mut runs = 0;
    let tick = move || {
        assert!(Harts::now() >= first.saturating_add(PERIOD * runs), "run {runs} is early");
        runs += 1;
        if runs < RUNS { ControlFlow::Continue(()) } else { ControlFlow::Break(runs) }
    };
    let series = TIMERS.schedule_at_fixed_rate(first, PERIOD, tick).unwrap();

    // Both slots are taken until one timer is cancelled.
    assert!(TIMERS.schedule(PERIOD, || ()).is_err());
    assert!(distant.cancel());
    drop(distant);
    assert_eq!(TIMERS.schedule(PERIOD, || 42).unwrap().join().unwrap(), 42);

    assert_eq!(series.join().unwrap(), RUNS);
    let elapsed = Harts::now().saturating_duration_since(first);
    println!("timers: {RUNS} runs, {PERIOD:?} apart, in {} ms", elapsed.as_millis());
    TIMERS.shutdown();
    assert!(TIMERS.await_termination(Duration::MAX));
}
