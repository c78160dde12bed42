//! The hand-off queue on real threads.

use std::thread;
use std::time::{Duration, Instant};

use corepool_std::{PutError, SynchronousQueue, TakeError};

use crate::support::{eventually, watchdog};

fn both<T>() -> [SynchronousQueue<T>; 2] {
    [SynchronousQueue::new(), SynchronousQueue::fair()]
}

#[test]
fn it_holds_nothing_even_while_a_producer_waits() {
    let _watchdog = watchdog();
    for queue in both() {
        assert_eq!(queue.offer(1), Err(PutError::Full(1)));
        assert_eq!(queue.poll(), Err(TakeError::Empty));
        thread::scope(|scope| {
            let producer = scope.spawn(|| queue.put(2));
            eventually(|| queue.waiters() == 1);
            assert_eq!((queue.len(), queue.remaining_capacity()), (0, Some(0)));
            assert_eq!(queue.offer(3), Err(PutError::Full(3)));
            assert!(!producer.is_finished());
            assert_eq!(queue.poll(), Ok(2));
            assert_eq!(producer.join().unwrap(), Ok(()));
        });
    }
}

#[test]
fn fair_serves_the_oldest_consumer_and_unfair_the_newest() {
    let _watchdog = watchdog();
    for (queue, expected) in both().iter().zip([[3, 2, 1, 0], [0, 1, 2, 3]]) {
        thread::scope(|scope| {
            let consumers = [1, 2, 3, 4].map(|count| {
                let consumer = scope.spawn(|| queue.take().unwrap());
                eventually(|| queue.waiters() == count);
                consumer
            });
            (0..4).for_each(|item| queue.offer(item).unwrap());
            assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), expected);
        });
    }
}

#[test]
fn a_timed_call_does_not_end_early_and_leaves_nothing_behind() {
    let _watchdog = watchdog();
    for queue in both() {
        for timeout in [Duration::ZERO, Duration::from_millis(5)] {
            let start = Instant::now();
            thread::current().unpark();
            assert_eq!(queue.offer_timeout(1, timeout), Err(PutError::TimedOut(1)));
            assert_eq!(queue.poll_timeout(timeout), Err(TakeError::TimedOut));
            assert!(start.elapsed() >= 2 * timeout);
            assert_eq!(queue.waiters(), 0);
        }
    }
}

#[test]
fn a_zero_timeout_meets_a_waiter_and_the_longest_never_ends() {
    let _watchdog = watchdog();
    for queue in both() {
        thread::scope(|scope| {
            let consumer = scope.spawn(|| queue.poll_timeout(Duration::MAX));
            eventually(|| queue.waiters() == 1);
            assert_eq!(queue.offer_timeout(1, Duration::ZERO), Ok(()));
            assert_eq!(consumer.join().unwrap(), Ok(1));
        });
    }
}

#[test]
fn close_wakes_every_waiter_and_returns_the_items() {
    let _watchdog = watchdog();
    for (giving, taking) in both().iter().zip(&both::<u32>()) {
        thread::scope(|scope| {
            for item in 0..40 {
                scope.spawn(move || assert_eq!(giving.put(item), Err(PutError::Closed(item))));
                scope.spawn(move || assert_eq!(taking.take(), Err(TakeError::Closed)));
            }
            eventually(|| giving.waiters() + taking.waiters() == 80);
            giving.close();
            taking.close();
            assert_eq!(giving.poll(), Err(TakeError::Closed));
            assert_eq!(taking.offer(1), Err(PutError::Closed(1)));
        });
    }
}

#[test]
fn each_item_is_delivered_or_returned_while_timeouts_race_with_matches() {
    const EACH: usize = 3000;
    let _watchdog = watchdog();
    for queue in &both::<Box<usize>>() {
        let brief = |random: &mut fastrand::Rng| Duration::from_nanos(random.u64(..4000));
        let produce = |producer: usize| {
            let mut random = fastrand::Rng::with_seed(producer as u64);
            let send = |item| match random.bool() {
                true => queue.put(item).map(|()| None).unwrap(),
                false => queue.offer_timeout(item, brief(&mut random)).err(),
            };
            let items = (producer * EACH..(producer + 1) * EACH).map(Box::new);
            items.filter_map(send).map(|refused| *refused.into_inner()).collect::<Vec<_>>()
        };
        let consume = |consumer: u64| {
            let (mut random, mut taken) = (fastrand::Rng::with_seed(consumer), Vec::new());
            loop {
                match queue.poll_timeout(brief(&mut random)) {
                    Ok(item) => taken.push(*item),
                    Err(TakeError::TimedOut) => thread::yield_now(),
                    Err(_) => return taken,
                }
            }
        };
        let mut items = thread::scope(|scope| {
            let producers = [0, 1, 2].map(|producer| scope.spawn(move || produce(producer)));
            let consumers = [3, 4, 5].map(|consumer| scope.spawn(move || consume(consumer)));
            let returned = producers.map(|producer| producer.join().unwrap()).concat();
            queue.close();
            [returned, consumers.map(|consumer| consumer.join().unwrap()).concat()].concat()
        });
        items.sort_unstable();
        assert!(items.into_iter().eq(0..3 * EACH));
    }
}

#[test]
fn a_drain_collects_from_the_producers_that_wait_and_releases_them() {
    let _watchdog = watchdog();
    for queue in &both() {
        let mut items = Vec::new();
        thread::scope(|scope| {
            (0..3).for_each(|item| _ = scope.spawn(move || queue.put(item).unwrap()));
            eventually(|| queue.waiters() == 3);
            assert_eq!([2, 9, 9].map(|limit| queue.drain_to(&mut items, limit)), [2, 1, 0]);
        });
        items.sort_unstable();
        assert_eq!(items, [0, 1, 2]);
    }
}
