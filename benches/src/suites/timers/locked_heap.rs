//! The scheduler that people write by hand: a `BinaryHeap` under parking_lot's mutex.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::schedulers::Scheduler;

/// The earliest deadline is the greatest entry.
struct Entry<T> {
    deadline: Instant,
    item: T,
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.deadline.cmp(&self.deadline)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.deadline == other.deadline
    }
}

impl<T> Eq for Entry<T> {}

/// A delay queue. Its heap is `None` once it is closed.
pub struct DueHeap<T> {
    heap: Mutex<Option<BinaryHeap<Entry<T>>>>,
    changed: Condvar,
}

impl<T> DueHeap<T> {
    pub fn new() -> Self {
        Self { heap: Mutex::new(Some(BinaryHeap::new())), changed: Condvar::new() }
    }

    pub fn put(&self, deadline: Instant, item: T) {
        let mut locked = self.heap.lock();
        let heap = locked.as_mut().expect("the queue is open");
        let is_first = heap.peek().is_none_or(|first| deadline < first.deadline);
        heap.push(Entry { deadline, item });
        if is_first {
            self.changed.notify_all();
        }
    }

    pub fn take(&self) -> Option<T> {
        let mut locked = self.heap.lock();
        loop {
            let deadline = match locked.as_mut()?.peek_mut() {
                Some(first) if first.deadline <= Instant::now() => {
                    return Some(PeekMut::pop(first).item);
                }
                first => first.map(|first| first.deadline),
            };
            match deadline {
                Some(deadline) => _ = self.changed.wait_until(&mut locked, deadline),
                None => self.changed.wait(&mut locked),
            }
        }
    }
}

/// A closure, and the flag that is set when it is started or cancelled.
type Timer = (Box<dyn FnOnce() + Send>, Arc<AtomicBool>);

pub struct LockedHeap {
    timers: Arc<DueHeap<Timer>>,
    workers: Vec<JoinHandle<()>>,
}

impl LockedHeap {
    pub fn new(workers: usize) -> Self {
        let timers = Arc::new(DueHeap::<Timer>::new());
        let start = |_| {
            let timers = Arc::clone(&timers);
            thread::spawn(move || {
                while let Some((task, is_claimed)) = timers.take() {
                    if !is_claimed.swap(true, Relaxed) {
                        task();
                    }
                }
            })
        };
        Self { workers: (0..workers).map(start).collect(), timers }
    }
}

impl Scheduler for LockedHeap {
    type Handle = Arc<AtomicBool>;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        let is_claimed = Arc::new(AtomicBool::new(false));
        self.timers.put(Instant::now() + delay, (Box::new(task), Arc::clone(&is_claimed)));
        is_claimed
    }

    // This only sets flags: the timers stay in the heap until they are due.
    fn cancel(&self, timers: Vec<Self::Handle>) -> usize {
        timers.into_iter().filter(|is_claimed| !is_claimed.swap(true, Relaxed)).count()
    }
}

impl Drop for LockedHeap {
    fn drop(&mut self) {
        *self.timers.heap.lock() = None;
        self.timers.changed.notify_all();
        self.workers.drain(..).for_each(|worker| worker.join().expect("no timer panics"));
    }
}
