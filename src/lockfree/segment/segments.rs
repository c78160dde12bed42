//! The segments of a segment queue, and how they are freed.
//!
//! A [`Segment`] is an array of slots. Each slot is first empty, then `written`, and then `read`.
//! When the head leaves a segment, the segment goes to [`RetiredSegments`]. A *sweep* takes it from
//! there once all its slots are read and no [`Hazard`] points to it. It then becomes the
//! [`SpareSegment`], and the previous spare is freed.
//!
//! A queue's first segment is *short*: it has only the last few slots, so that a queue which carries
//! little is cheap to make and to keep.
//!
//! The hazard pointers are those of Michael, "Hazard Pointers: Safe Memory Reclamation for Lock-Free
//! Objects" (2004). They belong to the queue and not to threads, so a reader claims one for each read.

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::ptr;

use crate::lockfree::storage::ItemCell;
use crate::lockfree::{Table, Vacant};
use crate::sync::prefetch::{self, Intent};
use crate::sync::{
    AcqRel, Acquire, AtomicBool, AtomicPtr, Relaxed, Release, SeqCst, UnsafeCell, Wide, fence,
    narrow, widen,
};

/// The distance between two positions. It leaves the low bit of a position free for a flag.
pub(super) const STEP: Wide = 2;

/// The most slots in a segment, and the most bytes that its items take unless one alone is larger.
const LIMITS: (usize, usize) = match (crate::sync::SHRUNK, cfg!(target_os = "none")) {
    (true, _) => (2, 1 << 10),
    (_, true) => (8, 1 << 8),
    _ => (256, 1 << 15),
};

/// Keeps two fields on different cache lines. Aligning them would do so too, but glibc serves an
/// aligned request several times more slowly.
type Gap = MaybeUninit<[u8; if cfg!(target_os = "none") { 0 } else { prefetch::LINE }]>;

/// An array of slots. The flags are stored apart from the items, so that each cache line is written
/// only by producers or only by consumers.
#[repr(C)]
pub(super) struct Segment<T> {
    written: [AtomicBool; LIMITS.0],
    after_written: Gap,
    /// The position of the first slot. It is written only while the segment is unshared.
    start: UnsafeCell<Wide>,
    pub(super) next: AtomicPtr<Self>,
    next_retired: AtomicPtr<Self>,
    /// The cells of the last slots, which are all of them unless the segment is short. Their number is
    /// a power of two.
    cells: Box<[ItemCell<T>]>,
    before_read: Gap,
    read: [AtomicBool; LIMITS.0],
}

impl<T> Segment<T> {
    /// The number of slots, a power of two.
    pub(super) const LEN: usize = match LIMITS.1.checked_div(size_of::<T>()) {
        Some(0) => 1,
        Some(fit) if fit < LIMITS.0 => 1 << fit.ilog2(),
        _ => LIMITS.0,
    };

    /// The positions that a segment covers.
    pub(super) const SPAN: Wide = widen(Self::LEN) * STEP;

    /// How many slots a queue's first segment has.
    pub(super) const SHORT_LEN: usize = if Self::LEN > 8 { 8 } else { Self::LEN };

    /// A segment of which only the last `slots` slots will be used.
    #[inline]
    pub(super) fn new(slots: usize) -> Box<Self> {
        let count = slots.next_power_of_two();
        #[cfg(any(corepool_loom, corepool_sim))]
        let cells = (0..count).map(|_| ItemCell::new()).collect();
        // SAFETY: an empty cell may hold any bytes. This way no large cell crosses the stack.
        #[cfg(not(any(corepool_loom, corepool_sim)))]
        let cells = unsafe { Box::new_uninit_slice(count).assume_init() };
        let segment = Box::write(
            Box::new_uninit(),
            Self {
                written: array_of![AtomicBool::new(false); LIMITS.0],
                after_written: Gap::uninit(),
                start: UnsafeCell::new(0),
                next: AtomicPtr::new(ptr::null_mut()),
                next_retired: AtomicPtr::new(ptr::null_mut()),
                cells,
                before_read: Gap::uninit(),
                read: array_of![AtomicBool::new(false); LIMITS.0],
            },
        );
        let unused = &segment.read[Self::LEN - count..Self::LEN - slots];
        // Relaxed: published with the pointer.
        unused.iter().for_each(|flag| flag.store(true, Relaxed));
        segment
    }

