use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use corepool_std::{AfterPanic, MissedRuns, Reason, executors};

use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::{Counter, PanicOnDrop, watchdog};

/// A task whose runs last so many seconds each, and then no time.
fn lasting<const N: usize>(rig: &Rig, seconds: [u32; N]) -> impl FnMut() + use<N> {
    let (note, clock, mut seconds) = (rig.note(""), rig.clock.clone(), seconds.into_iter());
    move || {
        note();
        clock.advance(seconds.next().unwrap_or(0) * SECOND);
    }
}

#[test]
fn a_fixed_rate_does_not_drift_and_catches_up() {
    let rig = Rig::new(threads(2));
    rig.pool.schedule_at_fixed_rate(SECOND, 10 * SECOND, lasting(&rig, [3, 25])).unwrap();
    assert_eq!(rig.after(55 * SECOND), "@1 @11 @36 @36 @41 @51");
}

#[test]
fn missed_runs_can_be_skipped_without_leaving_the_beat() {
    let rig = Rig::new(threads(2).missed_runs(MissedRuns::Skip));
    rig.pool.schedule_at_fixed_rate(SECOND, 10 * SECOND, lasting(&rig, [3, 25, 10])).unwrap();
    assert_eq!(rig.after(65 * SECOND), "@1 @11 @41 @51 @61");
    rig.clock.jump(HOUR);
    assert_eq!(rig.after(6 * SECOND), "@3665 @3671");
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_each_run() {
    let rig = Rig::new(threads(2));
    let task = lasting(&rig, [3, 25]);
    let series = rig.pool.schedule_with_fixed_delay(SECOND, 10 * SECOND, task).unwrap();
    assert_eq!(rig.after(60 * SECOND), "@1 @14 @49 @59");
    assert_eq!(series.time_left(), 9 * SECOND);
}

#[test]
fn a_series_keeps_its_rank_among_equal_deadlines() {
    let rig = Rig::new(threads(1));
    rig.pool.schedule_at_fixed_rate(SECOND, SECOND, rig.note("first")).unwrap();
    rig.pool.schedule(2 * SECOND, rig.note("second")).unwrap();
    assert_eq!(rig.after(2 * SECOND), "first@1 first@2 second@2");
}

#[test]
fn runs_never_overlap_and_each_sees_the_one_before() {
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    let _watchdog = watchdog();
    let (pool, mut runs) = (executors::scheduled(4).unwrap(), 0);
    pool.prestart();
    let task = move || {
        assert!(!IS_RUNNING.swap(true, SeqCst));
        runs += 1;
        IS_RUNNING.store(false, SeqCst);
        if runs == 3000 { Break(runs) } else { Continue(()) }
    };
    let series = pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_nanos(1), task);
    assert_eq!(series.unwrap().join().unwrap(), 3000);
}

#[test]
fn a_series_that_ends_itself_drops_its_closure_even_if_that_panics() {
    let (drops, reports) = (Counter::default(), Counter::default());
    let report = reports.task();
    let rig = Rig::new(threads(1).on_panic(move |_| report()));
    let held = (drops.on_drop(), PanicOnDrop);
    let task = move || {
        let _held = &held;
        Break("done")
    };
    let series = rig.pool.schedule_with_fixed_delay(SECOND, SECOND, task).unwrap();
    rig.clock.advance(HOUR);
    assert_eq!((drops.get(), reports.get(), series.cancel()), (1, 1, false));
    assert_eq!(series.join().unwrap(), "done");
}

#[test]
fn a_panic_ends_a_series_unless_it_is_told_to_continue() {
    for (policy, runs, reported) in [(AfterPanic::EndSeries, 1, 2), (AfterPanic::Continue, 3, 6)] {
        let (ran, reports) = (Counter::default(), Counter::default());
        let (run, report) = (ran.task(), reports.task());
        let rig = Rig::new(threads(1).after_panic(policy).on_panic(move |_| report()));
        let failing = move || {
            run();
            panic!("on purpose")
        };
        let watched = rig.pool.schedule_at_fixed_rate(SECOND, SECOND, failing).unwrap();
        drop(rig.pool.schedule_at_fixed_rate(SECOND, SECOND, || panic!("unwatched")).unwrap());
        rig.clock.advance(3 * SECOND);
        assert_eq!((ran.get(), reports.get()), (runs, reported));
        assert_eq!(watched.cancel(), policy == AfterPanic::Continue);
        assert_eq!(watched.join().unwrap_err().is_panic(), policy == AfterPanic::EndSeries);
        assert_eq!(reports.get(), reported, "each panic is reported once");
    }
}

#[test]
fn a_zero_period_is_an_error_that_returns_the_task() {
    let rig = Rig::new(threads(1));
    let rate = rig.pool.schedule_at_fixed_rate(SECOND, Duration::ZERO, rig.note("rate"));
    let delay = rig.pool.schedule_with_fixed_delay(SECOND, Duration::ZERO, rig.note("delay"));
    for error in [rate.unwrap_err(), delay.unwrap_err()] {
        assert_eq!(error.reason(), Reason::ZeroPeriod);
        rig.pool.execute_job(error.into_job()).unwrap();
    }
    assert_eq!(rig.after(HOUR), "rate@0 delay@0");
}

#[test]
fn hooks_and_the_count_of_completed_tasks_apply_to_each_run() {
    let hooks = Counter::default();
    let rig = Rig::new(threads(1).before_task(hooks.task()));
    rig.pool.schedule_at_fixed_rate(SECOND, SECOND, || ()).unwrap();
    rig.clock.advance(5 * SECOND);
    assert_eq!((hooks.get(), rig.pool.stats().completed, rig.pool.stats().queued), (5, 5, 1));
}

#[test]
fn a_panic_reaches_on_panic_though_the_handle_is_kept() {
    let panics = Counter::default();
    let count = panics.task();
    let rig = Rig::new(threads(1).on_panic(move |_| count()));
    let series = rig.pool.schedule_at_fixed_rate(SECOND, SECOND, || -> () { panic!("a run") });
    rig.after(HOUR);
    assert_eq!(panics.get(), 1);
    assert!(series.unwrap().join().unwrap_err().is_panic());
    assert_eq!(panics.get(), 1);
}
