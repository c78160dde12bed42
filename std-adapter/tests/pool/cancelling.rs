//! Cancelling before the start, and the flag of a running task.

use std::sync::Arc;
use std::time::Duration;

use corepool_std::{
    ArrayBlockingQueue, PoolHandle, Queue, TakeError, WaitError, executors, is_cancelled, sleep,
};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{bounded_queues, occupied, sized};

#[test]
fn cancelling_a_queued_task_drops_its_closure_at_once() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let drops = Counter::default();
    let tally = drops.on_drop();
    let handle = pool.submit(move || unreachable!("{tally:?}")).unwrap();
    assert!(handle.canceller().clone().cancel());
    assert_eq!(drops.get(), 1);
    assert!(!handle.cancel());
    assert!(handle.join().unwrap_err().is_cancelled());
    gate.open();
}

#[test]
fn a_running_task_sees_the_flag_and_keeps_its_outcome() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    for raises_flag in [true, false] {
        let gate = Gate::default();
        let pass = gate.task();
        let handle = pool.submit(|| (pass(), is_cancelled()).1).unwrap();
        let next = pool.submit(is_cancelled).unwrap();
        gate.await_arrivals(1);
        assert!(!if raises_flag { handle.cancel() } else { handle.cancel_if_unstarted() });
        gate.open();
        assert_eq!(handle.join().unwrap(), raises_flag);
        assert!(!next.join().unwrap(), "the flag leaked into the next task");
    }
}

#[test]
fn the_flag_ends_sleeps_queue_waits_and_timed_waits() {
    let _watchdog = watchdog();
    let (other, stuck) = occupied(sized(1, 1, Queue::Linked));
    let waits: [&(dyn Fn(&PoolHandle) -> bool + Sync); 3] = [
        &|_| sleep(Duration::MAX) == Err(WaitError::Cancelled),
        &|_| ArrayBlockingQueue::<u8>::new(1).unwrap().take() == Err(TakeError::Cancelled),
        &|other| !other.submit(|| ()).unwrap().wait_timeout(Duration::MAX),
    ];
    for wait in waits {
        for round in 0..40 {
            let (pool, started, other) =
                (executors::single().unwrap(), Gate::default(), other.handle());
            let announce = started.clone();
            let handle = pool.submit(move || (announce.open(), wait(&other)).1).unwrap();
            started.pass();
            // Some rounds cancel at once, and some once the task is likely to be asleep.
            assert!(!handle.wait_timeout(Duration::from_micros(round * 20)));
            if round % 2 == 0 {
                handle.cancel();
            } else {
                assert!(pool.shutdown_now().is_empty());
            }
            assert!(handle.join().unwrap());
        }
    }
    stuck.open();
}

#[test]
fn a_task_run_inline_has_its_own_flag_and_the_flag_never_ends_a_join() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), Gate::default());
    let pass = gate.task();
    let outer = pool.submit(|| {
        pass();
        let inner = PoolHandle::current().unwrap().submit(is_cancelled).unwrap().join().unwrap();
        let elsewhere =
            executors::single().unwrap().submit(|| sleep(Duration::from_millis(2))).unwrap().join();
        (inner, elsewhere.unwrap(), is_cancelled())
    });
    gate.await_arrivals(1);
    let outer = outer.unwrap();
    outer.cancel();
    gate.open();
    assert_eq!(outer.join().unwrap(), (false, Ok(()), true));
}

#[test]
fn dropping_a_handle_cancels_only_if_asked() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let (detached, cancelled) = (Counter::default(), Counter::default());
    drop(pool.submit(detached.task()).unwrap());
    drop(pool.submit(cancelled.task()).unwrap().cancel_on_drop());
    gate.open();
    drop(pool);
    assert_eq!((detached.get(), cancelled.get()), (1, 0));
}

#[test]
fn purge_frees_cancelled_slots_and_keeps_the_order() {
    let _watchdog = watchdog();
    for queue in bounded_queues(100).into_iter().chain([Queue::Linked]) {
        let (pool, gate) = occupied(sized(1, 1, queue));
        let order = Arc::new(Counter::default());
        let submit = |_| {
            let order = Arc::clone(&order);
            pool.submit(move || order.bump()).unwrap()
        };
        let mut handles: Vec<_> = (0..100).map(submit).collect();
        let mut index = 0..;
        handles.retain(|handle| index.next().unwrap() % 4 == 0 || !handle.cancel());
        // The pool has purged once by itself, when 64 of the jobs were cancelled.
        assert_eq!((pool.purge(), pool.stats().queued, pool.purge()), (11, 25, 0), "{queue:?}");
        gate.open();
        assert!(handles.into_iter().map(|handle| handle.join().unwrap()).eq(0..25));
        assert!(pool.await_idle(LONG));
        assert_eq!((pool.stats().completed, pool.stats().removed), (26, 75));
    }
}

#[test]
fn a_saturated_pool_purges_before_it_rejects() {
    let _watchdog = watchdog();
    for queue in bounded_queues(2) {
        let (pool, gate) = occupied(sized(1, 1, queue));
        let first = pool.submit(|| 1).unwrap();
        for _ in 0..20 {
            let doomed = pool.submit(|| 2).unwrap();
            assert!(pool.try_execute(|| ()).is_err());
            doomed.cancel();
        }
        gate.open();
        assert_eq!(first.join().unwrap(), 1);
    }
}
