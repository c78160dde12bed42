//! Order by key.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use corepool_std::{
    AsPool, ForkJoinPool, Keyed, Queue, Reason, Rejection, ThreadPoolExecutor, executors,
};

use crate::pools::{every_kind, held};
use crate::support::{Counter, Gate, LONG, eventually, watchdog};

#[path = "../support/allocator.rs"]
mod allocator;

#[test]
fn each_key_runs_alone_and_in_order_through_panics_cancels_and_shutdown() {
    const TASKS: usize = if cfg!(miri) { 40 } else { 20_000 };
    let _watchdog = watchdog();
    for pool in every_kind(3) {
        let keyed = pool.as_pool_handle().keyed(usize::MAX).unwrap();
        let logs: Arc<[Mutex<Vec<usize>>; 7]> = Arc::default();
        let (mut expected, mut random) =
            (<[Vec<usize>; 7]>::default(), fastrand::Rng::with_seed(1));
        for n in 0..TASKS {
            let (key, logs) = (random.usize(..7), Arc::clone(&logs));
            let task = move || logs[key].try_lock().unwrap().push(n);
            match random.u16(..1000) {
                0 => keyed.execute(key, || panic!("on purpose")).unwrap(),
                1..100 if keyed.submit(key, task.clone()).unwrap().cancel() => {}
                1..100 => expected[key].push(n),
                _ => {
                    keyed.execute(key, task).unwrap();
                    expected[key].push(n);
                }
            }
        }
        pool.shutdown();
        assert_eq!(keyed.execute(0, || {}).unwrap_err().reason(), Reason::Shutdown);
        assert!(pool.await_termination(LONG));
        assert!(logs.iter().zip(expected).all(|(log, expected)| *log.lock().unwrap() == expected));
        assert_eq!((keyed.waiting(), keyed.active_keys()), (0, 0));
    }
}

#[test]
fn a_slow_key_holds_one_worker_and_a_busy_one_takes_turns() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    let keyed = pool.keyed(100).unwrap();
    (0..10).for_each(|_| keyed.execute("slow", gate.task()).unwrap());
    keyed.submit("other", || ()).unwrap().join().unwrap();
    gate.open();

    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let (keyed, (sender, order)) = (pool.keyed(100).unwrap(), mpsc::channel());
    for key in "aaaabb".chars() {
        let sender = sender.clone();
        keyed.execute(key, move || sender.send(key).unwrap()).unwrap();
    }
    gate.open();
    assert_eq!(order.iter().take(6).collect::<String>(), "ababaa");
}

#[test]
fn keys_that_never_rest_starve_neither_another_key_nor_a_plain_task() {
    fn again(keyed: Keyed<usize>, key: usize, stop: Arc<AtomicBool>) {
        if !stop.load(Relaxed) {
            drop(keyed.clone().execute(key, move || again(keyed, key, stop)));
        }
    }

    let _watchdog = watchdog();
    for busy_keys in [1, if cfg!(miri) { 3 } else { 1_000 }] {
        for pool in every_kind(1) {
            let (handle, stop) = (pool.as_pool_handle(), Arc::new(AtomicBool::new(false)));
            let keyed = handle.keyed(usize::MAX).unwrap();
            (0..busy_keys).for_each(|key| again(keyed.clone(), key, Arc::clone(&stop)));
            for _ in 0..3 {
                keyed.submit(busy_keys, || ()).unwrap().join().unwrap();
                handle.submit(|| ()).unwrap().join().unwrap();
            }
            stop.store(true, Relaxed);
            pool.shutdown();
            assert!(pool.await_termination(LONG));
        }
    }
}

#[test]
fn different_keys_run_in_parallel_also_while_the_pool_drains() {
    let _watchdog = watchdog();
    for shuts_down in [false, true].repeat(if cfg!(miri) { 1 } else { 10 }) {
        for pool in every_kind(4) {
            let keyed = pool.as_pool_handle().keyed(100).unwrap();
            let all = Arc::new(Barrier::new(4));
            let tasks = Vec::from_iter((0..12).map(|n| {
                let all = Arc::clone(&all);
                keyed.submit(n / 3, move || _ = all.wait()).unwrap()
            }));
            if shuts_down {
                pool.shutdown();
            }
            tasks.into_iter().for_each(|task| task.join().unwrap());
        }
    }
}

