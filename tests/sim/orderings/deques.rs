//! Each item of a deque is taken once, and whoever takes it sees what its owner wrote.

use std::cell::Cell;

use corepool::lockfree::deque::StaticDeque;
use corepool::platform::Platform;
use corepool::raw::FenceFreeModel;

use super::SCHEDULES;
use crate::world::{Data, Sim, chance, explore, random, spawn};

/// The items are the numbers from 1 up.
#[derive(Default)]
struct Items([(Data, Cell<bool>); 12], Cell<usize>);

impl Items {
    fn make(&self) -> usize {
        self.1.update(|last| last + 1);
        self.0[self.1.get() - 1].0.write();
        self.1.get()
    }

    fn take(&self, item: usize) {
        let (data, is_taken) = &self.0[item - 1];
        assert!(!is_taken.replace(true), "item {item} was taken twice");
        data.write();
    }
}

fn race(push: impl Fn(&Items), pop: impl Fn() -> Option<usize>, steal: impl Fn() -> Option<usize>) {
    let items = Items::default();
    let thief = || (0..random(1..6)).filter_map(|_| steal()).for_each(|item| items.take(item));
    let thieves = Vec::from_iter((0..random(1..4)).map(|_| spawn(thief)));
    for _ in 0..3 {
        (0..random(0..=4)).for_each(|_| push(&items));
        (0..random(0..5)).filter_map(|_| pop()).for_each(|item| items.take(item));
    }
    drop(thieves);
    std::iter::from_fn(pop).for_each(|item| items.take(item));
    assert!(items.0[..items.1.get()].iter().all(|item| item.1.get()), "an item was lost");
}

#[test]
fn static_deque() {
    explore(SCHEDULES, || {
        let deque = StaticDeque::<usize, 4>::new();
        let owner = deque.owner().unwrap();
        let push = |items: &Items| owner.push(items.make()).unwrap_or_else(|it| items.take(it));
        race(push, || owner.pop(), || deque.thief().steal());
    });
}

#[cfg(feature = "alloc")]
#[test]
fn growing_deque() {
    explore(SCHEDULES, || {
        let owner = corepool::lockfree::deque::Owner::new();
        let thief = owner.thief();
        race(|items| owner.push(items.make()), || owner.pop(), || thief.steal());
    });
}

/// An owner that pushes and pops one item at a time never has more than one.
#[test]
fn the_length_of_a_deque_is_one_that_it_had() {
    explore(SCHEDULES, || {
        let deque = StaticDeque::<(), 4>::new();
        let _watcher = spawn(|| (0..4).for_each(|_| assert!(deque.len() <= 1)));
        let owner = deque.owner().unwrap();
        (0..4).for_each(|_| assert!(owner.push(()).is_ok() && owner.pop().is_some()));
    });
}

fn race_on_fence_free_deque(barrier: fn() -> bool) {
    let (deque, pushed) = (FenceFreeModel::default(), std::cell::RefCell::new(Vec::new()));
    let loses_barrier = chance(2);
    let push = |items: &Items| {
        let item = items.make();
        pushed.borrow_mut().push(item);
        deque.push(item, !(loses_barrier && chance(3)));
    };
    let pop = || {
        (loses_barrier && chance(6)).then(|| deque.expose());
        let newest = pushed.borrow_mut().pop()?;
        deque.pop().then_some(newest)
    };
    race(push, pop, || deque.steal(if loses_barrier && chance(2) { || false } else { barrier }));
}

#[test]
fn fence_free_deque() {
    explore(4 * SCHEDULES, || race_on_fence_free_deque(Sim::barrier));
}

#[test]
fn the_check_refuses_a_barrier_that_does_nothing() {
    let fails = |seed| crate::world::simulate(seed, || race_on_fence_free_deque(|| true)).is_err();
    assert!((1..100_000).step_by(2).any(fails));
}