    /// Gives an unshared segment its place in the queue.
    pub(super) fn starting_at(self: Box<Self>, start: Wide) -> *mut Self {
        // SAFETY: the box is the only way to the segment.
        self.start.with_mut(|cell| unsafe { *cell = start });
        prefetch::start(&self.cells, Intent::Write);
        prefetch::start(&self.written, Intent::Write);
        Box::into_raw(self)
    }

    /// The position after the last slot.
    pub(super) fn end(&self) -> Wide {
        // SAFETY: nobody writes it while the segment is shared.
        self.start.with(|start| unsafe { *start }).wrapping_add(Self::SPAN)
    }

    #[inline(always)]
    pub(super) fn offset(position: Wide) -> usize {
        narrow(position / STEP % widen(Self::LEN))
    }

    #[inline(always)]
    pub(super) fn cell(&self, offset: usize) -> &ItemCell<T> {
        &self.cells[self.cell_index(offset)]
    }

    #[inline(always)]
    fn cell_index(&self, offset: usize) -> usize {
        offset & (self.cells.len() - 1)
    }

    /// How many slots in a row have been written, from `offset` on.
    #[inline]
    pub(super) fn written_from(&self, offset: usize) -> usize {
        let flags = self.written[offset..Self::LEN].iter();
        // Acquire: pairs with the store in `put`.
        let count = flags.take_while(|flag| flag.load(Acquire)).count();
        prefetch::start(&self.cells[self.cell_index(offset)..][..count], Intent::Read);
        count
    }

    /// Lets `fill` write an item. It takes a pointer and not `&self`, because its last store lets
    /// another thread free the segment.
    ///
    /// # Safety
    ///
    /// The caller has claimed this slot at the tail, and not yet filled it. `fill` fills the cell,
    /// and does not unwind.
    #[inline(always)]
    pub(super) unsafe fn put(this: *const Self, offset: usize, fill: impl FnOnce(&ItemCell<T>)) {
        // SAFETY: a segment with an unread slot is alive.
        unsafe {
            prefetch::ahead(&(*this).cells, offset, 1);
            fill((*this).cell(offset));
            // Release: publishes the item to `written_from`.
            (&(*this).written)[offset].store(true, Release);
        }
    }

    /// Lets `empty` move an item out. It takes a pointer for the same reason as `put`.
    ///
    /// # Safety
    ///
    /// The caller has claimed this written slot at the head, and not yet emptied it. `empty` empties the
    /// cell, and does not unwind.
    #[inline(always)]
    pub(super) unsafe fn take<R>(
        this: *const Self,
        offset: usize,
        empty: impl FnOnce(&ItemCell<T>) -> R,
    ) -> R {
        // SAFETY: a segment with an unread slot is alive.
        unsafe {
            let taken = empty((*this).cell(offset));
            // Release: pairs with `is_read`, so the segment is freed after this access.
            (&(*this).read)[offset].store(true, Release);
            taken
        }
    }

    fn is_read(&self) -> bool {
        // Acquire: pairs with the store in `take`.
        self.read[Self::LEN - self.cells.len()..Self::LEN].iter().all(|flag| flag.load(Acquire))
    }

    fn reset(&mut self) {
        // These two lines compile to nothing. Under loom and in the simulator they are writes, which race if
        // another thread could still use the segment.
        self.start.with_mut(|_| ());
        self.cells.iter_mut().for_each(ItemCell::reclaim);
        self.next = AtomicPtr::new(ptr::null_mut());
        self.written = array_of![AtomicBool::new(false); LIMITS.0];
        self.read = array_of![AtomicBool::new(false); LIMITS.0];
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
        self.swap(ptr::null_mut()).unwrap_or_else(|| Segment::new(Segment::<T>::LEN))
    }

    /// Keeps `segment` unless it is short.
    pub(super) fn keep(&self, segment: Box<Segment<T>>) {
        if segment.cells.len() == Segment::<T>::LEN {
            self.swap(Box::into_raw(segment));
        }
    }
}

impl<T> Drop for SpareSegment<T> {
    fn drop(&mut self) {
        self.swap(ptr::null_mut());
    }
}

/// How many threads can read the head's segment at once before the queue allocates more hazards.
const INLINE_HAZARDS: usize = if cfg!(target_os = "none") || crate::sync::SHRUNK { 2 } else { 8 };

/// The segment that one reader is using, or null if no reader has claimed this hazard.
struct Hazard<T>(AtomicPtr<Segment<T>>);

