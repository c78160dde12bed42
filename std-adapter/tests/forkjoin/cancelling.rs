//! Cancelling a task reaches every part of it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use corepool_std::{PoolHandle, WaitError, executors, is_cancelled, join, scope, sleep};

use crate::support::{Gate, watchdog};
use crate::{meet, pool, stolen_join};

/// Arrives at the open gate, and sleeps until the calling task is cancelled.
fn await_cancel(arrivals: &Gate) {
    arrivals.pass();
    assert_eq!(sleep(Duration::MAX), Err(WaitError::Cancelled));
    assert!(is_cancelled());
}

/// Runs a task whose five parts all sleep on different threads, until `stop` is called.
fn check_all_parts_stop(pool: &PoolHandle, stop: impl FnOnce(&dyn Fn())) {
    let arrivals = Gate::default();
    arrivals.open();
    let inside = arrivals.clone();
    let task = pool.submit(move || {
        let part = || await_cancel(&inside);
        let with_forks = || {
            scope(|scope| {
                scope.fork(|_| join(part, part));
                scope.fork(|_| part());
                part();
            });
        };
        join(part, with_forks);
    });
    let task = task.unwrap();
    arrivals.await_arrivals(5);
    stop(&|| _ = task.cancel());
    task.join().unwrap();
}

#[test]
fn cancel_wakes_every_half_and_fork_of_a_task_in_any_pool() {
    let _watchdog = watchdog();
    let (stealing, fixed) = (pool(2), executors::fixed(1).unwrap());
    check_all_parts_stop(&stealing.handle(), |cancel| cancel());
    check_all_parts_stop(&fixed.handle(), |cancel| cancel());
}

#[test]
fn shutdown_now_wakes_every_half_and_fork_of_a_task_in_any_pool() {
    let _watchdog = watchdog();
    let (stealing, fixed) = (pool(2), executors::fixed(1).unwrap());
    check_all_parts_stop(&stealing.handle(), |_| drop(stealing.shutdown_now()));
    check_all_parts_stop(&fixed.handle(), |_| drop(fixed.shutdown_now()));
}

#[test]
fn cancel_reaches_an_invoke_in_another_pool_and_a_fork_that_a_plain_thread_joins() {
    let _watchdog = watchdog();
    let (outer, inner, arrivals) = (pool(1), pool(1), Gate::default());
    arrivals.open();
    let inside = arrivals.clone();
    let task = outer.submit(move || {
        inner.invoke(|cx| {
            cx.scope(|scope| {
                let fork = scope.fork(|_| await_cancel(&inside));
                thread::scope(|threads| threads.spawn(|| fork.join()).join().unwrap());
            });
        });
    });
    arrivals.await_arrivals(1);
    task.as_ref().unwrap().cancel();
    task.unwrap().join().unwrap();
}

#[test]
fn a_task_and_the_task_that_it_joins_keep_their_own_cancellation() {
    let _watchdog = watchdog();
    let (pool, (sender, receiver)) = (pool(2), mpsc::channel::<corepool_std::Canceller>());
    let both_halves = || {
        let stolen = Gate::default();
        let half = || (meet(&stolen, 2), is_cancelled()).1;
        join(half, half)
    };
    let task = pool.submit(move || {
        receiver.recv().unwrap().cancel();
        let pool = PoolHandle::current().unwrap();
        // The other worker is held, so the inner task runs on this stack, inside our join.
        let started = Gate::default();
        let inside = started.clone();
        let inner = move || (meet(&inside, 2), both_halves()).1;
        let (inner, ()) = corepool_std::ForkContext::with_current(|cx| {
            stolen_join(cx.unwrap(), |_| pool.submit(inner).unwrap().join(), |_| meet(&started, 2))
        });
        (inner.unwrap(), both_halves())
    });
    sender.send(task.as_ref().unwrap().canceller()).unwrap();
    assert_eq!(task.unwrap().join().unwrap(), ((false, false), (true, true)));
    assert!(!pool.invoke(|cx| stolen_join(cx, |_| (), |_| is_cancelled())).1);
}
