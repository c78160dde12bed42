//! Tasks that wait for other tasks of their own pool.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use corepool_std::{
    ExecutorExt, ForkJoinPool, PoolHandle, Queue, Rejection, TaskHandle, ThreadPoolExecutor,
    executors, sleep,
};

use crate::spawning::failing;
use crate::support::{Counter, Gate, LONG, eventually, watchdog};
use crate::{occupied, sized};

fn own_pool() -> PoolHandle {
    PoolHandle::current().unwrap()
}

fn thread_id() -> ThreadId {
    thread::current().id()
}

/// Joins a subtask that joins a subtask, `depth` deep. Returns each level's thread.
fn nest(depth: usize) -> Vec<ThreadId> {
    let inner = (depth > 0).then(|| own_pool().submit(move || nest(depth - 1)).unwrap());
    let mut threads = inner.map_or_else(Vec::new, |inner| inner.join().unwrap());
    threads.push(thread_id());
    threads
}

/// Submits tasks that each join the one before, and joins the last.
fn chain(links: u32) -> u32 {
    let link =
        |before: TaskHandle<u32>, _| own_pool().submit(move || before.join().unwrap() + 1).unwrap();
    (0..links).fold(own_pool().submit(|| 0).unwrap(), link).join().unwrap()
}

fn distinct(threads: impl IntoIterator<Item = ThreadId>) -> usize {
    threads.into_iter().collect::<HashSet<_>>().len()
}

#[test]
fn a_closure_of_a_join_lends_the_place_of_its_task() {
    let _watchdog = watchdog();
    let forks = Arc::new(ForkJoinPool::new(2).unwrap());
    for on_caller in [true, false] {
        let (pool, forks) = (executors::fixed(1).unwrap(), Arc::clone(&forks));
        let task = move || {
            let (pool, order) = (own_pool(), Arc::new(Mutex::new(Vec::new())));
            let (running, both) = (Arc::new(Mutex::new(())), std::sync::Barrier::new(2));
            let subtask = |number: u32| {
                let (order, running) = (Arc::clone(&order), Arc::clone(&running));
                move || {
                    let _running = running.try_lock().expect("the place is lent twice");
                    thread::yield_now();
                    order.lock().unwrap().push(number);
                }
            };
            let half = |first| {
                both.wait();
                pool.execute(subtask(first)).unwrap();
                pool.submit(subtask(first + 1)).unwrap().join().unwrap();
                pool.invoke_all([subtask(first + 2)]).unwrap();
            };
            pool.execute(subtask(0)).unwrap();
            match on_caller {
                true => forks.invoke_here(|cx| cx.join(|_| half(10), |_| half(20))),
                false => forks.invoke(|cx| cx.join(|_| half(10), |_| half(20))),
            };
            order.lock().unwrap().clone()
        };
        let mut order = pool.submit(task).unwrap().join().unwrap();
        assert_eq!(order[0], 0);
        order.sort_by_key(|number| number / 10);
        assert_eq!(order, [0, 10, 11, 12, 20, 21, 22]);
    }
}

#[test]
fn broadcasts_and_lent_places_do_not_wait_for_each_other() {
    let _watchdog = watchdog();
    let (pool, forks) = (executors::fixed(1).unwrap(), Arc::new(ForkJoinPool::new(2).unwrap()));
    let task = move || {
        let pool = own_pool();
        let lend = |index| pool.submit(move || index).unwrap().join().unwrap();
        let inner = Arc::clone(&forks);
        let broadcast = move || inner.broadcast(|index| index);
        (forks.broadcast(lend), forks.invoke(|_| pool.submit(broadcast).unwrap().join().unwrap()))
    };
    assert_eq!(pool.submit(task).unwrap().join().unwrap(), (vec![0, 1], vec![0, 1]));
}

#[test]
fn a_part_of_a_keyed_task_does_not_wait_for_room_behind_that_task() {
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().core_threads(1).max_threads(1);
    let (pool, runs) = (builder.rejection(Rejection::Block).build().unwrap(), Counter::default());
    let keyed = Arc::new(pool.keyed::<u8>(1).unwrap());
    let (inner, count) = (Arc::clone(&keyed), runs.clone());
    let submit_two = move || (0..2).for_each(|_| inner.execute(0, count.task()).unwrap());
    keyed.execute(0, move || ForkJoinPool::new(1).unwrap().invoke_here(|_| submit_two())).unwrap();
    eventually(|| runs.get() == 2);
}

