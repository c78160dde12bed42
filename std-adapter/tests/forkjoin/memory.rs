//! Memory follows the unfinished tasks and forks, and long chains of them do not overflow the stack.
//!
//! The allocator counts by thread, so each test measures the one thread that allocates and frees.

use std::sync::mpsc;
use std::thread;

use corepool_std::{Fork, PoolHandle};

use crate::allocator::bytes_held;
use crate::pool;
use crate::support::{Counter, Gate, watchdog};

/// Checks that 20,000 calls of `step` leave little more memory behind than 2,000 did.
#[track_caller]
fn assert_flat(mut step: impl FnMut()) {
    (0..2000).for_each(|_| step());
    let before = bytes_held();
    (0..20_000).for_each(|_| step());
    let growth = bytes_held() - before;
    assert!(growth < 64 << 10, "it grew by {growth} bytes");
}

#[test]
fn a_workers_joined_and_cancelled_tasks_leave_its_deque() {
    let _watchdog = watchdog();
    let pool = pool(1);
    let (sender, order) = mpsc::channel();
    pool.invoke(|_| {
        let keep = |n| {
            let sender = sender.clone();
            pool.execute(move || sender.send(n).unwrap()).unwrap();
        };
        keep(0);
        assert_flat(|| pool.submit(|| ()).unwrap().join().unwrap());
        keep(1);
        assert_flat(|| assert!(pool.submit(|| ()).unwrap().cancel()));
        keep(2);
    });
    assert!(order.iter().take(3).eq([2, 1, 0]));
}

#[test]
fn cancelled_tasks_do_not_pile_up_behind_a_stuck_worker() {
    let _watchdog = watchdog();
    let (pool, stuck, runs) = (pool(1), Gate::default(), Counter::default());
    let (waits, kept, (sender, receiver)) = (stuck.task(), runs.task(), mpsc::channel());
    pool.execute(move || {
        let pool = PoolHandle::current().unwrap();
        pool.execute(kept).unwrap();
        sender.send(Vec::from_iter((0..5000).map(|_| pool.submit(|| ()).unwrap()))).unwrap();
        waits();
    })
    .unwrap();
    receiver.recv().unwrap().into_iter().for_each(|task| assert!(task.cancel()));
    assert!(pool.stats().queued < 200, "in the worker's deque: {:?}", pool.stats());
    assert_flat(|| assert!(pool.submit(|| ()).unwrap().cancel()));
    stuck.open();
    drop(pool);
    assert_eq!(runs.get(), 1);
}

#[test]
fn forks_that_a_plain_thread_makes_and_ends_leave_the_inbox() {
    let _watchdog = watchdog();
    pool(1).invoke(|cx| {
        cx.scope(|scope| {
            let outside = || {
                let oldest = scope.fork(|_| "untouched");
                assert_flat(|| scope.fork(|_| ()).join());
                assert_flat(|| assert!(scope.fork(|_| ()).cancel()));
                oldest.join()
            };
            let oldest = thread::scope(|threads| threads.spawn(outside).join().unwrap());
            assert_eq!(oldest, "untouched");
        });
    });
}

#[test]
fn forks_that_another_thread_joins_leave_the_workers_deque() {
    let _watchdog = watchdog();
    pool(1).invoke(|cx| {
        cx.scope(|scope| {
            let (forks, received) = mpsc::sync_channel::<Fork<'_, ()>>(0);
            thread::scope(|threads| {
                threads.spawn(|| received.into_iter().for_each(Fork::join));
                assert_flat(move || forks.send(scope.fork(|_| ())).unwrap());
            });
        });
    });
}

/// The long chain needs a gigabyte of stack, which is too much for an emulator or a 32-bit process.
const LINKS: usize = if cfg!(all(unix, target_arch = "x86_64")) { 200_000 } else { 20_000 };

#[test]
fn a_long_chain_of_forks_that_join_each_other_finishes() {
    let _watchdog = watchdog();
    for parallelism in [1, 4] {
        let length = pool(parallelism).invoke(|cx| {
            cx.scope(|scope| {
                let link = |last: Fork<'_, usize>| last.join() + 1;
                (0..LINKS).fold(scope.fork(|_| 0), |last, _| scope.fork(move |_| link(last))).join()
            })
        });
        assert_eq!(length, LINKS);
    }
}

#[test]
fn a_long_chain_of_tasks_that_join_each_other_finishes() {
    let _watchdog = watchdog();
    for pool in [pool(1), pool(4)] {
        let length = pool.invoke(|_| {
            let first = pool.submit(|| 0).unwrap();
            let link = |last: corepool_std::TaskHandle<usize>, _| {
                pool.submit(move || last.join().unwrap() + 1).unwrap()
            };
            (0..LINKS).fold(first, link).join().unwrap()
        });
        assert_eq!(length, LINKS);
    }
}
