//! The segments of a segment queue, and how they are freed.
//!
//! A [`Segment`] is an array of slots. Each slot is first empty, then `written`, and then `read`.
//! When the head leaves a segment, the segment goes to [`RetiredSegments`]. A *sweep* takes it from
//! there once all its slots are read and nobody holds a reader guard. It then becomes the
//! [`SpareSegment`], and the previous spare is freed.

use alloc::boxed::Box;
use core::ptr;

use crate::lockfree::storage::ItemCell;
use crate::sync::prefetch::{self, Intent};
use crate::sync::{
    AcqRel, Acquire, AtomicBool, AtomicPtr, AtomicUsize, Padded, Relaxed, Release, UnsafeCell,
};

/// The distance between two positions. It leaves the low bit of a position free for a flag.
pub(super) const STEP: usize = 2;

/// The most slots in a segment, and the most bytes that its items take unless one alone is larger.
const LIMITS: (usize, usize) = match (crate::sync::SHRUNK, cfg!(target_os = "none")) {
    (true, _) => (2, 1 << 10),
    (_, true) => (8, 1 << 8),
    _ => (256, 1 << 15),
};

/// An array of slots. The flags are stored apart from the items, so that each cache line is written
/// only by producers or only by consumers.
pub(super) struct Segment<T> {
    /// The position of the first slot. It is written only while the segment is unshared.
    start: UnsafeCell<usize>,
    pub(super) next: AtomicPtr<Self>,
    next_retired: AtomicPtr<Self>,
    cells: Box<[ItemCell<T>]>,
    written: Padded<[AtomicBool; LIMITS.0]>,
    read: Padded<[AtomicBool; LIMITS.0]>,
}

impl<T> Segment<T> {
    /// The number of slots, a power of two.
    pub(super) const LEN: usize = match LIMITS.1.checked_div(size_of::<T>()) {
        Some(0) => 1,
        Some(fit) if fit < LIMITS.0 => 1 << fit.ilog2(),
        _ => LIMITS.0,
    };

    /// The positions that a segment covers.
    pub(super) const SPAN: usize = Self::LEN * STEP;

    pub(super) fn new() -> Box<Self> {
        #[cfg(corepool_loom)]
        let cells = (0..Self::LEN).map(|_| ItemCell::new()).collect();
        // SAFETY: an empty cell may hold any bytes. This way no large cell crosses the stack.
        #[cfg(not(corepool_loom))]
        let cells = unsafe { Box::new_uninit_slice(Self::LEN).assume_init() };
        Box::new(Self {
            start: UnsafeCell::new(0),
            next: AtomicPtr::new(ptr::null_mut()),
            next_retired: AtomicPtr::new(ptr::null_mut()),
            cells,
            written: Padded::new(array_of![AtomicBool::new(false); LIMITS.0]),
            read: Padded::new(array_of![AtomicBool::new(false); LIMITS.0]),
        })
    }

    /// Marks the first slots of an unshared segment as read.
    pub(super) fn skipping(self: Box<Self>, slots: usize) -> Box<Self> {
        // Relaxed: published with the pointer.
        self.read[..slots].iter().for_each(|flag| flag.store(true, Relaxed));
        self
    }

    /// Gives an unshared segment its place in the queue.
    pub(super) fn starting_at(self: Box<Self>, start: usize) -> *mut Self {
        // SAFETY: the box is the only way to the segment.
        self.start.with_mut(|cell| unsafe { *cell = start });
        prefetch::start(&self.cells, Intent::Write);
        prefetch::start(&*self.written, Intent::Write);
        Box::into_raw(self)
    }

    /// The position after the last slot.
    pub(super) fn end(&self) -> usize {
        // SAFETY: nobody writes it while the segment is shared.
        self.start.with(|start| unsafe { *start }).wrapping_add(Self::SPAN)
    }

    #[inline(always)]
    pub(super) fn offset(position: usize) -> usize {
        position / STEP % Self::LEN
    }

    #[inline(always)]
    pub(super) fn cell(&self, offset: usize) -> &ItemCell<T> {
        &self.cells[offset]
    }

    /// How many slots in a row have been written, from `offset` on.
    #[inline]
    pub(super) fn written_from(&self, offset: usize) -> usize {
        let flags = self.written[offset..Self::LEN].iter();
        // Acquire: pairs with the store in `put`.
        let count = flags.take_while(|flag| flag.load(Acquire)).count();
        prefetch::start(&self.cells[offset..offset + count], Intent::Read);
        count
    }

    /// Writes an item. It takes a pointer and not `&self`, because its last store lets another
    /// thread free the segment.
    ///
    /// # Safety
    ///
    /// The caller has claimed this slot at the tail, and not yet filled it.
    #[inline(always)]
    pub(super) unsafe fn put(this: *const Self, offset: usize, item: T) {
        // SAFETY: a segment with an unread slot is alive, and the claim made the cell ours.
        unsafe {
            prefetch::ahead(&(*this).cells, offset, 1);
            (*this).cell(offset).put(item);
            // Release: publishes the item to `written_from`.
            (&(*this).written)[offset].store(true, Release);
        }
    }

    /// Moves an item out. It takes a pointer for the same reason as `put`.
    ///
    /// # Safety
    ///
    /// The caller has claimed this written slot at the head, and not yet emptied it.
    #[inline(always)]
    pub(super) unsafe fn take(this: *const Self, offset: usize) -> T {
        // SAFETY: a segment with an unread slot is alive, and the claim made the item ours.
        unsafe {
            let item = (*this).cell(offset).take();
            // Release: pairs with `is_read`, so the segment is freed after this access.
            (&(*this).read)[offset].store(true, Release);
            item
        }
    }

