//! An allocator that counts blocks, and spoils freed ones so that a late use goes wrong at once.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

const POISON: u8 = 0xdf;

thread_local! {
    static LIVE_BLOCKS: Cell<isize> = const { Cell::new(0) };
}

struct Auditor;

#[global_allocator]
static ALLOCATOR: Auditor = Auditor;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Auditor {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BLOCKS.set(LIVE_BLOCKS.get() + 1);
        // SAFETY: the caller's promise.
        let block = unsafe { System.alloc(layout) };
        super::hooks::note_allocation(block.addr(), layout.size());
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BLOCKS.set(LIVE_BLOCKS.get() - 1);
        super::hooks::note_free(block.addr(), layout.size());
        // SAFETY: the caller's promise. The block is ours until it is freed.
        unsafe {
            block.write_bytes(POISON, layout.size());
            System.dealloc(std::hint::black_box(block), layout);
        }
    }
}

/// The blocks that this OS thread has allocated, less those that it has freed.
pub fn live_blocks() -> isize {
    LIVE_BLOCKS.get()
}

/// While this exists, allocations outlive the schedule on purpose.
pub struct Uncounted(isize);

impl Uncounted {
    pub fn begin() -> Self {
        Self(LIVE_BLOCKS.get())
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        LIVE_BLOCKS.set(self.0);
    }
}

/// Runs `work`, whose allocations outlive the schedule on purpose.
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    let _uncounted = Uncounted::begin();
    work()
}
