use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use corepool_std::{Reason, TaskHandle, executors};

use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::{Counter, Gate, eventually, watchdog};

const BRIEF: Duration = Duration::from_millis(2);

#[test]
fn a_nearer_timer_wakes_a_worker_that_sleeps_for_a_later_one() {
    let _watchdog = watchdog();
    for core in [0, 1, 3] {
        let pool = executors::scheduled(core).unwrap();
        pool.schedule(HOUR, || ()).unwrap();
        assert!(pool.await_idle(HOUR));
        assert_eq!(pool.schedule(BRIEF, || 42).unwrap().join().unwrap(), 42);
    }
}

#[test]
fn a_long_task_delays_no_other_while_a_worker_is_free() {
    let _watchdog = watchdog();
    let (pool, all) = (executors::scheduled(4).unwrap(), Arc::new(Barrier::new(4)));
    let timers = [1, 1, 2, 3].map(|steps| {
        let all = Arc::clone(&all);
        pool.schedule(steps * BRIEF, move || usize::from(all.wait().is_leader())).unwrap()
    });
    assert_eq!(timers.into_iter().map(|timer| timer.join().unwrap()).sum::<usize>(), 1);
}

#[test]
fn with_no_core_one_worker_stays_while_a_timer_waits_and_leaves_when_it_is_cancelled() {
    let _watchdog = watchdog();
    let starts = Counter::default();
    let pool =
        threads(0).keep_alive(Duration::ZERO).on_thread_start(starts.task()).build().unwrap();
    let far = pool.schedule(HOUR, || ()).unwrap();
    pool.schedule(BRIEF, || ()).unwrap().join().unwrap();
    assert_eq!((pool.stats().threads, starts.get()), (1, 1));
    far.cancel();
    eventually(|| pool.stats().threads == 0);
    assert_eq!(pool.schedule(BRIEF, || 42).unwrap().join().unwrap(), 42);
}

#[test]
fn shrinking_hands_the_watch_to_a_worker_that_stays() {
    let _watchdog = watchdog();
    let pool = executors::scheduled(4).unwrap();
    assert_eq!(pool.prestart(), 4);
    let timer = pool.schedule(10 * BRIEF, || 42).unwrap();
    pool.resize(1).unwrap();
    eventually(|| pool.stats().threads == 1);
    assert_eq!(timer.join().unwrap(), 42);
    assert!(executors::single_scheduled().unwrap().resize(2).is_err());
}

#[test]
fn the_only_worker_runs_a_timer_that_it_joins_but_not_early() {
    let _watchdog = watchdog();
    let pool = Arc::new(executors::single_scheduled().unwrap());
    let (own, due) = (Arc::clone(&pool), Instant::now() + 5 * BRIEF);
    let outer = pool.submit(move || own.schedule_at(due, Instant::now).unwrap().join().unwrap());
    assert!(outer.unwrap().join().unwrap() >= due);
}

#[test]
fn a_timer_comes_back_if_no_thread_can_be_started() {
    let rig = Rig::new(threads(1).thread_factory(|_| Err(std::io::ErrorKind::OutOfMemory.into())));
    let error = rig.pool.schedule_at_fixed_rate(SECOND, SECOND, rig.note("once")).unwrap_err();
    assert_eq!(error.reason(), Reason::NoThread);
    error.into_job().run();
    assert_eq!((rig.after(HOUR), rig.pool.stats().queued), ("once@0".to_owned(), 0));
}

#[test]
fn a_pool_is_idle_while_its_timers_are_not_due() {
    let (rig, gate) = (Rig::new(threads(1)), Gate::default());
    rig.pool.schedule(SECOND, gate.task()).unwrap();
    assert!(rig.pool.await_idle(HOUR));
    rig.clock.jump(SECOND);
    assert!(!rig.pool.await_idle(BRIEF));
    gate.open();
}

/// Counts the times that the worker went to sleep, as Linux reports them.
#[cfg(target_os = "linux")]
#[test]
fn a_waiting_scheduler_does_not_wake_before_its_deadline() {
    fn sleeps() -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    }

    let _watchdog = watchdog();
    for core in [0, 1] {
        let pool = threads(core).keep_alive(BRIEF).build().unwrap();
        let (mut last, mut fewest, mut runs) = (0, u64::MAX, 0);
        // The fewest of several, since reading the count can itself sleep.
        let measure = move || {
            let before = std::mem::replace(&mut last, sleeps());
            runs += 1;
            if runs > 1 {
                fewest = fewest.min(last - before);
            }
            if runs < 6 {
                std::ops::ControlFlow::Continue(())
            } else {
                std::ops::ControlFlow::Break(fewest)
            }
        };
        let series = pool.schedule_with_fixed_delay(BRIEF, 10 * BRIEF, measure).unwrap();
        assert!(series.join().unwrap() <= 1);
    }
}

#[test]
fn a_worker_that_joins_a_timer_follows_the_manual_clock() {
    let (rig, joining) = (Rig::new(threads(1)), Counter::default());
    let (timer, announce) = (rig.pool.schedule(HOUR, rig.note("joined")).unwrap(), joining.task());
    let joiner = rig.pool.submit(move || (announce(), timer.join()).1).unwrap();
    eventually(|| joining.get() == 1);
    for _ in 0..3600 {
        rig.clock.jump(SECOND);
    }
    joiner.join().unwrap().unwrap();
    assert_eq!(rig.after(Duration::ZERO), "joined@3600");
}

#[test]
fn a_worker_does_not_run_a_timer_that_shutdown_is_about_to_cancel() {
    struct Linger(Gate);

    impl Drop for Linger {
        fn drop(&mut self) {
            self.0.pass();
        }
    }

    let rig = Rig::new(threads(1).run_delayed_after_shutdown(false));
    let (sweeping, joining) = (Gate::default(), Gate::default());
    let timers = [(); 2].map(|()| {
        let (linger, note) = (Linger(sweeping.clone()), rig.note("early"));
        rig.pool.schedule(HOUR, move || (note(), linger).0).unwrap()
    });
    let (sender, receiver) = std::sync::mpsc::channel::<TaskHandle<()>>();
    let arrive = joining.clone();
    let joiner = rig.pool.submit(move || {
        let timer = receiver.recv().unwrap();
        arrive.pass();
        timer.join()
    });
    std::thread::scope(|s| {
        s.spawn(|| rig.pool.shutdown());
        // Both have left the timetable, and the destructor of the last one holds the sweep up.
        sweeping.await_arrivals(1);
        sender.send(timers.into_iter().next().unwrap()).unwrap();
        joining.open();
        joining.await_arrivals(1);
        assert!(!joiner.as_ref().unwrap().wait_timeout(10 * BRIEF));
        sweeping.open();
    });
    assert!(joiner.unwrap().join().unwrap().unwrap_err().is_cancelled());
    assert_eq!(rig.after(Duration::ZERO), "");
}

#[test]
fn a_timer_that_is_not_due_does_not_hide_an_idle_pool_from_a_short_wait() {
    let rig = Rig::new(threads(2));
    rig.pool.schedule(HOUR, || ()).unwrap();
    assert!(rig.pool.await_idle(HOUR));
    assert!((0..20).all(|_| rig.pool.await_idle(Duration::ZERO)));
}
