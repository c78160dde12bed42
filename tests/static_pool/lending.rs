//! Cores that lend themselves.

use std::thread;
use std::time::Duration;

use corepool::platform::{Bare, NoSpawner};
use corepool::pool::{LendError, StaticConfig, StaticPool};

use crate::port::{FakeClock, Host, Threads};
use crate::support::{Counter, Gate, eventually, watchdog};

#[test]
fn tasks_queued_earlier_run_on_all_lent_cores_at_once() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, NoSpawner, 3, 4> = StaticPool::new(NoSpawner);
    let gate = Gate::default();
    (0..3).for_each(|_| POOL.execute(gate.task()).unwrap());
    let cores = [(); 3].map(|()| thread::spawn(|| POOL.lend()));
    gate.await_arrivals(3);
    assert_eq!(POOL.lend(), Err(LendError), "every worker slot is taken");
    gate.open();
    POOL.close();
    cores.into_iter().for_each(|core| core.join().unwrap().unwrap());
    assert_eq!(POOL.stats().completed, 3);
}

#[test]
fn a_core_may_finish_the_queue_after_shutdown_but_not_come_later() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, NoSpawner, 1, 4> = StaticPool::new(NoSpawner);
    let runs = Counter::default();
    POOL.execute(runs.task()).unwrap();
    POOL.shutdown();
    assert_eq!(POOL.lend(), Ok(()));
    assert!(POOL.is_terminated() && runs.get() == 1);
    assert_eq!(POOL.lend(), Err(LendError));
}

#[test]
fn a_lent_core_outstays_a_spawned_worker() {
    struct Impatient;

    impl StaticConfig for Impatient {
        const CORE_TIMEOUT: bool = true;
    }

    type Time = FakeClock<0>;

    let _watchdog = watchdog();
    static POOL: StaticPool<Bare<Threads, Time>, Threads, 2, 4, 16, 0, Impatient> =
        StaticPool::new(Threads);
    let core = thread::spawn(|| POOL.lend());
    eventually(|| POOL.stats().threads == 1);
    assert_eq!(POOL.prestart(), 1);
    eventually(|| Time::sleepers() == 1);
    Time::advance(Duration::from_secs(1_000));
    eventually(|| POOL.stats().threads == 1);
    assert!(!core.is_finished() && Time::sleepers() == 0);
    POOL.close();
    core.join().unwrap().unwrap();
}

#[test]
fn shutdown_now_releases_sleeping_and_busy_cores() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, NoSpawner, 2, 4> = StaticPool::new(NoSpawner);
    let gate = Gate::default();
    let cores = [(); 2].map(|()| thread::spawn(|| POOL.lend()));
    eventually(|| POOL.stats().threads == 2);
    POOL.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    POOL.shutdown_now(|_| unreachable!("nothing is queued"));
    eventually(|| POOL.stats().threads == 1);
    assert!(!POOL.is_terminated());
    gate.open();
    cores.into_iter().for_each(|core| core.join().unwrap().unwrap());
    assert!(POOL.is_terminated());
}
