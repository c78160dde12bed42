//! Awaiting handles, room and termination.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use corepool_std::{Queue, Reason, Rejection, ThreadPoolExecutor, executors};
use futures_executor::block_on;
use tokio::runtime::{Builder, Runtime};

use crate::pools::{BOUNDED, held, one_thread, saturated, until_cancelled};
use crate::support::{Counter, LONG, eventually, watchdog};

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future that the test polls by hand.
struct Manual<F>(Pin<Box<F>>, Arc<WakeFlag>);

impl<F: Future> Manual<F> {
    fn pending(future: F) -> Self {
        let mut manual = Self(Box::pin(future), Arc::default());
        assert!(manual.poll().is_pending());
        manual
    }

    fn poll(&mut self) -> Poll<F::Output> {
        self.1.0.store(false, SeqCst);
        self.0.as_mut().poll(&mut Context::from_waker(&Waker::from(Arc::clone(&self.1))))
    }

    fn is_woken(&self) -> bool {
        self.1.0.load(SeqCst)
    }

    /// Polls only when woken.
    fn finish(mut self) -> F::Output {
        loop {
            eventually(|| self.is_woken());
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}

fn runtimes() -> [Runtime; 2] {
    let mut several = Builder::new_multi_thread();
    [&mut Builder::new_current_thread(), several.worker_threads(2)]
        .map(|builder| builder.enable_time().build().unwrap())
}

#[test]
fn a_handle_gives_its_outcome_on_any_runtime() {
    let _watchdog = watchdog();
    let pool = executors::fixed(2).unwrap();
    let outcomes = || async {
        for n in 0..300 {
            assert_eq!(pool.submit(move || n).unwrap().await.unwrap(), n);
        }
        assert!(pool.submit(|| panic!("boom")).unwrap().await.unwrap_err().is_panic());
    };
    block_on(outcomes());
    runtimes().iter().for_each(|runtime| runtime.block_on(outcomes()));
}

#[test]
fn a_handle_wakes_its_latest_waker_and_can_still_be_joined() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let mut moved = Manual::pending(pool.submit(|| 1).unwrap());
    let first_flag = std::mem::take(&mut moved.1);
    assert!(moved.poll().is_pending());
    let abandoned = Manual::pending(pool.submit(|| 2).unwrap());
    gate.open();
    assert_eq!(moved.finish().unwrap(), 1);
    assert!(!first_flag.0.load(SeqCst));
    assert_eq!(Pin::into_inner(abandoned.0).join().unwrap(), 2);
}

#[test]
fn a_timeout_cancels_the_task_of_a_handle_that_asks_for_it() {
    let _watchdog = watchdog();
    let (pool, started) = (executors::single().unwrap(), Counter::default());
    let start = started.task();
    let task = pool.submit(move || (start(), until_cancelled())).unwrap().cancel_on_drop();
    eventually(|| started.get() == 1);
    let timeout = async { tokio::time::timeout(Duration::from_millis(1), task).await };
    assert!(runtimes()[0].block_on(timeout).is_err());
    assert!(pool.await_idle(LONG / 2));
}

#[test]
fn a_submit_waits_for_room_in_every_kind_of_queue() {
    let _watchdog = watchdog();
    for queue in BOUNDED {
        let (pool, gate) = saturated(queue);
        let rejected = pool.stats().rejected;
        let waiting = Manual::pending(pool.submit_async(|| 42));
        gate.open();
        assert_eq!(block_on(waiting.finish().unwrap()).unwrap(), 42);
        assert_eq!(pool.stats().rejected, rejected);
    }
}

#[test]
fn crowds_of_futures_all_get_through() {
    let _watchdog = watchdog();
    for (runtime, queue) in
        runtimes().iter().flat_map(|runtime| BOUNDED.map(|queue| (runtime, queue)))
    {
        let pool = Arc::new(one_thread(queue, Rejection::Abort).build().unwrap());
        let clients = (0..200).map(|n| {
            let pool = Arc::clone(&pool);
            runtime.spawn(async move { pool.submit_async(move || n).await.unwrap().await.unwrap() })
        });
        let clients: Vec<_> = clients.collect();
        assert!(clients.into_iter().map(|client| runtime.block_on(client).unwrap()).eq(0..200));
    }
}

#[test]
fn ten_thousand_futures_take_a_few_polls_each() {
    const FUTURES: usize = 10_000;
    let _watchdog = watchdog();
    let (pool, gate) = saturated(Queue::Array(4));
    let (polls, runs) = (Counter::default(), Counter::default());
    let runtime = Builder::new_current_thread().build().unwrap();
    let clients = (0..FUTURES).map(|_| {
        let (pool, polls, task) = (pool.handle(), polls.clone(), runs.task());
        let mut submit = Box::pin(async move { pool.execute_async(task).await });
        runtime.spawn(std::future::poll_fn(move |cx| (polls.bump(), submit.as_mut().poll(cx)).1))
    });
    let clients: Vec<_> = clients.collect();
    runtime.block_on(async {
        while polls.get() < FUTURES {
            tokio::task::yield_now().await;
        }
        gate.open();
        for client in clients {
            client.await.unwrap().unwrap();
        }
    });
    drop(pool);
    assert_eq!(runs.get(), FUTURES);
    assert!(polls.get() < 50 * FUTURES, "{} polls", polls.get());
}

#[test]
fn room_wakes_the_future_that_has_waited_longest_even_if_it_was_woken_in_vain() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(1), Rejection::Abort);
    let mut occupant = pool.submit(|| {}).unwrap();
    let mut line: VecDeque<_> =
        (0..100).map(|_| Manual::pending(pool.submit_async(|| {}))).collect();
    while let Some(mut first) = line.pop_front() {
        assert!(first.poll().is_pending());
        occupant.cancel();
        pool.purge();
        assert!(first.is_woken() && !line.iter().any(Manual::is_woken));
        occupant = first.finish().unwrap();
    }
    gate.open();
}

