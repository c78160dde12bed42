//! The rejection policies.

use std::thread;
use std::time::{Duration, Instant};

use corepool_std::{Queue, Reason, Rejection, TaskHandle, ThreadPoolExecutor};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{bounded_queues, built_in_policies, occupied, sized};

/// A pool whose one worker is at the gate and whose one slot holds a task that returns 1.
fn saturated(queue: Queue, policy: Rejection) -> (ThreadPoolExecutor, Gate, TaskHandle<u8>) {
    let (pool, gate) = occupied(sized(1, 1, queue).rejection(policy));
    let queued = pool.submit(|| 1).unwrap();
    (pool, gate, queued)
}

#[test]
fn abort_hands_back_the_task_and_its_handle() {
    let _watchdog = watchdog();
    let (pool, gate, _) = saturated(Queue::Array(1), Rejection::Abort);
    let (job, handle) = pool.submit(|| 2).unwrap_err().into_parts();
    job.run();
    assert_eq!(handle.join().unwrap(), 2);

    let (job, handle) = pool.submit(|| 3).unwrap_err().into_parts();
    drop(job);
    assert!(handle.join().unwrap_err().is_cancelled());
    gate.open();
}

#[test]
fn caller_runs_on_the_submitter_outside_the_counters() {
    let _watchdog = watchdog();
    let (pool, gate, _) = saturated(Queue::Array(1), Rejection::CallerRuns);
    let handle = pool.submit(|| thread::current().id()).unwrap();
    assert!(handle.is_finished());
    assert_eq!(handle.join().unwrap(), thread::current().id());
    assert!(pool.submit(|| panic!("on purpose")).unwrap().join().unwrap_err().is_panic());
    pool.execute(|| panic!("on purpose")).unwrap();
    assert_eq!((pool.stats().completed, pool.stats().rejected), (0, 3));
    gate.open();
}

#[test]
fn a_discarded_task_says_so() {
    let _watchdog = watchdog();
    for queue in bounded_queues(1) {
        let (pool, gate, old) = saturated(queue, Rejection::Discard);
        assert!(pool.submit(|| 2).unwrap().join().unwrap_err().is_discarded());
        gate.open();
        assert_eq!(old.join().unwrap(), 1);

        let (pool, gate, old) = saturated(queue, Rejection::DiscardOldest);
        let new = pool.submit(|| 2).unwrap();
        assert!(old.join().unwrap_err().is_discarded());
        gate.open();
        assert_eq!((new.join().unwrap(), pool.stats().rejected), (2, 1));
    }
}

#[test]
fn after_shutdown_every_policy_hands_the_task_back() {
    let _watchdog = watchdog();
    for policy in built_in_policies() {
        let (pool, gate, queued) = saturated(Queue::Array(1), policy);
        pool.shutdown();
        assert_eq!(pool.execute(|| unreachable!()).unwrap_err().reason(), Reason::Shutdown);
        gate.open();
        assert_eq!(queued.join().unwrap(), 1);
    }
}

#[test]
fn try_execute_bypasses_every_policy() {
    let _watchdog = watchdog();
    for policy in built_in_policies() {
        let (pool, gate, _) = saturated(Queue::Array(1), policy);
        assert_eq!(pool.try_execute(|| unreachable!()).unwrap_err().reason(), Reason::Saturated);
        gate.open();
    }
}

#[test]
fn block_waits_for_room_and_loses_nothing() {
    let _watchdog = watchdog();
    for queue in bounded_queues(1) {
        let (pool, runs) =
            (sized(2, 2, queue).rejection(Rejection::Block).build().unwrap(), Counter::default());
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..500).for_each(|_| pool.execute(runs.task()).unwrap()));
            }
        });
        assert!(pool.await_idle(LONG));
        assert_eq!((runs.get(), pool.stats().completed, pool.stats().rejected), (2000, 2000, 0));
    }
}

