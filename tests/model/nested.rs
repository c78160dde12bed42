//! A worker that waits for a task of its own pool: moving the task, spares, and the overflow. A task
//! that nobody runs shows as a deadlock.

use std::sync::Arc;

use corepool::pool::{PoolHandle, Rejection, Settings};
use corepool::raw;
use corepool::task::Promise;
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

/// A stage that becomes ready is forced into the pool, whose queue has room for one job.
#[test]
fn a_refill_and_a_pop_leave_no_job_in_the_overflow_and_keep_the_order() {
    // How many jobs were queued after the stage's. Two means that one was in the overflow.
    explore(1, [0, 1, 2], || {
        let (pool, local) = (pool(without_spares(1), Rejection::Abort, |_| true), Arc::default());
        let count = |local: &Arc<Local>| {
            let local = Arc::clone(local);
            move || local.bump()
        };
        let (promise, input) = Promise::<(), Model>::new();
        let forced = count(&local);
        let forced = input.then(&pool.handle(), move |()| forced());
        let earlier = [(); 2].map(|()| pool.submit(count(&local)).unwrap());
        promise.set(());
        let queued = pool.stats().queued.min(2);
        assert_eq!(forced.join().unwrap(), 3);
        assert_eq!(earlier.map(|task| task.join().unwrap()), [1, 2]);
        queued
    });
}

/// `shutdown_now` reserves the job that it hands back. Unless the second pool ends that reservation, its
/// only worker cannot move the task, and waits for ever.
#[test]
fn a_second_pool_ends_the_reservation_of_a_job_that_was_handed_back() {
    // Whether the task ran. `None` means that the first pool took it.
    explore(1, [None, Some(false), Some(true)], || {
        let first = pool(without_spares(1), Rejection::Abort, |_| true);
        first.prestart(1);
        let task = first.submit(|| ()).unwrap();
        let job = first.shutdown_now().pop()?;
        drop(first);
        let (second, canceller) =
            (pool(without_spares(1), Rejection::Abort, |_| true), task.canceller());
        let outer = second.submit(move || {
            own_pool().execute_job(job).unwrap();
            task.join().is_ok()
        });
        let is_cancelled = canceller.cancel_if_unstarted();
        let has_run = outer.unwrap().join().unwrap();
        assert_ne!(has_run, is_cancelled);
        Some(has_run)
    });
}
