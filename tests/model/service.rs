//! Scopes, the batches of `map`, and futures that wait for room. A lost wake-up shows as a deadlock.

use std::sync::{Arc, Mutex};

use corepool::pool::{Reason, Rejection, Settings};
use corepool::raw::{Dispatcher, Map};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::pool::pool;
use crate::support::{Model, explore};
use crate::task::block_on;

/// A local that loom checks for races.
#[derive(Default)]
pub struct Local(UnsafeCell<u8>);

// SAFETY: an access that the scope fails to order is what the model is to find.
unsafe impl Sync for Local {}

impl Local {
    pub fn bump(&self) -> u8 {
        // SAFETY: loom panics before it lends the pointer out of order.
        self.0.with_mut(|count| unsafe {
            *count += 1;
            *count
        })
    }
}

#[test]
fn a_scope_ends_after_the_task_that_a_task_adds() {
    explore(2, [false, true], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let (local, steps) = (Local::default(), Mutex::new(0));
        let was_added_early = pool.scope(|s| {
            let parent = || {
                s.execute(|| assert_eq!(local.bump(), 1)).unwrap();
                *steps.lock().unwrap() += 1;
            };
            s.execute(parent).unwrap();
            thread::yield_now();
            *steps.lock().unwrap() == 1
        });
        assert_eq!(local.bump(), 2);
        was_added_early
    });
}

#[test]
fn a_scope_runs_a_task_that_shutdown_now_may_take_from_the_queue() {
    explore(2, [2], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        pool.prestart(1);
        let local = Local::default();
        let stopper = pool.scope(|s| {
            s.execute(|| assert_eq!(local.bump(), 1)).unwrap();
            let pool = Arc::clone(&pool);
            thread::spawn(move || assert!(pool.shutdown_now().is_empty()))
        });
        let count = local.bump();
        stopper.join().unwrap();
        count
    });
}

#[test]
fn room_reaches_both_of_two_futures() {
    explore(1, [[1, 2], [2, 1]], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        pool.prestart(1);
        pool.execute(|| {}).unwrap();
        let order = Arc::new(Mutex::new(Vec::new()));
        let submit = |name| {
            let (pool, order) = (Arc::clone(&pool), Arc::clone(&order));
            move || block_on(pool.execute_async(move || order.lock().unwrap().push(name))).unwrap()
        };
        let other = thread::spawn(submit(1));
        submit(2)();
        other.join().unwrap();
        drop(pool);
        <[u8; 2]>::try_from(order.lock().unwrap().clone()).unwrap()
    });
}

#[test]
fn shutdown_ends_the_wait_for_room_and_then_that_for_termination() {
    explore(2, [None, Some(true)], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        pool.prestart(1);
        pool.execute(|| {}).unwrap();
        let stopper = thread::spawn({
            let pool = Arc::clone(&pool);
            move || pool.shutdown()
        });
        let refusal = block_on(pool.execute_async(|| {})).err();
        block_on(pool.terminated());
        stopper.join().unwrap();
        refusal.map(|rejected| rejected.reason() == Reason::Shutdown)
    });
}

#[test]
fn a_batch_passes_each_item_once_while_it_is_still_being_filled() {
    explore(1, [Vec::from_iter(0..7)], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let executor = Dispatcher::<Model>::new(Some(pool.handle()), |_| unreachable!());
        // The first results let the batches grow to two items.
        Map::new(executor, (0..7).map(Box::new), 4, |item| *item).flatten().collect::<Vec<u8>>()
    });
}
