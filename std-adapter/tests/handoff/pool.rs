//! Pools whose tasks go straight to a thread.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use corepool_std::{Queue, Reason, Rejection, ThreadPoolExecutor, executors};

use crate::support::{Counter, Gate, LONG, eventually, watchdog};

fn pools(max_threads: usize, rejection: &Rejection) -> [ThreadPoolExecutor; 2] {
    [Queue::Synchronous, Queue::SynchronousFair].map(|queue| {
        let builder = ThreadPoolExecutor::builder().core_threads(0).max_threads(max_threads);
        builder.queue(queue).rejection(rejection.clone()).build().unwrap()
    })
}

#[test]
fn a_cached_pool_runs_tasks_that_all_wait_for_each_other() {
    let _watchdog = watchdog();
    let pool = executors::cached().unwrap();
    let everyone = Arc::new(Barrier::new(100));
    let meet = |_| {
        let everyone = Arc::clone(&everyone);
        pool.submit(move || everyone.wait().is_leader()).unwrap()
    };
    let handles: Vec<_> = (0..100).map(meet).collect();
    assert_eq!(
        handles.into_iter().filter_map(|task| task.join().unwrap().then_some(())).count(),
        1
    );
    assert_eq!((pool.stats().threads, pool.stats().queued), (100, 0));
}

#[test]
fn idle_threads_leave_and_the_pool_starts_again() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::cached().unwrap(), Gate::default());
    assert_eq!(pool.settings().keep_alive, Duration::from_secs(60));
    (0..8).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.open();
    pool.set_keep_alive(Duration::from_millis(1)).unwrap();
    eventually(|| pool.stats().threads == 0);
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn a_pool_at_its_maximum_rejects_until_a_thread_is_idle() {
    let _watchdog = watchdog();
    for pool in pools(2, &Rejection::Abort) {
        let (gate, runs) = (Gate::default(), Counter::default());
        (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!(pool.execute(runs.task()).unwrap_err().reason(), Reason::Saturated);
        gate.open();
        pool.execute_timeout(runs.task(), LONG).unwrap();
        assert!(pool.await_idle(LONG));
        assert_eq!((runs.get(), pool.stats().largest_threads), (1, 2));
    }
}

#[test]
fn blocked_submitters_all_get_their_turn() {
    let _watchdog = watchdog();
    for pool in pools(2, &Rejection::Block) {
        let runs = Counter::default();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..500).for_each(|_| pool.execute(runs.task()).unwrap()));
            }
        });
        drop(pool);
        assert_eq!(runs.get(), 2000);
    }
}

#[test]
fn with_nothing_to_evict_the_new_task_is_discarded() {
    let _watchdog = watchdog();
    for pool in pools(1, &Rejection::DiscardOldest) {
        let gate = Gate::default();
        pool.execute(gate.task()).unwrap();
        assert!(pool.submit(|| ()).unwrap().join().unwrap_err().is_discarded());
        gate.open();
    }
}

#[test]
fn resize_and_shutdown_reach_idle_threads() {
    let _watchdog = watchdog();
    for pool in pools(4, &Rejection::Abort) {
        let gate = Gate::default();
        (0..4).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.open();
        assert!(pool.await_idle(LONG));
        pool.resize(1, 2).unwrap();
        eventually(|| pool.stats().threads == 2);
        assert!(pool.shutdown_now().is_empty());
        assert!(pool.await_termination(LONG));
    }
}
