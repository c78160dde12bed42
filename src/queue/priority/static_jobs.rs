//! [`StaticPriorityJobs`]: the jobs of a static pool that has priorities.
//!
//! A job can be large, and interrupts may be masked while the order changes. So each job stays in
//! one *cell*, and a heap orders small [`Entry`]s that name the cells.

use crate::queue::heap::{BinaryHeap, EntryVec, Fixed, HeapOrder};
use crate::queue::locked::Collection;

/// Up to `N` jobs. The smallest priority leaves first, and equal ones in the order in which they came.
pub(in crate::queue) struct StaticPriorityJobs<T, const N: usize> {
    entries: BinaryHeap<Entry, N>,
    /// At one job per nanosecond, this number wraps after 584 years.
    next_sequence: u64,
    /// The indices of the cells that are `None`.
    vacant: heapless::Vec<usize, N>,
    /// It grows on demand, so that a new value is all-zero bytes.
    cells: heapless::Vec<Option<T>, N>,
}

struct Entry {
    priority: i32,
    sequence: u64,
    cell: usize,
}

impl Entry {
    fn key(&self) -> (i32, u64) {
        (self.priority, self.sequence)
    }
}

struct ByKey;

impl HeapOrder<Entry> for ByKey {
    fn precedes(&self, a: &Entry, b: &Entry) -> bool {
        a.key() < b.key()
    }
}

impl<T, const N: usize> StaticPriorityJobs<T, N> {
    pub(in crate::queue) const fn new() -> Self {
        const { assert!(N > 0, "`QUEUE` is 0: a pool needs room for at least 1 task") };
        Self {
            entries: BinaryHeap::new(),
            next_sequence: 0,
            vacant: EntryVec::EMPTY,
            cells: EntryVec::EMPTY,
        }
    }

    fn remove_at(&mut self, index: usize) -> Option<T> {
        let cell = self.entries.remove(index, &ByKey)?.cell;
        self.vacant.push_last(cell);
        self.cells.get_mut(cell)?.take()
    }
}

impl<T, const N: usize> Collection for StaticPriorityJobs<T, N> {
    type Item = T;
    type Storage = Fixed<N>;

    const HAS_PRIORITIES: bool = true;

    fn len(&self) -> usize {
        self.entries.as_slice().len()
    }

    fn insert(&mut self, job: &mut Option<T>, priority: i32) {
        let cell = self.vacant.pop().unwrap_or_else(|| {
            self.cells.push_last(None);
            self.cells.len() - 1
        });
        core::mem::swap(&mut self.cells[cell], job);
        self.entries.push(Entry { priority, sequence: self.next_sequence, cell }, &ByKey);
        self.next_sequence += 1;
    }

    fn remove_next(&mut self) -> Option<T> {
        self.remove_at(0)
    }

    fn evict(&mut self, priority: i32) -> Option<T> {
        // The entry that leaves last has no child, so it is in the second half.
        let leaves = self.entries.as_slice().iter().enumerate().skip(self.len() / 2);
        let (index, last) = leaves.max_by_key(|(_, entry)| entry.key())?;
        if last.priority > priority { self.remove_at(index) } else { None }
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        for cell in 0..self.cells.len() {
            if self.cells[cell].as_ref().is_some_and(&mut is_unwanted) {
                let index = self.entries.as_slice().iter().position(|entry| entry.cell == cell);
                index.and_then(|index| self.remove_at(index)).into_iter().for_each(&mut sink);
            }
        }
    }
}
