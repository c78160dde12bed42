//! What the queues allocate, and when they give it back.

use corepool::queue::StaticArrayQueue;
use corepool_std::{ArrayBlockingQueue, LinkedBlockingQueue, LockFreeBlockingQueue, Std};

use crate::allocator::{allocations, bytes_held};

#[test]
fn a_linked_queue_gives_a_burst_back_and_leaks_nothing() {
    let before = bytes_held();
    let queue = LinkedBlockingQueue::new();
    assert!(bytes_held() - before < 1 << 10, "the first segment is short");
    // It holds 256 items of 8 bytes, and two flags for each.
    let one_segment = 3 << 10;
    queue.put_all(0..100_000_u64).unwrap();
    assert!(bytes_held() - before >= 800_000);
    assert_eq!(queue.drain().count(), 100_000);
    assert!(bytes_held() - before <= 2 * one_segment);
    queue.put_all(0..1000).unwrap();
    drop(queue);
    assert_eq!(bytes_held(), before);
}

#[test]
fn a_steady_stream_allocates_nothing() {
    let array = ArrayBlockingQueue::new(3).unwrap();
    let lock_free = LockFreeBlockingQueue::new(3).unwrap();
    let in_static = StaticArrayQueue::<_, Std, 3, 1>::new();
    let linked = LinkedBlockingQueue::new();
    let stream = || {
        for item in 0..2000 {
            let offers = [
                array.offer(item),
                lock_free.offer(item),
                in_static.offer(item),
                linked.offer(item),
            ];
            assert_eq!(offers, [Ok(()); 4]);
            assert_eq!(
                [array.poll(), lock_free.poll(), in_static.poll(), linked.poll()],
                [Ok(item); 4]
            );
        }
    };
    stream();
    let warmed_up = allocations();
    stream();
    assert_eq!(allocations(), warmed_up);
}
