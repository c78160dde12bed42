//! A pool with no workers.

use std::sync::mpsc;

use corepool::platform::{Bare, NoSpawner, SpinParker};
use corepool::pool::{Reason, StaticPool};

use crate::support::{Counter, watchdog};

type Pool = StaticPool<Bare<SpinParker>, NoSpawner, 0, 3, 24, 2>;

#[test]
fn tasks_wait_for_the_loop_and_run_one_at_a_time_in_order() {
    static POOL: Pool = StaticPool::new(NoSpawner);
    let (sender, ran) = mpsc::channel();
    for number in 0..3 {
        let sender = sender.clone();
        POOL.execute(move || sender.send(number).unwrap()).unwrap();
    }
    for number in 0..3 {
        assert_eq!(ran.try_recv().ok(), None);
        assert!(POOL.run_one());
        assert_eq!(ran.try_recv(), Ok(number));
    }
    assert!(!POOL.run_one());
    let stats = POOL.stats();
    assert_eq!((stats.threads, stats.queued, stats.completed), (0, 0, 3));
}

#[test]
fn capacity_is_exact_and_a_refused_job_can_be_offered_again() {
    static POOL: Pool = StaticPool::new(NoSpawner);
    let runs = Counter::default();
    (0..3).for_each(|_| POOL.execute(runs.task()).unwrap());
    let rejected = POOL.execute(runs.task()).unwrap_err();
    assert_eq!(rejected.reason(), Reason::Saturated);
    assert!(POOL.run_one());
    POOL.execute_job(rejected.into_job()).unwrap();
    while POOL.run_one() {}
    assert_eq!((runs.get(), POOL.stats().rejected), (4, 1));
}

#[test]
fn a_task_can_submit_to_its_own_pool_and_drive_it() {
    static POOL: Pool = StaticPool::new(NoSpawner);
    let runs = Counter::default();
    let inner = runs.task();
    POOL.execute(|| assert!(POOL.execute(inner).is_ok() && POOL.run_one())).unwrap();
    assert!(POOL.run_one());
    assert_eq!((runs.get(), POOL.stats().completed), (1, 2));
}

#[test]
fn joining_an_unstarted_task_runs_it_and_no_other() {
    let _watchdog = watchdog();
    static POOL: Pool = StaticPool::new(NoSpawner);
    let (others, joined) = (Counter::default(), Counter::default());
    POOL.execute(others.task()).unwrap();
    POOL.submit(joined.task()).unwrap().join().unwrap();
    assert_eq!((others.get(), joined.get()), (0, 1));
    while POOL.run_one() {}
    assert_eq!((others.get(), joined.get()), (1, 1));
}

#[test]
fn the_loop_finishes_the_queue_after_shutdown_and_then_the_pool_terminates() {
    static POOL: Pool = StaticPool::new(NoSpawner);
    let runs = Counter::default();
    POOL.execute(runs.task()).unwrap();
    POOL.shutdown();
    assert_eq!(POOL.execute(runs.task()).unwrap_err().reason(), Reason::Shutdown);
    assert!(POOL.is_shutdown() && !POOL.is_terminated());
    assert!(POOL.run_one());
    assert!(POOL.is_terminated());
    assert_eq!(runs.get(), 1);
}

#[test]
fn close_finishes_the_queue_on_the_caller() {
    let _watchdog = watchdog();
    static POOL: Pool = StaticPool::new(NoSpawner);
    let runs = Counter::default();
    (0..3).for_each(|_| POOL.execute(runs.task()).unwrap());
    POOL.close();
    assert!(POOL.is_terminated());
    assert_eq!(runs.get(), 3);
}

#[test]
fn shutdown_now_hands_back_jobs_to_run_or_to_drop() {
    static POOL: Pool = StaticPool::new(NoSpawner);
    let [kept, dropped] = [1, 2].map(|number| POOL.submit(move || number).unwrap());
    let mut jobs = Vec::new();
    POOL.shutdown_now(|job| jobs.push(job));
    assert!(POOL.is_terminated() && !POOL.run_one());
    assert_eq!((jobs.len(), POOL.stats().removed), (2, 2));
    jobs.remove(0).run();
    drop(jobs);
    assert_eq!(kept.join().unwrap(), 1);
    assert!(dropped.join().unwrap_err().is_cancelled());
}
