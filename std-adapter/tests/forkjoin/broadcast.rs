//! Running a closure on every worker.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use corepool_std::{ForkContext, ForkJoinPool, TaskHandle, executors};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{fail, meet, panic_of, pool, stolen_join};

fn check_reaches_all(pool: &ForkJoinPool) {
    let (all, threads) = (Gate::default(), pool.parallelism());
    let reached = pool.broadcast(|index| {
        assert_eq!(ForkContext::with_current(|cx| cx.unwrap().index()), index);
        meet(&all, threads);
        (index, thread::current().id())
    });
    assert!(reached.iter().map(|it| it.0).eq(0..threads));
    assert_eq!(HashSet::<_>::from_iter(reached.iter().map(|it| it.1)).len(), threads);
}

#[test]
fn it_reaches_workers_that_are_new_parked_joining_or_retiring() {
    let _watchdog = watchdog();
    let builder = ForkJoinPool::builder().parallelism(3).keep_alive(Duration::from_micros(200));
    for pool in [pool(3), builder.build().unwrap()] {
        for round in 0..30 {
            check_reaches_all(&pool);
            thread::sleep(Duration::from_micros(round * 10));
            pool.invoke(|cx| stolen_join(cx, |cx| cx.index(), |_| check_reaches_all(&pool)));
            pool.invoke_here(|cx| {
                stolen_join(cx, |cx| (cx.index(), check_reaches_all(&pool)), |_| ())
            });
        }
    }
}

#[test]
fn it_reaches_a_worker_that_waits_for_another_pool() {
    let _watchdog = watchdog();
    let (own, other) = (pool(2), pool(2));
    own.invoke(|_| other.invoke(|_| check_reaches_all(&own)));
    own.invoke(|_| other.broadcast(|_| check_reaches_all(&own)));
}

#[test]
fn it_reaches_a_worker_that_is_a_guest_of_other_pools() {
    let _watchdog = watchdog();
    let (own, other, third) = (pool(2), pool(2), pool(2));
    let check = |_: &ForkContext| check_reaches_all(&own);
    own.invoke(|_| other.invoke_here(check));
    own.invoke(|_| other.invoke_here(|cx| stolen_join(cx, |_| (), check)));
    own.invoke(|_| other.scope(|scope| drop(scope.fork(check))));
    own.invoke(|_| other.invoke_here(|_| third.invoke_here(|_| other.invoke(check))));
    own.invoke(|_| other.invoke_here(|_| own.invoke_here(check)));
}

#[test]
fn it_reaches_a_worker_that_joins_a_handle() {
    let _watchdog = watchdog();
    let (own, other, threads) = (Arc::new(pool(2)), pool(2), executors::fixed(1).unwrap());
    let task = |started: &Gate| {
        let (own, started) = (Arc::clone(&own), started.clone());
        move || (started.open(), check_reaches_all(&own)).0
    };
    let join_once_started = |started: &Gate, handle: TaskHandle<()>| {
        started.pass();
        handle.join().unwrap();
    };
    let [a, b, c, d] = [(); 4].map(|()| Gate::default());
    own.invoke(|_| join_once_started(&a, own.submit(task(&a)).unwrap()));
    own.invoke(|_| join_once_started(&b, threads.submit(task(&b)).unwrap().then(&other, |()| ())));
    own.invoke(|_| other.invoke_here(|_| join_once_started(&c, threads.submit(task(&c)).unwrap())));
    own.invoke(|cx| {
        let task = task(&d);
        other.scope(|scope| {
            let fork = scope.fork(|_| task());
            d.pass();
            // The fork's joiner works in another pool than the fork does.
            own.invoke_here(|_| fork.join());
        });
        cx.index()
    });
}

#[test]
fn every_share_runs_even_if_one_panics_or_no_thread_can_start() {
    let _watchdog = watchdog();
    let (pool, runs) = (pool(3), Counter::default());
    assert_eq!(
        panic_of(|| pool.broadcast(|_| {
            runs.bump();
            fail("share")
        })),
        "share"
    );
    assert_eq!(runs.get(), 3);
    pool.shutdown();
    assert_eq!(pool.broadcast(|index| index), [0, 1, 2]);
    assert!(pool.await_termination(LONG));
    assert_eq!(pool.broadcast(|index| index), [0, 1, 2]);

    let builder = ForkJoinPool::builder().parallelism(2);
    let starved = builder.thread_factory(|_| Err(io::Error::other("no threads"))).build().unwrap();
    assert_eq!(starved.broadcast(|index| index), [0, 1]);
}
