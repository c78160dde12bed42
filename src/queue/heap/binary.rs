//! [`BinaryHeap`]: the min-heap of the static pools, which is written for flash and not for caches.
//!
//! It takes a fifth of the flash of [`Heap`](super::Heap). In return its order must not panic.

use core::mem::MaybeUninit;

use super::min::HeapOrder;
use crate::platform::abort_on_panic;

/// Up to `N` entries.
// `len` comes first, so that short load instructions can reach it.
#[repr(C)]
pub(crate) struct BinaryHeap<T, const N: usize> {
    len: usize,
    /// The first `len` are initialized.
    entries: [MaybeUninit<T>; N],
}

impl<T, const N: usize> BinaryHeap<T, N> {
    pub(crate) const fn new() -> Self {
        Self { len: 0, entries: [const { MaybeUninit::uninit() }; N] }
    }

    /// The entries. An entry's index is the one that [`HeapOrder::on_move`] last reported.
    #[inline(always)]
    pub(crate) fn as_slice(&self) -> &[T] {
        // SAFETY: the first `len` entries are initialized.
        unsafe { core::slice::from_raw_parts(self.entries.as_ptr().cast(), self.len) }
    }

    /// Adds an entry. The caller has checked that there is room.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: T, order: &impl HeapOrder<T>) {
        assert!(self.len < N, "an entry was pushed onto a full heap");
        self.len += 1;
        // SAFETY: the new last index is the only one without an entry.
        abort_on_panic(|| unsafe { self.fill(self.len - 1, entry, order) });
    }

    pub(crate) fn remove(&mut self, index: usize, order: &impl HeapOrder<T>) -> Option<T> {
        // SAFETY: this moves the entry out. The last entry takes its place, unless it is the last.
        unsafe {
            let removed = core::ptr::read(self.as_slice().get(index)?);
            self.len -= 1;
            if index < self.len {
                let last = self.entries.get_unchecked(self.len).assume_init_read();
                abort_on_panic(|| self.fill(index, last, order));
            }
            Some(removed)
        }
    }

    /// Moves `hole` up or down to where `entry` belongs, and stores `entry` there.
    ///
    /// # Safety
    ///
    /// `hole` is below `len`, and is the only such index without an entry. `order` does not unwind.
    unsafe fn fill(&mut self, mut hole: usize, entry: T, order: &impl HeapOrder<T>) {
        let (entries, len) = (self.entries.as_mut_ptr().cast::<T>(), self.len);
        // SAFETY: each index that is read is below `len`, and is not the hole.
        unsafe {
            let move_to = |hole: usize, from: *const T| {
                entries.add(hole).copy_from_nonoverlapping(from, 1);
                order.on_move(&*entries.add(hole), hole);
            };
            let start = hole;
            while hole > 0 && order.precedes(&entry, &*entries.add((hole - 1) / 2)) {
                move_to(hole, entries.add((hole - 1) / 2));
                hole = (hole - 1) / 2;
            }
            while hole >= start && 2 * hole + 1 < len {
                let mut child = 2 * hole + 1;
                if child + 1 < len && order.precedes(&*entries.add(child + 1), &*entries.add(child))
                {
                    child += 1;
                }
                if !order.precedes(&*entries.add(child), &entry) {
                    break;
                }
                move_to(hole, entries.add(child));
                hole = child;
            }
            move_to(hole, &raw const *core::mem::ManuallyDrop::new(entry));
        }
    }
}

impl<T, const N: usize> Drop for BinaryHeap<T, N> {
    fn drop(&mut self) {
        // SAFETY: the first `len` entries are initialized, and are not used again.
        self.entries[..self.len].iter_mut().for_each(|entry| unsafe { entry.assume_init_drop() });
    }
}
