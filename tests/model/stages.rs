//! A stage's subscription against its input's end, and against a cancel. A lost notification shows as
//! a deadlock or an unfinished handle. Then a timeout's staged entry, a key's turns, and a worker that
//! watches a stage.

use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use corepool::pool::{KeyHashing, PoolHandle, Rejection, Settings};
use corepool::raw::{Hooks, Scheduler};
use corepool::schedule::ManualClock;
use corepool::service::{when_all, when_any};
use corepool::task::{Promise, TaskHandle};
use loom::thread;

use crate::pool::{Threads, pool, stopped_pool};
use crate::support::{Flag, Model, explore};

impl KeyHashing for Model {
    type KeyHasher = BuildHasherDefault<DefaultHasher>;
}

/// A handle whose value another thread is setting.
fn racing<T: Send + 'static>(
    value: impl FnOnce() -> T + Send + 'static,
) -> (thread::JoinHandle<bool>, TaskHandle<T, Model>) {
    let (promise, handle) = Promise::new();
    (thread::spawn(|| promise.set(value())), handle)
}

#[test]
fn a_stage_is_notified_once_and_sees_what_its_inputs_wrote() {
    explore(3, [false, true], || {
        let flags = Arc::new([Flag::default(), Flag::default()]);
        let (setters, inputs): (Vec<_>, Vec<_>) = (0..2)
            .map(|index| {
                let flags = Arc::clone(&flags);
                racing(move || (flags[index].raise(), index).1)
            })
            .unzip();
        let all = when_all(inputs);
        let was_finished = all.is_finished();
        assert!(!was_finished || flags.iter().all(Flag::is_raised));
        setters.into_iter().for_each(|setter| assert!(setter.join().unwrap()));
        assert!(all.is_finished());
        assert_eq!(all.join().unwrap(), [0, 1]);
        was_finished
    });
}

#[test]
fn one_of_two_racing_inputs_decides_a_stage() {
    explore(2, [0, 1], || {
        let (setters, inputs): (Vec<_>, Vec<_>) = (0..2).map(|n| racing(move || n)).unzip();
        let any = when_any(inputs);
        let were_set = Vec::from_iter(setters.into_iter().map(|setter| setter.join().unwrap()));
        let winner = any.join().unwrap();
        assert!(were_set[winner]);
        winner
    });
}

#[test]
fn a_cancelled_flatten_always_cancels_its_inner_task() {
    explore(3, [false, true], || {
        let (inner_promise, inner) = Promise::<(), Model>::new();
        let (setter, outer) = racing(|| inner.cancel_on_drop());
        let flat = outer.flatten();
        assert!(flat.cancel());
        let was_set = setter.join().unwrap();
        assert!(inner_promise.is_cancelled());
        was_set
    });
}

#[test]
fn a_stage_is_found_below_a_binding_that_another_pool_adds() {
    explore(3, [7], || {
        let (first, second) = (stopped_pool(), stopped_pool());
        let (job, input) = first.submit(|| 7).unwrap_err().into_parts();
        let mover = thread::spawn(move || second.execute_job(job).unwrap_err().into_job().run());
        let stage = when_any([input]);
        mover.join().unwrap();
        assert!(stage.is_finished());
        stage.join().unwrap()
    });
}

#[test]
fn a_stage_that_races_with_shutdown_runs_or_is_cancelled() {
    explore(2, [false, true], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let (promise, input) = Promise::new();
        let stage = input.then(&pool, |()| ());
        let setter = thread::spawn(|| promise.set(()));
        pool.shutdown();
        let has_run = stage.join().is_ok();
        setter.join().unwrap();
        has_run
    });
}

#[test]
fn a_key_loses_no_task_that_comes_as_its_turn_ends() {
    explore(2, [vec![0, 1]], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let (keyed, order) = (pool.keyed(2).unwrap(), Arc::new(Mutex::new(Vec::new())));
        for n in 0..2 {
            let order = Arc::clone(&order);
            keyed.execute((), move || order.lock().unwrap().push(n)).unwrap();
        }
        drop(pool);
        order.lock().unwrap().clone()
    });
}

