//! Results, panics and waiting.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use corepool_std::{Job, PoolHandle, Queue, Rejected, SubmitError, TaskError, executors};

use crate::support::{Counter, LONG, eventually, watchdog};
use crate::{occupied, sized};

#[test]
fn a_panic_reaches_the_handle_and_the_worker_lives_on() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let worker = || pool.submit(|| thread::current().id()).unwrap().join().unwrap();
    let before = worker();
    let error = pool.submit(|| std::panic::panic_any(7_u8)).unwrap().join().unwrap_err();
    assert!(error.is_panic() && !error.is_cancelled() && !error.is_discarded());
    assert_eq!(error.into_panic().downcast_ref(), Some(&7_u8));
    assert_eq!(worker(), before);
}

#[test]
fn a_timed_wait_never_ends_early_and_leaves_the_task_alone() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let handle = pool.submit(|| 5).unwrap();
    assert!(!handle.wait_timeout(Duration::ZERO));

    let (start, timeout) = (Instant::now(), Duration::from_millis(20));
    thread::current().unpark();
    assert!(!handle.wait_timeout(timeout) && !handle.is_finished());
    assert!(start.elapsed() >= timeout);

    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert!(handle.wait_timeout(Duration::MAX)));
        }
        assert!(!handle.wait_timeout(timeout));
        gate.open();
    });
    assert_eq!(handle.join().unwrap(), 5);
}

#[test]
fn a_worker_does_not_run_another_pools_task() {
    let _watchdog = watchdog();
    let (other, gate) = occupied(sized(1, 1, Queue::Linked).thread_name("other"));
    let foreign = other.submit(|| thread::current().name().unwrap().to_owned()).unwrap();
    let pool = executors::single().unwrap();
    let joiner = pool.submit(|| foreign.join().unwrap()).unwrap();
    assert!(!joiner.wait_timeout(Duration::from_millis(10)));
    gate.open();
    assert_eq!(joiner.join().unwrap(), "other-1");
}

#[test]
fn a_job_moved_to_another_pool_belongs_to_that_pool() {
    let _watchdog = watchdog();
    let closed = executors::single().unwrap();
    closed.shutdown();
    let (job, handle) = closed.submit(|| 3).unwrap_err().into_parts();
    let pool = executors::single().unwrap();
    let joined = pool.submit(|| {
        PoolHandle::current().unwrap().execute_job(job).unwrap();
        handle.join().unwrap()
    });
    assert_eq!(joined.unwrap().join().unwrap(), 3);
}

#[test]
fn only_the_latest_waker_is_woken() {
    struct Wakes(Counter);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.bump();
        }
    }

    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let mut handle = pin!(pool.submit(|| 8).unwrap());
    let counts = [Counter::default(), Counter::default()];
    for count in &counts {
        let waker = Waker::from(Arc::new(Wakes(count.clone())));
        assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    }
    gate.open();
    eventually(|| counts[1].get() == 1);
    assert!(matches!(handle.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(8))));
    assert_eq!(counts[0].get(), 0);
}

#[test]
fn a_result_is_dropped_once_whenever_the_handle_goes() {
    let _watchdog = watchdog();
    for drops_handle_first in [true, false] {
        let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
        let drops = Counter::default();
        let result = drops.on_drop();
        let handle = pool.submit(|| result).unwrap();
        let _canceller = handle.canceller();
        let handle = (!drops_handle_first).then_some(handle);
        gate.open();
        assert!(pool.await_idle(LONG));
        assert_eq!(drops.get(), usize::from(drops_handle_first));
        drop(handle);
        assert_eq!(drops.get(), 1);
    }
}

#[test]
fn errors_box_and_handles_cross_threads() {
    fn boxes<E: Error + Send + Sync + 'static>() {}
    fn shares<T: Send + Sync + Unpin>() {}

    boxes::<TaskError>();
    boxes::<Rejected>();
    boxes::<SubmitError<std::cell::Cell<u8>>>();
    shares::<(corepool_std::TaskHandle<std::cell::Cell<u8>>, corepool_std::Canceller, PoolHandle)>(
    );
    shares::<corepool_std::ThreadPoolExecutor>();
    assert_eq!(size_of::<Job>(), 40);
}