#[test]
fn a_key_whose_comparison_panics_costs_one_task() {
    #[derive(Eq)]
    struct Touchy(bool);

    impl PartialEq for Touchy {
        fn eq(&self, other: &Self) -> bool {
            assert!(!self.0 && !other.0, "on purpose");
            true
        }
    }

    impl std::hash::Hash for Touchy {
        fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
    }

    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let keyed = pool.keyed(3).unwrap();
    let tasks = [false, true, false].map(|panics| keyed.submit(Touchy(panics), || ()).unwrap());
    gate.open();
    assert_eq!(tasks.map(|task| task.join().is_ok()), [true, false, true]);
    assert_eq!((keyed.waiting(), pool.stats().removed), (0, 1));
}

#[test]
fn the_limit_is_exact_and_a_cancel_frees_a_place_at_once() {
    let _watchdog = watchdog();
    for policy in [Rejection::Abort, Rejection::CallerRuns, Rejection::Discard] {
        let (pool, gate) = held(Queue::Array(1), policy);
        assert_eq!(pool.keyed::<u8>(0).unwrap_err().setting(), "limit");
        let keyed = pool.keyed(4).unwrap();
        let tasks = [0, 0, 1, 2].map(|key| keyed.submit(key, || ()).unwrap());
        assert_eq!(keyed.execute(3, || {}).unwrap_err().reason(), Reason::Saturated);
        assert_eq!(pool.stats().queued, 4);
        assert!(tasks[1].cancel());
        keyed.execute(3, || {}).unwrap();
        gate.open();
        assert!(pool.await_idle(LONG));
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.removed, stats.rejected), (5, 1, 1));
    }
}

#[test]
fn under_block_a_submitter_waits_for_room_or_for_shutdown() {
    let _watchdog = watchdog();
    for shuts_down in [false, true] {
        let (pool, gate) = held(Queue::Linked, Rejection::Block);
        let keyed = pool.keyed(1).unwrap();
        keyed.execute(0, || {}).unwrap();
        let submitter = std::thread::spawn(move || keyed.execute(0, || {}).is_ok());
        eventually(|| pool.stats().waiting_submitters == 1);
        if shuts_down {
            pool.shutdown()
        } else {
            gate.open()
        }
        assert_eq!(submitter.join().unwrap(), !shuts_down);
        gate.open();
    }
}

#[test]
fn under_block_a_worker_keeps_the_limit_and_never_deadlocks() {
    const TASKS: usize = if cfg!(miri) { 10 } else { 500 };
    let _watchdog = watchdog();
    for (threads, keys) in [(1, 1), (1, 5), (2, 1), (3, 5)] {
        let builder = ThreadPoolExecutor::builder().core_threads(threads);
        let (pool, runs) =
            (builder.rejection(Rejection::Block).build().unwrap(), Counter::default());
        let keyed = pool.keyed(2).unwrap();
        let flood = |keeps_limit: bool| {
            let (keyed, runs) = (keyed.clone(), runs.clone());
            move || {
                for n in 0..TASKS {
                    keyed.execute(n % keys, runs.task()).unwrap();
                    assert!(!keeps_limit || keyed.waiting() <= 2);
                }
            }
        };
        pool.submit(flood(true)).unwrap().join().unwrap();
        // These two hold the key that their tasks wait for.
        keyed.submit(0, flood(false)).unwrap().join().unwrap();
        let (own, subtask) = (pool.handle(), flood(false));
        keyed
            .submit(0, move || own.submit(subtask).unwrap().join().unwrap())
            .unwrap()
            .join()
            .unwrap();
        drop(pool);
        assert_eq!(runs.get(), 3 * TASKS);
    }
}

