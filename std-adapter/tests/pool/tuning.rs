//! Keep-alive, and changing a pool while it runs.

use std::time::{Duration, Instant};

use corepool_std::{Queue, ThreadPoolBuilder, ThreadPoolExecutor};

use crate::sized;
use crate::support::{Counter, Gate, LONG, eventually, watchdog};

const BRIEF: Duration = Duration::from_millis(5);

/// Builds a pool with a queue of one, and grows it to four workers that are about to be idle.
fn grown(builder: ThreadPoolBuilder) -> ThreadPoolExecutor {
    let (pool, gate) =
        (builder.max_threads(4).queue(Queue::Array(1)).build().unwrap(), Gate::default());
    while pool.stats().threads < 4 {
        pool.execute(gate.task()).unwrap();
    }
    gate.open();
    pool
}

#[test]
fn extra_workers_time_out_no_sooner_than_the_keep_alive_and_the_core_stays() {
    let _watchdog = watchdog();
    let start = Instant::now();
    let pool = grown(ThreadPoolExecutor::builder().core_threads(2).keep_alive(BRIEF));
    eventually(|| pool.stats().threads < 4);
    assert!(start.elapsed() >= BRIEF);
    eventually(|| pool.stats().threads <= 2);
    assert!(!pool.await_termination(4 * BRIEF));
    assert_eq!((pool.stats().threads, pool.stats().largest_threads), (2, 4));
}

#[test]
fn with_core_timeout_the_pool_shrinks_to_nothing_and_comes_back() {
    let _watchdog = watchdog();
    let pool =
        grown(ThreadPoolExecutor::builder().core_threads(2).keep_alive(BRIEF).core_timeout(true));
    eventually(|| pool.stats().threads == 0);
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
}

#[test]
fn a_trickle_of_tasks_lets_the_other_workers_time_out() {
    let _watchdog = watchdog();
    let pool = grown(ThreadPoolExecutor::builder().core_threads(1).keep_alive(4 * BRIEF));
    eventually(|| {
        pool.submit_timeout(|| (), LONG).unwrap().join().unwrap();
        pool.stats().threads <= 2
    });
}

#[test]
fn changes_reach_workers_that_are_already_idle() {
    let _watchdog = watchdog();
    let pool = grown(ThreadPoolExecutor::builder().core_threads(3).keep_alive(Duration::MAX));
    assert!(pool.await_idle(LONG));
    pool.set_keep_alive(BRIEF).unwrap();
    eventually(|| pool.stats().threads == 3);
    pool.resize(1, 4).unwrap();
    eventually(|| pool.stats().threads == 1);
    pool.set_core_timeout(true).unwrap();
    eventually(|| pool.stats().threads == 0);
}

#[test]
fn a_resize_acts_under_a_backlog() {
    let _watchdog = watchdog();
    let (pool, first, second) =
        (sized(1, 1, Queue::Linked).build().unwrap(), Gate::default(), Gate::default());
    (0..3).for_each(|_| pool.execute(first.task()).unwrap());
    pool.resize(8, 8).unwrap();
    first.await_arrivals(3);
    assert_eq!(pool.stats().threads, 3);

    pool.resize(1, 1).unwrap();
    let runs = Counter::default();
    pool.execute(second.task()).unwrap();
    (0..5).for_each(|_| pool.execute(runs.task()).unwrap());
    first.open();
    eventually(|| pool.stats().threads == 1);
    second.await_arrivals(1);
    assert_eq!(runs.get(), 0);
    second.open();
    drop(pool);
    assert_eq!(runs.get(), 5);
}

#[test]
fn a_refused_change_changes_nothing() {
    let pool = sized(2, 2, Queue::Linked).core_timeout(true).build().unwrap();
    let before = pool.settings();
    for (core, max) in [(0, 0), (3, 2), (2, 3), (usize::MAX, usize::MAX)] {
        assert!(pool.resize(core, max).is_err());
    }
    assert!(pool.set_keep_alive(Duration::ZERO).is_err());
    assert_eq!(pool.settings(), before);
}
