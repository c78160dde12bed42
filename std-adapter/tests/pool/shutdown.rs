//! Shutdown, termination and drop.

use std::cell::Cell;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use corepool_std::{Queue, Reason, executors, is_cancelled};

use crate::support::{Counter, DropCounter, Gate, LONG, eventually, watchdog};
use crate::{bounded_queues, occupied, sized};

#[test]
fn shutdown_finishes_the_queue_and_raises_no_flag() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let queued = pool.submit(is_cancelled).unwrap();
    pool.shutdown();
    assert!(pool.is_shutdown() && !pool.is_terminated() && !pool.await_termination(Duration::ZERO));
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| assert!(pool.await_termination(Duration::MAX)));
        }
        gate.open();
    });
    assert!(!queued.join().unwrap());
    assert_eq!((pool.stats().threads, pool.stats().completed), (0, 2));
}

#[test]
fn a_pool_without_workers_terminates_inside_shutdown() {
    let calls = Counter::default();
    let pool = sized(2, 2, Queue::Linked).on_terminated(calls.task()).build().unwrap();
    assert!(!pool.await_termination(Duration::ZERO));
    pool.shutdown();
    assert!(pool.is_terminated());
    assert!(pool.shutdown_now().is_empty());
    drop(pool);
    assert_eq!(calls.get(), 1);
}

#[test]
fn shutdown_now_returns_the_unstarted_jobs_in_order() {
    let _watchdog = watchdog();
    for queue in bounded_queues(4).into_iter().chain([Queue::Linked]) {
        let (pool, gate) = occupied(sized(1, 1, queue));
        let [first, cancelled, last] = [1, 2, 3].map(|value| pool.submit(move || value).unwrap());
        cancelled.cancel();
        pool.shutdown();
        let mut jobs = pool.shutdown_now();
        assert_eq!(jobs.len(), 2);
        assert!(!first.is_finished() && !pool.is_terminated());
        jobs.remove(0).run();
        drop(jobs);
        assert_eq!(first.join().unwrap(), 1);
        assert!(last.join().unwrap_err().is_cancelled());
        gate.open();
        assert!(pool.await_termination(LONG));
    }
}

#[test]
fn drop_returns_only_when_the_threads_are_gone() {
    thread_local!(static LAST_WORDS: Cell<Option<DropCounter>> = const { Cell::new(None) });

    let _watchdog = watchdog();
    for keep_alive in [Duration::from_nanos(1), LONG] {
        let (started, gone, runs) = (Counter::default(), Counter::default(), Counter::default());
        let (starting, going) = (started.clone(), gone.clone());
        let on_start = move || {
            starting.bump();
            LAST_WORDS.set(Some(going.on_drop()));
        };
        let builder = sized(4, 4, Queue::Linked).core_timeout(true).keep_alive(keep_alive);
        let pool = builder.on_thread_start(on_start).build().unwrap();
        (0..300).for_each(|_| pool.execute(runs.task()).unwrap());
        drop(pool);
        assert_eq!((runs.get(), gone.get()), (300, started.get()));
    }
}

#[test]
fn a_worker_does_not_wait_for_its_own_pool() {
    let _watchdog = watchdog();
    let terminated = Counter::default();
    let pool =
        Arc::new(sized(2, 2, Queue::Linked).on_terminated(terminated.task()).build().unwrap());
    let (give, receive) = mpsc::channel::<Arc<corepool_std::ThreadPoolExecutor>>();
    let handle = pool.submit(move || {
        let pool = receive.recv().unwrap();
        pool.await_termination(Duration::MAX) || pool.await_idle(Duration::MAX)
    });
    give.send(pool).unwrap();
    assert!(!handle.unwrap().join().unwrap());
    eventually(|| terminated.get() == 1);
}

#[test]
fn a_handle_does_not_keep_the_pool_running() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let handle = pool.handle();
    assert_eq!(handle.submit(|| 1).unwrap().join().unwrap(), 1);
    drop(pool);
    assert_eq!(handle.execute(|| ()).unwrap_err().reason(), Reason::Shutdown);
}

#[test]
fn detach_lets_go_of_a_pool_whose_task_is_stuck() {
    let _watchdog = watchdog();
    let (pool, gate): (_, Gate) = occupied(sized(1, 1, Queue::Linked));
    let queued = pool.submit(|| 1).unwrap();
    pool.detach();
    gate.open();
    assert_eq!(queued.join().unwrap(), 1);
}

#[test]
fn a_thread_that_has_left_the_pool_may_drop_it() {
    let _watchdog = watchdog();
    let (give, given) = mpsc::channel::<corepool_std::ThreadPoolExecutor>();
    let (given, dropped) = (Arc::new(std::sync::Mutex::new(given)), Gate::default());
    let gate = dropped.clone();
    // Like a thread-local that holds the last reference, while the other thread waits for this one.
    let builder = sized(2, 2, Queue::Linked).thread_factory(move |worker| {
        let (given, gate) = (Arc::clone(&given), gate.clone());
        worker.builder().spawn(move || {
            worker.run();
            drop(given.lock().unwrap().recv());
            gate.pass();
        })
    });
    let pool = builder.build().unwrap();
    pool.prestart();
    pool.shutdown();
    give.send(pool).unwrap();
    dropped.await_arrivals(1);
    dropped.open();
}
