//! Whether memory stays flat.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Two to warm up, and two in each half of the rest.
pub const FEWEST_SAMPLES: usize = 6;

/// Workers' seats, waiter slots and deque buffers keep their high-water mark, which a late round may raise.
const HEAP_SLACK: usize = 2 << 20;
/// The allocator and the C library keep freed pages and stacks as they see fit.
const RESIDENT_SLACK: usize = 32 << 20;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes in use between two cycles. The resident set also shows stacks that nobody joined.
pub struct Footprint {
    heap: usize,
    resident: usize,
}

impl Footprint {
    pub fn now() -> Self {
        let status = fs::read_to_string("/proc/self/status").expect("the soak needs Linux");
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        let kib: usize = line.trim_end_matches("kB").trim().parse().unwrap();
        Self { heap: HEAP_BYTES.load(Relaxed), resident: kib << 10 }
    }
}

/// Drops a pool or queue, and names it if it held much, which tells where any growth was.
pub fn drop_and_report(name: &str, holder: impl Sized) {
    let before = HEAP_BYTES.load(Relaxed);
    drop(holder);
    let held = before.saturating_sub(HEAP_BYTES.load(Relaxed));
    if held > HEAP_SLACK / 16 {
        println!("{name} held {} KiB", held >> 10);
    }
}

/// Compares the middle third of the run with the last, by their lowest samples: a leak raises the
/// floor, and a worker that is still tidying up does not.
pub fn assert_flat(samples: &[Footprint]) {
    let third = samples.len() / 3;
    let (middle, last) = (&samples[third..2 * third], &samples[2 * third..]);
    let check = |name: &str, measure: fn(&Footprint) -> usize, slack: usize| {
        let [before, after] = [middle, last].map(|part| part.iter().map(measure).min().unwrap());
        println!("{name}: {} KiB, then {} KiB", before >> 10, after >> 10);
        assert!(after <= before + slack, "the {name} grew by more than {} KiB", slack >> 10);
    };
    check("heap", |sample| sample.heap, HEAP_SLACK);
    check("resident set", |sample| sample.resident, RESIDENT_SLACK);
}