impl<T> Vacant for Hazard<T> {
    fn vacant() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

/// Keeps one segment from being freed.
pub(super) struct HazardGuard<'a, T> {
    hazard: &'a Hazard<T>,
    pub(super) segment: *mut Segment<T>,
}

impl<T> Drop for HazardGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the load in `sweep`, which then frees after our last read.
        self.hazard.0.store(ptr::null_mut(), Release);
    }
}

/// The segments that the head has left, and the hazards of the threads that may still read them.
pub(super) struct RetiredSegments<T> {
    /// A stack that is only pushed to and taken whole, so it needs no tag.
    top: AtomicPtr<Segment<T>>,
    hazards: Table<Hazard<T>, INLINE_HAZARDS>,
}

impl<T> RetiredSegments<T> {
    pub(super) fn none() -> Self {
        let hazards = Table::new(core::array::from_fn(|_| Hazard::vacant()));
        Self { top: AtomicPtr::new(ptr::null_mut()), hazards }
    }

    /// Guards the segment that `head` points to. It retries only if the head has moved.
    #[inline]
    pub(super) fn protect(&self, head: &AtomicPtr<Segment<T>>) -> HazardGuard<'_, T> {
        loop {
            // Relaxed: we follow only the pointer that we load below.
            let seen = head.load(Relaxed);
            let claim = |hazard: &Hazard<T>| {
                // Acquire: pairs with the last reader's store of null. If weaker, a sweep that reads
                // our own null could free that reader's segment before its last read.
                hazard.0.compare_exchange(ptr::null_mut(), seen, Acquire, Relaxed).is_ok()
            };
            let (_, hazard) = self.hazards.claim(claim).expect("the table grows");
            // SeqCst: pairs with the fence in `sweep`. Either that sweep sees our hazard, or we see
            // that the head has left the segment.
            fence(SeqCst);
            // Acquire: pairs with the CAS that moves the head, for the segment's contents. The
            // segment may have been reused since the first load.
            let guard = HazardGuard { hazard, segment: head.load(Acquire) };
            if guard.segment == seen {
                return guard;
            }
        }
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
    #[inline]
    pub(super) fn sweep_if_any(&self, spare: &SpareSegment<T>) {
        // Relaxed: `top` is only a hint here. The next reader sweeps what we miss.
        if !self.top.load(Relaxed).is_null() {
            self.sweep(spare);
        }
    }

    #[cold]
    fn sweep(&self, spare: &SpareSegment<T>) {
        // Acquire: pairs with `push`. Redundant before the fence, and kept because ThreadSanitizer
        // ignores fences.
        let mut next = self.top.swap(ptr::null_mut(), Acquire);
        // SeqCst: pairs with the fence in `protect`. The head left these segments before this fence.
        fence(SeqCst);
        while !next.is_null() {
            let segment = next;
            // Acquire: pairs with the store in `HazardGuard::drop`.
            let is_guarded = self.hazards.iter().any(|hazard| hazard.0.load(Acquire) == segment);
            // SAFETY: the swap made these segments ours to free. Nobody reaches one whose slots are
            // all read, except through a hazard.
            unsafe {
                // Relaxed: received with the swap.
                next = (*segment).next_retired.load(Relaxed);
                if !is_guarded && (*segment).is_read() {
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
    fn stopped_readers_keep_only_their_own_segments() {
        let (retired, spare) = (RetiredSegments::<u8>::none(), SpareSegment::none());
        let read_segment = || Segment::new(0).starting_at(0);
        let head = AtomicPtr::new(read_segment());
        let count = || {
            let link = |link: &AtomicPtr<Segment<u8>>| ptr::NonNull::new(link.load(Relaxed));
            core::iter::successors(link(&retired.top), |it| {
                // SAFETY: a segment on the stack is alive.
                link(unsafe { &it.as_ref().next_retired })
            })
            .count()
        };
        let mut stopped = alloc::vec::Vec::new();
        for round in 0..200 {
            if round % 10 == 0 {
                stopped.push(retired.protect(&head));
            }
            // SAFETY: the swap moved the head out of it.
            unsafe { retired.push(head.swap(read_segment(), Relaxed)) };
            retired.sweep_if_any(&spare);
            assert_eq!(count(), stopped.len());
        }
        drop(stopped);
        // SAFETY: the head is not used again.
        unsafe { retired.push(head.load(Relaxed)) };
        retired.sweep_if_any(&spare);
        assert_eq!(count(), 0);
    }
}
