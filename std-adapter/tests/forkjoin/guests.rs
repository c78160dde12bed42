//! Callers that take part: `invoke_here`, `ForkJoinPool::scope` and the free `join`.

use std::rc::Rc;
use std::sync::Mutex;
use std::thread;

use corepool_std::{ForkContext, LinkedBlockingQueue, is_cancelled, managed_block};

use crate::support::{Counter, Gate, LONG, eventually, watchdog};
use crate::{fail, fib, meet, panic_of, pool, stolen_join};

#[test]
fn invoke_here_runs_on_the_caller_and_shares_its_joins() {
    let _watchdog = watchdog();
    let (pool, not_send) = (pool(2), Rc::new(20));
    let id = |_: &ForkContext| thread::current().id();
    let (first, second) = pool.invoke_here(|cx| stolen_join(cx, id, id));
    assert!(first == thread::current().id() && second != first);
    assert_eq!(*pool.invoke_here(|cx| Rc::new(fib(cx, *not_send))), 6765);
    assert_eq!(panic_of(|| pool.invoke_here(|_| fail("here"))), "here");
    assert_eq!(pool.invoke(|_| pool.invoke_here(|cx| fib(cx, 10))), 55);
    pool.shutdown();
    assert_eq!(pool.scope(|scope| scope.fork(|cx| fib(cx, 10)).join()), 55);
}

#[test]
fn a_guest_takes_a_workers_place_and_gives_it_back() {
    let _watchdog = watchdog();
    for parallelism in [1, 3] {
        let (pool, running) = (pool(parallelism), Mutex::new(0));
        assert_eq!((pool.prestart(), pool.prestart()), (parallelism, 0));
        for _ in 0..30 {
            assert!(pool.await_idle(LONG));
            pool.invoke_here(|cx| {
                cx.split_for_each(0..64, 1, |_, _| {
                    *running.lock().unwrap() += 1;
                    thread::yield_now();
                    let mut running = running.lock().unwrap();
                    assert!(*running <= parallelism);
                    *running -= 1;
                });
            });
            let all = Gate::default();
            pool.invoke(|cx| cx.split_for_each(0..parallelism, 1, |_, _| meet(&all, parallelism)));
        }
    }
}

#[test]
fn tasks_run_when_the_only_guest_blocks_or_leaves() {
    let _watchdog = watchdog();
    let (pool, runs) = (pool(1), Counter::default());
    for round in 1..=50 {
        let queue = std::sync::Arc::new(LinkedBlockingQueue::new());
        pool.invoke_here(|_| {
            let inside = queue.clone();
            thread::scope(|threads| {
                drop(threads.spawn(|| pool.execute(move || inside.put(1).unwrap())))
            });
            assert_eq!(queue.take(), Ok(1));
            assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
            pool.execute(runs.task()).unwrap();
        });
        eventually(|| runs.get() == round);
    }
}

#[test]
fn a_guest_may_submit_during_shutdown_and_is_woken_by_shutdown_now() {
    let _watchdog = watchdog();
    let (first, second, runs) = (pool(2), pool(2), Counter::default());
    first.invoke_here(|_| {
        first.execute(runs.task()).unwrap();
        first.shutdown();
        first.execute(runs.task()).unwrap();
    });
    assert!(first.await_termination(LONG));
    assert_eq!(runs.get(), 2);

    let inside = Gate::default();
    thread::scope(|threads| {
        threads.spawn(|| (inside.await_arrivals(1), second.shutdown_now().len()));
        second.invoke_here(|_| {
            meet(&inside, 1);
            assert!(LinkedBlockingQueue::<()>::new().take().is_err() && is_cancelled());
        });
    });
}

#[test]
fn a_guest_from_another_pool_is_replaced_there() {
    let _watchdog = watchdog();
    let (own, visited) = (pool(1), pool(1));
    assert_eq!(own.invoke(|_| visited.invoke_here(|_| own.invoke(|cx| fib(cx, 10)))), 55);
}