    fn is_read(&self) -> bool {
        // Acquire: pairs with the store in `take`.
        self.read[..Self::LEN].iter().all(|flag| flag.load(Acquire))
    }

    fn reset(&mut self) {
        // These two lines compile to nothing. Under loom they count as writes, so a model fails if
        // another thread could still use the segment.
        self.start.with_mut(|_| ());
        self.cells.iter_mut().for_each(ItemCell::reclaim);
        self.next = AtomicPtr::new(ptr::null_mut());
        self.written = Padded::new(array_of![AtomicBool::new(false); LIMITS.0]);
        self.read = Padded::new(array_of![AtomicBool::new(false); LIMITS.0]);
    }
}

/// One empty segment, kept so that a steady stream does not call the allocator.
pub(super) struct SpareSegment<T>(AtomicPtr<Segment<T>>);

impl<T> SpareSegment<T> {
    pub(super) fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    fn swap(&self, segment: *mut Segment<T>) -> Option<Box<Segment<T>>> {
        // AcqRel: pairs with itself, to pass the segment from one owner to the next.
        let spare = self.0.swap(segment, AcqRel);
        // SAFETY: the pointer came from a box in `keep`, and the swap gave it only to us.
        (!spare.is_null()).then(|| unsafe { Box::from_raw(spare) })
    }

    pub(super) fn take_or_allocate(&self) -> Box<Segment<T>> {
        self.swap(ptr::null_mut()).unwrap_or_else(Segment::new)
    }

    pub(super) fn keep(&self, segment: Box<Segment<T>>) {
        self.swap(Box::into_raw(segment));
    }
}

impl<T> Drop for SpareSegment<T> {
    fn drop(&mut self) {
        self.swap(ptr::null_mut());
    }
}

/// The segments that the head has left, and the number of reader guards, whose holders may still
/// read them.
pub(super) struct RetiredSegments<T> {
    readers: AtomicUsize,
    /// A stack that is only pushed to and taken whole, so it needs no tag.
    top: AtomicPtr<Segment<T>>,
}

impl<T> RetiredSegments<T> {
    pub(super) fn none() -> Self {
        Self { readers: AtomicUsize::new(0), top: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Runs `read` with a reader guard. No segment that it finds at the head or beyond is freed
    /// before it returns.
    #[inline]
    pub(super) fn with_reader_guard<R>(
        &self,
        spare: &SpareSegment<T>,
        read: impl FnOnce() -> R,
    ) -> R {
        // Acquire: pairs with the update of `readers` in `sweep`. If that came first, we see the
        // head's segment as the sweeping thread did, and cannot reach what it frees.
        self.readers.fetch_add(1, Acquire);
        let found = read();
        // Release: pairs with the update of `readers` in `sweep`, which then frees after our last
        // read.
        let is_last = self.readers.fetch_sub(1, Release) == 1;
        // Only the last reader sweeps. Otherwise, while one reader is stopped, every sweep would
        // walk a growing stack and free nothing. Relaxed: `top` is only a hint here. The next
        // reader sweeps what we miss.
        if is_last && !self.top.load(Relaxed).is_null() {
            self.sweep(spare);
        }
        found
    }

    /// # Safety
    ///
    /// The caller has moved the head out of `segment`, or taken it from this stack.
    pub(super) unsafe fn push(&self, segment: *mut Segment<T>) {
        // Release: pairs with the swap in `sweep`. Relaxed: the old top is not followed here.
        let _ = self.top.fetch_update(Release, Relaxed, |top| {
            // SAFETY: only a sweep frees a segment, and this one is not yet on the stack.
            unsafe { &(*segment).next_retired }.store(top, Relaxed);
            Some(segment)
        });
    }

    /// Frees the retired segments that nobody uses any more.
    #[cold]
    pub(super) fn sweep(&self, spare: &SpareSegment<T>) {
        // Acquire: pairs with `push`.
        let mut next = self.top.swap(ptr::null_mut(), Acquire);
        // AcqRel: pairs with both updates of `readers` in `with_reader_guard`. It writes, so that
        // later readers pair with it. If weaker, a later reader could still find the old head
        // segment, and read it after it is freed.
        let has_no_readers = self.readers.fetch_add(0, AcqRel) == 0;
        while !next.is_null() {
            let segment = next;
            // SAFETY: the swap made these segments ours to free. Nobody reaches one whose slots are
            // all read, once the readers from before its retirement have gone.
            unsafe {
                // Relaxed: received with the swap.
                next = (*segment).next_retired.load(Relaxed);
                if has_no_readers && (*segment).is_read() {
                    let mut segment = Box::from_raw(segment);
                    segment.reset();
                    spare.keep(segment);
                } else {
                    self.push(segment);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retired_segments_are_left_alone_until_the_last_reader_leaves() {
        let (retired, spare) = (RetiredSegments::<u8>::none(), SpareSegment::none());
        retired.with_reader_guard(&spare, || {
            for _ in 0..3 {
                let segment = Segment::new().skipping(Segment::<u8>::LEN).starting_at(0);
                // SAFETY: nobody else has this segment.
                unsafe { retired.push(segment) };
                retired.with_reader_guard(&spare, || ());
                // A sweep that freed nothing would have reversed the stack.
                assert_eq!(retired.top.load(Relaxed), segment);
            }
        });
        assert!(retired.top.load(Relaxed).is_null());
    }
}
