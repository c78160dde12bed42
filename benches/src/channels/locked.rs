//! The queue that a program would write with parking_lot around a collection of std's.

use std::collections::{BinaryHeap, VecDeque};

use parking_lot::{Condvar, Mutex};

pub trait Collection: Default {
    type Item;

    fn add(&mut self, item: Self::Item);
    fn remove(&mut self) -> Option<Self::Item>;
    fn count(&self) -> usize;
}

impl<T> Collection for VecDeque<T> {
    type Item = T;

    fn add(&mut self, item: T) {
        self.push_back(item);
    }

    fn remove(&mut self) -> Option<T> {
        self.pop_front()
    }

    fn count(&self) -> usize {
        self.len()
    }
}

impl<T: Ord> Collection for BinaryHeap<T> {
    type Item = T;

    fn add(&mut self, item: T) {
        self.push(item);
    }

    fn remove(&mut self) -> Option<T> {
        self.pop()
    }

    fn count(&self) -> usize {
        self.len()
    }
}

pub struct Locked<C> {
    items: Mutex<C>,
    capacity: usize,
    not_empty: Condvar,
    not_full: Condvar,
}

impl<C: Collection> Locked<C> {
    pub fn new(capacity: usize) -> Self {
        let (not_empty, not_full) = (Condvar::new(), Condvar::new());
        Self { items: Mutex::default(), capacity, not_empty, not_full }
    }

    pub fn put(&self, item: C::Item) {
        let mut items = self.items.lock();
        self.not_full.wait_while(&mut items, |items| items.count() == self.capacity);
        items.add(item);
        drop(items);
        self.not_empty.notify_one();
    }

    pub fn take(&self) -> C::Item {
        let mut items = self.items.lock();
        self.not_empty.wait_while(&mut items, |items| items.count() == 0);
        let item = items.remove();
        drop(items);
        self.not_full.notify_one();
        item.expect("the collection is not empty")
    }
}