#[test]
fn a_subtask_never_meets_the_thread_locals_of_its_waiter() {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let _watchdog = watchdog();
    let touch = || BUFFER.with_borrow_mut(|buffer| buffer.len());
    type Wait = fn(&PoolHandle, fn() -> usize);
    let waits: [Wait; 6] = [
        |pool, task| assert_eq!(pool.submit(task).unwrap().join().unwrap(), 0),
        |pool, task| assert!(pool.invoke_all([task; 3]).unwrap().iter().all(Result::is_ok)),
        |pool, task| assert_eq!(pool.invoke_any([task; 3]).unwrap(), 0),
        |pool, task| assert_eq!(pool.map(0..9, 4, move |_| task()).flatten().count(), 9),
        |pool, task| pool.scope(|scope| assert_eq!(scope.submit(task).unwrap().join().unwrap(), 0)),
        |pool, task| {
            let service = pool.completion_service();
            service.submit(task).unwrap();
            assert_eq!(service.take().unwrap().result.unwrap(), 0);
        },
    ];
    for threads in [1, 2, 4] {
        let (pool, scheduler) =
            (executors::fixed(threads).unwrap(), executors::scheduled(threads).unwrap());
        for wait in waits {
            let waiter = move || BUFFER.with_borrow_mut(|_| wait(&own_pool(), touch));
            pool.submit(waiter).unwrap().join().unwrap();
            scheduler.submit(waiter).unwrap().join().unwrap();
        }
    }
}

#[test]
fn each_task_runs_inside_the_hooks_once_and_is_counted_once() {
    thread_local!(static INSIDE: RefCell<bool> = const { RefCell::new(false) });
    let _watchdog = watchdog();
    let (before, after) = (Counter::default(), Counter::default());
    let (count_before, count_after) = (before.task(), after.task());
    let pool = sized(1, 1, Queue::Linked)
        .before_task(move || (assert!(!INSIDE.replace(true)), count_before()).1)
        .after_task(move |_| (assert!(INSIDE.replace(false)), count_after()).1)
        .build()
        .unwrap();
    assert_eq!(distinct(pool.submit(|| nest(4)).unwrap().join().unwrap()), 5);
    assert!(pool.await_idle(LONG));
    assert_eq!((before.get(), after.get(), pool.stats().completed), (5, 5, 5));
}

#[test]
fn max_threads_bounds_the_tasks_that_run_at_once() {
    fn tree(depth: u32, running: Arc<AtomicUsize>, limit: usize) -> u64 {
        let work = || {
            assert!(running.fetch_add(1, SeqCst) < limit, "too many tasks run");
            thread::yield_now();
            running.fetch_sub(1, SeqCst);
        };
        work();
        let child = |_| {
            let running = Arc::clone(&running);
            own_pool().submit(move || tree(depth - 1, running, limit)).unwrap()
        };
        let children: Vec<_> = (0..if depth > 0 { 3 } else { 0 }).map(child).collect();
        1 + children.into_iter().map(|child| (child.join().unwrap(), work()).0).sum::<u64>()
    }

    let _watchdog = watchdog();
    for limit in 1..=3 {
        let pool = executors::fixed(limit).unwrap();
        let root = pool.submit(move || tree(5, Arc::default(), limit)).unwrap();
        assert_eq!(root.join().unwrap(), 364);
        assert_eq!(pool.stats().largest_threads, limit);
    }
}

#[test]
fn a_pool_that_may_grow_starts_a_worker_and_no_spare() {
    let _watchdog = watchdog();
    let pool = sized(1, 3, Queue::Array(8)).build().unwrap();
    assert_eq!(distinct(pool.submit(|| nest(2)).unwrap().join().unwrap()), 3);
    assert_eq!((pool.stats().threads, pool.stats().spare_threads), (3, 0));
}

#[test]
fn spares_are_reused_and_then_retire() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, Queue::Linked).keep_alive(LONG).build().unwrap();
    let rounds = (0..50).flat_map(|_| pool.submit(|| nest(2)).unwrap().join().unwrap());
    assert_eq!(distinct(rounds), 3);
    assert_eq!((pool.stats().threads, pool.stats().spare_threads), (1, 2));
    pool.set_keep_alive(Duration::from_nanos(1)).unwrap();
    eventually(|| pool.stats().spare_threads == 0);
    assert_eq!(pool.stats().threads, 1);
}

#[test]
fn the_waiter_runs_the_task_only_if_no_thread_can_be_had() {
    let _watchdog = watchdog();
    let one = || sized(1, 1, Queue::Linked);
    let limited = [(one().max_spare_threads(0), 1), (one().max_spare_threads(2), 3)];
    for (builder, threads) in limited.into_iter().chain([(failing(one(), |call| call > 1), 2)]) {
        let pool = builder.build().unwrap();
        assert_eq!(distinct(pool.submit(|| nest(6)).unwrap().join().unwrap()), threads);
    }
}

#[test]
fn a_backlog_of_waiters_does_not_start_a_spare_for_each() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let backlog: Vec<_> = (0..500).map(|_| pool.submit(|| nest(1)).unwrap()).collect();
    gate.open();
    assert_eq!(distinct(backlog.into_iter().flat_map(|task| task.join().unwrap())), 2);
}

