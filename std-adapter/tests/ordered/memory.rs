//! What a burst takes is given back.

use std::time::Duration;

use corepool::queue::PriorityWorkQueue;
use corepool_std::{DelayQueue, LinkedBlockingDeque, PriorityBlockingQueue, Std};

use crate::allocator::bytes_held;

const BURST: u32 = 20_000;

#[track_caller]
fn assert_given_back(mut put: impl FnMut(u32), empty: impl FnOnce() -> usize) {
    let before = bytes_held();
    (0..BURST).for_each(&mut put);
    assert!(bytes_held() - before >= 4 * BURST as isize);
    assert_eq!(empty(), BURST as usize);
    assert!(bytes_held() - before <= 8192, "{} bytes stay", bytes_held() - before);
}

#[test]
fn draining_or_clearing_frees_the_memory_of_a_burst() {
    let queue = PriorityBlockingQueue::new();
    assert_given_back(|item| queue.put(item).unwrap(), || queue.drain().count());
    assert_given_back(|item| queue.put(item).unwrap(), || queue.retain(|_| false));
    let deque = LinkedBlockingDeque::new();
    assert_given_back(|item| deque.put(item).unwrap(), || deque.drain().count());
    assert_given_back(|item| deque.put(item).unwrap(), || deque.retain(|_| false));
    let delayed = DelayQueue::new();
    let put = |item| delayed.put_after(item, Duration::ZERO).unwrap();
    assert_given_back(put, || delayed.drain().count());
    let jobs = PriorityWorkQueue::<_, Std>::new();
    assert_given_back(|item| jobs.put(item).unwrap(), || jobs.drain().count());
}
