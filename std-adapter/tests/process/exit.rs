//! A pool that is dropped because its thread or its process ends.

use std::cell::RefCell;
use std::thread;

use corepool_std::{ExecutorService, ForkJoinPool, executors};

use crate::isolated;
use crate::support::{Counter, eventually, watchdog};

thread_local! {
    static POOLS: RefCell<Vec<Box<dyn ExecutorService>>> = const { RefCell::new(Vec::new()) };
}

/// Gives three pools to the calling thread, each with a task that adds one to `runs`.
fn keep_busy_pools(runs: &Counter) {
    let (plain, timers) = (executors::fixed(2).unwrap(), executors::scheduled(2).unwrap());
    let fork_join = ForkJoinPool::new(2).unwrap();
    for pool in [plain.handle(), timers.handle(), fork_join.handle()] {
        pool.execute(runs.task()).unwrap();
    }
    POOLS.set(vec![Box::new(plain), Box::new(timers), Box::new(fork_join)]);
}

#[test]
fn a_pool_in_a_thread_local_finishes_its_tasks_and_lets_the_thread_end() {
    let _watchdog = watchdog();
    let runs = Counter::default();
    let counted = runs.clone();
    thread::spawn(move || keep_busy_pools(&counted)).join().unwrap();
    // On Windows the drop cannot wait.
    assert!(cfg!(windows) || runs.get() == 3);
    eventually(|| runs.get() == 3);
}

#[test]
fn a_pool_in_a_thread_local_lets_the_process_end() {
    isolated(|| {
        let runs = Counter::default();
        keep_busy_pools(&runs);
        eventually(|| runs.get() == 3);
        println!("1 passed");
        std::process::exit(0);
    });
}

#[test]
#[cfg(windows)]
fn on_windows_the_thread_does_not_wait_for_the_pool() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), crate::support::Gate::default());
    let task = pool.submit(gate.task()).unwrap();
    thread::spawn(move || POOLS.set(vec![Box::new(pool)])).join().unwrap();
    assert!(!task.is_finished());
    gate.open();
    task.join().unwrap();
}
