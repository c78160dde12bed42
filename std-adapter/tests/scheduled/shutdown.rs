use std::sync::Arc;
use std::time::Duration;

use corepool_std::{Reason, executors};

use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::{Counter, Gate, LONG, watchdog};

#[test]
fn the_two_options_decide_what_survives_shutdown() {
    for (delayed, periodic, expected) in [
        (true, false, "due@0 delayed@2"),
        (false, false, "due@0"),
        (true, true, "due@0 series@1 delayed@2 series@3"),
        (false, true, "due@0 series@1 series@3"),
    ] {
        let builder = threads(1).run_delayed_after_shutdown(delayed);
        let (rig, gate) =
            (Rig::new(builder.continue_periodic_after_shutdown(periodic)), Gate::default());
        rig.pool.execute(gate.task()).unwrap();
        rig.pool.schedule(Duration::ZERO, rig.note("due")).unwrap();
        let never = rig.pool.schedule(Duration::MAX, || ()).unwrap();
        let once = rig.pool.schedule(2 * SECOND, rig.note("delayed")).unwrap();
        let series =
            rig.pool.schedule_at_fixed_rate(SECOND, 2 * SECOND, rig.note("series")).unwrap();
        rig.pool.shutdown();
        let is_over = [never.is_finished(), once.is_finished(), series.is_finished()];
        assert_eq!(is_over, [true, !delayed, !periodic]);
        gate.open();
        assert_eq!(rig.after(4 * SECOND), expected);
        assert_eq!(series.cancel(), periodic);
        assert!(rig.pool.await_termination(LONG));
    }
}

#[test]
fn clearing_an_option_after_shutdown_takes_effect_at_once() {
    let rig = Rig::new(threads(2).continue_periodic_after_shutdown(true));
    let once = rig.pool.schedule(HOUR, || ()).unwrap();
    let series = rig.pool.schedule_with_fixed_delay(SECOND, SECOND, || ()).unwrap();
    rig.pool.shutdown();
    rig.pool.set_options(rig.pool.options().continue_periodic_after_shutdown(false));
    assert!(series.is_finished() && !once.is_finished() && !rig.pool.is_terminated());
    rig.pool.set_options(rig.pool.options().run_delayed_after_shutdown(false));
    assert!(once.join().unwrap_err().is_cancelled() && rig.pool.await_termination(LONG));
}

#[test]
fn a_series_that_is_running_at_shutdown_finishes_that_run_and_no_more() {
    for is_abrupt in [false, true] {
        let rig = Rig::new(threads(1).continue_periodic_after_shutdown(is_abrupt));
        let gate = Gate::default();
        let held = gate.clone();
        let series = rig.pool.schedule_at_fixed_rate(Duration::ZERO, SECOND, move || held.pass());
        gate.await_arrivals(1);
        if is_abrupt {
            assert!(rig.pool.shutdown_now().is_empty())
        } else {
            rig.pool.shutdown()
        }
        gate.open();
        assert!(series.unwrap().join().unwrap_err().is_cancelled());
        assert!(rig.pool.await_termination(LONG));
    }
}

#[test]
fn shutdown_now_returns_every_task_in_order_and_a_series_then_runs_once() {
    let rig = Rig::new(threads(1));
    let dropped = rig.pool.schedule(Duration::MAX, rig.note("dropped")).unwrap();
    let once = rig.pool.schedule(HOUR, rig.note("once")).unwrap();
    let series = rig.pool.schedule_at_fixed_rate(SECOND, SECOND, rig.note("series")).unwrap();
    let jobs = rig.pool.shutdown_now();
    assert!(rig.pool.await_termination(LONG) && !once.is_finished() && !series.is_finished());
    jobs.into_iter().take(2).for_each(|job| job.run());
    assert_eq!(rig.after(HOUR), "series@0 once@0");
    assert!(once.join().is_ok() && series.join().unwrap_err().is_cancelled());
    assert!(dropped.join().unwrap_err().is_cancelled());
}

#[test]
fn a_task_that_comes_after_shutdown_is_handed_back() {
    let rig = Rig::new(threads(1));
    rig.pool.shutdown();
    let error = rig.pool.schedule(HOUR, || 42).unwrap_err();
    assert_eq!(error.reason(), Reason::Shutdown);
    let (job, handle) = error.into_parts();
    job.run();
    assert_eq!((handle.join().unwrap(), rig.pool.stats().rejected), (42, 1));
}

#[test]
fn drop_finishes_what_is_due_and_cancels_the_rest() {
    let _watchdog = watchdog();
    let (pool, ran) =
        (threads(1).continue_periodic_after_shutdown(true).build().unwrap(), Counter::default());
    let far = pool.schedule(HOUR, ran.task()).unwrap();
    let series = pool.schedule_at_fixed_rate(HOUR, HOUR, ran.task()).unwrap();
    (0..100).for_each(|_| drop(pool.schedule(Duration::ZERO, ran.task()).unwrap()));
    drop(pool);
    assert_eq!((ran.get(), far.time_left(), far.cancel()), (100, Duration::ZERO, false));
    assert!([far, series].into_iter().all(|handle| handle.join().unwrap_err().is_cancelled()));
}

#[test]
fn a_dropped_pool_leaves_nothing_behind() {
    let _watchdog = watchdog();
    let drops = Counter::default();
    let in_hook = drops.on_drop();
    let hook = move || {
        let _held = &in_hook;
    };
    let pool = threads(2).on_terminated(hook).build().unwrap();
    pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_micros(1), || ()).unwrap();
    pool.schedule(Duration::MAX, || ()).unwrap();
    drop(pool);
    assert_eq!(drops.get(), 1);
}

#[test]
fn every_task_that_races_with_shutdown_is_refused_or_settled() {
    let _watchdog = watchdog();
    for _ in 0..100 {
        let pool = executors::scheduled(1).unwrap();
        let tick = Duration::from_micros(5);
        std::thread::scope(|threads| {
            threads.spawn(|| pool.shutdown());
            let series = std::iter::from_fn(|| pool.schedule_at_fixed_rate(tick, tick, || ()).ok());
            for handle in series.take(200).collect::<Vec<_>>() {
                assert!(handle.join().unwrap_err().is_cancelled());
            }
        });
        assert!(pool.await_termination(LONG));
    }
}

#[test]
fn detach_keeps_the_timers_that_shutdown_would_keep() {
    let Rig { pool, clock, .. } = Rig::new(threads(1));
    let _watchdog = watchdog();
    let timer = pool.schedule(HOUR, || 7).unwrap();
    pool.detach();
    clock.jump(HOUR);
    assert_eq!(timer.join().unwrap(), 7);
}

#[test]
fn the_only_worker_can_join_a_timer_of_its_own_pool() {
    let _watchdog = watchdog();
    let pool = Arc::new(executors::scheduled(1).unwrap());
    let own = Arc::clone(&pool);
    let waiter = pool.submit(move || {
        let timer = own.schedule(Duration::from_millis(1), || std::thread::current().id());
        timer.unwrap().join().unwrap() != std::thread::current().id()
    });
    assert!(waiter.unwrap().join().unwrap());
}
