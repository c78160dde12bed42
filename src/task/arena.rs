//! A bump allocator for forks, for large closures, and for tasks that are created in bulk.
//!
//! Such a value is usually allocated on one core and freed on another, which is the worst case for a
//! general allocator. An [`Arena`] instead places many values in one [`Block`]. Each value holds a
//! counted reference to its block, and the last reference frees the block. A [`MemorySource`] records
//! whether a value is in a block or in a box of its own.

use alloc::alloc::{alloc, dealloc, handle_alloc_error};
use alloc::boxed::Box;
use core::alloc::Layout;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::task_alloc::{BoxAlloc, TaskAlloc};
use crate::sync::prefetch::{self, Intent, LEAD, LINE};
use crate::sync::{AcqRel, AtomicUsize};

const IS_CHIP: bool = cfg!(target_os = "none");
const SMALLEST_BLOCK: usize = if IS_CHIP { 512 } else { 4096 };
/// A block has room for at least this many of the value that it was allocated for.
const VALUES_PER_BLOCK: usize = if IS_CHIP { 4 } else { 32 };
/// This keeps a block below the size from which glibc maps each allocation by itself.
const LARGEST_VALUE: usize = if IS_CHIP { 128 } else { 2048 };
/// An arena's first values are boxed, so that a small scope never allocates a block.
const BOXED_FIRST: usize = if crate::sync::SHRUNK { 1 } else { 16 };
/// The arena starts with this many references to a block, and gives one to each value. A block holds
/// fewer values than this, so the count cannot reach zero while the arena still uses the block.
const INITIAL_REFERENCES: usize = LARGEST_VALUE * VALUES_PER_BLOCK + 1;

/// The header of a block. The values follow it.
#[repr(C, align(16))]
struct Block {
    /// One for each live value, plus those that the arena still holds.
    references: AtomicUsize,
    layout: Layout,
}

impl Block {
    /// The offset of the first value. It shares no cache line with the count, which other cores write.
    const START: usize = size_of::<Self>() + if IS_CHIP { 0 } else { LINE };

    /// Gives up `count` references, and frees the block if they were the last.
    ///
    /// # Safety
    ///
    /// The caller holds that many references, and does not use them again.
    #[inline]
    unsafe fn release(block: NonNull<Self>, count: usize) {
        // SAFETY: the caller's references keep the block alive until the subtraction.
        unsafe {
            // AcqRel: pairs with the same subtraction on other threads, so every use of the block
            // happens before it is freed.
            if (*block.as_ptr()).references.fetch_sub(count, AcqRel) == count {
                let Self { layout, .. } = block.read();
                dealloc(block.as_ptr().cast(), layout);
            }
        }
    }
}

/// The block that holds a value, or `None` if the value is in a box.
#[derive(Clone, Copy)]
pub(crate) struct MemorySource(Option<NonNull<Block>>);

impl MemorySource {
    /// Returns uninitialized memory for a `T` from the global allocator.
    #[inline]
    pub(crate) fn boxed<T>() -> (NonNull<T>, Self) {
        (BoxAlloc.allocate(), Self(None))
    }

    /// Drops a value and frees its memory.
    ///
    /// # Safety
    ///
    /// `memory` was returned together with `self`, holds a `T`, and is not used again.
    #[inline]
    pub(crate) unsafe fn free<T>(self, memory: NonNull<T>) {
        // SAFETY: the value is valid, and owns either its box or one reference to `block`.
        unsafe {
            match self.0 {
                None => drop(Box::from_raw(memory.as_ptr())),
                Some(block) => {
                    memory.drop_in_place();
                    Block::release(block, 1);
                }
            }
        }
    }
}

/// An allocator for one thread at a time. The values that it allocates may outlive it.
#[derive(Default)]
pub(crate) struct Arena {
    block: Cell<Option<NonNull<Block>>>,
    /// The offsets at which the free part of `block` starts and ends.
    free: Cell<(usize, usize)>,
    /// The number of values placed in `block`. Before the first block, the number of boxed values.
    allocations: Cell<usize>,
}

impl Arena {
    /// Whether a `T` can be placed in a block. Any other type is boxed.
    pub(super) const fn serves<T>() -> bool {
        size_of::<T>() > 0
            && size_of::<T>() <= LARGEST_VALUE
            && align_of::<T>() <= align_of::<Block>()
    }

    /// Returns uninitialized memory for a `T`, and the value that frees it.
    #[inline]
    pub(crate) fn allocate_value<T>(&self) -> (NonNull<T>, MemorySource) {
        if !Self::serves::<T>() {
            return MemorySource::boxed();
        }
        let layout = Layout::new::<T>();
        let (used, end) = self.free.get();
        let start = used.next_multiple_of(layout.align());
        let (block, start, end) = match self.block.get() {
            Some(block) if start + layout.size() <= end => (block, start, end),
            None if self.allocations.get() < BOXED_FIRST => {
                self.allocations.set(self.allocations.get() + 1);
                return MemorySource::boxed();
            }
            _ => {
                let end = Block::START + SMALLEST_BLOCK.max(layout.size() * VALUES_PER_BLOCK);
                (self.next_block(end), Block::START, end)
            }
        };
        self.free.set((start + layout.size(), end));
        self.allocations.set(self.allocations.get() + 1);
        // Another core probably used this memory last, so load the lines for the next values early.
        for offset in (LEAD..LEAD + layout.size()).step_by(LINE) {
            prefetch::line(
                block.as_ptr().wrapping_byte_add((start + offset).min(end - 1)),
                Intent::Write,
            );
        }
        // SAFETY: `start` is an offset within the block.
        (unsafe { block.byte_add(start) }.cast(), MemorySource(Some(block)))
    }

    #[cold]
    fn next_block(&self, size: usize) -> NonNull<Block> {
        self.release_block();
        let layout = Layout::from_size_align(size, align_of::<Block>()).expect("a block is small");
        // SAFETY: the size includes the header, so it is not zero.
        let Some(block) = NonNull::new(unsafe { alloc(layout) }.cast::<Block>()) else {
            handle_alloc_error(layout);
        };
        // SAFETY: the memory was just allocated, with the header's alignment and room for it.
        unsafe { block.write(Block { references: AtomicUsize::new(INITIAL_REFERENCES), layout }) };
        self.block.set(Some(block));
        self.allocations.set(0);
        block
    }

    #[inline]
    fn release_block(&self) {
        if let Some(block) = self.block.take() {
            // SAFETY: the arena holds every reference that it has not given to a value.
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

/// A task's cell, followed by the `MemorySource` that frees it.
#[repr(C)]
struct ArenaCell<C> {
    cell: MaybeUninit<C>,
    source: MemorySource,
}

impl TaskAlloc for &Arena {
    #[inline]
    fn allocate<C>(self) -> NonNull<C> {
        let (memory, source) = self.allocate_value::<ArenaCell<C>>();
        // SAFETY: `memory` is unused memory for an `ArenaCell<C>`.
        unsafe { (&raw mut (*memory.as_ptr()).source).write(source) };
        memory.cast()
    }

    unsafe fn deallocate<C>(memory: NonNull<C>) {
        let memory = memory.cast::<ArenaCell<C>>();
        // SAFETY: `allocate` stored the `source` that was returned with this memory.
        unsafe { (*memory.as_ptr()).source.free(memory) };
    }
}