#[test]
fn a_job_in_the_place_of_a_keyed_task_does_not_wait_for_that_key() {
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().core_threads(1).queue(Queue::Array(1));
    let (pool, runs) = (builder.rejection(Rejection::Block).build().unwrap(), Counter::default());
    let (keyed, own, counted) = (pool.keyed(1).unwrap(), pool.handle(), runs.clone());
    let same = keyed.clone();
    let task = move || {
        // This fills both the keys and, with their runner, the pool's queue.
        same.execute(0, counted.task()).unwrap();
        own.execute(move || same.execute(0, counted.task()).unwrap()).unwrap();
    };
    keyed.submit(0, task).unwrap().join().unwrap();
    eventually(|| runs.get() == 2);
}

#[test]
fn a_part_that_waits_for_its_tasks_place_holds_no_key() {
    let _watchdog = watchdog();
    let (pool, parts) = (executors::single().unwrap(), ForkJoinPool::new(2).unwrap());
    let (keyed, own) = (pool.keyed(10).unwrap(), pool.handle());
    let task = move || {
        let ((lent, is_lent), first) = (mpsc::channel(), keyed.submit(0, || 1).unwrap());
        let subtask = move || {
            lent.send(()).unwrap();
            // This only gives the other part time to ask for the place.
            corepool_std::sleep(Duration::from_millis(20)).unwrap();
            keyed.submit(0, || 2).unwrap().join().unwrap()
        };
        let lend = move || own.submit(subtask).unwrap().join().unwrap();
        let wait = move || is_lent.recv().map(|()| first.join().unwrap()).unwrap();
        parts.invoke(|cx| cx.join(|_| wait(), |_| lend()))
    };
    assert_eq!(pool.submit(task).unwrap().join().unwrap(), (1, 2));
}

#[test]
fn shutdown_now_returns_the_waiting_tasks_in_order() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), Gate::default());
    let (keyed, (sender, order)) = (pool.keyed(100).unwrap(), mpsc::channel());
    keyed.execute(0, gate.task()).unwrap();
    gate.await_arrivals(1);
    for n in 0..6 {
        let sender = sender.clone();
        keyed.execute(n % 2, move || sender.send(n).unwrap()).unwrap();
    }
    drop(keyed);
    pool.shutdown_now().into_iter().for_each(corepool_std::Job::run);
    let order = Vec::from_iter(order.try_iter());
    assert!(order == [0, 2, 4, 1, 3, 5] || order == [1, 3, 5, 0, 2, 4]);
    gate.open();
    assert!(pool.await_termination(LONG));
}

#[test]
fn hooks_and_times_see_each_task() {
    let _watchdog = watchdog();
    let hooks = Counter::default();
    let builder = ThreadPoolExecutor::builder().core_threads(1).before_task(hooks.task());
    let pool = builder.measure_times(true).build().unwrap();
    let keyed = pool.keyed(100).unwrap();
    (0..30).for_each(|n| keyed.execute(n % 2, || {}).unwrap());
    let (setter, head) = corepool_std::promise();
    drop((0..10).fold(head, |stage, _| stage.then(&pool, |()| ())));
    setter.set(());
    assert!(pool.await_idle(LONG));
    let (stats, times) = (pool.stats(), pool.stats().times.unwrap());
    assert_eq!(
        [hooks.get() as u64, stats.completed, times.run.count, times.queue_wait.count],
        [40; 4]
    );
}

#[test]
fn cancelled_tasks_and_idle_keys_hold_no_memory() {
    const TASKS: usize = if cfg!(miri) { 50 } else { 50_000 };
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    let keyed = pool.keyed(usize::MAX).unwrap();
    keyed.execute(0, || {}).unwrap();
    let before = allocator::bytes_held();
    let tasks = Vec::from_iter((0..TASKS).map(|n| keyed.submit(n % 2 * n, || ()).unwrap()));
    tasks.into_iter().for_each(|task| assert!(task.cancel()));
    (0..TASKS).for_each(|n| assert!(promise_stage(&pool, n)));
    assert_eq!((keyed.waiting(), keyed.active_keys()), (1, 1));
    let held = allocator::bytes_held() - before;
    assert!(held < 200_000, "{held} bytes are still held");
    gate.open();

    fn promise_stage(pool: &ThreadPoolExecutor, n: usize) -> bool {
        let (setter, input) = corepool_std::promise();
        let stage = input.then(pool, drop);
        setter.set(n) && stage.cancel()
    }
}
