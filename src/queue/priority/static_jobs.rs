//! [`StaticPriorityJobs`]: the jobs of a static pool that has priorities.
//!
//! A job can be large, and interrupts may be masked while the order changes. So each job stays in
//! one *cell*, and a heap orders small [`Entry`]s that name the cells.

use crate::queue::heap::{EntryVec, Fixed, Heap, HeapOrder};
use crate::queue::locked::Collection;

/// Up to `N` jobs. The smallest priority leaves first, and equal ones in the order in which they came.
pub(super) struct StaticPriorityJobs<T, const N: usize> {
    entries: Heap<Entry, Fixed<N>>,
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
    pub(super) const fn new() -> Self {
        Self {
            entries: Heap::new(),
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
        self.entries.len()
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
        let (index, last) = self.entries.leaves().max_by_key(|(_, entry)| entry.key())?;
        if last.priority > priority { self.remove_at(index) } else { None }
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        let (cells, vacant) = (&self.cells, &mut self.vacant);
        let before = vacant.len();
        let is_unwanted = |entry: &Entry| cells[entry.cell].as_ref().is_some_and(&mut is_unwanted);
        self.entries.extract(is_unwanted, |entry| vacant.push_last(entry.cell), &ByKey);
        vacant[before..].iter().filter_map(|&cell| self.cells[cell].take()).for_each(&mut sink);
    }
}
