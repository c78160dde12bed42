//! The order in which a fair array queue serves blocked threads.

use std::thread;
use std::time::Duration;

use corepool::queue::{ArrayBlockingQueue, PutError, TakeError};

use crate::observed::{Observed, blocked};
use crate::support::watchdog;

fn fair(capacity: usize) -> ArrayBlockingQueue<u8, Observed> {
    ArrayBlockingQueue::fair(capacity).unwrap()
}

#[test]
fn blocked_consumers_are_served_in_arrival_order_and_before_a_newcomer() {
    let _watchdog = watchdog();
    let queue = fair(8);
    thread::scope(|threads| {
        let takers = [(); 6].map(|()| blocked(threads, || queue.take().unwrap()));
        queue.put_batch(&mut Vec::from_iter(0..7)).unwrap();
        assert_eq!(queue.poll(), Ok(6));
        assert_eq!(takers.map(|taker| taker.join().unwrap()), [0, 1, 2, 3, 4, 5]);
    });
}

#[test]
fn blocked_producers_are_served_in_arrival_order_and_before_a_newcomer() {
    let _watchdog = watchdog();
    let queue = &fair(6);
    queue.put_all([0; 6]).unwrap();
    thread::scope(|threads| {
        for item in 1..=5 {
            blocked(threads, move || queue.put(item).unwrap());
        }
        assert_eq!(queue.offer(9), Err(PutError::Full(9)));
        assert_eq!(queue.drain_to(&mut Vec::new(), 6), 6);
        assert_eq!(queue.offer(6), Ok(()));
    });
    assert!(queue.drain().eq(1..=6));
}

#[test]
fn a_waiter_that_times_out_leaves_the_line_intact() {
    let _watchdog = watchdog();
    let queue = fair(2);
    thread::scope(|threads| {
        let first = blocked(threads, || queue.take());
        assert_eq!(queue.poll_timeout(Duration::from_millis(5)), Err(TakeError::TimedOut));
        let second = blocked(threads, || queue.take());
        queue.put_all([1, 2]).unwrap();
        assert_eq!([first, second].map(|taker| taker.join().unwrap()), [Ok(1), Ok(2)]);
    });
}
