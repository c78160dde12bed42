//! Futures: dropped at each point, mixed with threads, and in their thousands.

use std::task::Poll;
use std::thread;
use std::time::Duration;

use corepool_std::channel::{self, RecvError, SendError, TryRecvError, TrySendError};
use futures_executor::block_on;

use crate::allocator::bytes_held;
use crate::flavors;
use crate::polled::Polled;
use crate::support::{Counter, eventually, watchdog};

#[test]
fn a_dropped_receive_loses_no_item_and_passes_its_wake_up_on() {
    for (sender, receiver) in flavors() {
        let [first, second, third] = [(); 3].map(|()| Polled::pending(receiver.recv_async()));
        sender.try_send(1).unwrap();
        assert_eq!([&first, &second, &third].map(Polled::is_woken), [true, false, false]);
        drop(first);
        assert_eq!(second.finish(), Ok(1));
        assert!(!third.is_woken());
        drop(sender);
        assert_eq!(third.finish(), Err(RecvError));
    }
}

#[test]
fn a_dropped_send_sends_nothing_and_passes_its_wake_up_on() {
    let (sender, receiver) = channel::bounded(1);
    sender.send(0).unwrap();
    let [first, second, third] = [1, 2, 3].map(|item| Polled::pending(sender.send_async(item)));
    assert_eq!(receiver.recv(), Ok(0));
    assert!(first.is_woken() && !second.is_woken());
    assert_eq!(first.future.cancel(), Some(1));
    assert_eq!(second.finish(), Ok(()));
    assert_eq!(receiver.len(), 1);
    drop(receiver);
    assert_eq!(third.finish(), Err(SendError(3)));
}

#[test]
fn a_future_is_woken_through_its_latest_waker() {
    for (sender, receiver) in flavors() {
        let mut receive = Polled::pending(receiver.recv_async());
        assert!(receive.poll().is_pending());
        sender.try_send(1).unwrap();
        assert_eq!(receive.finish(), Ok(1));
    }
    let (sender, receiver) = channel::bounded(0);
    let mut send = Polled::pending(sender.send_async(1));
    assert!(send.poll().is_pending());
    assert_eq!((receiver.try_recv(), send.finish()), (Ok(1), Ok(())));
}

#[test]
fn a_hand_off_send_ends_only_when_a_receiver_has_the_item() {
    let (sender, receiver) = channel::bounded(0);
    let receive = Polled::pending(receiver.recv_async());
    let send = Polled::pending(sender.send_async(1));
    assert!(receive.is_woken());
    drop(receive);
    assert!(!send.is_woken());
    assert_eq!(send.future.cancel(), Some(1));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));

    let send = Polled::pending(sender.send_async(2));
    assert_eq!(block_on(receiver.recv_async()), Ok(2));
    assert_eq!(send.future.cancel(), None);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));

    let send = Polled::pending(sender.send_async(3));
    drop(receiver);
    assert_eq!(send.finish(), Err(SendError(3)));
}

#[test]
fn a_hand_off_accepts_one_try_send_for_each_waiting_future() {
    let (sender, receiver) = channel::bounded(0);
    assert_eq!(sender.try_send(0), Err(TrySendError::Full(0)));
    for _ in 0..3 {
        let receives = [(); 2].map(|()| Polled::pending(receiver.recv_async()));
        assert_eq!([1, 2, 3].map(|item| sender.try_send(item).is_ok()), [true, true, false]);
        assert_eq!(receives.map(Polled::finish), [Ok(1), Ok(2)]);
    }
    // Items outlive the futures that they were meant for, and the last sender.
    let receives = [(); 2].map(|()| Polled::pending(receiver.recv_async()));
    [4, 5].into_iter().for_each(|item| sender.try_send(item).unwrap());
    drop((receives, sender));
    assert!(receiver.iter().eq([4, 5]));
}

