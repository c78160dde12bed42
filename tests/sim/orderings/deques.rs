//! Each item of a deque is taken once, and whoever takes it sees what its owner wrote.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use corepool::lockfree::deque::StaticDeque;
use corepool::platform::Platform;
use corepool::raw::FenceFreeModel;

use super::{SCHEDULES, dawdle, explore, spin_until};
use crate::world::atomics::{AtomicBool, fence};
use crate::world::{Data, Sim, chance, moment, random, spawn};

/// The items are the numbers from 1 up.
#[derive(Default)]
struct Items([(Data, Cell<bool>); 13], Cell<usize>);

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
    (0..random(0..=4)).for_each(|_| push(&items));
    let steal = |_| {
        chance(4).then(dawdle);
        steal()
    };
    let thief = || (0..random(1..6)).filter_map(steal).for_each(|item| items.take(item));
    let thieves = Vec::from_iter((0..random(1..4)).map(|_| spawn(thief)));
    for _ in 0..3 {
        (0..random(0..4)).filter_map(|_| pop()).for_each(|item| items.take(item));
        chance(2).then(dawdle);
        (0..random(0..=3)).for_each(|_| push(&items));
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

/// Invariant 4 of the deque. Without this order, a thief's read of a slot or a frame could see a later
/// write. The simulator has no such load buffering, so the test looks at the order itself.
#[test]
fn whoever_finds_the_items_gone_follows_their_thieves() {
    explore(SCHEDULES, || {
        let (deque, steals) = (StaticDeque::<(), 4>::new(), RefCell::new(Vec::new()));
        let owner = deque.owner().unwrap();
        (0..random(1..4)).for_each(|_| owner.push(()).unwrap());
        let steal = || {
            let began = moment();
            deque.thief().steal().map(|()| steals.borrow_mut().push(began))
        };
        let thief = spawn(|| while steal().is_some() {});
        dawdle();
        match chance(4) {
            true => spin_until(|| deque.is_empty()),
            false => while owner.pop().is_some() {},
        }
        let found_empty = moment();
        thief.join();
        assert!(steals.borrow().iter().all(|steal| steal.happens_before(&found_empty)));
    });
}

/// As above, for the slot that a push writes again.
#[cfg(feature = "alloc")]
#[test]
fn a_push_follows_the_thief_whose_slot_it_reuses() {
    explore(SCHEDULES / 10, || {
        let owner = corepool::lockfree::deque::Owner::new();
        let thief = owner.thief();
        owner.push(());
        let steal = spawn(|| (moment(), thief.steal().unwrap()).0);
        crate::world::block_until(|| steal.is_finished());
        (0..2).for_each(|_| owner.push(()));
        let reused = moment();
        assert!(steal.join().happens_before(&reused));
    });
}

/// A worker that retires or blocks looks at the deques with no fence.
#[test]
fn a_fenced_push_and_a_seq_cst_write_cannot_miss_each_other() {
    explore(SCHEDULES / 10, || {
        let (deque, has_left) = (StaticDeque::<(), 4>::new(), AtomicBool::new(false));
        let leaver = spawn(|| {
            has_left.store(true, SeqCst);
            !deque.is_empty()
        });
        deque.owner().unwrap().push(()).unwrap();
        fence(SeqCst);
        assert!(has_left.load(Relaxed) | leaver.join());
    });
}

/// A thief notifies the pool of the next item with no fence.
#[test]
fn a_steal_and_a_sleeper_cannot_miss_each_other() {
    explore(SCHEDULES / 10, || {
        let (deque, is_asleep) = (StaticDeque::<(), 4>::new(), AtomicBool::new(false));
        deque.owner().unwrap().push(()).unwrap();
        let thief = spawn(|| deque.thief().steal().is_some() && is_asleep.load(SeqCst));
        is_asleep.store(true, Relaxed);
        fence(SeqCst);
        assert!(deque.is_empty() | thief.join());
    });
}

#[test]
fn a_static_deque_passes_from_one_owner_to_the_next() {
    explore(SCHEDULES / 10, || {
        let (deque, data) = (StaticDeque::<(), 4>::new(), Data::default());
        let own = || deque.owner().map(|_owner| data.write());
        drop([spawn(own), spawn(own)]);
    });
}

/// The third item is popped with no fence, and its index is used again once the first two are stolen.
#[test]
fn a_thief_without_a_barrier_never_takes_a_popped_item() {
    explore(2 * SCHEDULES, || {
        let (deque, items) = (FenceFreeModel::default(), Items::default());
        (0..3).for_each(|_| _ = deque.push(items.make(), true));
        let steal = |_| {
            chance(4).then(dawdle);
            deque.steal(|| false)
        };
        let _thief = spawn(|| (0..8).filter_map(steal).for_each(|item| items.take(item)));
        deque.pop().then(|| items.take(3));
        let is_exposed = chance(2);
        (0..2).for_each(|_| dawdle());
        is_exposed.then(|| deque.expose());
        deque.push(items.make(), !is_exposed);
    });
}

/// One thief runs the barrier for the third item, and another relies on that barrier without one of its own.
#[test]
fn a_thief_sees_the_pop_that_the_barrier_of_another_has_revealed() {
    explore(2 * SCHEDULES, || {
        let (deque, items) = (FenceFreeModel::default(), Items::default());
        (0..4).for_each(|_| _ = deque.push(items.make(), true));
        let steal = |barrier| deque.steal(barrier).map(|item| items.take(item));
        let _with_barrier = spawn(|| (0..3).for_each(|_| _ = steal(Sim::barrier)));
        let _without = spawn(|| (0..8).for_each(|_| _ = steal(|| false)));
        dawdle();
        (3..=4).rev().take_while(|_| deque.pop()).for_each(|item| items.take(item));
    });
}

fn race_on_fence_free_deque(barrier: fn() -> bool) {
    let (deque, pushed) = (FenceFreeModel::default(), RefCell::new(Vec::new()));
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
