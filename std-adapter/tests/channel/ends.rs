//! Disconnection, cancellation, timeouts and batches, on threads.

use std::panic;
use std::thread;
use std::time::{Duration, Instant};

use corepool_std::channel::{
    self, RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
use corepool_std::{CapacityError, PutError, TakeError, executors};
use futures_executor::block_on;

use crate::allocator::bytes_held;
use crate::flavors;
use crate::support::{Counter, Gate, PanicOnDrop, watchdog};

const BRIEF: Duration = Duration::from_millis(5);

#[test]
fn receivers_drain_and_then_end_once_the_last_sender_is_gone() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        let consumers = [(); 3].map(|()| {
            let receiver = receiver.clone();
            thread::spawn(move || receiver.into_iter().collect::<Vec<u32>>())
        });
        for first in [0, 1000] {
            let sender = sender.clone();
            thread::spawn(move || sender.send_all(first..first + 1000).unwrap());
        }
        assert!(!receiver.is_disconnected());
        drop(sender);
        let mut all = consumers.map(|consumer| consumer.join().unwrap()).concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..2000));
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
        assert_eq!(receiver.recv_timeout(BRIEF), Err(RecvTimeoutError::Disconnected));
    }
}

#[test]
fn a_consumer_that_panics_stops_its_producers() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        let producers = [(); 3].map(|()| {
            let sender = sender.clone();
            thread::spawn(move || sender.send_all(0_u64..).unwrap_err().0.next())
        });
        let consumer = thread::spawn(move || assert!(receiver.recv().is_err(), "on purpose"));
        assert!(consumer.join().is_err());
        assert!(producers.into_iter().all(|producer| producer.join().unwrap().is_some()));
        assert_eq!(sender.try_send(1), Err(TrySendError::Disconnected(1)));
        assert_eq!(sender.send_timeout(1, BRIEF), Err(SendTimeoutError::Disconnected(1)));
    }
}

#[test]
fn the_last_receiver_drops_the_backlog_even_if_destructors_panic() {
    for (sender, receiver) in [channel::bounded(4), channel::unbounded()] {
        let drops = Counter::default();
        for panics in [false, true, true, false] {
            sender.send((drops.on_drop(), panics.then(|| PanicOnDrop))).unwrap();
        }
        drop(receiver.clone());
        assert_eq!(drops.get(), 0);
        assert!(panic::catch_unwind(|| drop(receiver)).is_err());
        assert_eq!((drops.get(), sender.len(), sender.is_disconnected()), (4, 0, true));
    }
}