#[test]
fn shutdown_wakes_a_blocked_submitter() {
    let _watchdog = watchdog();
    let (pool, gate, queued) = saturated(Queue::Array(1), Rejection::Block);
    thread::scope(|threads| {
        let blocked = threads.spawn(|| pool.execute(|| unreachable!()).unwrap_err().reason());
        assert!(!queued.wait_timeout(Duration::from_millis(10)));
        pool.shutdown();
        assert_eq!(blocked.join().unwrap(), Reason::Shutdown);
    });
    gate.open();
}

#[test]
fn a_timed_submit_waits_its_full_time() {
    let _watchdog = watchdog();
    let (pool, gate, _) = saturated(Queue::Array(1), Rejection::Discard);
    for timeout in [Duration::ZERO, Duration::from_millis(10)] {
        let start = Instant::now();
        assert_eq!(pool.submit_timeout(|| 2, timeout).unwrap_err().reason(), Reason::TimedOut);
        assert!(start.elapsed() >= timeout);
    }
    gate.open();
    assert_eq!(pool.submit_timeout(|| 2, Duration::MAX).unwrap().join().unwrap(), 2);
}

#[test]
fn a_handler_may_run_discard_offer_again_or_refuse() {
    let _watchdog = watchdog();
    let (calls, room) = (Counter::default(), Gate::default());
    let make_room = room.clone();
    let policy = Rejection::handler(move |job, reason, pool| {
        match (calls.bump(), reason) {
            (0, Reason::Saturated) => job.run(),
            (1, Reason::Saturated) => pool.discard(job),
            (2, Reason::Saturated) => return pool.offer(job, Duration::ZERO),
            (3, Reason::Saturated) => {
                assert_eq!(pool.stats().queued, 1);
                make_room.open();
                return pool.offer(job, LONG);
            }
            (4, Reason::Shutdown) => return Err(job),
            unexpected => panic!("{unexpected:?}"),
        }
        Ok(())
    });
    let pool = sized(1, 1, Queue::Array(1)).rejection(policy).build().unwrap();
    (0..2).for_each(|_| pool.execute(room.task()).unwrap());

    assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
    assert!(pool.submit(|| 3).unwrap().join().unwrap_err().is_discarded());
    assert_eq!(pool.submit(|| 4).unwrap_err().reason(), Reason::Saturated);
    assert_eq!(pool.submit(|| 5).unwrap().join().unwrap(), 5);
    pool.shutdown();
    assert_eq!(pool.submit(|| 6).unwrap_err().reason(), Reason::Shutdown);
    assert_eq!(pool.stats().rejected, 4);
}

#[test]
fn a_job_that_a_handler_swaps_in_can_be_run_by_its_joiner() {
    let _watchdog = watchdog();
    let closed = sized(1, 1, Queue::Linked).build().unwrap();
    closed.shutdown();
    let (spare, answer) = closed.submit(|| 42).unwrap_err().into_parts();
    let (spare, first, second) =
        (std::sync::Mutex::new(Some(spare)), Gate::default(), Gate::default());
    let make_room = first.clone();
    let policy = Rejection::handler(move |_job, _reason, pool| {
        make_room.open();
        pool.offer(spare.lock().unwrap().take().unwrap(), LONG)
    });
    let pool = sized(1, 1, Queue::Array(1)).rejection(policy).build().unwrap();
    pool.execute(first.task()).unwrap();
    let swapped = second.task();
    let joiner = pool.submit(move || (swapped(), answer.join().unwrap()).1).unwrap();
    pool.execute(|| unreachable!()).unwrap();
    second.open();
    assert_eq!(joiner.join().unwrap(), 42);
}

#[test]
fn a_panic_under_caller_runs_goes_to_on_panic() {
    let _watchdog = watchdog();
    let panics = Counter::default();
    let count = panics.task();
    let builder = sized(1, 1, Queue::Synchronous).rejection(Rejection::CallerRuns);
    let (pool, gate) = occupied(builder.on_panic(move |_| count()));
    pool.execute(|| panic!("on the caller")).unwrap();
    assert_eq!(panics.get(), 1);
    gate.open();
}
