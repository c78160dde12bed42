use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use corepool_std::{CapacityError, LinkedBlockingDeque, PutError, TakeError};

use crate::support::watchdog;

#[test]
fn any_calls_agree_with_a_plain_deque() {
    let mut random = fastrand::Rng::with_seed(1);
    let (deque, mut model) = (LinkedBlockingDeque::bounded(40).unwrap(), VecDeque::new());
    for item in 0..20_000 {
        let has_room = model.len() < 40;
        match random.u32(..100) {
            0..30 if has_room => deque.offer_first(item).map(|()| model.push_front(item)).unwrap(),
            0..60 if has_room => deque.offer_last(item).map(|()| model.push_back(item)).unwrap(),
            0..30 => assert_eq!(deque.offer_first(item), Err(PutError::Full(item))),
            30..60 => assert_eq!(deque.offer(item), Err(PutError::Full(item))),
            60..70 => assert_eq!(deque.poll().ok(), model.pop_front()),
            70..80 => assert_eq!(deque.poll_first().ok(), model.pop_front()),
            80..99 => assert_eq!(deque.poll_last().ok(), model.pop_back()),
            _ => {
                let before = model.len();
                model.retain(|item| item % 3 != 0);
                assert_eq!(deque.retain(|item| item % 3 != 0), before - model.len());
            }
        }
        let ends = (model.front().copied(), model.back().copied());
        assert_eq!((deque.peek_first(), deque.peek_last()), ends);
        assert_eq!(deque.remaining_capacity(), Some(40 - model.len()));
    }
}

#[test]
fn either_end_serves_a_waiter_at_either_end() {
    let _watchdog = watchdog();
    let deque = LinkedBlockingDeque::bounded(1).unwrap();
    thread::scope(|threads| {
        let first = threads.spawn(|| (0..500).map(|_| deque.take_first().unwrap()).sum::<u32>());
        let last = threads.spawn(|| (0..500).map(|_| deque.take_last().unwrap()).sum::<u32>());
        threads.spawn(|| (0..500).for_each(|item| deque.put_first(item).unwrap()));
        threads.spawn(|| (500..1000).for_each(|item| deque.put_last(item).unwrap()));
        assert_eq!(first.join().unwrap() + last.join().unwrap(), (0..1000).sum());
    });
}

#[test]
fn timed_calls_and_closing_work_at_both_ends() {
    let brief = Duration::from_millis(1);
    let deque = LinkedBlockingDeque::bounded(1).unwrap();
    assert_eq!(deque.poll_first_timeout(brief), Err(TakeError::TimedOut));
    assert_eq!(deque.poll_last_timeout(brief), Err(TakeError::TimedOut));
    deque.put(1).unwrap();
    assert_eq!(deque.offer_first_timeout(2, brief), Err(PutError::TimedOut(2)));
    assert_eq!(deque.offer_last_timeout(2, brief), Err(PutError::TimedOut(2)));
    deque.close();
    assert_eq!(deque.put_first(2), Err(PutError::Closed(2)));
    assert_eq!((deque.take_last(), deque.take_last()), (Ok(1), Err(TakeError::Closed)));
}

#[test]
fn retain_releases_every_producer_that_it_makes_room_for() {
    let _watchdog = watchdog();
    let deque = LinkedBlockingDeque::bounded(3).unwrap();
    deque.put_all([0, 0, 0]).unwrap();
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| deque.put_first(1).unwrap());
        }
        assert_eq!(deque.retain(|&item| item != 0), 3);
    });
    assert_eq!(deque.drain().collect::<Vec<_>>(), [1, 1, 1]);
}

#[test]
fn a_zero_or_absurd_capacity_is_refused() {
    assert_eq!(LinkedBlockingDeque::<u8>::bounded(0).unwrap_err(), CapacityError::Zero);
    let absurd = LinkedBlockingDeque::<u8>::bounded(usize::MAX);
    assert_eq!(absurd.unwrap_err(), CapacityError::TooLarge(usize::MAX));
}
