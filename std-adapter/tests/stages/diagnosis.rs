//! Dumps, statistics, `close`, and changing a queue's capacity.

use std::time::{Duration, Instant};

use corepool_std::{
    AsPool, ForkJoinPool, Queue, Rejection, ScheduledThreadPoolExecutor, ThreadPoolExecutor,
    WorkerState, executors,
};

use crate::pools::{AnyPool, every_kind, held};
use crate::support::{Gate, LONG, eventually, watchdog};

fn read_config(gate: &Gate) -> impl FnOnce() + Send + use<> {
    let (gate, padding) = (gate.clone(), [0_u64; 16]);
    move || (gate.pass(), std::hint::black_box(padding)).0
}

#[test]
fn the_first_dump_tells_what_each_worker_runs_and_for_how_long() {
    const HELD: Duration = Duration::from_millis(20);
    let _watchdog = watchdog();
    for pool in every_kind(3) {
        let (pool, gate, start) = (pool.as_pool_handle(), Gate::default(), Instant::now());
        pool.execute(read_config(&gate)).unwrap();
        pool.submit(read_config(&gate)).unwrap();
        pool.keyed(1).unwrap().execute(0, read_config(&gate)).unwrap();
        gate.await_arrivals(3);
        std::thread::sleep(HELD);
        let dump = pool.dump();
        assert_eq!(dump.workers.len(), 3, "{dump}");
        for worker in &dump.workers {
            assert_eq!(worker.state, WorkerState::Running);
            assert_eq!(worker.task, Some("stages::diagnosis::read_config::{{closure}}"));
            assert!(HELD <= worker.running_for && worker.running_for <= start.elapsed(), "{dump}");
            assert!(worker.name.as_ref().unwrap().starts_with(dump.name.as_ref().unwrap()));
            assert!(worker.os_thread_id.is_some() || cfg!(any(miri, not(target_os = "linux"))));
        }
        assert!(dump.stats.longest_running >= HELD);
        assert_eq!(dump.to_string().lines().count(), 5);
        gate.open();
        eventually(|| {
            pool.dump().workers.iter().all(|it| it.state == WorkerState::Idle && it.task.is_none())
        });
    }
}

#[test]
fn a_task_after_a_burst_is_timed_from_when_it_was_first_seen() {
    let _watchdog = watchdog();
    let ((pool, first), gate) = (held(Queue::Linked, Rejection::Abort), Gate::default());
    (0..100).for_each(|_| pool.execute(|| {}).unwrap());
    pool.execute(gate.task()).unwrap();
    std::thread::sleep(Duration::from_millis(20));
    let opened = Instant::now();
    first.open();
    gate.await_arrivals(1);
    pool.stats();
    let seen = Instant::now();
    std::thread::sleep(Duration::from_millis(5));
    let (at_least, time) = (seen.elapsed(), pool.dump().workers[0].running_for);
    assert!(at_least <= time && time <= opened.elapsed());
    gate.open();
}

#[test]
fn a_name_shows_in_debug_and_stays_on_its_line_in_a_dump() {
    let pool = ThreadPoolExecutor::builder().thread_name("a\nb").build().unwrap();
    pool.prestart_one();
    assert!(format!("{pool:?}").contains(r#"name: "a\nb""#));
    eventually(|| pool.dump().workers[0].name.is_some());
    assert_eq!(pool.dump().to_string().lines().count(), 3);
}

#[test]
fn panics_are_counted_with_or_without_a_handle() {
    let _watchdog = watchdog();
    for pool in every_kind(1) {
        let pool = pool.as_pool_handle();
        pool.execute(|| panic!("one")).unwrap();
        pool.keyed(1).unwrap().execute(0, || panic!("two")).unwrap();
        let third = pool.submit(|| panic!("three")).unwrap();
        third.then(pool, |()| ()).on_complete(pool, |_| panic!("four")).join().unwrap_err();
        eventually(|| pool.stats().completed == 4);
        assert_eq!(pool.stats().panicked, 4);
    }
}

#[test]
fn times_are_measured_on_every_pool() {
    let _watchdog = watchdog();
    let scheduler = ScheduledThreadPoolExecutor::builder().measure_times(true).build().unwrap();
    scheduler.schedule(Duration::from_millis(1), || ()).unwrap().join().unwrap();
    let fork_join = ForkJoinPool::builder().measure_times(true).build().unwrap();
    let custom =
        ThreadPoolExecutor::builder().custom_queue(corepool_std::LinkedBlockingQueue::new());
    let custom = custom.measure_times(true).build().unwrap();
    let pools: [(Box<dyn AnyPool>, u64); 3] =
        [(Box::new(scheduler), 6), (Box::new(fork_join), 5), (Box::new(custom), 5)];
    for (pool, tasks) in pools {
        (0..5).for_each(|_| pool.as_pool_handle().execute(|| {}).unwrap());
        pool.shutdown();
        assert!(pool.await_termination(LONG));
        let times = pool.as_pool_handle().stats().times.unwrap();
        assert_eq!((times.run.count, times.queue_wait.count), (tasks, tasks));
    }
}

#[test]
fn close_finishes_cancels_and_lets_go() {
    let _watchdog = watchdog();
    let pool = executors::scheduled(1).unwrap();
    let timer = pool.schedule(2 * LONG, || ()).unwrap();
    let report = pool.close(LONG);
    assert!(timer.is_finished() && report.cancelled == 1 && report.left_running.is_empty());

    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    pool.execute(read_config(&gate)).unwrap();
    let polite = pool.submit(|| corepool_std::sleep(2 * LONG)).unwrap();
    let unstarted = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    gate.await_arrivals(1);
    eventually(|| pool.dump().workers[1].state == WorkerState::Waiting);
    let (report, is_stuck) =
        (pool.close(Duration::ZERO), |task: &str| task.contains("read_config"));
    assert_eq!(report.cancelled, 3);
    assert_eq!(report.finished as usize + report.left_running.len(), 2, "{report}");
    assert!(report.left_running[0].task.is_some_and(is_stuck));
    assert!(polite.join().unwrap().is_err());
    assert!(unstarted.into_iter().all(|task| task.join().is_err()));
    gate.open();
}

#[test]
fn a_linked_queue_grows_and_shrinks_while_its_pool_runs() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::LinkedBounded(100), Rejection::Block);
    let fill =
        || std::iter::repeat_with(|| pool.try_execute(|| {})).take_while(Result::is_ok).count();
    pool.execute(|| {}).unwrap();
    pool.set_queue_capacity(3).unwrap();
    assert_eq!(fill(), 2);
    pool.set_queue_capacity(1).unwrap();
    assert_eq!((fill(), pool.stats().queued), (0, 3));
    std::thread::scope(|s| {
        s.spawn(|| pool.execute(|| {}).unwrap());
        s.spawn(|| futures_executor::block_on(pool.execute_async(|| {})).unwrap());
        eventually(|| pool.stats().waiting_submitters == 2);
        pool.set_queue_capacity(6).unwrap();
    });
    assert_eq!((fill(), pool.stats().waiting_submitters), (1, 0));
    assert_eq!(pool.set_queue_capacity(0).unwrap_err().setting(), "queue");
    assert!(executors::single().unwrap().set_queue_capacity(5).is_err());
    gate.open();
}