#[test]
fn the_last_receiver_of_a_hand_off_drops_what_try_send_left() {
    let ((sender, receiver), drops) = (channel::bounded(0), Counter::default());
    let receive = Polled::pending(receiver.recv_async());
    sender.try_send(drops.on_drop()).unwrap();
    drop(receive);
    assert_eq!(drops.get(), 0);
    drop(receiver);
    assert_eq!(drops.get(), 1);
}

#[test]
fn a_thread_does_not_depend_on_a_future_that_is_never_polled_again() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        let _stalled = Polled::pending(receiver.recv_async());
        thread::scope(|threads| {
            threads.spawn(|| sender.send_all(0..100).unwrap());
            assert!(receiver.iter().take(100).eq(0..100));
        });
    }
}

#[test]
fn one_batch_reaches_as_many_futures_as_it_can_serve() {
    let (sender, receiver) = channel::bounded(3);
    let receives = [(); 3].map(|()| Polled::pending(receiver.recv_async()));
    sender.send_batch(&mut vec![1, 2, 3]).unwrap();
    assert_eq!(receives.map(Polled::finish), [Ok(1), Ok(2), Ok(3)]);

    sender.send_all([0; 3]).unwrap();
    let sends = [(); 3].map(|()| Polled::pending(sender.send_async(1)));
    assert_eq!(receiver.try_recv_batch(&mut Vec::new(), 3), Ok(3));
    assert_eq!(sends.map(Polled::finish), [Ok(()); 3]);
}

#[test]
fn a_dropped_batch_leaves_exactly_what_it_did_not_send() {
    for (capacity, taken) in [(0, 0), (0, 1), (2, 0), (2, 1)] {
        let (sender, receiver) = channel::bounded(capacity);
        let mut items = vec![1, 2, 3, 4];
        let send = Polled::pending(Box::pin(sender.send_batch_async(&mut items)));
        let mut seen: Vec<_> = receiver.try_iter().take(taken).collect();
        drop(send);
        seen.extend(receiver.try_iter().chain(items));
        assert_eq!(seen, [1, 2, 3, 4]);
    }
}

#[test]
fn async_batches_pass_every_item_in_order() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        thread::spawn(move || block_on(sender.send_batch_async(&mut (0..300).collect())));
        let mut items = Vec::new();
        while block_on(receiver.recv_batch_async(&mut items, 16)).is_ok() {}
        assert!(items.into_iter().eq(0..300));
    }
}

/// Each future is woken once and in its turn, so the work is linear in their number.
#[test]
fn thousands_of_futures_are_woken_one_at_a_time_and_leave_no_memory() {
    const FUTURES: usize = 50_000;
    for (sender, receiver) in flavors() {
        let before = bytes_held();
        let mut receives: Vec<_> =
            (0..FUTURES).map(|_| Polled::pending(receiver.recv_async())).collect();
        assert!(bytes_held() - before < 300 * FUTURES as isize);
        receives.reverse();
        for item in 0..FUTURES {
            sender.try_send(item).unwrap();
            assert_eq!(receives.pop().unwrap().finish(), Ok(item));
            assert!(!receives.last().is_some_and(Polled::is_woken));
        }
        drop(receives);
        assert!(bytes_held() - before < 16 << 10);
    }
    for capacity in [0, 1] {
        let (sender, receiver) = channel::bounded(capacity);
        sender.send_all(0..capacity).unwrap();
        let sends: Vec<_> =
            (capacity..FUTURES).map(|item| Polled::pending(sender.send_async(item))).collect();
        for (item, send) in sends.into_iter().enumerate() {
            assert!(!send.is_woken());
            assert_eq!((receiver.try_recv(), send.finish()), (Ok(item), Ok(())));
        }
    }
}

#[test]
fn futures_that_give_up_leave_no_memory_behind() {
    let (sender, receiver) = channel::bounded(0);
    let _first = Polled::pending(sender.send_async(0));
    let before = bytes_held();
    (1..100_000).for_each(|item| drop(Polled::pending(sender.send_async(item))));
    assert!(bytes_held() - before < 4 << 10);
    assert!(receiver.try_iter().eq([0]));
}

