//! `Rejection::Block` from the pool's own threads, and the room that a cancelled task leaves.

use std::sync::{Arc, Mutex};
use std::thread;

use corepool_std::{ExecutorExt, PoolHandle, Queue, Rejection, ThreadPoolExecutor};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{bounded_queues, occupied, sized};

/// A pool that blocks, for each number of threads and each queue that can be full.
fn blocking_pools() -> impl Iterator<Item = ThreadPoolExecutor> {
    [1, 2].into_iter().flat_map(|threads| {
        let others = [Queue::PriorityBounded(2), Queue::Synchronous, Queue::SynchronousFair];
        let pool = move |queue| sized(threads, threads, queue).rejection(Rejection::Block).build();
        bounded_queues(2).into_iter().chain(others).map(move |queue| pool(queue).unwrap())
    })
}

#[test]
fn a_tree_walk_visits_every_node() {
    fn visit(depth: u32, visited: Counter) {
        visited.bump();
        for _ in 0..if depth > 0 { 4 } else { 0 } {
            let visited = visited.clone();
            PoolHandle::current().unwrap().execute(move || visit(depth - 1, visited)).unwrap();
        }
    }

    let _watchdog = watchdog();
    for pool in blocking_pools() {
        let visited = Counter::default();
        let count = visited.clone();
        pool.execute(move || visit(4, count)).unwrap();
        assert!(pool.await_idle(LONG));
        assert_eq!(visited.get(), 341, "{pool:?}");
    }
}

#[test]
fn a_task_that_resubmits_itself_needs_few_threads() {
    fn again(left: u32, runs: Counter) {
        runs.bump();
        if left > 0 {
            PoolHandle::current().unwrap().execute(move || again(left - 1, runs)).unwrap();
        }
    }

    let _watchdog = watchdog();
    for pool in blocking_pools() {
        let runs = Counter::default();
        let count = runs.clone();
        pool.execute(move || again(999, count)).unwrap();
        assert!(pool.await_idle(LONG));
        assert_eq!(runs.get(), 1000);
        assert!(pool.stats().spare_threads < 64, "{:?}", pool.stats());
    }
}

#[test]
fn a_nested_invoke_all_is_never_refused() {
    let _watchdog = watchdog();
    let inner = || {
        let results = PoolHandle::current().unwrap().invoke_all((0..20).map(|n| move || n));
        results.unwrap().into_iter().map(Result::unwrap).sum::<u32>()
    };
    for pool in blocking_pools() {
        let sums = pool.invoke_all([inner; 6]).unwrap();
        assert!(sums.into_iter().all(|sum| sum.unwrap() == 190));
    }
}

#[test]
fn the_only_worker_keeps_the_order_of_what_it_submits_to_its_full_queue() {
    let _watchdog = watchdog();
    for queue in bounded_queues(3) {
        let pool = sized(1, 1, queue).rejection(Rejection::Block).build().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let (own, written) = (pool.handle(), Arc::clone(&log));
        let submit_all = move || {
            for number in 0..100 {
                let log = Arc::clone(&written);
                own.execute(move || log.lock().unwrap().push(number)).unwrap();
            }
        };
        pool.execute(submit_all).unwrap();
        assert!(pool.await_idle(LONG));
        assert!(log.lock().unwrap().iter().copied().eq(0..100));
    }
}

#[test]
fn cancelling_lets_a_waiting_submitter_in() {
    let _watchdog = watchdog();
    for capacity in [1, 500] {
        for queue in bounded_queues(capacity).into_iter().chain([Queue::PriorityBounded(capacity)])
        {
            let (pool, gate) = occupied(sized(1, 1, queue).rejection(Rejection::Block));
            let queued: Vec<_> = (0..capacity).map(|_| pool.submit(|| ()).unwrap()).collect();
            let runs = Counter::default();
            thread::scope(|threads| {
                let submitter = threads.spawn(|| pool.execute(runs.task()).unwrap());
                assert!(queued[capacity / 2].cancel());
                submitter.join().unwrap();
            });
            assert!(pool.try_execute(|| unreachable!()).is_err(), "one place was freed, not two");
            gate.open();
            assert!(pool.await_idle(LONG));
            assert_eq!(runs.get(), 1);
        }
    }
}

#[test]
fn tasks_that_take_the_places_of_cancelled_ones_keep_their_order() {
    let _watchdog = watchdog();
    for queue in bounded_queues(1000) {
        let (pool, gate) = occupied(sized(1, 1, queue));
        let log = Arc::new(Mutex::new(Vec::new()));
        let submit = |number| {
            let log = Arc::clone(&log);
            pool.submit(move || log.lock().unwrap().push(number)).unwrap()
        };
        let queued: Vec<_> = (0..1000).map(submit).collect();
        for (replaced, task) in queued.iter().step_by(2).enumerate() {
            assert!(task.cancel());
            submit(1000 + replaced);
        }
        assert!(pool.try_execute(|| unreachable!()).is_err());
        gate.open();
        assert!(pool.await_idle(LONG));
        assert!(log.lock().unwrap().iter().copied().eq((1..1000).step_by(2).chain(1000..1500)));
    }
}

#[test]
fn an_urgent_task_in_the_place_of_a_cancelled_one_runs_first() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::PriorityBounded(1000)));
    let runs = Counter::default();
    let queued: Vec<_> = (0..1000).map(|_| pool.submit(runs.task()).unwrap()).collect();
    assert!(queued[999].cancel());
    let urgent = pool.submit_with_priority(-1, move || runs.get()).unwrap();
    gate.open();
    assert_eq!(urgent.join().unwrap(), 0);
}

#[test]
fn a_resize_gives_a_place_to_a_submitter_that_has_lent_its_own() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, Queue::Synchronous).rejection(Rejection::Block).build().unwrap();
    let (own, gate) = (pool.handle(), Gate::default());
    let opener = gate.clone();
    let submitter = pool.submit(move || (own.execute(opener.task()).unwrap(), opener.open()).1);
    gate.await_arrivals(1);
    pool.resize(2, 2).unwrap();
    submitter.unwrap().join().unwrap();
}
