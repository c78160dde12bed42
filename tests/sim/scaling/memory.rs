//! An allocator that keeps the counts the same from run to run.
//!
//! Each block begins on a cache line of its own, and no block is reused during a simulation. So no
//! count depends on where the system's allocator puts a block.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::caches::LINE;
use crate::machine;

struct LineAligned;

#[global_allocator]
static ALLOCATOR: LineAligned = LineAligned;

fn aligned(layout: Layout) -> Layout {
    layout.align_to(LINE).map_or(layout, |layout| layout.pad_to_align())
}

// SAFETY: `System` does the work, with the same larger layout in both calls.
unsafe impl GlobalAlloc for LineAligned {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(aligned(layout)) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !machine::is_running() {
            // SAFETY: the caller's promise.
            unsafe { System.dealloc(block, aligned(layout)) };
        }
    }
}
