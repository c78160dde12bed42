//! The fence-free deque alone, with the margin that ships. An item that is taken twice shows in the
//! count. From the third item up, a pop needs no fence.

use std::iter;
use std::sync::Arc;

use corepool::raw::{FenceFreeModel, model_barrier};
use loom::thread;

use crate::support::explore;

fn refused() -> bool {
    false
}

fn four_items(has_barrier: bool) -> Arc<FenceFreeModel> {
    let deque = Arc::new(FenceFreeModel::default());
    let fenced = [1, 2, 3, 4].map(|number| deque.push(number, has_barrier));
    assert_eq!(fenced, [true, true, true, !has_barrier]);
    deque
}

/// Starts a thief that steals until it finds nothing, and gives its count.
fn thief(deque: &Arc<FenceFreeModel>, barrier: fn() -> bool) -> thread::JoinHandle<usize> {
    let deque = Arc::clone(deque);
    thread::spawn(move || iter::from_fn(|| deque.steal(barrier)).count())
}

fn pops(deque: &FenceFreeModel, most: usize) -> usize {
    (0..most).take_while(|_| deque.pop()).count()
}

/// Checks that `pushed` items left the deque once each, and gives the number that were stolen.
fn account(deque: &FenceFreeModel, pushed: usize, popped: usize, stolen: usize) -> usize {
    assert_eq!(popped + stolen + pops(deque, pushed), pushed, "an item was lost or taken twice");
    stolen
}

fn two_pops_race_a_thief_with(barrier: fn() -> bool) {
    explore(1, 2..=4, move || {
        let deque = four_items(true);
        let thief = thief(&deque, barrier);
        account(&deque, 4, pops(&deque, 2), thief.join().unwrap())
    });
}

#[test]
fn a_thief_passes_the_margin_with_a_barrier() {
    two_pops_race_a_thief_with(model_barrier);
}

#[test]
#[should_panic = "an item was lost or taken twice"]
fn a_barrier_that_does_nothing_is_noticed() {
    two_pops_race_a_thief_with(|| true);
}

#[test]
fn a_thief_whose_barrier_is_refused_stays_within_the_margin() {
    explore(3, [2], || {
        let deque = four_items(true);
        let thief = thief(&deque, refused);
        account(&deque, 4, pops(&deque, 2), thief.join().unwrap())
    });
}

#[test]
fn exposed_items_are_stolen_without_a_barrier() {
    explore(3, [2, 3], || {
        let deque = four_items(true);
        let thief = thief(&deque, refused);
        let popped = pops(&deque, 1);
        deque.expose();
        account(&deque, 4, popped, thief.join().unwrap())
    });
}

#[test]
fn a_push_that_finds_no_barrier_exposes_the_older_items() {
    let outcome = || {
        let deque = four_items(true);
        assert_eq!(thief(&deque, refused).join().unwrap(), 2);
        assert!(deque.push(5, false));
        thief(&deque, refused).join().unwrap()
    };
    explore(1, [3], outcome);
}

#[test]
fn a_barrier_that_comes_and_goes_lets_no_item_be_taken_twice() {
    explore(1, [2, 3], || {
        let deque = Arc::new(FenceFreeModel::default());
        deque.push(1, false);
        deque.push(2, false);
        let shared = Arc::clone(&deque);
        let thief = thread::spawn(move || (0..3).map_while(|_| shared.steal(refused)).count());
        deque.push(3, true);
        let popped = pops(&deque, 1);
        deque.expose();
        account(&deque, 3, popped, thief.join().unwrap())
    });
}
