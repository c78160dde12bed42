//! [`StableHeap`]: a heap in the order of a [`Comparator`], in which equal items leave in FIFO
//! order.
//!
//! Each item is stored with a sequence number, which decides ties.

use core::cmp::Ordering;

use crate::queue::heap::{Heap, HeapOrder, Storage};
use crate::queue::locked::Collection;

/// The order of a [`PriorityQueue`](super::PriorityQueue): [`Natural`], or a closure that compares.
///
/// It runs under the queue's lock, so keep it short. If it calls back into the queue, that call
/// panics.
pub trait Comparator<T>: Send {
    /// `Less` if `a` should leave before `b`.
    fn compare(&self, a: &T, b: &T) -> Ordering;
}

/// The order of the items' own `Ord`, smallest first.
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias = "naturalOrder")]
pub struct Natural;

impl<T: Ord> Comparator<T> for Natural {
    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        a.cmp(b)
    }
}

impl<T, F: Fn(&T, &T) -> Ordering + Send> Comparator<T> for F {
    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        self(a, b)
    }
}

struct Sequenced<T> {
    item: T,
    /// At one item per nanosecond, this number wraps after 584 years.
    sequence: u64,
}

struct StableOrder<C>(C);

impl<T, C: Comparator<T>> HeapOrder<Sequenced<T>> for StableOrder<C> {
    #[inline]
    fn precedes(&self, a: &Sequenced<T>, b: &Sequenced<T>) -> bool {
        #[cold]
        fn came_first<T>(a: &Sequenced<T>, b: &Sequenced<T>) -> bool {
            a.sequence < b.sequence
        }

        // A separate branch for ties keeps the loads of `sequence` out of the common case.
        let order = self.0.compare(&a.item, &b.item);
        if order.is_eq() { came_first(a, b) } else { order.is_lt() }
    }
}

pub(in crate::queue) struct StableHeap<T, S: Storage, C> {
    heap: Heap<Sequenced<T>, S>,
    order: StableOrder<C>,
    next_sequence: u64,
}

impl<T, S: Storage, C: Comparator<T>> StableHeap<T, S, C> {
    pub(in crate::queue) const fn new(comparator: C) -> Self {
        Self { heap: Heap::new(), order: StableOrder(comparator), next_sequence: 0 }
    }

    #[inline]
    pub(in crate::queue) fn first(&mut self) -> Option<&T> {
        self.heap.first(&self.order).map(|first| &first.item)
    }
}

impl<T, S: Storage, C: Comparator<T>> Collection for StableHeap<T, S, C> {
    type Item = T;
    type Storage = S;

    #[inline]
    fn len(&self) -> usize {
        self.heap.len()
    }

    #[inline]
    fn insert(&mut self, item: &mut Option<T>, _priority: i32) {
        let Some(new) = item else { return };
        // The new item has the highest sequence number, so it leaves after every equal item.
        let target = self
            .heap
            .insertion_index(&self.order, |old| self.order.0.compare(new, &old.item).is_lt());
        if let Some(item) = item.take() {
            self.heap.push_at(
                target,
                Sequenced { item, sequence: self.next_sequence },
                &self.order,
            );
            self.next_sequence += 1;
        }
    }

    #[inline]
    fn remove_next(&mut self) -> Option<T> {
        self.heap.pop(&self.order).map(|first| first.item)
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        self.heap.extract(|entry| is_unwanted(&entry.item), |entry| sink(entry.item), &self.order);
    }
}