#[test]
fn running_workers_have_different_indexes_beside_guests_and_spares() {
    let _watchdog = watchdog();
    let (pool, slots) = (pool(2), [(); 2].map(|()| Mutex::new(())));
    let leaf = |cx: &ForkContext, items: std::ops::Range<u32>| {
        if items.start.is_multiple_of(5) {
            managed_block(thread::yield_now);
        }
        let _slot = slots[cx.index()].try_lock().expect("the index is shared");
        thread::yield_now();
    };
    let work = |cx: &ForkContext| cx.split_for_each(0..16, 1, leaf);
    thread::scope(|threads| {
        threads.spawn(|| (0..30).for_each(|_| pool.invoke(work)));
        for _ in 0..3 {
            threads.spawn(|| (0..30).for_each(|_| pool.invoke_here(work)));
        }
    });
}

#[test]
fn a_scopes_owner_gets_another_index_when_its_last_thieves_finish_together() {
    let _watchdog = watchdog();
    let pool = pool(3);
    for _ in 0..30 {
        let [held, taken, done] = [(); 3].map(|()| Gate::default());
        let guest = || {
            held.await_arrivals(3);
            // The forks hold two indexes, so this takes the owner's once the owner sleeps.
            pool.invoke_here(|cx| (cx.index(), meet(&taken, 3), done.pass()).0)
        };
        let fork = |cx: &ForkContext| (cx.index(), meet(&held, 3), meet(&taken, 3));
        let owner = |cx: &ForkContext| {
            let before = cx.index();
            cx.scope(|scope| {
                drop([scope.fork(fork), scope.fork(fork)]);
                meet(&held, 3);
            });
            (before, cx.index())
        };
        thread::scope(|threads| {
            let guest = threads.spawn(guest);
            let (before, after) = pool.invoke(owner);
            done.open();
            assert_eq!(guest.join().unwrap(), before);
            assert_ne!(after, before);
        });
    }
}

#[test]
fn a_forks_joiner_gets_the_index_of_the_worker_that_ran_the_fork() {
    let _watchdog = watchdog();
    let pool = pool(2);
    for _ in 0..30 {
        let [held, taken, done] = [(); 3].map(|()| Gate::default());
        let guest = || {
            held.await_arrivals(2);
            // The fork holds one index, so this takes the joiner's once the joiner sleeps.
            pool.invoke_here(|cx| (cx.index(), meet(&taken, 2), done.pass()).0)
        };
        let joiner = |cx: &ForkContext| {
            cx.index();
            cx.scope(|scope| {
                let fork = scope.fork(|cx| {
                    let index = (cx.index(), meet(&held, 2), meet(&taken, 2)).0;
                    // This worker goes straight on to a job that would keep its index.
                    scope.fork(|cx| (cx.index(), done.pass()));
                    index
                });
                meet(&held, 2);
                assert_eq!(fork.join(), cx.index());
                done.open();
            });
        };
        thread::scope(|threads| {
            threads.spawn(guest);
            pool.invoke(joiner);
        });
    }
}

#[test]
fn a_joiner_that_has_handed_its_index_over_gets_one_back() {
    let _watchdog = watchdog();
    let pool = pool(2);
    for _ in 0..30 {
        let [held, taken, done] = [(); 3].map(|()| Gate::default());
        let guest = || {
            held.await_arrivals(2);
            pool.invoke_here(|cx| (cx.index(), meet(&taken, 2), done.pass()).0)
        };
        // The outer joiner steals the inner half, whose joiner then loses its index to the guest.
        let outer_half = |cx: &ForkContext| {
            let inner_half = |cx: &ForkContext| (cx.index(), meet(&held, 2), meet(&taken, 2)).0;
            stolen_join(cx, |cx| (cx.index(), meet(&held, 2)), inner_half);
            let done = done.clone();
            let keep = move || (ForkContext::with_current(|cx| cx.unwrap().index()), done.pass()).1;
            pool.execute(keep).unwrap();
        };
        thread::scope(|threads| {
            threads.spawn(guest);
            pool.invoke(|cx| {
                (stolen_join(cx, |cx| cx.index(), outer_half), cx.index(), done.open())
            });
        });
    }
}
