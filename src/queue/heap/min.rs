//! [`Heap`]: a 4-ary min-heap that stays valid if a comparison panics.
//!
//! Each operation first makes all of its comparisons, to find the *target* index of an entry, and
//! only then moves entries. A panic therefore leaves every entry in the heap, and none is dropped
//! here.
//!
//! Four children fit in one or two cache lines, and halve the depth of a binary heap. Most entries
//! are leaves, so adding an entry with a random key, or removing a random entry, takes constant
//! time on average.

use core::hint::select_unpredictable;
use core::mem;

use super::storage::{Entries, EntryVec, Storage};
use crate::sync::prefetch;

const ARITY: usize = 4;
const CACHE_LINE: usize = 64;
/// The most bytes of grandchildren to prefetch. Only a quarter of them is used, so more would cost
/// more than it saves.
const PREFETCHED_BYTES: usize = 512;

/// A strict total order on the entries of a [`Heap`].
pub(crate) trait HeapOrder<T> {
    /// Whether `a` leaves before `b`.
    fn precedes(&self, a: &T, b: &T) -> bool;

    /// Is called with an entry's new index after each move. [`Heap::remove`] takes that index.
    #[inline]
    fn on_move(&self, _entry: &T, _index: usize) {}
}

pub(crate) struct Heap<T, S: Storage> {
    entries: Entries<T, S>,
    /// How many entries at the end of `entries` still have to be sifted up. It is not 0 only during
    /// [`Self::extract`], or after a panic in it.
    unsifted: usize,
}

fn parent(index: usize) -> usize {
    (index - 1) / ARITY
}

