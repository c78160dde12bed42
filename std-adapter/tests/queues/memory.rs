//! What the queues allocate, and when they give it back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use corepool::queue::StaticArrayQueue;
use corepool_std::{ArrayBlockingQueue, LinkedBlockingQueue, LockFreeBlockingQueue, Std};

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts by thread, so that tests beside each other do not mix.
struct Counting;

// SAFETY: it forwards to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add_unsigned(layout.size()));
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_linked_queue_gives_a_burst_back_and_leaks_nothing() {
    let before = LIVE_BYTES.get();
    let queue = LinkedBlockingQueue::new();
    let one_segment = LIVE_BYTES.get() - before;
    queue.put_all(0..100_000_u64).unwrap();
    assert!(LIVE_BYTES.get() - before >= 800_000);
    assert_eq!(queue.drain().count(), 100_000);
    assert!(LIVE_BYTES.get() - before <= 2 * one_segment);
    queue.put_all(0..1000).unwrap();
    drop(queue);
    assert_eq!(LIVE_BYTES.get(), before);
}

#[test]
fn a_steady_stream_allocates_nothing() {
    let array = ArrayBlockingQueue::new(3).unwrap();
    let lock_free = LockFreeBlockingQueue::new(3).unwrap();
    let fixed = StaticArrayQueue::<_, Std, 3, 1>::new();
    let linked = LinkedBlockingQueue::new();
    let stream = || {
        for item in 0..2000 {
            let offers =
                [array.offer(item), lock_free.offer(item), fixed.offer(item), linked.offer(item)];
            assert_eq!(offers, [Ok(()); 4]);
            assert_eq!(
                [array.poll(), lock_free.poll(), fixed.poll(), linked.poll()],
                [Ok(item); 4]
            );
        }
    };
    stream();
    let warmed_up = ALLOCATIONS.get();
    stream();
    assert_eq!(ALLOCATIONS.get(), warmed_up);
}
