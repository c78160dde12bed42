//! A stage's subscription against its input's end, and against a cancel. A lost notification shows as
//! a deadlock or an unfinished handle. Then a key's turns.

use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use corepool::pool::{KeyHashing, Rejection, Settings};
use corepool::service::{when_all, when_any};
use corepool::task::{Promise, TaskHandle};
use loom::thread;

use crate::pool::{pool, stopped_pool};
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
