//! The submitter for interrupts. The firmware under `examples/` tries it in real ones.

use std::time::Duration;

use corepool::platform::{Bare, NoSpawner, SpinParker};
use corepool::pool::{InterruptSubmitter, Reason, StaticConfig, StaticPool, StaticRejection};

use crate::port::{Failing, FakeClock, Host, Threads};
use crate::support::{Counter, Gate, eventually, watchdog};

struct Eager;

impl StaticConfig for Eager {
    const CORE_THREADS: Option<usize> = Some(0);
    const REJECTION: StaticRejection = StaticRejection::CallerRuns;
}

#[test]
fn it_neither_grows_the_pool_nor_applies_the_policy() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Threads, 3, 1, 16, 0, Eager> = StaticPool::new(Threads);
    let submitter = POOL.interrupt_submitter().unwrap();
    let (gate, runs) = (Gate::default(), Counter::default());
    submitter.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    submitter.execute(runs.task()).unwrap();
    let rejected = submitter.execute(runs.task()).unwrap_err();
    assert_eq!((rejected.reason(), runs.get(), POOL.stats().threads), (Reason::Saturated, 0, 1));

    POOL.shutdown();
    assert_eq!(submitter.execute_job(rejected.into_job()).unwrap_err().reason(), Reason::Shutdown);
    assert_eq!(POOL.interrupt_submitter().unwrap_err(), Reason::Shutdown);
    gate.open();
    POOL.close();
    assert_eq!(runs.get(), 1);
}

#[test]
fn it_keeps_a_worker_that_would_have_timed_out() {
    type Time = FakeClock<2>;

    let _watchdog = watchdog();
    static POOL: StaticPool<Bare<Threads, Time>, Threads, 1, 2, 16, 1, Eager> =
        StaticPool::new(Threads);
    POOL.execute(|| ()).unwrap();
    eventually(|| Time::sleepers() == 1);
    let submitter = POOL.interrupt_submitter().unwrap();
    Time::advance(Duration::from_secs(1_000));
    eventually(|| Time::sleepers() == 0);
    assert_eq!(submitter.submit(|| 42).unwrap().join().unwrap(), 42);
    assert_eq!(POOL.stats().threads, 1);
    POOL.close();
}

#[test]
fn there_is_none_until_a_worker_has_started() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Failing<0b1>, 2, 2> = StaticPool::new(Failing::new());
    assert_eq!(POOL.interrupt_submitter().unwrap_err(), Reason::NoThread);
    assert!(POOL.interrupt_submitter().is_ok() && POOL.interrupt_submitter().is_ok());
    assert_eq!(POOL.stats().threads, 1);
    POOL.close();
}

#[test]
fn without_strict_priorities_it_finishes_while_another_thread_holds_the_critical_section() {
    type Pool = StaticPool<Bare<SpinParker>, NoSpawner, 1, 2, 16, 1>;

    let _watchdog = watchdog();
    static POOL: Pool = StaticPool::new(NoSpawner);
    static SUBMITTER: InterruptSubmitter<Pool> = InterruptSubmitter::new(&POOL);
    let submit = || SUBMITTER.submit(|| 42).unwrap();
    let handle = critical_section::with(|_| std::thread::spawn(submit).join().unwrap());
    assert!(POOL.run_one());
    assert_eq!(handle.join().unwrap(), 42);
}

#[test]
fn a_constant_one_refuses_until_a_worker_is_sure_to_stay() {
    type Pool = StaticPool<Host, Threads, 1, 2, 16, 0, Eager>;

    let _watchdog = watchdog();
    static POOL: Pool = StaticPool::new(Threads);
    static SUBMITTER: InterruptSubmitter<Pool> = InterruptSubmitter::new(&POOL);
    let runs = Counter::default();
    assert_eq!(SUBMITTER.execute(runs.task()).unwrap_err().reason(), Reason::NoThread);
    // This starts a worker beyond the core, which could time out.
    POOL.execute(|| ()).unwrap();
    assert_eq!(SUBMITTER.execute(runs.task()).unwrap_err().reason(), Reason::NoThread);
    POOL.interrupt_submitter().unwrap();
    SUBMITTER.execute(runs.task()).unwrap();
    POOL.close();
    assert_eq!(runs.get(), 1);
}
