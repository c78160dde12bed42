//! Queue-wait and run times in the statistics.

use std::time::{Duration, Instant};

use corepool_std::{Queue, Rejection, executors};

use crate::pools::{BOUNDED, one_thread};
use crate::support::{Counter, Gate, LONG, watchdog};

#[test]
fn times_are_measured_only_on_request() {
    assert_eq!(executors::single().unwrap().stats().times, None);
}

#[test]
fn waiting_and_running_are_told_apart() {
    const HELD: Duration = Duration::from_millis(20);
    let _watchdog = watchdog();
    let pool = one_thread(Queue::Linked, Rejection::Abort).measure_times(true).build().unwrap();
    let (gate, start) = (Gate::default(), Instant::now());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (0..2).for_each(|_| pool.execute(|| {}).unwrap());
    pool.submit(|| {}).unwrap().cancel();
    std::thread::sleep(HELD);
    gate.open();
    assert!(pool.await_idle(LONG));
    let times = pool.stats().times.unwrap();
    assert_eq!((times.run.count, times.queue_wait.count), (3, 3));
    assert!(HELD <= times.run.longest && times.run.longest <= times.run.total);
    assert!(times.run.total <= start.elapsed());
    assert!(2 * HELD <= times.queue_wait.total && times.queue_wait.longest <= start.elapsed());
    assert_eq!(times.run.mean(), times.run.total / 3);
}

#[test]
fn every_queue_is_measured_and_a_panic_is_still_reported() {
    let _watchdog = watchdog();
    for queue in BOUNDED {
        let panics = Counter::default();
        let count = panics.task();
        let builder = one_thread(queue, Rejection::Block).on_panic(move |_| count());
        let pool = builder.measure_times(true).build().unwrap();
        (0..50).for_each(|n| pool.execute(move || assert!(n > 0)).unwrap());
        assert!(pool.await_idle(LONG));
        let times = pool.stats().times.unwrap();
        assert_eq!((times.run.count, times.queue_wait.count, panics.get()), (50, 50, 1));
    }
}
