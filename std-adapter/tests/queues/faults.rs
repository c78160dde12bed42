//! A batch that a panic cuts short still wakes the other side for what it has moved.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use corepool::queue::PriorityBlockingQueue;

use crate::observed::{Observed, blocked};
use crate::support::watchdog;

/// The natural order, with one panic after as many comparisons as `fuse` holds.
fn fused(fuse: &AtomicUsize) -> impl Fn(&u8, &u8) -> Ordering + Send {
    |a, b| if fuse.fetch_sub(1, SeqCst) == 0 { resume_unwind(Box::new(())) } else { a.cmp(b) }
}

#[test]
fn a_consumer_gets_what_a_batch_added_before_its_comparator_panicked() {
    let _watchdog = watchdog();
    let fuse = AtomicUsize::new(0);
    let queue = PriorityBlockingQueue::<_, Observed, _>::with_comparator(fused(&fuse));
    thread::scope(|threads| {
        let taker = blocked(threads, || queue.take());
        assert!(catch_unwind(AssertUnwindSafe(|| queue.put_batch(&mut vec![1, 2]))).is_err());
        assert_eq!(taker.join().unwrap(), Ok(1));
    });
}

#[test]
fn a_producer_gets_the_room_that_a_drain_made_before_its_comparator_panicked() {
    let _watchdog = watchdog();
    let fuse = AtomicUsize::new(usize::MAX);
    let queue = PriorityBlockingQueue::<_, Observed, _>::bounded_with_comparator(4, fused(&fuse));
    let queue = queue.unwrap();
    queue.put_all(1..=4).unwrap();
    let mut drained = Vec::new();
    thread::scope(|threads| {
        blocked(threads, || queue.put(5).unwrap());
        // Just enough for the first removal.
        fuse.store(2, SeqCst);
        assert!(catch_unwind(AssertUnwindSafe(|| queue.drain_to(&mut drained, 4))).is_err());
        assert_eq!(drained, [1]);
    });
    assert!(queue.drain().eq(2..=5));
}
