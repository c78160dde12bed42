use std::sync::mpsc;
use std::time::{Duration, Instant};

use corepool_std::executors;

use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::{Gate, watchdog};

#[test]
fn a_task_runs_at_its_deadline_and_not_a_nanosecond_before() {
    let rig = Rig::new(threads(2));
    let answer = rig.pool.schedule(HOUR, || 42).unwrap();
    assert_eq!((answer.time_left(), rig.pool.next_delay()), (HOUR, Some(HOUR)));
    rig.clock.advance(HOUR - Duration::from_nanos(1));
    assert_eq!((answer.is_finished(), answer.time_left()), (false, Duration::from_nanos(1)));
    rig.clock.advance(Duration::from_nanos(1));
    assert_eq!((answer.is_finished(), answer.time_left()), (true, Duration::ZERO));
    assert_eq!((answer.join().unwrap(), rig.pool.next_delay()), (42, None));
}

#[test]
fn what_is_not_cancelled_runs_in_the_order_of_a_stable_sort() {
    let rig = Rig::new(threads(1));
    let mut random = fastrand::Rng::with_seed(4);
    let (log, ran) = mpsc::channel();
    let (mut pending, mut expected) = (Vec::new(), Vec::new());
    for serial in 0..20_000 {
        let (log, due) = (log.clone(), rig.clock.elapsed() + random.u32(1..40) * SECOND);
        let task = move || log.send((due, serial)).unwrap();
        pending.push(((due, serial), rig.pool.schedule(due - rig.clock.elapsed(), task).unwrap()));
        if random.u32(..3) == 0 {
            let (key, handle) = pending.swap_remove(random.usize(..pending.len()));
            assert_eq!(handle.time_left(), key.0.saturating_sub(rig.clock.elapsed()));
            assert_eq!(handle.cancel(), key.0 > rig.clock.elapsed());
            expected.extend(handle.join().map(|()| key));
        }
        if random.u32(..500) == 0 {
            rig.clock.advance(SECOND);
        }
    }
    rig.clock.advance(HOUR);
    expected.extend(pending.iter().map(|timer| timer.0));
    expected.sort_unstable();
    assert_eq!(ran.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn plain_tasks_and_past_instants_take_their_turn_among_due_timers() {
    let rig = Rig::new(threads(1));
    let gate = Gate::default();
    rig.pool.execute(gate.task()).unwrap();
    rig.pool.schedule_at(rig.clock.now() + 2 * SECOND, rig.note("f")).unwrap();
    rig.pool.schedule(SECOND, rig.note("b")).unwrap();
    rig.pool.submit(rig.note("a")).unwrap();
    rig.clock.jump(SECOND);
    rig.pool.handle().execute(rig.note("c")).unwrap();
    rig.pool.schedule_at(rig.clock.now() - HOUR, rig.note("d")).unwrap();
    rig.pool.execute(rig.note("e")).unwrap();
    gate.open();
    assert_eq!(rig.after(SECOND), "a@1 b@1 c@1 d@1 e@1 f@2");
}

#[test]
fn the_longest_delay_means_never_and_hides_nothing() {
    let rig = Rig::new(threads(1));
    let never = rig.pool.schedule(Duration::MAX, rig.note("never")).unwrap();
    let once = rig.pool.schedule_at_fixed_rate(SECOND, Duration::MAX, rig.note("rate")).unwrap();
    rig.pool.schedule_with_fixed_delay(SECOND, Duration::MAX, rig.note("delay")).unwrap();
    rig.pool.schedule(2 * SECOND, rig.note("soon")).unwrap();
    assert_eq!(rig.after(Duration::MAX), "rate@1 delay@1 soon@2");
    assert_eq!([never.time_left(), once.time_left()], [Duration::MAX; 2]);
}

#[test]
fn no_task_is_early_on_the_real_clock() {
    let _watchdog = watchdog();
    let pool = executors::scheduled(2).unwrap();
    let timers = (0..200).map(|step| {
        let delay = Duration::from_micros(step * 37 % 200 * 50);
        (Instant::now() + delay, pool.schedule(delay, Instant::now).unwrap())
    });
    for (due, started) in timers.collect::<Vec<_>>() {
        assert!(started.join().unwrap() >= due);
    }
}

#[test]
fn a_panic_goes_to_the_handle_and_spares_the_worker() {
    let rig = Rig::new(threads(1));
    let failed = rig.pool.schedule(SECOND, || panic!("on purpose")).unwrap();
    rig.pool.schedule(SECOND, rig.note("next")).unwrap();
    assert_eq!(rig.after(SECOND), "next@1");
    assert!(failed.join().unwrap_err().is_panic());
}

#[test]
fn a_large_and_over_aligned_closure_works() {
    #[repr(align(512))]
    struct Page([u8; 2048]);

    let rig = Rig::new(threads(1));
    let check = |page: Page| move || (std::ptr::from_ref(&page).addr() % 512, page.0[2047]);
    let [kept, cancelled] =
        [7, 8].map(|n| rig.pool.schedule(SECOND, check(Page([n; 2048]))).unwrap());
    assert!(cancelled.cancel());
    rig.clock.advance(SECOND);
    assert_eq!(kept.join().unwrap(), (0, 7));
}
