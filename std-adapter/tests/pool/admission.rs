//! Where a new task goes.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use corepool_std::{PoolHandle, Queue, Reason, executors};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{bounded_queues, occupied, sized};

#[test]
fn a_task_takes_a_core_thread_then_the_queue_then_an_extra_thread() {
    let _watchdog = watchdog();
    for queue in bounded_queues(3) {
        let (pool, gate) = (sized(2, 4, queue).build().unwrap(), Gate::default());
        assert_eq!(pool.stats().threads, 0);
        for expected in [(1, 0), (2, 0), (2, 1), (2, 2), (2, 3), (3, 3), (4, 3)] {
            pool.execute(gate.task()).unwrap();
            assert_eq!((pool.stats().threads, pool.stats().queued), expected, "{queue:?}");
        }
        assert_eq!(pool.execute(gate.task()).unwrap_err().reason(), Reason::Saturated);
        gate.await_arrivals(4);
        assert_eq!(pool.stats().active, 4);

        gate.open();
        assert!(pool.await_idle(LONG));
        let stats = pool.stats();
        assert_eq!(
            (stats.completed, stats.rejected, stats.active, stats.largest_threads),
            (7, 1, 0, 4)
        );
    }
}

#[test]
fn below_the_core_a_task_starts_a_thread_even_if_one_is_idle() {
    let _watchdog = watchdog();
    let pool = executors::fixed(3).unwrap();
    for expected in [1, 2, 3, 3] {
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(pool.stats().threads, expected);
    }
}

#[test]
fn a_pool_with_no_core_starts_one_worker() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(0, 1, Queue::Linked));
    let queued = pool.submit(|| 1).unwrap();
    assert_eq!(pool.stats().threads, 1);
    gate.open();
    assert_eq!(queued.join().unwrap(), 1);
}

#[test]
fn the_single_pool_keeps_order_across_a_panic() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let (sender, receiver) = mpsc::channel();
    for number in 0..1000 {
        let sender = sender.clone();
        pool.execute(move || {
            sender.send(number).unwrap();
            assert_ne!(number, 500, "on purpose");
        })
        .unwrap();
    }
    assert!(pool.resize(2, 2).is_err());
    drop((pool, sender));
    assert!(receiver.iter().eq(0..1000));
}

#[test]
fn tasks_that_wait_for_each_other_all_get_a_worker() {
    let _watchdog = watchdog();
    const WORKERS: usize = 6;
    let fixed = bounded_queues(WORKERS).map(|queue| sized(WORKERS, WORKERS, queue));
    let others =
        [sized(WORKERS, WORKERS, Queue::Linked), sized(1, WORKERS, Queue::Linked).grow_first(true)];
    for builder in fixed.into_iter().chain(others) {
        let pool = builder.build().unwrap();
        for _ in 0..50 {
            let meeting = Arc::new(Barrier::new(WORKERS));
            let leaders = thread::scope(|threads| {
                let submit = || {
                    let meeting = Arc::clone(&meeting);
                    pool.submit(move || meeting.wait().is_leader()).unwrap().join().unwrap()
                };
                let submitters: Vec<_> = (0..WORKERS).map(|_| threads.spawn(submit)).collect();
                submitters
                    .into_iter()
                    .map(|submitter| submitter.join().unwrap())
                    .filter(|&led| led)
                    .count()
            });
            assert_eq!(leaders, 1);
        }
    }
}

#[test]
fn grow_first_uses_an_idle_worker_then_grows_then_queues() {
    let _watchdog = watchdog();
    let pool = sized(1, 3, Queue::Linked).grow_first(true).build().unwrap();
    for _ in 0..10 {
        pool.execute(|| ()).unwrap();
        assert!(pool.await_idle(LONG));
    }
    assert_eq!(pool.stats().largest_threads, 1);

    let gate = Gate::default();
    for _ in 0..5 {
        pool.execute(gate.task()).unwrap();
    }
    gate.await_arrivals(3);
    assert_eq!((pool.stats().threads, pool.stats().queued), (3, 2));
    gate.open();
}

#[test]
fn prestart_starts_the_core_once() {
    let _watchdog = watchdog();
    let pool = sized(3, 5, Queue::Array(1)).build().unwrap();
    assert!(pool.prestart_one());
    assert_eq!((pool.prestart(), pool.prestart(), pool.prestart_one()), (2, 0, false));
    assert_eq!(pool.stats().threads, 3);

    let closed = executors::fixed(2).unwrap();
    closed.shutdown();
    assert_eq!(closed.prestart(), 0);
}

#[test]
fn closures_of_any_size_and_alignment_run_and_are_dropped_once() {
    #[repr(align(128))]
    struct Aligned(u8);

    let _watchdog = watchdog();
    let (pool, drops) = (executors::single().unwrap(), Counter::default());
    let (large, tally) = ([7_u8; 5000], drops.on_drop());
    pool.execute(move || drop((large, tally))).unwrap();
    let aligned = Aligned(9);
    let result = pool.submit(move || (aligned, large)).unwrap().join().unwrap();
    assert_eq!((result.0.0, result.1, drops.get()), (9, large, 1));
}

#[test]
fn middling_closures_from_many_threads_keep_their_bytes_and_are_dropped_once() {
    let _watchdog = watchdog();
    let (pool, gate) = occupied(sized(1, 1, Queue::Linked));
    let (intact, drops) = (Counter::default(), Counter::default());
    let submit = |number: u64| {
        let (words, intact, tally) = ([number; 9], intact.task(), drops.on_drop());
        let check = move || (words == [number; 9]).then(|| (intact(), drop(tally)));
        pool.handle().execute(|| _ = check()).unwrap();
    };
    thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(|| (0..500).for_each(submit))));
    let mut jobs = pool.shutdown_now();
    gate.open();
    drop(pool);
    jobs.drain(..1000).for_each(corepool_std::Job::run);
    drop(jobs);
    assert_eq!((intact.get(), drops.get()), (1000, 2000));
}

#[test]
fn a_priority_is_refused_by_a_queue_that_has_none() {
    let pool = executors::single().unwrap();
    assert_eq!(pool.submit_with_priority(1, || ()).unwrap_err().reason(), Reason::NoPriorities);
}

#[test]
fn await_idle_waits_for_tasks_that_tasks_submit() {
    fn fan_out(depth: u32, runs: Counter) {
        runs.bump();
        for _ in 0..if depth > 0 { 2 } else { 0 } {
            let runs = runs.clone();
            PoolHandle::current().unwrap().execute(move || fan_out(depth - 1, runs)).unwrap();
        }
    }

    let _watchdog = watchdog();
    let pool = executors::fixed(3).unwrap();
    for _ in 0..200 {
        let runs = Counter::default();
        let root = runs.clone();
        pool.execute(move || fan_out(5, root)).unwrap();
        assert!(pool.await_idle(LONG));
        assert_eq!(runs.get(), 63);
    }
    assert!(pool.await_idle(std::time::Duration::ZERO));

    let gate = Gate::default();
    pool.execute(gate.task()).unwrap();
    assert!(!pool.await_idle(std::time::Duration::ZERO));
    gate.open();
}
