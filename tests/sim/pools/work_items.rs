//! Work items and timers on one static scheduler, under random schedules.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::NoSpawner;
use corepool::schedule::{ScheduleOptions, StaticScheduler, WorkItem};

use super::some_time;
use crate::world::{
    Coverage, Sim, chance, explore, pick, random, settle, spawn, step, with_static, yield_now,
};

type Queue = StaticScheduler<Sim, NoSpawner, 2, 12>;
type Item = WorkItem<Queue, Arc<Record>>;

static COVERAGE: Coverage = Coverage::new();

#[derive(Default)]
struct Record {
    /// How many requests have begun.
    requests: AtomicUsize,
    /// The value of `requests` at the start of the last run that has ended.
    served: AtomicUsize,
    /// The highest request that was accepted.
    accepted: AtomicUsize,
    /// How many requests made the item pending, less those that a cancel took back.
    owed: AtomicUsize,
    runs: AtomicUsize,
    is_running: AtomicBool,
}

fn handler(record: &mut Arc<Record>) {
    assert!(!record.is_running.swap(true, Relaxed), "two runs overlap");
    let seen = record.requests.load(Relaxed);
    step();
    yield_now();
    record.served.store(seen, Relaxed);
    record.runs.fetch_add(1, Relaxed);
    record.is_running.store(false, Relaxed);
}

fn request(item: &'static Item, record: &Record) {
    let number = record.requests.fetch_add(1, Relaxed) + 1;
    if record.is_running.load(Relaxed) {
        COVERAGE.note("asked during a run");
    }
    let outcome = match random(0..4) {
        0 => item.schedule(some_time()),
        1 => item.reschedule(some_time()),
        _ => item.submit(),
    };
    if let Ok(is_new) = outcome {
        COVERAGE.note(if is_new { "new" } else { "shared" });
        record.accepted.fetch_max(number, Relaxed);
        record.owed.fetch_add(is_new.into(), Relaxed);
    }
}

#[test]
fn each_request_is_served_or_cancelled() {
    explore(6_000, || {
        with_static(Queue::new(NoSpawner), |queue| {
            let records = [(); 3].map(|()| Arc::<Record>::default());
            let items = records.clone().map(|record| Item::with_state(queue, record, handler));
            with_static(items, |items| {
                let workers = [(); 2].map(|()| spawn(|| queue.lend().unwrap()));
                settle();
                let (cancels, stops) = (chance(2), chance(4));
                let client = || {
                    for _ in 0..random(1..8) {
                        let number = pick(&[0, 0, 1, 2]);
                        let (item, record) = (&items[number], &*records[number]);
                        match random(0..12) {
                            0 | 1 if cancels => {
                                _ = record.owed.fetch_sub(item.cancel().into(), Relaxed)
                            }
                            2 if stops => _ = item.cancel_and_wait(),
                            3 | 4 => {
                                let accepted = record.accepted.load(Relaxed);
                                item.flush();
                                assert!(
                                    cancels || stops || record.served.load(Relaxed) >= accepted
                                );
                            }
                            5 => _ = queue.schedule(some_time(), || ()),
                            6 if chance(4) => queue.shutdown(),
                            7 if stops && chance(4) => queue.shutdown_now(drop),
                            _ => request(item, record),
                        }
                    }
                };
                drop([(); 3].map(|()| spawn(client)));
                queue.close();
                drop(workers);
                for (item, record) in items.iter().zip(&records) {
                    assert!(!item.is_pending() && !item.is_running());
                    assert!(stops || record.runs.load(Relaxed) == record.owed.load(Relaxed));
                    let is_served = record.served.load(Relaxed) >= record.accepted.load(Relaxed);
                    assert!(cancels || stops || is_served);
                }
            });
        });
    });
    COVERAGE.assert_reached(&["new", "shared", "asked during a run"]);
}

/// A shutdown tests one timer in each section, while cancels and periodic runs move the others.
#[test]
fn a_shutdown_in_steps_misses_no_timer() {
    explore(4_000, || {
        with_static(Queue::new(NoSpawner), |queue| {
            let options = ScheduleOptions::new().continue_periodic_after_shutdown(true);
            queue.set_options(options.run_delayed_after_shutdown(false));
            let worker = spawn(|| queue.lend().unwrap());
            settle();
            let far = || Duration::from_secs(1 << 30) + Duration::from_secs(random(0..50));
            let period = Duration::from_millis(1);
            let series = [(); 5].map(|()| {
                let first = if chance(2) { Duration::ZERO } else { far() };
                queue.schedule_at_fixed_rate(first, if chance(4) { period } else { far() }, || ())
            });
            let unwanted = [(); 7].map(|()| queue.schedule(far(), || ()).unwrap());
            let series = series.map(Result::unwrap);
            let canceller = spawn(|| series[..2].iter().for_each(|it| _ = it.cancel()));
            queue.shutdown();
            canceller.join();
            series.iter().for_each(|it| _ = it.cancel());
            // A timer that was missed would run, once the clock had jumped to its deadline.
            assert!(unwanted.into_iter().all(|timer| timer.join().is_err()));
            worker.join();
        });
    });
}
