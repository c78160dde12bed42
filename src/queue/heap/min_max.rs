//! A heap with both ends in reach: the min-max heap of Atkinson, Sack, Santoro and Strothotte (1986).
//!
//! An entry at an even depth is the least of its subtree, and one at an odd depth the greatest.

use super::{Entries, Slots, Storage};

/// An entry whose order is that of a number, so that comparing cannot panic.
pub(crate) trait Keyed {
    fn key(&self) -> i128;
}

pub(crate) struct MinMaxHeap<T, S: Storage> {
    entries: Entries<T, S>,
}

fn parent(index: usize) -> usize {
    (index - 1) / 2
}

fn holds_least(index: usize) -> bool {
    (index + 1).ilog2() % 2 == 0
}

impl<T: Keyed, S: Storage> MinMaxHeap<T, S> {
    pub(crate) const fn new() -> Self {
        Self { entries: Entries::EMPTY }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The caller has checked for room.
    pub(crate) fn push(&mut self, entry: T) {
        self.entries.push_last(entry);
        self.raise(self.len() - 1);
    }

    pub(crate) fn pop_least(&mut self) -> Option<T> {
        self.remove_top(0)
    }

    /// Removes the greatest entry if `is_wanted` says so.
    pub(crate) fn pop_greatest_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let (index, greatest) =
            self.entries.iter().enumerate().take(3).max_by_key(|top| top.1.key())?;
        if is_wanted(greatest) { self.remove_top(index) } else { None }
    }

    /// Hands `sink` each entry that `is_unwanted` names. A panic in either leaves a valid heap.
    pub(crate) fn extract(
        &mut self,
        mut is_unwanted: impl FnMut(&T) -> bool,
        mut sink: impl FnMut(T),
    ) {
        struct Rebuild<'a, T: Keyed, S: Storage>(&'a mut MinMaxHeap<T, S>, usize);

        impl<T: Keyed, S: Storage> Drop for Rebuild<'_, T, S> {
            fn drop(&mut self) {
                let Self(heap, first_moved) = self;
                (*first_moved..heap.len()).for_each(|index| heap.raise(index));
            }
        }

        let len = self.len();
        let Rebuild(heap, first_moved) = &mut Rebuild(self, len);
        for index in (0..len).rev() {
            if is_unwanted(&heap.entries[index]) {
                *first_moved = index;
                heap.entries.swap_out(index).into_iter().for_each(&mut sink);
            }
        }
    }

    /// Finds a place among its ancestors for an entry that is, or counts as, a leaf.
    fn raise(&mut self, mut index: usize) {
        let entries = &mut **self.entries;
        let mut least = holds_least(index);
        if index > 0 && outranks(&entries[index], &entries[parent(index)], !least) {
            entries.swap(index, parent(index));
            (index, least) = (parent(index), !least);
        }
        while index > 2 && outranks(&entries[index], &entries[parent(parent(index))], least) {
            entries.swap(index, parent(parent(index)));
            index = parent(parent(index));
        }
    }

    /// Removes the root or one of its children.
    fn remove_top(&mut self, mut index: usize) -> Option<T> {
        let removed = self.entries.swap_out(index);
        let entries = &mut **self.entries;
        let least = holds_least(index);
        loop {
            let (child, grandchild) = (2 * index + 1, 4 * index + 3);
            let heir = (child..child + 2)
                .chain(grandchild..grandchild + 4)
                .take_while(|&below| below < entries.len())
                .fold(index, |best, below| {
                    if outranks(&entries[below], &entries[best], least) { below } else { best }
                });
            if heir != index {
                entries.swap(index, heir);
            }
            if heir < grandchild {
                return removed;
            }
            if outranks(&entries[heir], &entries[parent(heir)], !least) {
                entries.swap(heir, parent(heir));
            }
            index = heir;
        }
    }
}

/// Whether `a` has the better claim to a place that holds the least, or else the greatest.
#[inline]
fn outranks<T: Keyed>(a: &T, b: &T, least: bool) -> bool {
    if least { a.key() < b.key() } else { a.key() > b.key() }
}
