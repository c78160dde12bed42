//! Managed blocking.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool_std::{ForkJoinPool, LinkedBlockingQueue, executors, managed_block};

use crate::support::{Gate, LONG, eventually, watchdog};
use crate::{fail, meet, panic_of, pool};

#[test]
fn a_wait_on_a_queue_or_a_handle_gets_a_spare_thread() {
    let _watchdog = watchdog();
    let (queue, gate, other) =
        (LinkedBlockingQueue::new(), Gate::default(), executors::single().unwrap());
    let (taken, ()) = pool(1).invoke(|cx| cx.join(|_| queue.take(), |_| queue.put(7).unwrap()));
    assert_eq!(taken, Ok(7));
    let handle = other.submit(gate.task()).unwrap();
    pool(1).invoke(|cx| cx.join(|_| handle.join().unwrap(), |_| gate.open()));
}

#[test]
fn spare_threads_stop_at_their_limit_and_retire() {
    let _watchdog = watchdog();
    let builder = ForkJoinPool::builder().parallelism(2).max_spare_threads(3);
    let (pool, gate) =
        (builder.keep_alive(Duration::from_millis(1)).build().unwrap(), Gate::default());
    for task in [(); 9].map(|()| gate.task()) {
        pool.execute(|| managed_block(|| managed_block(task))).unwrap();
    }
    gate.await_arrivals(5);
    assert_eq!(pool.stats().queued, 4);
    gate.open();
    eventually(|| pool.stats().threads == 0);
    assert_eq!((pool.stats().largest_threads, pool.stats().completed), (5, 9));
}

#[test]
fn once_nobody_blocks_the_parallelism_holds_again_and_spares_are_reused() {
    let _watchdog = watchdog();
    let pool = pool(2);
    for _ in 0..20 {
        let gate = Gate::default();
        pool.invoke(|cx| cx.split_for_each(0..6, 1, |_, _| managed_block(|| meet(&gate, 6))));
        assert!(pool.await_idle(LONG));
        let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        pool.invoke(|cx| {
            cx.split_for_each(0..50, 1, |_, _| {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                thread::yield_now();
                running.fetch_sub(1, SeqCst);
            });
        });
        assert!(most.into_inner() <= 2);
    }
    assert!(pool.stats().largest_threads <= 8);
}

#[test]
fn a_panic_ends_the_block_and_outside_a_pool_it_just_runs() {
    let _watchdog = watchdog();
    let pool = pool(1);
    assert_eq!(panic_of(|| pool.invoke(|_| managed_block(|| fail("blocked")))), "blocked");
    pool.invoke(|cx| cx.join(|_| thread::yield_now(), |_| ()));
    assert_eq!(pool.stats().largest_threads, 1);
    assert_eq!(managed_block(|| 7), 7);
}

#[test]
fn a_joiner_that_waits_for_a_blocked_worker_is_stood_in_for_too() {
    let _watchdog = watchdog();
    let (pool, stolen, gate) = (pool(1), Gate::default(), Gate::default());
    let outsider = || {
        gate.await_arrivals(1);
        (0..1000).for_each(|_| thread::yield_now());
        pool.invoke(|_| gate.open());
    };
    let second = |_: &_| {
        meet(&stolen, 2);
        managed_block(|| gate.pass());
    };
    thread::scope(|threads| {
        threads.spawn(outsider);
        pool.invoke(|cx| cx.join(|_| managed_block(|| meet(&stolen, 2)), second));
    });
}

#[test]
fn halves_that_wait_for_each_other_finish_after_shutdown_now() {
    let _watchdog = watchdog();
    for parallelism in [1, 3] {
        let (pool, gate) = (pool(parallelism), Gate::default());
        pool.invoke(|cx| {
            assert!(pool.shutdown_now().is_empty());
            cx.split_for_each(0..3, 1, |_, _| managed_block(|| meet(&gate, 3)));
        });
        assert!(pool.await_termination(LONG));
    }
}
