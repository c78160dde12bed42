//! The queue that a program would write with std's `Mutex` and `Condvar`.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub struct Monitor<T> {
    items: Mutex<VecDeque<T>>,
    capacity: usize,
    not_empty: Condvar,
    not_full: Condvar,
}

impl<T> Monitor<T> {
    pub const UNBOUNDED: usize = usize::MAX;

    pub fn new(capacity: usize) -> Self {
        let (not_empty, not_full) = (Condvar::new(), Condvar::new());
        Self { items: Mutex::default(), capacity, not_empty, not_full }
    }

    pub fn put(&self, item: T) {
        let is_full = |items: &mut VecDeque<T>| items.len() == self.capacity;
        self.not_full.wait_while(self.items.lock().unwrap(), is_full).unwrap().push_back(item);
        self.not_empty.notify_one();
    }

    pub fn take(&self) -> T {
        let items = self.not_empty.wait_while(self.items.lock().unwrap(), |items| items.is_empty());
        self.pop(items.unwrap()).expect("the queue is not empty")
    }

    pub fn poll_timeout(&self, timeout: Duration) -> Option<T> {
        let items = self.items.lock().unwrap();
        self.pop(self.not_empty.wait_timeout_while(items, timeout, |it| it.is_empty()).unwrap().0)
    }

    fn pop(&self, mut items: MutexGuard<'_, VecDeque<T>>) -> Option<T> {
        let item = items.pop_front()?;
        drop(items);
        // Each notification is a system call, which an unbounded queue can save.
        if self.capacity != Self::UNBOUNDED {
            self.not_full.notify_one();
        }
        Some(item)
    }
}
