use std::sync::{Arc, OnceLock};
use std::time::Duration;

use corepool_std::{Canceller, WaitError, executors};

use crate::allocator::{allocations, bytes_held};
use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::{Counter, Gate, watchdog};

#[test]
fn cancel_frees_the_closure_and_the_entry_at_once() {
    let (rig, drops) = (Rig::new(threads(1)), Counter::default());
    let (once, series) = (drops.on_drop(), drops.on_drop());
    let repeated = move || {
        let _held = &series;
    };
    let handles = [
        rig.pool.schedule(HOUR, move || drop(once)).unwrap(),
        rig.pool.schedule_at_fixed_rate(SECOND, SECOND, repeated).unwrap(),
    ];
    rig.clock.advance(SECOND);
    assert_eq!([handles[0].cancel(), handles[1].canceller().cancel()], [true; 2]);
    assert_eq!((drops.get(), rig.pool.stats().queued, rig.pool.stats().removed), (2, 0, 2));
    for handle in handles {
        assert!(!handle.cancel() && handle.join().unwrap_err().is_cancelled());
    }
}

#[test]
fn a_timer_is_one_small_allocation_and_a_burst_is_given_back() {
    const TIMERS: usize = 1 << 14;
    let rig = Rig::new(threads(1));
    rig.pool.prestart();
    let mut handles = Vec::with_capacity(TIMERS);
    let (bytes, count) = (bytes_held(), allocations());
    handles
        .extend((0..TIMERS).map(|n| rig.pool.schedule(HOUR, move || n).unwrap().cancel_on_drop()));
    assert!(allocations() - count < TIMERS + TIMERS / 100);
    assert!(bytes_held() - bytes <= 128 * TIMERS as isize);
    handles.clear();
    assert!(bytes_held() - bytes <= 8192);
}

#[test]
fn cancelling_a_series_in_the_middle_of_a_run_lets_that_run_be_the_last() {
    for raises_flag in [true, false] {
        let (rig, gate, flags) = (Rig::new(threads(2)), Gate::default(), Counter::default());
        let (held, flagged) = (gate.clone(), flags.task());
        let task = move || {
            held.pass();
            corepool_std::is_cancelled().then(&flagged);
        };
        let series = rig.pool.schedule_at_fixed_rate(Duration::ZERO, SECOND, task).unwrap();
        gate.await_arrivals(1);
        let cancel = || if raises_flag { series.cancel() } else { series.cancel_if_unstarted() };
        assert_eq!([cancel(), cancel(), series.is_finished()], [true, false, false]);
        gate.open();
        rig.clock.advance(HOUR);
        assert_eq!((rig.pool.stats().completed, flags.get()), (1, usize::from(raises_flag)));
        assert!(series.join().unwrap_err().is_cancelled());
    }
}

#[test]
fn a_series_can_cancel_itself() {
    let rig = Rig::new(threads(1));
    let own: Arc<OnceLock<Canceller>> = Arc::default();
    let (note, inside) = (rig.note("run"), Arc::clone(&own));
    let task = move || {
        note();
        assert!(inside.get().unwrap().cancel());
    };
    let series = rig.pool.schedule_at_fixed_rate(SECOND, SECOND, task).unwrap();
    own.set(series.canceller()).unwrap();
    assert_eq!(rig.after(HOUR), "run@1");
    assert!(series.join().unwrap_err().is_cancelled());
}

#[test]
fn cancelling_a_running_one_shot_raises_its_flag_and_keeps_its_outcome() {
    let (rig, gate) = (Rig::new(threads(1)), Gate::default());
    let arrive = gate.task();
    gate.open();
    let task = move || {
        arrive();
        corepool_std::sleep(HOUR)
    };
    let sleeper = rig.pool.schedule(Duration::ZERO, task).unwrap();
    gate.await_arrivals(1);
    assert!(!sleeper.cancel());
    assert_eq!(sleeper.join().unwrap(), Err(WaitError::Cancelled));
}

#[test]
fn a_timer_that_is_cancelled_as_it_fires_has_one_fate() {
    let _watchdog = watchdog();
    let (pool, ran) = (executors::scheduled(2).unwrap(), Counter::default());
    let mut cancelled = 0;
    for _ in 0..300 {
        let schedule = |step| pool.schedule(Duration::from_micros(step), ran.task()).unwrap();
        for timer in (0..40).map(schedule).collect::<Vec<_>>() {
            let is_cancelled = timer.cancel();
            assert_eq!(timer.join().is_err(), is_cancelled);
            cancelled += usize::from(is_cancelled);
        }
    }
    assert!(pool.await_idle(HOUR));
    let stats = pool.stats();
    assert_eq!((ran.get() + cancelled, stats.completed + stats.removed), (12_000, 12_000));
}

#[test]
fn the_few_survivors_of_a_burst_keep_their_order_and_little_memory() {
    let rig = Rig::new(threads(1));
    rig.pool.prestart();
    let mut random = fastrand::Rng::with_seed(5);
    let (mut pending, mut survivors) = (Vec::with_capacity(20_000), Vec::with_capacity(100));
    let bytes = bytes_held();
    let mut seconds: Vec<u32> = (1..=20_000).collect();
    random.shuffle(&mut seconds);
    for second in seconds {
        let clock = rig.clock.clone();
        pending
            .push((second, rig.pool.schedule(second * SECOND, move || clock.elapsed()).unwrap()));
    }
    pending.sort_unstable_by_key(|timer| timer.0);
    for (second, timer) in pending.drain(..) {
        if second > 10_000 && second % 100 == 0 {
            survivors.push((second, timer));
        } else {
            assert_eq!(rig.pool.next_delay(), Some(second.min(10_100) * SECOND));
            assert!(timer.cancel());
        }
    }
    assert!(bytes_held() - bytes < 100 * 500);
    let never = rig.pool.schedule(Duration::MAX, || ()).unwrap();
    rig.pool.shutdown();
    assert!(never.is_finished());
    assert!(survivors.iter().all(|(second, timer)| timer.time_left() == *second * SECOND));
    rig.clock.advance(6 * HOUR);
    assert!(survivors.into_iter().all(|(second, timer)| timer.join().unwrap() == second * SECOND));
}
