//! Items in the order of a comparator, and then of their arrival.

use core::cmp::Ordering;

use crate::queue::heap::{Heap, Order, Storage};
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

struct Arrived<T> {
    item: T,
    /// At one arrival a nanosecond, this wraps after 584 years.
    arrival: u64,
}

struct ThenArrival<C>(C);

impl<T, C: Comparator<T>> Order<Arrived<T>> for ThenArrival<C> {
    #[inline]
    fn precedes(&self, a: &Arrived<T>, b: &Arrived<T>) -> bool {
        #[cold]
        fn came_first<T>(a: &Arrived<T>, b: &Arrived<T>) -> bool {
            a.arrival < b.arrival
        }

        // A branch for ties alone keeps the arrivals out of the usual comparison.
        let order = self.0.compare(&a.item, &b.item);
        if order.is_eq() { came_first(a, b) } else { order.is_lt() }
    }
}

pub(in crate::queue) struct Ranked<T, S: Storage, C> {
    heap: Heap<Arrived<T>, S>,
    order: ThenArrival<C>,
    arrivals: u64,
}

impl<T, S: Storage, C: Comparator<T>> Ranked<T, S, C> {
    pub(in crate::queue) const fn new(comparator: C) -> Self {
        Self { heap: Heap::new(), order: ThenArrival(comparator), arrivals: 0 }
    }

    #[inline]
    pub(in crate::queue) fn first(&mut self) -> Option<&T> {
        self.heap.first(&self.order).map(|first| &first.item)
    }
}

impl<T, S: Storage, C: Comparator<T>> Collection for Ranked<T, S, C> {
    type Item = T;
    type Storage = S;

    #[inline]
    fn len(&self) -> usize {
        self.heap.len()
    }

    #[inline]
    fn insert(&mut self, item: &mut Option<T>, _priority: i32) {
        let Some(new) = item else { return };
        // The newest arrival loses every tie.
        let place =
            self.heap.place_for(&self.order, |old| self.order.0.compare(new, &old.item).is_lt());
        if let Some(item) = item.take() {
            self.heap.push_at(place, Arrived { item, arrival: self.arrivals }, &self.order);
            self.arrivals += 1;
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