#[test]
fn a_channel_that_holds_its_own_sender_is_freed() {
    struct Link(#[expect(dead_code, reason = "it is only dropped")] channel::Sender<Link>);

    let before = bytes_held();
    for (sender, _receiver) in [channel::bounded(1), channel::unbounded()] {
        sender.send(Link(sender.clone())).unwrap();
    }
    assert_eq!(bytes_held(), before);
}

#[test]
fn a_cancelled_task_sees_neither_an_end_nor_a_disconnect() {
    let _watchdog = watchdog();
    for ((ask, asked), (answer, answered)) in flavors().into_iter().zip(flavors()) {
        let (pool, gate) = (executors::fixed(1).unwrap(), Gate::default());
        let pass = gate.task();
        let echo = pool.submit(move || {
            pass();
            assert_eq!(
                (asked.take(), answer.put(0)),
                (Err(TakeError::Cancelled), Err(PutError::Cancelled(0)))
            );
            answer.send(asked.recv_timeout(Duration::MAX).unwrap()).unwrap();
            let mut batch = Vec::new();
            asked.recv_batch(&mut batch, 5).unwrap();
            answer.send_batch(&mut batch).unwrap();
            answer
                .send_timeout(channel::select!(recv(asked) -> item => item.unwrap()), Duration::MAX)
                .unwrap();
            answer.send_all(&asked).unwrap();
        });
        gate.await_arrivals(1);
        pool.shutdown_now();
        gate.open();
        thread::spawn(move || ask.send_all(0..100).unwrap());
        assert!(answered.iter().eq(0..100));
        echo.unwrap().join().unwrap();
    }
}

#[test]
fn put_and_take_stop_when_their_task_is_cancelled() {
    let _watchdog = watchdog();
    let pool = executors::fixed(2).unwrap();
    for capacity in [0, 1] {
        let ((sender, _full), (_empty, receiver)) =
            (channel::bounded(capacity), channel::bounded::<u8>(capacity));
        let gate = Gate::default();
        let [first, second] = [gate.task(), gate.task()];
        let put = pool.submit(move || (first(), (0..).try_for_each(|item| sender.put(item))).1);
        let take = pool.submit(move || (second(), receiver.take()).1);
        gate.await_arrivals(2);
        gate.open();
        thread::sleep(BRIEF);
        let (put, take) = (put.unwrap(), take.unwrap());
        assert!(!put.cancel() && !take.cancel());
        assert!(matches!(put.join().unwrap(), Err(PutError::Cancelled(0 | 1))));
        assert_eq!(take.join().unwrap(), Err(TakeError::Cancelled));
    }
}

#[test]
fn timed_calls_wait_their_time_and_return_the_item() {
    for capacity in [0, 1] {
        let (sender, receiver) = channel::bounded(capacity);
        let start = Instant::now();
        assert_eq!(receiver.recv_timeout(BRIEF), Err(RecvTimeoutError::Timeout));
        assert_eq!(receiver.recv_deadline(start + 2 * BRIEF), Err(RecvTimeoutError::Timeout));
        assert_eq!(sender.try_send(0).is_ok(), capacity == 1);
        assert!(sender.is_full());
        assert_eq!(sender.send_timeout(1, BRIEF), Err(SendTimeoutError::Timeout(1)));
        assert_eq!(sender.send_deadline(2, start + 4 * BRIEF), Err(SendTimeoutError::Timeout(2)));
        assert!(start.elapsed() >= 4 * BRIEF);
        assert_eq!(receiver.try_iter().count(), capacity);
    }
}

#[test]
fn batches_keep_their_order_and_hand_back_what_was_not_sent() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        let mut items = Vec::new();
        assert_eq!(receiver.recv_batch(&mut items, 0), Ok(0));
        assert_eq!(receiver.try_recv_batch(&mut items, 1), Err(TryRecvError::Empty));
        thread::scope(|threads| {
            threads.spawn(|| sender.send_batch(&mut (0..500).collect()).unwrap());
            while items.len() < 500 {
                assert!((1..=7).contains(&receiver.recv_batch(&mut items, 7).unwrap()));
            }
        });
        assert!(items.iter().copied().eq(0..500));
        drop(receiver);
        assert_eq!((sender.send_batch(&mut items), items.len()), (Err(SendError(())), 500));
    }
    for (_, receiver) in flavors::<u8>().map(|(sender, receiver)| (drop(sender), receiver)) {
        assert_eq!(receiver.recv_batch(&mut Vec::new(), 1), Err(RecvError));
    }
}

#[test]
fn a_capacity_past_the_limit_is_refused() {
    let refused = channel::try_bounded::<u8>(usize::MAX).err();
    assert_eq!(refused, Some(CapacityError::TooLarge(usize::MAX)));
    assert!(panic::catch_unwind(|| channel::bounded::<u8>(usize::MAX)).is_err());
}

#[test]
fn items_may_borrow() {
    let _watchdog = watchdog();
    let text = String::from("borrowed");
    for (sender, receiver) in flavors() {
        thread::scope(|threads| {
            threads.spawn(|| sender.send(&text[..]).unwrap());
            assert_eq!(receiver.recv(), Ok("borrowed"));
        });
    }
}

/// An unoptimized build copies them most often.
#[test]
fn items_of_64_kib_fit_a_default_stack() {
    const SIZE: usize = 64 << 10;
    let _watchdog = watchdog();
    let on_default_stack = || thread::Builder::new().stack_size(2 << 20);
    for (sender, receiver) in flavors::<[u8; SIZE]>() {
        let send = || assert!(sender.send([1; SIZE]).is_ok());
        let send_async = || assert!(block_on(sender.send_async([1; SIZE])).is_ok());
        let try_send = || while sender.try_send([1; SIZE]).is_err() {};
        let recv = || assert!(matches!(receiver.recv(), Ok([.., 1])));
        let recv_async = || assert!(matches!(block_on(receiver.recv_async()), Ok([.., 1])));
        let select = || assert!(channel::select!(recv(receiver) -> item => item.is_ok()));
        let pairs: [[&(dyn Fn() + Sync); 2]; 3] =
            [[&send, &recv], [&send_async, &recv_async], [&try_send, &select]];
        for pair in pairs {
            thread::scope(|threads| {
                for call in pair {
                    on_default_stack()
                        .spawn_scoped(threads, || (0..10).for_each(|_| call()))
                        .unwrap();
                }
            });
        }
    }
}
