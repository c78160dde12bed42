//! Submitters against shutdown, timeouts and failing spawners. Every task must have one fate.

use std::thread;
use std::time::Duration;

use corepool_std::{Job, Queue, ThreadPoolExecutor};

use crate::spawning::failing;
use crate::support::{Counter, watchdog};
use crate::{bounded_queues, built_in_policies, sized};

/// Submits from three threads while `meddle` runs, and accounts for each task.
fn race(
    pool: ThreadPoolExecutor,
    tasks_each: usize,
    meddle: impl FnOnce(&ThreadPoolExecutor, &Counter) -> Vec<Job>,
) {
    let (runs, drops, submitted) = (Counter::default(), Counter::default(), Counter::default());
    let submit = |_| {
        let (run, tally) = (runs.task(), drops.on_drop());
        let handle = pool
            .submit(move || (run(), drop(tally)).0)
            .unwrap_or_else(|refused| refused.into_parts().1);
        submitted.bump();
        handle
    };
    let handles: Vec<_> = thread::scope(|threads| {
        let submitters =
            [(); 3].map(|()| threads.spawn(|| (0..tasks_each).map(submit).collect::<Vec<_>>()));
        drop(meddle(&pool, &submitted));
        submitters.into_iter().flat_map(|submitter| submitter.join().unwrap()).collect()
    });
    let succeeded = handles.into_iter().filter_map(|handle| handle.join().ok()).count();
    assert_eq!((runs.get(), drops.get()), (succeeded, 3 * tasks_each));

    pool.shutdown();
    assert!(pool.await_termination(Duration::MAX));
    let stats = pool.stats();
    assert_eq!(stats.completed + stats.rejected + stats.removed, 3 * tasks_each as u64);
    assert!(stats.largest_threads <= pool.settings().max_threads);
}

#[test]
fn submit_racing_shutdown_under_every_policy() {
    let _watchdog = watchdog();
    let mut random = fastrand::Rng::with_seed(1);
    for policy in built_in_policies() {
        for queue in bounded_queues(2) {
            for _ in 0..12 {
                let pool =
                    sized(random.usize(0..3), 3, queue).rejection(policy.clone()).build().unwrap();
                let (moment, is_abrupt) = (random.usize(0..100), random.bool());
                race(pool, 50, |pool, submitted| {
                    while submitted.get() < moment {
                        thread::yield_now();
                    }
                    if is_abrupt { pool.shutdown_now() } else { (pool.shutdown(), Vec::new()).1 }
                });
            }
        }
    }
}

#[test]
fn submit_racing_the_last_workers_timeout() {
    let _watchdog = watchdog();
    for queue in bounded_queues(8).into_iter().chain([Queue::Linked]) {
        let builder = || sized(0, 1, queue).keep_alive(Duration::ZERO);
        let pool = builder().build().unwrap();
        for value in 0..300 {
            assert_eq!(pool.submit(move || value).unwrap().join().unwrap(), value);
        }
        race(failing(builder(), |call| call % 3 != 0).build().unwrap(), 300, |_, _| Vec::new());
    }
}

#[test]
fn submit_racing_resize() {
    let _watchdog = watchdog();
    let builder = sized(1, 4, Queue::Array(4)).keep_alive(Duration::ZERO);
    race(failing(builder, |call| call % 4 == 3).build().unwrap(), 2000, |pool, submitted| {
        let mut random = fastrand::Rng::with_seed(2);
        while submitted.get() < 6000 {
            let max = random.usize(1..=4);
            pool.resize(random.usize(0..=max), max).unwrap();
            thread::yield_now();
        }
        pool.resize(1, 4).unwrap();
        Vec::new()
    });
}
