//! The completion service.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use corepool_std::{
    CompletionService, Executor, Job, Queue, Reason, Rejected, Rejection, WaitError, executors,
};

use crate::pools::{counting_panics, every_kind, held, one_thread};
use crate::support::{Counter, Gate, LONG, eventually, watchdog};

#[test]
fn results_come_in_the_order_in_which_tasks_finish() {
    let _watchdog = watchdog();
    for pool in every_kind(3) {
        let service = CompletionService::new(&pool);
        let gates = [(); 3].map(|()| Gate::default());
        let tickets = gates.each_ref().map(|gate| service.submit(gate.task()).unwrap());
        assert!(service.poll().is_none());
        assert_eq!(service.poll_timeout(Duration::ZERO).unwrap_err(), WaitError::TimedOut);
        for index in [2, 0, 1] {
            gates[index].open();
            assert_eq!(service.take().unwrap().id, tickets[index].id());
        }
        assert!(service.take().is_none() && service.poll_timeout(LONG).unwrap().is_none());
    }
}

#[test]
fn a_task_that_will_never_run_is_delivered_at_once() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(2), Rejection::Discard);
    let service = pool.completion_service();
    let [cancelled, drained, discarded] = [(); 3].map(|()| service.submit(|| ()).unwrap());
    let next = |id| service.poll().filter(|next| next.id == id).unwrap().result.unwrap_err();
    assert!(next(discarded.id()).is_discarded());
    assert!(cancelled.cancel());
    assert!(next(cancelled.id()).is_cancelled());
    drop(pool.shutdown_now());
    assert!(next(drained.id()).is_cancelled());
    gate.open();
}

#[test]
fn a_refused_task_is_not_outstanding_even_if_it_is_run() {
    let pool = executors::single().unwrap();
    pool.shutdown();
    let (service, runs) = (pool.completion_service(), Counter::default());
    service.submit(runs.task()).unwrap_err().into_job().run();
    assert_eq!((runs.get(), service.outstanding()), (1, 0));
    assert!(service.take().is_none());
}

#[test]
fn several_takers_share_the_results_and_all_end() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let service = pool.completion_service();
    (0..2000).for_each(|n| drop(service.submit(move || n).unwrap()));
    let mut seen: Vec<u64> = thread::scope(|s| {
        let take_all = || service.iter().map(|next| next.result.unwrap()).collect::<Vec<_>>();
        let takers = [(); 4].map(|()| s.spawn(take_all));
        gate.open();
        takers.into_iter().flat_map(|taker| taker.join().unwrap()).collect()
    });
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..2000));
}

#[test]
fn dropping_the_service_lets_tasks_run_and_reports_their_panics() {
    let _watchdog = watchdog();
    let ((pool, panics), drops) = (counting_panics(1), Counter::default());
    let (service, result) = (pool.completion_service(), drops.on_drop());
    service.submit(move || result).unwrap();
    service.submit(|| panic!("unseen")).unwrap();
    drop(service);
    drop(pool);
    assert_eq!((drops.get(), panics.get()), (1, 1));
}

#[test]
fn a_task_that_was_refused_while_a_taker_waited_is_not_delivered() {
    struct RefusesLate(Gate);

    impl Executor for RefusesLate {
        fn execute_job(&self, job: Job) -> Result<(), Rejected> {
            self.0.pass();
            Err(Rejected::new(job, Reason::Saturated))
        }
    }

    let _watchdog = watchdog();
    let executor = RefusesLate(Gate::default());
    let service = CompletionService::new(&executor);
    thread::scope(|s| {
        s.spawn(|| service.submit(|| ()).unwrap_err().into_job().run());
        executor.0.await_arrivals(1);
        let taker = s.spawn(|| service.take().is_none());
        executor.0.open();
        assert!(taker.join().unwrap());
    });
}

#[test]
fn a_worker_finds_a_thread_for_tasks_that_another_pools_worker_has_passed_over() {
    let _watchdog = watchdog();
    let (pool, other) = (executors::single().unwrap(), executors::single().unwrap());
    let service = Arc::new(CompletionService::new(pool.handle()));
    let (gate, own, foreign) = (Gate::default(), Arc::clone(&service), Arc::clone(&service));
    let pass = gate.task();
    let own = pool.submit(move || (pass(), own.take().is_some()).1).unwrap();
    (0..2).for_each(|_| drop(service.submit(|| ()).unwrap()));
    let foreign = other.submit(move || foreign.take().is_some()).unwrap();
    assert!(!foreign.wait_timeout(Duration::from_millis(20)));
    gate.open();
    assert!(own.join().unwrap() && foreign.join().unwrap());
}

#[test]
fn a_worker_does_not_wait_for_a_task_whose_submitter_waits_for_that_worker() {
    let _watchdog = watchdog();
    let pool = one_thread(Queue::Synchronous, Rejection::Block).build().unwrap();
    let service = Arc::new(CompletionService::new(pool.handle()));
    let shared = Arc::clone(&service);
    let taker = pool.submit(move || {
        eventually(|| shared.outstanding() == 1);
        shared.take().is_none()
    });
    service.submit(|| ()).unwrap();
    assert!(taker.unwrap().join().unwrap() && service.take().is_some());
}

#[test]
fn a_worker_that_is_asleep_in_take_finds_a_thread_for_a_new_task() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    let service = Arc::new(CompletionService::new(pool.handle()));
    service.submit(gate.task()).unwrap();
    let shared = Arc::clone(&service);
    let taker = pool.submit(move || shared.take().is_some()).unwrap();
    assert!(!taker.wait_timeout(Duration::from_millis(20)));
    service.submit(move || gate.open()).unwrap();
    assert!(taker.join().unwrap());
}
