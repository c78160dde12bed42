//! A waiter too many, which there can be only without `alloc`.

use std::sync::mpsc;
use std::thread;

use corepool::platform::NoSpawner;
use corepool::pool::StaticPool;
use corepool::queue::{PutError, StaticArrayQueue, StaticSynchronousQueue, TakeError};

use crate::port::Host;
use crate::support::{Gate, eventually, watchdog};

/// Has two threads `wait` where there is room for one. Returns what the refused one got, and what
/// the other got after `release`.
fn crowd<R: Send>(wait: impl Fn() -> R + Sync, release: impl FnOnce()) -> (R, R) {
    let (sender, results) = mpsc::channel();
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| sender.send(wait()).unwrap());
        }
        let refused = results.recv().unwrap();
        release();
        (refused, results.recv().unwrap())
    })
}

#[test]
fn a_consumer_too_many_gets_an_error() {
    let _watchdog = watchdog();
    static QUEUE: StaticArrayQueue<u8, Host, 1, 1> = StaticArrayQueue::new();
    let outcomes = crowd(|| QUEUE.take(), || QUEUE.offer(7).unwrap());
    assert_eq!(outcomes, (Err(TakeError::TooManyWaiters), Ok(7)));
}

#[test]
fn a_producer_too_many_gets_its_item_back() {
    let _watchdog = watchdog();
    static QUEUE: StaticArrayQueue<u8, Host, 1, 1> = StaticArrayQueue::new();
    QUEUE.offer(1).unwrap();
    let outcomes = crowd(|| QUEUE.put(2), || assert_eq!(QUEUE.poll(), Ok(1)));
    assert_eq!(outcomes, (Err(PutError::TooManyWaiters(2)), Ok(())));
    assert_eq!(QUEUE.poll(), Ok(2));
}

#[test]
fn a_full_hand_off_refuses_a_producer_and_still_serves_a_consumer() {
    let _watchdog = watchdog();
    static QUEUE: StaticSynchronousQueue<u8, Host, 1> = StaticSynchronousQueue::new();
    // The queue has a spare slot, so with this producer there is again room for one.
    let producer = thread::spawn(|| QUEUE.put(1));
    eventually(|| QUEUE.waiters() == 1);
    let take_both = || assert_eq!(QUEUE.take().unwrap() + QUEUE.take().unwrap(), 3);
    assert_eq!(crowd(|| QUEUE.put(2), take_both), (Err(PutError::TooManyWaiters(2)), Ok(())));
    assert_eq!(producer.join().unwrap(), Ok(()));
}

#[test]
fn any_number_of_threads_can_wait_for_termination() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, NoSpawner, 1, 1> = StaticPool::new(NoSpawner);
    let gate = Gate::default();
    POOL.execute(gate.task()).unwrap();
    let core = thread::spawn(|| POOL.lend());
    gate.await_arrivals(1);
    let closers = [(); 3].map(|()| {
        thread::spawn(|| {
            POOL.close();
            POOL.is_terminated()
        })
    });
    eventually(|| POOL.is_shutdown());
    gate.open();
    assert!(closers.into_iter().all(|closer| closer.join().unwrap()));
    core.join().unwrap().unwrap();
}