impl<T, S: Storage> Heap<T, S> {
    pub(crate) const fn new() -> Self {
        Self { entries: Entries::EMPTY, unsifted: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.entries.get(index)
    }

    #[inline]
    pub(crate) fn first(&mut self, order: &impl HeapOrder<T>) -> Option<&T> {
        self.restore_order(order);
        self.entries.first()
    }

    /// The target index of a new entry. `precedes` says whether the new entry leaves before a given
    /// one. This is the step of an insertion that can panic.
    #[inline]
    pub(crate) fn insertion_index(
        &mut self,
        order: &impl HeapOrder<T>,
        precedes: impl Fn(&T) -> bool,
    ) -> usize {
        self.restore_order(order);
        self.sift_up_target(self.len(), precedes)
    }

    /// Adds the entry for which [`Self::insertion_index`] returned `target`. The caller has checked
    /// that there is room.
    #[inline]
    pub(crate) fn push_at(&mut self, target: usize, entry: T, order: &impl HeapOrder<T>) {
        self.entries.push_last(entry);
        self.sift_up_to(self.len() - 1, target, order);
    }

    /// Adds an entry in one step, for an order that does not panic.
    #[inline]
    pub(crate) fn push(&mut self, entry: T, order: &impl HeapOrder<T>) {
        let target = self.insertion_index(order, |old| order.precedes(&entry, old));
        self.push_at(target, entry, order);
    }

    /// Replaces the first entry and sifts the new one down, for an order that does not panic.
    #[inline]
    pub(crate) fn replace_first(&mut self, entry: T, order: &impl HeapOrder<T>) {
        let entries = &mut **self.entries;
        let mut index = 0;
        entries[0] = entry;
        while let Some(child) = first_child(entries, index, order)
            && order.precedes(&entries[child], &entries[index])
        {
            entries.swap(index, child);
            order.on_move(&entries[index], index);
            index = child;
        }
        order.on_move(&entries[index], index);
    }

    #[inline]
    pub(crate) fn pop(&mut self, order: &impl HeapOrder<T>) -> Option<T> {
        self.restore_order(order);
        self.remove(0, order)
    }

    /// Removes the entry that [`HeapOrder::on_move`] last reported at `index`.
    #[inline]
    pub(crate) fn remove(&mut self, index: usize, order: &impl HeapOrder<T>) -> Option<T> {
        debug_assert_eq!(self.unsifted, 0);
        let (last, rest) = self.entries.split_last()?;
        if index == rest.len() {
            return self.entries.pop_last();
        }
        let target = self.sift_up_target(index, |above| order.precedes(last, above));
        if target != index {
            let removed = self.entries.swap_out(index);
            self.sift_up_to(index, target, order);
            return removed;
        }
        // The last entry fills the gap, and nearly always belongs near the bottom. So descend to a
        // leaf along the smallest children, and search upwards from there.
        let mut target = index;
        while let Some(child) = first_child(rest, target, order) {
            target = child;
        }
        while target != index && order.precedes(last, &rest[target]) {
            target = parent(target);
        }
        let mut carried = self.entries.pop_last()?;
        let entries = &mut **self.entries;
        loop {
            mem::swap(&mut entries[target], &mut carried);
            order.on_move(&entries[target], target);
            if target == index {
                return Some(carried);
            }
            target = parent(target);
        }
    }

    /// Removes each entry for which `is_unwanted` returns true, and passes it to `sink`. Each entry
    /// is tested once.
    pub(crate) fn extract(
        &mut self,
        mut is_unwanted: impl FnMut(&T) -> bool,
        mut sink: impl FnMut(T),
        order: &impl HeapOrder<T>,
    ) {
        for index in (0..self.len()).rev() {
            if is_unwanted(&self.entries[index]) {
                let ordered = index.min(self.len() - self.unsifted);
                let removed = self.entries.swap_out(index);
                self.unsifted = self.len() - ordered;
                removed.into_iter().for_each(&mut sink);
            }
        }
        self.restore_order(order);
    }

    #[inline]
    fn restore_order(&mut self, order: &impl HeapOrder<T>) {
        while self.unsifted > 0 {
            self.sift_up_next(order);
        }
    }

    #[cold]
    fn sift_up_next(&mut self, order: &impl HeapOrder<T>) {
        let index = self.len() - self.unsifted;
        let target =
            self.sift_up_target(index, |above| order.precedes(&self.entries[index], above));
        self.sift_up_to(index, target, order);
        self.unsifted -= 1;
    }

    /// The target of an entry that is sifted up from `index`: that index, or one of its ancestors.
    #[inline]
    fn sift_up_target(&self, mut index: usize, precedes: impl Fn(&T) -> bool) -> usize {
        while index != 0 && precedes(&self.entries[parent(index)]) {
            index = parent(index);
        }
        index
    }

    /// Moves the entry at `index` up to its ancestor `target`.
    #[inline]
    fn sift_up_to(&mut self, mut index: usize, target: usize, order: &impl HeapOrder<T>) {
        let entries = &mut **self.entries;
        while index != target {
            entries.swap(index, parent(index));
            order.on_move(&entries[index], index);
            index = parent(index);
        }
        order.on_move(&entries[target], target);
    }
}

#[cfg(feature = "alloc")]
impl<T> Heap<T, super::storage::Growable> {
    /// Empties the heap, in no particular order, and keeps its memory.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = T> {
        self.unsifted = 0;
        self.entries.drain(..)
    }
}

/// The child of `index` that leaves first.
#[inline]
fn first_child<T>(entries: &[T], index: usize, order: &impl HeapOrder<T>) -> Option<usize> {
    let earlier =
        |a: usize, b: usize| select_unpredictable(order.precedes(&entries[b], &entries[a]), b, a);
    let child = index * ARITY + 1;
    if child + ARITY > entries.len() {
        return (child..entries.len()).reduce(earlier);
    }
    // The choice below has no branch, so the processor does not load the next level speculatively.
    // Prefetching does that instead.
    if ARITY * ARITY * size_of::<T>() <= PREFETCHED_BYTES {
        let grandchildren = entries.as_ptr().wrapping_add(child * ARITY + 1);
        for offset in (0..=ARITY * ARITY * size_of::<T>()).step_by(CACHE_LINE) {
            prefetch::line(grandchildren.wrapping_byte_add(offset), prefetch::Intent::Read);
        }
    }
    Some(earlier(earlier(child, child + 1), earlier(child + 2, child + 3)))
}