fn scheduler(clock: &ManualClock<Model>) -> Scheduler<Model> {
    Scheduler::new(Settings::new(1, 1), Some(clock), Hooks::default(), Threads::new(|_| true))
        .unwrap()
}

#[test]
fn a_staged_timer_is_removed_once_while_its_scheduler_gathers_it() {
    explore(1, [0, 1], || {
        let timers = scheduler(&ManualClock::new());
        let (promise, input) = Promise::new();
        let limited = input.timeout(&timers, Duration::from_secs(1));
        let setter = thread::spawn(|| promise.set(7));
        let queued = timers.stats().queued;
        timers.shutdown();
        assert!(setter.join().unwrap() && limited.join().unwrap() == 7);
        assert!(timers.await_termination(Duration::MAX));
        assert_eq!(timers.stats().removed, 1);
        queued
    });
}

#[test]
fn a_timeout_that_is_met_as_it_fires_has_one_outcome() {
    explore(1, [false, true], || {
        let timers = scheduler(&ManualClock::new());
        let (setter, input) = racing(|| 7);
        let outcome = input.timeout(&timers, Duration::ZERO).join();
        let was_set = setter.join().unwrap();
        assert!(outcome.as_ref().map_or_else(|it| it.is_timed_out(), |&it| was_set && it == 7));
        assert_eq!(timers.stats().queued, 0);
        outcome.is_ok()
    });
}

/// Runs `task` on a pool whose one worker has no spare, so that only it can run what it waits for.
fn on_only_worker<T: Send + 'static>(
    task: impl FnOnce(PoolHandle<Model>) -> T + Send + 'static,
) -> T {
    let mut settings = Settings::new(1, 1);
    settings.max_spare_threads = 0;
    let pool = pool(settings, Rejection::Abort, |_| true);
    pool.submit(|| task(PoolHandle::current().unwrap())).unwrap().join().unwrap()
}

#[test]
fn a_watcher_learns_of_a_stage_that_becomes_ready() {
    explore(1, [8], || {
        on_only_worker(|own| {
            let (promise, input) = Promise::new();
            let stage = input.then(&own, |n| n + 1);
            let setter = thread::spawn(|| promise.set(7));
            let value = stage.join().unwrap();
            assert!(setter.join().unwrap());
            value
        })
    });
}

#[test]
fn a_watcher_learns_of_the_task_that_flatten_waits_for_next() {
    explore(1, [7], || {
        on_only_worker(|own| {
            let ((promise, outer), inner) = (Promise::new(), own.submit(|| 7).unwrap());
            let flat = outer.flatten();
            let setter = thread::spawn(|| promise.set(inner));
            let value = flat.join().unwrap();
            assert!(setter.join().unwrap());
            value
        })
    });
}

#[test]
fn a_watcher_runs_its_keyed_task_or_sees_shutdown_now_return_it() {
    explore(1, [false, true], || {
        let mut settings = Settings::new(1, 1);
        settings.max_spare_threads = 0;
        let pool = pool(settings, Rejection::Abort, |_| true);
        let (keyed, (started, has_started)) = (pool.keyed(2).unwrap(), Promise::<(), Model>::new());
        // loom cannot see that an `Arc` orders its drop, so the keys must outlive the worker.
        let _kept = keyed.clone();
        let waiter = pool.submit(move || {
            keyed.execute((), || {}).unwrap();
            let second = keyed.submit((), || ()).unwrap();
            started.set(());
            second.join().is_ok()
        });
        has_started.join().unwrap();
        let _returned = pool.shutdown_now();
        let has_run = waiter.unwrap().join().unwrap();
        drop(pool);
        has_run
    });
}
