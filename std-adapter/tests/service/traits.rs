//! `Executor` and `ExecutorService`.

use std::sync::{Arc, Mutex};

use corepool_std::{
    Executor, ExecutorExt, Job, PoolHandle, Queue, Reason, Rejected, Rejection, executors,
};

use crate::pools::{counting_panics, every_kind, held};
use crate::support::{Counter, LONG, watchdog};

/// Runs each job on its submitter.
pub struct Direct;

impl Executor for Direct {
    fn execute_job(&self, job: Job) -> Result<(), Rejected> {
        job.run();
        Ok(())
    }
}

#[derive(Default)]
struct JobList(Mutex<Vec<Job>>);

impl Executor for JobList {
    fn execute_job(&self, job: Job) -> Result<(), Rejected> {
        self.0.lock().unwrap().push(job);
        Ok(())
    }
}

#[test]
fn every_pool_lives_its_whole_life_behind_dyn() {
    let _watchdog = watchdog();
    for service in every_kind(2) {
        let runs = Counter::default();
        service.execute(runs.task()).unwrap();
        let executor: &dyn Executor = &*service;
        assert_eq!(executor.submit(|| 42).unwrap().join().unwrap(), 42);
        assert!(!service.is_shutdown());
        service.shutdown();
        assert_eq!(service.submit(|| 0).unwrap_err().reason(), Reason::Shutdown);
        assert!(service.await_termination(LONG) && service.is_terminated());
        assert!(service.shutdown_now().is_empty());
        assert_eq!(runs.get(), 1);
    }
}

#[test]
fn an_executor_of_ones_own_decides_the_fate_of_each_handle() {
    let list = Arc::new(JobList::default());
    let executor: Arc<dyn Executor> = list.clone();
    let (dropped, run) = (executor.submit(|| 1).unwrap(), executor.submit(|| 2).unwrap());
    assert!(!run.is_finished());
    let mut jobs = list.0.lock().unwrap();
    jobs.pop().unwrap().run();
    jobs.clear();
    assert_eq!(run.join().unwrap(), 2);
    assert!(dropped.join().unwrap_err().is_cancelled());
}

#[test]
fn an_executor_of_ones_own_has_the_bulk_calls() {
    let tasks = || (1..=3).map(|n| move || n);
    assert_eq!(Direct.invoke_all(tasks()).unwrap().into_iter().flatten().sum::<i32>(), 6);
    assert_eq!(Direct.invoke_any(tasks()).unwrap(), 1);
    assert!(Direct.map(0..1000, 64, |n| n + 1).flatten().eq(1..=1000));
}

#[test]
fn the_only_worker_can_make_bulk_calls_through_a_wrapper_of_its_pool() {
    struct Wrapper(PoolHandle);

    impl Executor for Wrapper {
        fn execute_job(&self, job: Job) -> Result<(), Rejected> {
            self.0.execute_job(job)
        }
    }

    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let wrapper = Wrapper(pool.handle());
    let calls = pool.submit(move || {
        let tasks = || (1..=3).map(|n| move || n);
        let sum: i32 = wrapper.invoke_all(tasks()).unwrap().into_iter().flatten().sum();
        (sum, wrapper.invoke_any(tasks()).unwrap())
    });
    assert_eq!(calls.unwrap().join().unwrap(), (6, 1));
}

#[test]
fn a_panic_behind_dyn_still_reaches_the_pools_handler() {
    let _watchdog = watchdog();
    let (pool, panics) = counting_panics(1);
    let executor: Box<dyn Executor> = Box::new(pool.handle());
    drop(executor.submit(|| panic!("unseen")).unwrap());
    drop(pool);
    assert_eq!(panics.get(), 1);
}

/// Puts each job in a closure of its own, as an executor that carries a context would.
struct Wrapping(PoolHandle);

impl Executor for Wrapping {
    fn execute_job(&self, job: Job) -> Result<(), Rejected> {
        self.0.execute(move || job.run())
    }
}

#[test]
fn the_only_worker_can_join_a_task_that_an_executor_has_wrapped() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let wrapping = Wrapping(pool.handle());
    let outer = pool.submit(move || wrapping.submit(|| 42).unwrap().join().unwrap());
    assert_eq!(outer.unwrap().join().unwrap(), 42);
}

#[test]
fn the_unobserved_panic_of_a_wrapped_task_reaches_on_panic() {
    let _watchdog = watchdog();
    let (pool, panics) = counting_panics(1);
    let wrapping = Wrapping(pool.handle());
    wrapping.execute(|| panic!("executed")).unwrap();
    drop(wrapping.submit(|| panic!("submitted")).unwrap());
    assert!(pool.await_idle(LONG));
    assert_eq!(panics.get(), 2);
}

#[test]
fn a_wrapped_task_that_a_policy_drops_ends_as_discarded() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Synchronous, Rejection::Discard);
    assert!(Wrapping(pool.handle()).submit(|| ()).unwrap().join().unwrap_err().is_discarded());
    gate.open();
}

#[test]
fn an_executor_that_also_submits_to_a_second_pool_keeps_nested_waits() {
    struct Audited<E>(E, PoolHandle);

    impl<E: Executor> Executor for Audited<E> {
        fn execute_job(&self, job: Job) -> Result<(), Rejected> {
            self.1.execute(|| {})?;
            self.0.execute_job(job)?;
            self.1.execute(|| {})
        }
    }

    let _watchdog = watchdog();
    let (pool, audit) = (executors::single().unwrap(), executors::single().unwrap());
    let direct = Audited(pool.handle(), audit.handle());
    let wrapped = Audited(Wrapping(pool.handle()), audit.handle());
    let sum = move || {
        direct.submit(|| 1).unwrap().join().unwrap() + wrapped.submit(|| 2).unwrap().join().unwrap()
    };
    assert_eq!(pool.submit(sum).unwrap().join().unwrap(), 3);
}
