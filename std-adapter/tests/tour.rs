//! A short tour of the code that erases types and lends borrows, small enough for `ci/miri`.
//!
//! Every value is on the heap, so that a copy or a late use is undefined behaviour that Miri sees.

mod support;

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use corepool_std::{
    ForkContext, ForkJoinPool, Queue, Rejection, ScheduledThreadPoolExecutor, ThreadPoolExecutor,
    channel,
};

use self::support::{Counter, Gate, watchdog};

fn pool(threads: usize, queue: Queue) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder().core_threads(threads).queue(queue);
    builder.rejection(Rejection::Block).build().unwrap()
}

#[test]
fn small_and_large_closures_pass_through_each_queue() {
    let _watchdog = watchdog();
    for queue in
        [Queue::Linked, Queue::Array(2), Queue::LockFree(2), Queue::Priority, Queue::Synchronous]
    {
        let (pool, drops) = (pool(2, queue), Counter::default());
        for number in 0..4 {
            let (small, large) = (drops.on_drop(), (drops.on_drop(), [number; 64]));
            pool.execute(move || drop(small)).unwrap();
            pool.execute(move || drop(large)).unwrap();
            assert_eq!(*pool.submit(move || Box::new(number)).unwrap().join().unwrap(), number);
        }
        drop(pool);
        assert_eq!(drops.get(), 8);
    }
}

#[test]
fn each_fate_drops_its_values_once() {
    let _watchdog = watchdog();
    let (pool, drops, gate) = (pool(1, Queue::Linked), Counter::default(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    let [cancelled, detached, awaited] = [(); 3].map(|()| {
        let value = drops.on_drop();
        pool.submit(move || value).unwrap()
    });
    let payload = Box::new(drops.on_drop());
    let panicked = pool.submit(move || resume_unwind(payload)).unwrap();
    assert!(cancelled.cancel());
    drop(detached);
    gate.open();
    futures_executor::block_on(awaited).unwrap();
    assert!(panicked.join().is_err());
    drop(pool);
    assert_eq!(drops.get(), 4);
}

#[test]
fn a_scope_lends_borrows_and_a_worker_waits_for_its_own_pool() {
    let _watchdog = watchdog();
    let (pool, mut numbers) = (pool(1, Queue::Linked), vec![1, 2, 3]);
    pool.scope(|scope| numbers.iter_mut().for_each(|it| scope.execute(|| *it *= 2).unwrap()));
    let handle = pool.handle();
    let outer = pool.submit(move || handle.submit(|| numbers).unwrap().join().unwrap()).unwrap();
    assert_eq!(outer.join().unwrap(), [2, 4, 6]);
}

#[test]
fn joins_and_forks_lend_stack_frames() {
    fn double(cx: &ForkContext, numbers: &mut [u32]) {
        match numbers {
            [number] => {
                thread::yield_now();
                *number *= 2;
            }
            _ if numbers.len() <= 4 => cx.scope(|scope| {
                let forks = numbers.chunks_mut(1).map(|part| scope.fork(|cx| double(cx, part)));
                Vec::from_iter(forks).into_iter().take(2).for_each(|fork| fork.join());
            }),
            _ => {
                let (left, right) = numbers.split_at_mut(numbers.len() / 2);
                cx.join(|cx| double(cx, left), |cx| double(cx, right));
            }
        }
    }
    let _watchdog = watchdog();
    let pool = ForkJoinPool::builder().parallelism(3).build().unwrap();
    let mut numbers = Vec::from_iter(0..16);
    pool.invoke(|cx| double(cx, &mut numbers));
    assert_eq!(numbers, Vec::from_iter((0..32).step_by(2)));
}

#[test]
fn timers_fire_repeat_and_are_cancelled() {
    let _watchdog = watchdog();
    let pool = ScheduledThreadPoolExecutor::builder().core_threads(1).build().unwrap();
    let (soon, mut runs) = (Duration::from_millis(1), Vec::new());
    let far = pool.schedule(Duration::from_secs(3600), || Box::new(0)).unwrap();
    let series = pool.schedule_at_fixed_rate(soon, soon, move || {
        runs.push(runs.len());
        if runs.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(runs.clone()) }
    });
    assert_eq!(series.unwrap().join().unwrap(), [0, 1, 2]);
    assert!(far.cancel());
}

#[test]
fn channels_move_items_and_drop_the_rest() {
    let _watchdog = watchdog();
    for (sender, receiver) in [channel::bounded(0), channel::bounded(2), channel::unbounded()] {
        let producer = thread::spawn(move || (0..8).try_for_each(|it| sender.send(Box::new(it))));
        assert_eq!(receiver.iter().take(5).map(|item| *item).sum::<u32>(), 10);
        drop(receiver);
        let _may_be_refused = producer.join().unwrap();
    }
}
