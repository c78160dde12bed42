//! The allocator. It counts heap bytes on request. The rest of the time an allocation pays one load for it.

#[cfg(not(feature = "mimalloc"))]
use std::alloc::System as Inner;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use crossbeam_utils::CachePadded;
#[cfg(feature = "mimalloc")]
use mimalloc::MiMalloc as Inner;

static COUNTING: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
static GROWTH: AtomicIsize = AtomicIsize::new(0);

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// The bytes that all threads asked for during `work`, less those that they gave back.
pub fn growth_during(work: impl FnOnce()) -> u64 {
    COUNTING.store(true, Relaxed);
    work();
    COUNTING.store(false, Relaxed);
    GROWTH.swap(0, Relaxed).max(0) as u64
}

struct Metered;

fn count(taken: usize, given_back: usize) {
    if COUNTING.load(Relaxed) {
        GROWTH.fetch_add(taken as isize - given_back as isize, Relaxed);
    }
}

// SAFETY: every call goes to the inner allocator unchanged.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps this method's contract, which is the same.
        unsafe { Inner.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: as in `alloc`.
        unsafe { Inner.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size, layout.size());
        // SAFETY: as in `alloc`, and the block came from the inner allocator.
        unsafe { Inner.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: as in `realloc`.
        unsafe { Inner.dealloc(block, layout) }
    }
}
