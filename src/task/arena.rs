//! Memory for forks, for large closures, and for tasks that are made in bulk.
//!
//! A fork is usually made on one core and freed on another, which is an allocator's worst case. So a
//! worker that makes many cuts them from blocks, and a block is freed with the last of its forks.

use alloc::boxed::Box;
use core::alloc::Layout;
use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::TaskAlloc;
use crate::sync::prefetch::{self, Intent, LEAD, LINE};
use crate::sync::{AcqRel, AtomicUsize, Padded};

const BLOCK_BYTES: usize = if cfg!(target_os = "none") { 512 } else { 4096 };
/// How many forks get a box each, so that a small scope never pays for a block.
const BOXED_FIRST: usize = if crate::sync::SHRUNK { 1 } else { 16 };
/// More than a block can have, so that its count cannot reach zero while it is being filled.
const INITIAL_REFERENCES: usize = BLOCK_BYTES + 1;

#[repr(C, align(16))]
struct Block {
    bytes: UnsafeCell<MaybeUninit<[u8; BLOCK_BYTES]>>,
    /// The places in use, and those that the arena has not yet given out or given up.
    references: Padded<AtomicUsize>,
}

impl Block {
    /// # Safety
    ///
    /// The caller holds this many of the block's places, and uses them no more.
    #[inline]
    unsafe fn release(block: NonNull<Self>, count: usize) {
        // SAFETY: our places keep the block alive, and whoever returns the last one frees it.
        unsafe {
            // AcqRel: pairs with itself, so the block is freed after every use of it.
            if (*block.as_ptr()).references.fetch_sub(count, AcqRel) == count {
                drop(Box::from_raw(block.as_ptr()));
            }
        }
    }
}

/// Where a value's memory came from.
#[derive(Clone, Copy)]
pub(crate) struct Source(Option<NonNull<Block>>);

impl Source {
    /// Memory for a `T` from the heap.
    #[inline]
    pub(crate) fn boxed<T>() -> (NonNull<T>, Self) {
        (NonNull::from(Box::leak(Box::<T>::new_uninit())).cast(), Self(None))
    }

    /// Drops a value and frees its memory.
    ///
    /// # Safety
    ///
    /// `place` came with this source, holds a `T`, and is not used again.
    #[inline]
    pub(crate) unsafe fn free<T>(self, place: NonNull<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.0 {
                None => drop(Box::from_raw(place.as_ptr())),
                Some(block) => {
                    place.drop_in_place();
                    Block::release(block, 1);
                }
            }
        }
    }
}

/// One thread's supply of memory. What it gives out may outlive it.
#[derive(Default)]
pub(crate) struct Arena {
    block: Cell<Option<NonNull<Block>>>,
    used_bytes: Cell<usize>,
    /// How many places the block has given out, or how many boxes there were before the first block.
    allocations: Cell<usize>,
}

impl Arena {
    /// Whether a `T` is cut from a block. Anything else gets a box.
    pub(super) const fn serves<T>() -> bool {
        size_of::<T>() > 0
            && size_of::<T>() <= BLOCK_BYTES / 4
            && align_of::<T>() <= align_of::<Block>()
    }

    #[inline]
    pub(crate) fn place_for<T>(&self) -> (NonNull<T>, Source) {
        if !Self::serves::<T>() {
            return Source::boxed();
        }
        let layout = Layout::new::<T>();
        let start = self.used_bytes.get().next_multiple_of(layout.align());
        let (block, start) = match self.block.get() {
            Some(block) if start + layout.size() <= BLOCK_BYTES => (block, start),
            None if self.allocations.get() < BOXED_FIRST => {
                self.allocations.set(self.allocations.get() + 1);
                return Source::boxed();
            }
            _ => (self.next_block(), 0),
        };
        self.used_bytes.set(start + layout.size());
        self.allocations.set(self.allocations.get() + 1);
        // The last user of the block's memory was most likely another core.
        for offset in (LEAD..LEAD + layout.size()).step_by(LINE) {
            prefetch::line(
                block.as_ptr().wrapping_byte_add((start + offset).min(BLOCK_BYTES - 1)),
                Intent::Write,
            );
        }
        // SAFETY: a block begins with its bytes, and the place lies within them.
        (unsafe { block.byte_add(start) }.cast(), Source(Some(block)))
    }

    #[cold]
    fn next_block(&self) -> NonNull<Block> {
        self.release_block();
        let (block, _) = Source::boxed::<Block>();
        let references = Padded::new(AtomicUsize::new(INITIAL_REFERENCES));
        // SAFETY: the block is fresh from the heap, and its other field may stay unwritten.
        unsafe { (&raw mut (*block.as_ptr()).references).write(references) };
        self.block.set(Some(block));
        self.allocations.set(0);
        block
    }

    #[inline]
    fn release_block(&self) {
        if let Some(block) = self.block.take() {
            // SAFETY: the arena holds every place that it has not given out.
            unsafe { Block::release(block, INITIAL_REFERENCES - self.allocations.get()) };
        }
    }
}

impl Drop for Arena {
    #[inline]
    fn drop(&mut self) {
        self.release_block();
    }
}

/// A task's cell, and where its memory came from.
#[repr(C)]
struct ArenaCell<C> {
    cell: MaybeUninit<C>,
    source: Source,
}

impl TaskAlloc for &Arena {
    #[inline]
    fn allocate<C>(self) -> NonNull<C> {
        let (place, source) = self.place_for::<ArenaCell<C>>();
        // SAFETY: the place is fresh, and fit for the type.
        unsafe { (&raw mut (*place.as_ptr()).source).write(source) };
        place.cast()
    }

    unsafe fn deallocate<C>(place: NonNull<C>) {
        let place = place.cast::<ArenaCell<C>>();
        // SAFETY: `allocate` wrote the source that came with this place.
        unsafe { (*place.as_ptr()).source.free(place) };
    }
}
