//! The Chase-Lev deque. An item that is read before it is published shows as a race on its cell.

use std::sync::Arc;

use corepool::lockfree::deque::{Owner, StaticDeque};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::support::explore;

struct Item(UnsafeCell<u8>);

fn item(number: u8) -> Item {
    let item = Item(UnsafeCell::new(0));
    // SAFETY: loom checks every access.
    item.0.with_mut(|cell| unsafe { *cell = number });
    item
}

fn number(item: Option<Item>) -> Option<u8> {
    // SAFETY: loom checks every access.
    item.map(|item| item.0.with(|cell| unsafe { *cell }))
}

#[test]
fn the_last_item_goes_to_the_owner_or_to_the_thief() {
    explore(4, [(Some(1), None), (None, Some(1))], || {
        let owner = Owner::new();
        let thief = owner.thief();
        let thief = thread::spawn(move || number(thief.steal()));
        owner.push(item(1));
        (number(owner.pop()), thief.join().unwrap())
    });
}

#[test]
fn a_pop_and_two_steals_never_share_an_item() {
    let expected = [(Some(2), [Some(1), None]), (None, [Some(1), Some(2)])];
    explore(4, expected, || {
        let owner = Owner::new();
        let thief = owner.thief();
        [1, 2].map(item).into_iter().for_each(|item| owner.push(item));
        let thief = thread::spawn(move || [(); 2].map(|()| number(thief.steal())));
        (number(owner.pop()), thief.join().unwrap())
    });
}

#[test]
fn two_thieves_take_the_oldest_while_the_buffer_grows() {
    explore(2, [1, 2], || {
        let owner = Owner::new();
        owner.push(item(1));
        let thieves = [(); 2]
            .map(|()| owner.thief())
            .map(|thief| thread::spawn(move || number(thief.steal())));
        [2, 3].map(item).into_iter().for_each(|item| owner.push(item));
        let mut taken: Vec<_> =
            thieves.into_iter().filter_map(|thief| thief.join().unwrap()).collect();
        let stolen = taken.len();
        taken.sort_unstable();
        taken.extend(std::iter::from_fn(|| number(owner.thief().steal())));
        assert_eq!(taken, [1, 2, 3]);
        stolen
    });
}

#[test]
fn a_cell_is_reused_only_after_its_thief_has_read_it_also_at_the_wrap() {
    explore(4, [true, false], || {
        let deque = Arc::new(StaticDeque::<Item, 1>::starting_at(usize::MAX));
        assert!(deque.owner().unwrap().push(item(1)).is_ok());
        let shared = Arc::clone(&deque);
        let owner = thread::spawn(move || shared.owner().unwrap().push(item(2)).is_ok());
        assert_eq!(number(deque.thief().steal()), Some(1));
        let had_room = owner.join().unwrap();
        assert_eq!(number(deque.thief().steal()), had_room.then_some(2));
        had_room
    });
}
