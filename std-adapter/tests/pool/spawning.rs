//! Thread factories that fail.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use corepool_std::{ForkJoinPool, LinkedBlockingQueue, Queue, Reason, ThreadPoolBuilder, Worker};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{built_in_policies, occupied, sized};

/// Makes the factory's calls fail wherever `fails` says so of their number.
pub fn failing(
    builder: ThreadPoolBuilder,
    fails: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> ThreadPoolBuilder {
    let calls = Counter::default();
    builder.thread_factory(move |worker| {
        if fails(calls.bump()) {
            Err(io::Error::other("no threads"))
        } else {
            worker.builder().spawn(|| worker.run())
        }
    })
}

#[test]
fn without_a_thread_every_policy_hands_the_task_back() {
    let _watchdog = watchdog();
    for policy in built_in_policies() {
        let pool =
            failing(sized(2, 4, Queue::Array(4)).rejection(policy), |_| true).build().unwrap();
        assert_eq!(pool.execute(|| unreachable!()).unwrap_err().reason(), Reason::NoThread);
        assert_eq!(
            (pool.stats().threads, pool.stats().largest_threads, pool.stats().queued),
            (0, 0, 0)
        );
    }
}

#[test]
fn the_pool_recovers_from_a_failure_on_any_call() {
    let _watchdog = watchdog();
    for bad_call in 0..4 {
        let pool =
            failing(sized(4, 4, Queue::Linked), move |call| call == bad_call).build().unwrap();
        let runs = Counter::default();
        let refused = (0..8).filter(|_| pool.execute(runs.task()).is_err()).count();
        assert!(pool.await_idle(LONG));
        assert_eq!(
            (refused, runs.get() + refused, pool.stats().threads),
            (usize::from(bad_call == 0), 8, 4)
        );
    }
}

#[test]
fn a_failed_extra_thread_is_saturation() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(failing(sized(1, 2, Queue::Array(1)), |call| call > 0));
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Saturated);
    gate.open();
}

#[test]
fn a_racing_submitter_waits_for_the_outcome_of_the_first_start() {
    let _watchdog = watchdog();
    let inside = Gate::default();
    let gate = inside.clone();
    let pool = failing(sized(1, 1, Queue::Linked), move |call| (gate.pass(), call == 0).1)
        .build()
        .unwrap();
    thread::scope(|threads| {
        let first = threads.spawn(|| pool.submit(|| 1));
        inside.await_arrivals(1);
        let second = threads.spawn(|| pool.submit(|| 2));
        inside.open();
        // The second submitter's worker may start in time to take the first task too.
        match first.join().unwrap() {
            Ok(first) => assert_eq!(first.join().unwrap(), 1),
            Err(refused) => assert_eq!(refused.reason(), Reason::NoThread),
        }
        assert_eq!(second.join().unwrap().unwrap().join().unwrap(), 2);
    });
}

#[test]
fn a_factory_that_panics_or_drops_the_worker_loses_no_task() {
    let _watchdog = watchdog();
    let panics = sized(1, 1, Queue::Linked).thread_factory(|_| panic!("on purpose"));
    let drops = sized(1, 1, Queue::Linked).thread_factory(|_| Ok(thread::spawn(|| ())));
    for builder in [panics, drops] {
        assert_eq!(builder.build().unwrap().execute(|| ()).unwrap_err().reason(), Reason::NoThread);
    }
}

#[test]
fn a_worker_that_is_dropped_after_its_start_was_reported_loses_no_task() {
    let _watchdog = watchdog();
    let (keep, kept) = mpsc::channel::<Worker>();
    let factory = move |worker| {
        keep.send(worker).unwrap();
        Ok(thread::spawn(|| ()))
    };
    let pool = sized(1, 1, Queue::Linked).thread_factory(factory).build().unwrap();
    let handles = [1, 2].map(|value| pool.submit(move || value).unwrap());
    drop(kept.recv().unwrap());
    assert_eq!(handles.map(|handle| handle.join().unwrap()), [1, 2]);
}

#[test]
fn a_factory_that_parks_takes_no_wake_up_from_the_worker_that_called_it() {
    let _watchdog = watchdog();
    let queue = Arc::new(LinkedBlockingQueue::new());
    let (calls, producer) = (Counter::default(), Arc::clone(&queue));
    let builder = ForkJoinPool::builder().parallelism(1).thread_factory(move |worker| {
        if calls.bump() == 1 {
            // The caller is about to sleep in `take`. This wakes it, and uses its token up.
            producer.put(7).unwrap();
            thread::park_timeout(Duration::ZERO);
        }
        worker.builder().spawn(|| worker.run())
    });
    let pool = builder.build().unwrap();
    let backlog = Gate::default();
    let queued = backlog.task();
    let taken = pool.submit(move || (queued(), queue.take()).1).unwrap();
    backlog.await_arrivals(1);
    pool.execute(|| ()).unwrap();
    backlog.open();
    assert_eq!(taken.join().unwrap(), Ok(7));
}
