use std::thread;
use std::time::{Duration, Instant};

use corepool::queue::{DelayQueue as On, StaticDelayQueue};
use corepool_std::{DelayQueue, Delayed, PutError, Std, TakeError};

use crate::clock::Fake;
use crate::support::{Counter, eventually, watchdog};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn items_leave_at_their_deadlines_and_ties_in_arrival_order() {
    let queue = On::<_, Fake<0>>::new();
    for (item, delay) in [('d', 3), ('a', 1), ('e', 3), ('b', 1), ('c', 1)] {
        queue.put_after(item, delay * SECOND).unwrap();
    }
    queue.put_after('z', Duration::MAX).unwrap();
    assert_eq!((queue.len(), queue.peek(), queue.next_delay()), (6, Some('a'), Some(SECOND)));
    Fake::<0>::advance(SECOND - Duration::from_nanos(1));
    assert_eq!(queue.poll(), Err(TakeError::Empty));
    Fake::<0>::advance(Duration::from_nanos(1));
    assert_eq!(queue.drain().collect::<String>(), "abc");
    Fake::<0>::advance(1_000_000_000 * SECOND);
    let mut rest = Vec::new();
    assert_eq!(queue.drain_to(&mut rest, 9), 2);
    assert_eq!((rest, queue.next_delay()), (vec!['d', 'e'], Some(Duration::MAX)));
}

#[test]
fn a_nearer_item_shortens_the_wait() {
    let _watchdog = watchdog();
    let queue = On::<_, Fake<1>>::new();
    queue.put_after("far", 100 * SECOND).unwrap();
    thread::scope(|threads| {
        let taker = threads.spawn(|| queue.take());
        Fake::<1>::await_alarm(100 * SECOND);
        queue.put_after("near", SECOND).unwrap();
        Fake::<1>::await_alarm(SECOND);
        Fake::<1>::advance(SECOND);
        assert_eq!(taker.join().unwrap(), Ok("near"));
    });
}

#[test]
fn every_waiting_taker_is_served_as_items_fall_due() {
    let _watchdog = watchdog();
    let (queue, served) = (On::<_, Fake<2>>::new(), Counter::default());
    thread::scope(|threads| {
        for delay in [1, 1, 1, 2] {
            threads.spawn(|| queue.take().map(|()| served.bump()));
            queue.put_after((), delay * SECOND).unwrap();
        }
        Fake::<2>::await_alarm(SECOND);
        Fake::<2>::advance(SECOND);
        eventually(|| served.get() == 3);
        Fake::<2>::await_alarm(2 * SECOND);
        Fake::<2>::advance(SECOND);
    });
    assert_eq!(served.get(), 4);
}

#[test]
fn a_taker_that_times_out_hands_its_watch_on() {
    let _watchdog = watchdog();
    let queue = On::<_, Fake<3>>::new();
    queue.put_after(7, 5 * SECOND).unwrap();
    thread::scope(|threads| {
        let hasty = threads.spawn(|| queue.poll_timeout(SECOND));
        Fake::<3>::await_alarm(SECOND);
        let patient = threads.spawn(|| queue.poll_timeout(9 * SECOND));
        Fake::<3>::await_alarm(9 * SECOND);
        Fake::<3>::advance(SECOND);
        assert_eq!(hasty.join().unwrap(), Err(TakeError::TimedOut));
        Fake::<3>::await_alarm(5 * SECOND);
        Fake::<3>::advance(4 * SECOND);
        assert_eq!(patient.join().unwrap(), Ok(7));
    });
}

#[test]
fn a_closed_queue_gives_its_items_on_time_and_then_releases_every_taker() {
    let _watchdog = watchdog();
    let queue = On::<_, Fake<4>>::new();
    queue.put_after(1, SECOND).unwrap();
    queue.put_after(2, Duration::MAX).unwrap();
    queue.close();
    assert_eq!(queue.put_after(3, SECOND), Err(PutError::Closed(3)));
    assert_eq!(queue.poll(), Err(TakeError::Empty));
    thread::scope(|threads| {
        let takers = [(); 3].map(|()| threads.spawn(|| queue.iter().sum::<u32>()));
        Fake::<4>::await_alarm(SECOND);
        assert_eq!(queue.retain(|&item| item != 2), 1);
        Fake::<4>::advance(SECOND);
        assert_eq!(takers.into_iter().map(|taker| taker.join().unwrap()).sum::<u32>(), 1);
    });
}

#[test]
fn a_full_queue_holds_its_producer_until_an_item_leaves() {
    let _watchdog = watchdog();
    static QUEUE: StaticDelayQueue<u8, Fake<5>, 1, 1> = StaticDelayQueue::new();
    QUEUE.offer_after(1, SECOND).unwrap();
    assert_eq!(QUEUE.offer_after(2, SECOND), Err(PutError::Full(2)));
    let producer = thread::spawn(|| QUEUE.offer_after_timeout(2, 2 * SECOND, 9 * SECOND));
    Fake::<5>::await_alarm(9 * SECOND);
    let consumer = thread::spawn(|| QUEUE.take());
    Fake::<5>::await_alarm(SECOND);
    Fake::<5>::advance(SECOND);
    assert_eq!((consumer.join().unwrap(), producer.join().unwrap()), (Ok(1), Ok(())));
    assert_eq!(QUEUE.next_delay(), Some(SECOND));
}

#[derive(Debug, PartialEq)]
struct Lease(Instant);

impl Delayed for Lease {
    type Deadline = Instant;

    fn deadline(&self) -> Instant {
        self.0
    }
}

#[test]
fn delayed_items_keep_their_own_order_even_when_overdue_and_are_never_early() {
    let _watchdog = watchdog();
    let now = Instant::now();
    let ends = [now - 2 * SECOND, now - SECOND, now, now + Duration::from_millis(3)];
    let queue = DelayQueue::new();
    queue.put_all([3, 1, 2, 0].map(|index| Lease(ends[index]))).unwrap();
    for end in ends {
        assert_eq!(queue.take(), Ok(Lease(end)));
        assert!(Instant::now() >= end);
    }
}

#[test]
fn a_static_queue_starts_with_nothing_in_it() {
    static QUEUE: StaticDelayQueue<u8, Std, 3, 1> = StaticDelayQueue::new();
    assert_eq!((QUEUE.remaining_capacity(), QUEUE.next_delay()), (Some(3), None));
    assert_eq!(QUEUE.poll_timeout(Duration::ZERO), Err(TakeError::TimedOut));
}
