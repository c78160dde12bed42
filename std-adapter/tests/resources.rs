//! What a pool takes from the allocator and from the scheduler.

#[path = "support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use corepool_std::{Queue, ThreadPoolExecutor};
use support::watchdog;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations_in(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

fn started_pool(threads: usize) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder().core_threads(threads).queue(Queue::Array(1000));
    let pool = builder.build().unwrap();
    pool.prestart();
    // Each thread counts the CPUs when it first spins, which allocates.
    black_box(<corepool_std::Std as corepool::platform::Parker>::cores());
    pool
}

#[test]
fn execute_of_a_small_closure_allocates_nothing_and_submit_once() {
    let _watchdog = watchdog();
    let pool = started_pool(2);
    let (small, large) = ([1_u8; 32], [1_u8; 500]);
    let execute = |_| pool.execute(move || assert_eq!(black_box(small).len(), 32)).unwrap();
    assert_eq!(allocations_in(|| (0..500).for_each(execute)), 0);

    // These tasks are slow, so that each join has to sleep.
    let slow = move || (std::thread::sleep(std::time::Duration::from_millis(1)), large).1;
    let submit = |_| assert_eq!(pool.submit(slow).unwrap().join().unwrap(), large);
    assert_eq!(allocations_in(|| (0..50).for_each(submit)), 50);
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_worker_never_wakes() {
    use std::fs;
    use std::time::Duration;

    use support::LONG;

    let _watchdog = watchdog();
    let pool = started_pool(1);
    let worker =
        pool.submit(|| fs::canonicalize("/proc/thread-self").unwrap()).unwrap().join().unwrap();
    let status = |prefix: &str| {
        let status = fs::read_to_string(worker.join("status")).unwrap();
        status.lines().find(|line| line.starts_with(prefix)).unwrap().to_owned()
    };
    assert!(pool.await_idle(LONG));
    // It may block a few more times on its way to sleep.
    support::eventually(|| {
        let before = (status("State"), status("voluntary_ctxt_switches"));
        assert!(!pool.await_termination(Duration::from_millis(300)));
        before.0.contains("sleeping")
            && before == (status("State"), status("voluntary_ctxt_switches"))
    });
}