#[test]
fn a_newcomer_lets_a_woken_future_go_first() {
    let _watchdog = watchdog();
    let (pool, gate) = saturated(Queue::Array(1));
    let early = Manual::pending(pool.execute_async(|| {}));
    gate.open();
    assert!(pool.await_idle(LONG));
    let late = Manual::pending(pool.execute_async(|| {}));
    // `early` is neglected, which must not hold `late` up.
    late.finish().unwrap();
    early.finish().unwrap();
}

#[test]
fn a_future_dropped_half_way_drops_its_task_and_passes_its_turn_on() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(1), Rejection::Abort);
    let blocker = pool.submit(|| {}).unwrap();
    let (drops, runs) = (Counter::default(), Counter::default());
    let [asleep, woken, last] = [(); 3].map(|()| {
        let (captured, run) = (drops.on_drop(), runs.task());
        Manual::pending(pool.execute_async(move || (run(), drop(captured)).0))
    });
    blocker.cancel();
    pool.purge();
    drop(woken);
    drop(asleep);
    assert_eq!(drops.get(), 2);
    last.finish().unwrap();
    gate.open();
    drop(pool);
    assert_eq!((drops.get(), runs.get()), (3, 1));
}

#[test]
fn shutdown_hands_every_waiting_task_back() {
    let _watchdog = watchdog();
    let (pool, gate) = saturated(Queue::Synchronous);
    let waiting = [1, 2, 3].map(|n| (n, Manual::pending(pool.submit_async(move || n))));
    pool.shutdown();
    for (n, future) in waiting.into_iter().rev() {
        let error = future.finish().unwrap_err();
        assert_eq!(error.reason(), Reason::Shutdown);
        let (job, handle) = error.into_parts();
        job.run();
        assert_eq!(handle.join().unwrap(), n);
    }
    gate.open();
}

#[test]
fn a_larger_pool_is_room_too() {
    let _watchdog = watchdog();
    let (pool, gate) = saturated(Queue::Synchronous);
    let waiting = [(); 2].map(|()| Manual::pending(pool.execute_async(gate.task())));
    pool.resize(1, 3).unwrap();
    waiting.into_iter().for_each(|future| future.finish().unwrap());
    gate.await_arrivals(3);
    gate.open();
}

#[test]
fn a_worker_that_is_timing_out_strands_no_future() {
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().core_threads(0).queue(Queue::Synchronous);
    let pool = builder.keep_alive(Duration::ZERO).build().unwrap();
    block_on(async {
        for n in 0..300 {
            assert_eq!(pool.submit_async(move || n).await.unwrap().await.unwrap(), n);
        }
    });
}

#[test]
fn termination_wakes_every_future_that_is_left_and_they_outlive_the_pool() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let mut waiting: Vec<_> = (0..10_000).map(|_| Manual::pending(pool.terminated())).collect();
    let never_polled = pool.handle().terminated();
    pool.detach();
    waiting.drain(..10);
    assert!(waiting.iter_mut().all(|future| future.poll().is_pending()));
    gate.open();
    waiting.into_iter().rev().for_each(Manual::finish);
    block_on(never_polled);
}

#[test]
fn every_kind_of_pool_can_be_awaited() {
    macro_rules! live_and_end {
        ($($pool:expr),*) => {$(
            let pool = $pool.unwrap();
            assert_eq!(pool.submit_async(|| 42).await.unwrap().await.unwrap(), 42);
            let terminated = tokio::spawn(pool.terminated());
            pool.shutdown();
            terminated.await.unwrap();
            assert!(pool.is_terminated());
        )*};
    }
    let _watchdog = watchdog();
    runtimes()[1].block_on(async {
        live_and_end!(executors::cached(), executors::scheduled(1), executors::work_stealing());
    });
}
