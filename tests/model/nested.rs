//! A worker that waits for a task of its own pool: moving the task, spares, and the overflow. A task
//! that nobody runs shows as a deadlock.

use std::sync::Arc;

use corepool::pool::{PoolHandle, Rejection, Settings};
use corepool::raw;
use loom::thread;

use crate::pool::pool;
use crate::service::Local;
use crate::support::{Flag, Model, explore};

fn own_pool() -> PoolHandle<Model> {
    PoolHandle::current().unwrap()
}

/// Joins a subtask. Says whether that ran on the caller's thread, or gives `None` if it was cancelled.
fn join_subtask() -> Option<bool> {
    let (local, waiter) = (Arc::new(Local::default()), thread::current().id());
    let shared = Arc::clone(&local);
    local.bump();
    let subtask = own_pool().submit(move || (shared.bump(), thread::current().id())).ok()?;
    let (count, runner) = subtask.join().ok()?;
    assert_eq!((count, local.bump()), (2, 3));
    Some(runner == waiter)
}

fn without_spares(threads: usize) -> Settings {
    let mut settings = Settings::new(threads, threads);
    settings.max_spare_threads = 0;
    settings
}

#[test]
fn a_spare_runs_each_subtask_and_gives_the_place_back() {
    explore(1, [[Some(false); 2]], || {
        let pool = pool(Settings::new(1, 1), Rejection::Block, |_| true);
        pool.submit(|| [join_subtask(), join_subtask()]).unwrap().join().unwrap()
    });
}

#[test]
fn the_waiter_runs_the_subtask_if_the_spare_fails_to_start() {
    explore(2, [Some(true)], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |call| call == 0);
        pool.submit(join_subtask).unwrap().join().unwrap()
    });
}

#[test]
fn a_waiter_and_another_worker_race_for_the_subtask() {
    explore(1, [Some(false), Some(true)], || {
        let pool = pool(without_spares(2), Rejection::Block, |_| true);
        pool.execute(|| {}).unwrap();
        pool.submit(join_subtask).unwrap().join().unwrap()
    });
}

#[test]
fn shutdown_now_races_with_moving_the_subtask() {
    explore(2, [(None, 0), (None, 1), (Some(true), 0)], || {
        let pool = pool(without_spares(1), Rejection::Abort, |_| true);
        let outer = pool.submit(join_subtask).unwrap();
        let rest = pool.shutdown_now();
        (outer.join().ok().flatten(), rest.len())
    });
}

#[test]
fn a_waiter_finds_its_subtask_inside_another_job() {
    explore(1, [false, true], || {
        let pool = pool(without_spares(2), Rejection::Block, |_| true);
        pool.execute(|| {}).unwrap();
        let outer = pool.submit(|| {
            let wrap = |job: corepool::task::Job<Model>| own_pool().execute(move || job.run());
            let subtask = raw::submit(wrap, || thread::current().id());
            subtask.unwrap().join().unwrap() == thread::current().id()
        });
        outer.unwrap().join().unwrap()
    });
}

#[test]
fn a_worker_that_fills_its_own_queue_loses_no_job() {
    fn again(left: u8, local: Arc<Local>) {
        local.bump();
        for _ in 0..left.min(2) {
            let local = Arc::clone(&local);
            own_pool().execute(move || again(left - 1, local)).unwrap();
        }
    }

    // Without spares the submitters nest, until the deepest ones use the overflow.
    explore(1, [12], || {
        let (pool, local) = (pool(without_spares(1), Rejection::Block, |_| true), Arc::default());
        let shared = Arc::clone(&local);
        pool.execute(move || again(3, shared)).unwrap();
        assert!(pool.await_idle(std::time::Duration::MAX));
        local.bump()
    });
}

#[test]
fn a_cancel_wakes_the_submitter_that_waits_for_room() {
    explore(1, [()], || {
        let pool = pool(Settings::new(1, 1), Rejection::Block, |_| true);
        let until_cancelled = || _ = corepool::wait::Wait::<Model>::forever().sleep();
        let (running, has_run) = (pool.submit(until_cancelled).unwrap(), Arc::new(Flag::default()));
        let queued = pool.submit(|| unreachable!()).unwrap();
        let canceller = thread::spawn(move || assert!(queued.cancel()));
        let flag = Arc::clone(&has_run);
        pool.execute(move || flag.raise()).unwrap();
        canceller.join().unwrap();
        running.cancel();
        drop(pool);
        assert!(has_run.is_raised());
    });
}
