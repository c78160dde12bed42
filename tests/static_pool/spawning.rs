//! Workers from a `Spawner`.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use corepool::platform::{Bare, SpawnError, Spawner, Token};
use corepool::pool::{Reason, StaticConfig, StaticPool, StaticSubmitError};

use crate::port::{Failing, FakeClock, Host, Threads};
use crate::support::{Counter, Gate, eventually, watchdog};

struct OneCore;

impl StaticConfig for OneCore {
    const CORE_THREADS: Option<usize> = Some(1);
    const KEEP_ALIVE: Duration = Duration::from_secs(5);
}

/// Keeps each slot and token for the test to deal with.
struct Mailbox(&'static Mutex<Vec<(usize, Token)>>);

impl Spawner for Mailbox {
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        self.0.lock().unwrap().push((slot, token));
        Ok(())
    }
}

#[test]
fn the_pool_fills_its_core_then_its_queue_then_grows_and_shrinks_when_idle() {
    type Time = FakeClock<1>;

    let _watchdog = watchdog();
    static POOL: StaticPool<Bare<Threads, Time>, Threads, 3, 2, 16, 0, OneCore> =
        StaticPool::new(Threads);
    let gate = Gate::default();
    for expected in [(1, 0), (1, 1), (1, 2), (2, 2), (3, 2)] {
        POOL.execute(gate.task()).unwrap();
        assert_eq!((POOL.stats().threads, POOL.stats().queued), expected);
    }
    assert_eq!(POOL.execute(|| ()).unwrap_err().reason(), Reason::Saturated);
    gate.open();
    eventually(|| POOL.stats().completed == 5 && Time::sleepers() == 3);
    assert_eq!(POOL.stats().threads, 3);
    Time::advance(OneCore::KEEP_ALIVE);
    eventually(|| POOL.stats().threads == 1 && Time::sleepers() == 0);
    assert!(!POOL.await_termination(Duration::ZERO));
    POOL.shutdown();
    assert!(POOL.await_termination(Duration::MAX));
}

#[test]
fn slots_count_from_zero_and_a_token_survives_a_trip_as_a_pointer() {
    let _watchdog = watchdog();
    static TOKENS: Mutex<Vec<(usize, Token)>> = Mutex::new(Vec::new());
    static POOL: StaticPool<Host, Mailbox, 3, 2> = StaticPool::new(Mailbox(&TOKENS));
    let runs = Counter::default();
    (0..5).for_each(|_| POOL.execute(runs.task()).unwrap());
    POOL.shutdown();
    assert_eq!(size_of::<Token>(), size_of::<usize>());
    let mut slots = Vec::new();
    for (slot, token) in TOKENS.lock().unwrap().drain(..) {
        assert!(!POOL.is_terminated());
        slots.push(slot);
        // SAFETY: the pointer comes straight from a token.
        unsafe { Token::from_raw(token.into_raw()) }.run();
    }
    assert_eq!((slots, runs.get()), (vec![0, 1, 2], 5));
    assert!(POOL.is_terminated());
}

#[test]
fn dropping_the_only_token_runs_the_tasks_that_counted_on_it() {
    static TOKENS: Mutex<Vec<(usize, Token)>> = Mutex::new(Vec::new());
    static POOL: StaticPool<Host, Mailbox, 1, 2> = StaticPool::new(Mailbox(&TOKENS));
    let runs = Counter::default();
    (0..3).for_each(|_| POOL.execute(runs.task()).unwrap());
    TOKENS.lock().unwrap().clear();
    assert_eq!((runs.get(), POOL.stats().threads), (3, 0));
}

#[test]
fn a_spawner_that_always_fails_hands_every_task_back() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Failing<{ u64::MAX }>, 2, 4> = StaticPool::new(Failing::new());
    let runs = Counter::default();
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                for _ in 0..200 {
                    let rejected = POOL.execute(runs.task()).unwrap_err();
                    assert_eq!(rejected.reason(), Reason::NoThread);
                    rejected.into_job().run();
                }
            });
        }
    });
    assert_eq!((runs.get(), POOL.prestart(), POOL.stats().queued), (800, 0, 0));
    POOL.close();
}

#[test]
fn the_pool_recovers_when_the_first_start_fails() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Failing<0b1>, 1, 4, 16, 1> = StaticPool::new(Failing::new());
    let Err(StaticSubmitError::Rejected(error)) = POOL.submit(|| 7) else {
        panic!("the first start fails");
    };
    let (job, handle) = error.into_parts();
    POOL.execute_job(job).unwrap();
    assert_eq!(handle.join().unwrap(), 7);
    POOL.close();
}

#[test]
fn a_task_is_queued_when_a_later_start_fails() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Failing<0b10>, 2, 4> = StaticPool::new(Failing::new());
    let gate = Gate::default();
    for expected in [(1, 0), (1, 1), (2, 1)] {
        POOL.execute(gate.task()).unwrap();
        assert_eq!((POOL.stats().threads, POOL.stats().queued), expected);
    }
    gate.open();
    POOL.close();
    assert_eq!(POOL.stats().completed, 3);
}

#[test]
fn each_task_that_races_with_close_is_run_or_handed_back() {
    type Pool = StaticPool<Host, Threads, 2, 3, 16, 0, OneCore>;

    static POOLS: [Pool; 100] = [const { StaticPool::new(Threads) }; 100];
    let _watchdog = watchdog();
    for pool in &POOLS {
        let (runs, accepted) = (Counter::default(), Counter::default());
        let submit = || loop {
            match pool.execute(runs.task()).map_err(|rejected| rejected.reason()) {
                Ok(()) => _ = accepted.bump(),
                Err(Reason::Shutdown) => return,
                Err(_) => thread::yield_now(),
            }
        };
        thread::scope(|threads| {
            threads.spawn(submit);
            threads.spawn(submit);
            while accepted.get() < 10 {
                thread::yield_now();
            }
            pool.close();
        });
        assert_eq!(runs.get(), accepted.get());
    }
}