#[test]
fn on_one_thread_the_tasks_of_one_submitter_keep_their_order() {
    let _watchdog = watchdog();
    let (pool, scheduler) = (executors::single().unwrap(), executors::scheduled(1).unwrap());
    for pool in [pool.handle(), scheduler.handle()] {
        let parent = pool.submit(|| {
            let log = Arc::new(Mutex::new(Vec::new()));
            let note = |number| {
                let log = Arc::clone(&log);
                move || log.lock().unwrap().push(number)
            };
            own_pool().execute(note(0)).unwrap();
            let _kept = own_pool().submit(note(1)).unwrap();
            drop(own_pool().submit(note(2)).unwrap());
            own_pool().submit(note(3)).unwrap().join().unwrap();
            log.lock().unwrap().clone()
        });
        assert_eq!(parent.unwrap().join().unwrap(), [0, 1, 2, 3]);
    }
}

#[test]
fn a_chain_of_200_000_joins_ends_on_every_pool() {
    let links = if cfg!(miri) { 50 } else { 200_000 };
    let (one, three) = (executors::single().unwrap(), executors::fixed(3).unwrap());
    let scheduler = executors::scheduled(2).unwrap();
    for pool in [one.handle(), three.handle(), scheduler.handle()] {
        let _watchdog = watchdog();
        assert_eq!(pool.submit(move || chain(links)).unwrap().join().unwrap(), links);
    }
}

#[test]
fn a_pool_ends_while_a_task_joins_one_that_shutdown_now_handed_back() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), Gate::default());
    let pass = gate.task();
    let parent = pool.submit(move || {
        let child = own_pool().submit(|| ()).unwrap();
        pass();
        child.join().unwrap_err().is_cancelled()
    });
    gate.await_arrivals(1);
    let rest = pool.shutdown_now();
    gate.open();
    drop(pool);
    assert_eq!(rest.len(), 1);
    assert!(parent.unwrap().join().unwrap());
}

#[test]
fn a_subtask_still_gets_a_thread_after_shutdown() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), Gate::default());
    let pass = gate.task();
    let parent = pool.submit(move || {
        let child = own_pool().submit(thread_id).unwrap();
        pass();
        child.join().unwrap() != thread_id()
    });
    gate.await_arrivals(1);
    pool.shutdown();
    gate.open();
    assert!(parent.unwrap().join().unwrap());
    assert!(pool.await_termination(LONG));
    assert_eq!(pool.stats().spare_threads, 0);
}

#[test]
fn a_worker_can_join_a_task_that_another_pool_has_handed_back() {
    let _watchdog = watchdog();
    let ((old, gate), new) = (occupied(sized(1, 1, Queue::Linked)), executors::single().unwrap());
    let (task, rest) = (old.submit(|| 42).unwrap(), old.shutdown_now());
    let outer = new.submit(move || {
        rest.into_iter().for_each(|job| own_pool().execute_job(job).unwrap());
        task.join().unwrap()
    });
    assert_eq!(outer.unwrap().join().unwrap(), 42);
    gate.open();
}

#[test]
fn a_long_chain_never_starts_a_task_that_waits_for_its_waiter() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    let pass = gate.task();
    let first = pool.submit(move || (pass(), chain(40)).1).unwrap();
    let second = pool.submit(move || first.join().unwrap()).unwrap();
    let third = pool.submit(move || second.join().unwrap()).unwrap();
    gate.open();
    assert_eq!(third.join().unwrap(), 40);
}

#[test]
fn cancelling_a_waiter_reaches_the_task_that_has_its_place() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    for is_any in [false, true] {
        let started = Gate::default();
        let announce = started.clone();
        let outer = pool.submit(move || {
            let tasks = [move || (announce.open(), sleep(Duration::MAX)).1];
            match is_any {
                true => drop(own_pool().invoke_any(tasks)),
                false => drop(own_pool().invoke_all(tasks)),
            }
        });
        started.pass();
        let outer = outer.unwrap();
        outer.cancel();
        outer.join().unwrap();
    }
}

#[test]
fn a_refused_job_that_is_submitted_again_runs_in_its_new_position() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, Queue::Array(2)).build().unwrap();
    let order = Arc::new(Mutex::new(String::new()));
    let log = Arc::clone(&order);
    let parent = move || {
        let task = |name| {
            let log = Arc::clone(&log);
            move || log.lock().unwrap().push(name)
        };
        let own = own_pool();
        own.execute(task('a')).unwrap();
        let second = own.submit(task('b')).unwrap();
        let refused = own.execute(task('d')).unwrap_err().into_job();
        second.join().unwrap();
        let third = own.submit(task('c')).unwrap();
        own.execute_job(refused).unwrap();
        third.join().unwrap();
    };
    pool.submit(parent).unwrap().join().unwrap();
    drop(pool);
    assert_eq!(*order.lock().unwrap(), "abcd");
}