#[test]
fn a_waker_that_panics_harms_nobody_else() {
    struct Panics;

    impl std::task::Wake for Panics {
        fn wake(self: std::sync::Arc<Self>) {
            panic!("a waker panicked on purpose");
        }
    }

    for (sender, receiver) in flavors::<u8>() {
        let (mut first, waker) = (receiver.recv_async(), std::sync::Arc::new(Panics).into());
        let polled =
            std::pin::Pin::new(&mut first).poll(&mut std::task::Context::from_waker(&waker));
        assert_eq!(polled, Poll::Pending);
        let second = Polled::pending(receiver.recv_async());
        drop(sender);
        assert_eq!(second.finish(), Err(RecvError));
    }
}

#[test]
fn tasks_that_time_out_and_threads_share_one_channel() {
    const EACH: usize = 2000;
    let _watchdog = watchdog();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    for (sender, receiver) in flavors() {
        let (results, collected) = channel::unbounded();
        for id in 0..2 {
            let (thread_end, task_end) = (sender.clone(), sender.clone());
            thread::spawn(move || thread_end.send_all((0..EACH).map(|at| (id, at))).unwrap());
            runtime.spawn(async move {
                for at in 0..EACH {
                    let mut item = Some((id + 2, at));
                    while let Some(unsent) = item.take() {
                        let mut send = task_end.send_async(unsent);
                        if tokio::time::timeout(Duration::ZERO, &mut send).await.is_err() {
                            item = send.cancel();
                        }
                    }
                }
            });
            let (thread_end, task_end) = (receiver.clone(), receiver.clone());
            let (from_thread, from_task) = (results.clone(), results.clone());
            thread::spawn(move || from_thread.send_all(thread_end).unwrap());
            runtime.spawn(async move {
                loop {
                    match tokio::time::timeout(Duration::ZERO, task_end.recv_async()).await {
                        Ok(Ok(item)) => from_task.send(item).unwrap(),
                        Ok(Err(RecvError)) => break,
                        Err(_) => {}
                    }
                }
            });
        }
        drop((sender, results));
        eventually(|| collected.is_disconnected());
        let mut all: Vec<_> = collected.into_iter().collect();
        all.sort_unstable();
        assert!(all.into_iter().eq((0..4).flat_map(|id| (0..EACH).map(move |at| (id, at)))));
    }
}

/// A future clones its waker after a failed attempt, and before it registers again.
#[test]
fn a_wake_up_that_comes_just_before_a_future_registers_again_is_passed_on() {
    use std::task::{Context, RawWaker, RawWakerVTable, Waker};

    fn send_batch_and_clone(sender: *const ()) -> RawWaker {
        // SAFETY: the waker below points to a sender that outlives it.
        let sender = unsafe { &*sender.cast::<channel::Sender<u32>>() };
        sender.send_batch(&mut vec![1, 2]).unwrap();
        RawWaker::new(Waker::noop().data(), Waker::noop().vtable())
    }
    static VTABLE: RawWakerVTable = RawWakerVTable::new(send_batch_and_clone, drop, drop, drop);

    for (sender, receiver) in [channel::bounded::<u32>(2), channel::unbounded()] {
        let [mut first, second] = [(); 2].map(|()| Polled::pending(receiver.recv_async()));
        // SAFETY: the functions of the table own nothing, and a sender is `Sync`.
        let waker = unsafe { Waker::new(std::ptr::from_ref(&sender).cast(), &VTABLE) };
        let polled = std::pin::Pin::new(&mut first.future).poll(&mut Context::from_waker(&waker));
        assert_eq!(polled, Poll::Ready(Ok(1)));
        assert_eq!(second.finish(), Ok(2));
    }
}
