//! The scheduler that needs no allocator.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool::platform::{Instant, NoSpawner, SpawnError, Spawner, Token};
use corepool::pool::StaticSubmitError;
use corepool::schedule::StaticScheduler;
use corepool_std::Std;

use crate::allocator::allocations;
use crate::rig::HOUR;
use crate::support::{LONG, watchdog};

const BRIEF: Duration = Duration::from_millis(1);

#[test]
fn a_cancelled_timer_frees_its_slot_and_nothing_allocates() {
    static TIMERS: StaticScheduler<Std, NoSpawner, 0, 2> = StaticScheduler::new(NoSpawner);
    let before = allocations();
    let series = TIMERS.schedule_at_fixed_rate(Duration::ZERO, HOUR, || ()).unwrap();
    for round in 0..100 {
        let far = TIMERS.schedule(Instant::NEVER, || ()).unwrap();
        let Err(StaticSubmitError::NoSlot(task)) = TIMERS.schedule(Duration::ZERO, move || round)
        else {
            panic!("a third timer was taken");
        };
        drop(far.cancel_on_drop());
        let near = TIMERS.schedule(Duration::ZERO, task).unwrap();
        while TIMERS.run_one() {}
        assert_eq!(near.join().unwrap(), round);
    }
    assert!(series.time_left() > HOUR / 2);
    assert_eq!((allocations(), TIMERS.stats().completed), (before, 101));
}

#[test]
fn a_scheduler_with_no_workers_terminates_when_its_last_timer_is_cancelled() {
    static TIMERS: StaticScheduler<Std, NoSpawner, 0, 2> = StaticScheduler::new(NoSpawner);
    let series = TIMERS.schedule_with_fixed_delay(HOUR, HOUR, || ()).unwrap();
    let once = TIMERS.schedule(HOUR, || ()).unwrap();
    TIMERS.shutdown();
    assert!(series.is_finished() && !TIMERS.is_terminated());
    assert!(once.cancel() && TIMERS.is_terminated());
}

#[test]
fn a_lent_core_runs_timers_until_shutdown() {
    static TIMERS: StaticScheduler<Std, NoSpawner, 1, 1> = StaticScheduler::new(NoSpawner);
    let _watchdog = watchdog();
    let mut runs = 0;
    let count = move || {
        runs += 1;
        if runs < 3 { Continue(()) } else { Break(runs) }
    };
    let series = TIMERS.schedule_at_fixed_rate(BRIEF, BRIEF, count).unwrap();
    let core = thread::spawn(|| TIMERS.lend());
    assert_eq!(series.join().unwrap(), 3);
    TIMERS.shutdown();
    assert_eq!((core.join().unwrap(), TIMERS.is_terminated()), (Ok(()), true));
}

#[test]
fn a_spawner_gets_its_workers_and_shutdown_now_hands_timers_back() {
    struct Threads;

    impl Spawner for Threads {
        fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
            thread::Builder::new().spawn(|| token.run()).map(drop).map_err(|_| SpawnError)
        }
    }

    static TIMERS: StaticScheduler<Std, Threads, 2, 3> = StaticScheduler::new(Threads);
    static RAN: AtomicU32 = AtomicU32::new(0);
    let _watchdog = watchdog();
    TIMERS.schedule(HOUR, || RAN.fetch_add(10, SeqCst)).unwrap();
    TIMERS.schedule(BRIEF, || RAN.fetch_add(1, SeqCst)).unwrap().join().unwrap();
    TIMERS.shutdown_now(|job| job.run());
    assert!(TIMERS.await_termination(LONG));
    assert_eq!((RAN.load(SeqCst), TIMERS.stats().largest_threads), (11, 2));
}

#[test]
fn a_timer_that_its_joiner_ran_frees_its_slot() {
    static TIMERS: StaticScheduler<Std, NoSpawner, 0, 2> = StaticScheduler::new(NoSpawner);
    let _watchdog = watchdog();
    let nested = |n| TIMERS.schedule(BRIEF, move || n).unwrap().join().unwrap();
    let outer = TIMERS.schedule(Duration::ZERO, move || (1..=3).map(nested).sum::<u32>()).unwrap();
    assert!(TIMERS.run_one());
    assert_eq!((outer.join().unwrap(), TIMERS.next_deadline()), (6, None));
}
