//! A timer that is cancelled as it fires, and the watch over a delay queue's first deadline.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use corepool::platform::{Clock, NoSpawner};
use corepool::queue::{StaticDelayQueue, TakeError};
use corepool::schedule::{ScheduleOptions, StaticScheduler};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::support::{Model, explore};

const SECOND: Duration = Duration::from_secs(1);

type Scheduler<const TIMERS: usize> = StaticScheduler<Model, NoSpawner, 1, TIMERS>;

/// Lends a scheduler for as long as `scenario` runs, which ends every thread and task that uses it.
fn with_scheduler<R>(scenario: impl FnOnce(&'static Scheduler<1>) -> R) -> R {
    with_slots(scenario)
}

fn with_slots<const TIMERS: usize, R>(scenario: impl FnOnce(&'static Scheduler<TIMERS>) -> R) -> R {
    let scheduler = Box::into_raw(Box::new(Scheduler::new(NoSpawner)));
    // SAFETY: the scenario keeps no reference.
    unsafe {
        let outcome = scenario(&*scheduler);
        drop(Box::from_raw(scheduler));
        outcome
    }
}

/// Counts runs and drops. It orders nothing that loom can see.
#[derive(Default)]
struct Tally {
    runs: AtomicUsize,
    drops: AtomicUsize,
}

/// A closure's state, each use of which loom checks for a race.
struct Captured(Box<UnsafeCell<()>>, Arc<Tally>);

impl Captured {
    fn new() -> (Self, Arc<Tally>) {
        let tally = Arc::<Tally>::default();
        (Self(Box::new(UnsafeCell::new(())), Arc::clone(&tally)), tally)
    }

    fn run(&self) {
        self.0.with_mut(|_| self.1.runs.fetch_add(1, SeqCst));
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.0.with_mut(|_| self.1.drops.fetch_add(1, SeqCst));
    }
}

#[test]
fn a_timer_either_fires_or_is_cancelled_and_frees_its_slot() {
    // Whether it was cancelled, and whether the worker got its entry.
    explore(3, [(true, false), (true, true), (false, true)], || {
        with_scheduler(|scheduler| {
            let (state, tally) = Captured::new();
            let timer = scheduler.schedule(Duration::ZERO, move || state.run()).unwrap();
            let worker = thread::spawn(|| scheduler.run_one());
            let is_cancelled = timer.cancel();
            assert_eq!(timer.join().is_err(), is_cancelled);
            // The slot is free wherever the worker has got to.
            assert!(scheduler.schedule(SECOND, || ()).unwrap().cancel());
            let was_taken = worker.join().unwrap();
            assert_eq!(tally.runs.load(SeqCst), usize::from(!is_cancelled));
            assert_eq!(tally.drops.load(SeqCst), 1);
            (is_cancelled, was_taken)
        })
    });
}

#[test]
fn a_cancelled_series_leaves_no_entry_wherever_its_run_had_got_to() {
    // How many runs it made, and whether the canceller was the one to end it.
    explore(3, [(0, true), (1, true), (1, false)], || {
        with_scheduler(|scheduler| {
            let (state, tally) = Captured::new();
            let task = move || state.run();
            let series = scheduler.schedule_at_fixed_rate(Duration::ZERO, SECOND, task).unwrap();
            let worker = thread::spawn(|| scheduler.run_one());
            assert!(series.cancel_if_unstarted());
            let is_over_at_once = series.is_finished();
            assert_eq!(scheduler.next_deadline(), None);
            assert!(series.join().unwrap_err().is_cancelled());
            assert!(scheduler.schedule(SECOND, || ()).unwrap().cancel());
            worker.join().unwrap();
            assert_eq!((scheduler.next_deadline(), tally.drops.load(SeqCst)), (None, 1));
            (tally.runs.load(SeqCst), is_over_at_once)
        })
    });
}

#[test]
fn a_series_does_not_slip_back_in_behind_a_shutdown() {
    for is_abrupt in [false, true] {
        explore(2, [0, 1], move || {
            with_scheduler(|scheduler| {
                let (state, tally) = Captured::new();
                let task = move || state.run();
                let series = scheduler.schedule_at_fixed_rate(Duration::ZERO, SECOND, task);
                let worker = thread::spawn(|| scheduler.run_one());
                if is_abrupt {
                    scheduler.shutdown_now(drop)
                } else {
                    scheduler.shutdown()
                }
                worker.join().unwrap();
                assert!(scheduler.is_terminated());
                assert!(series.unwrap().join().unwrap_err().is_cancelled());
                tally.runs.load(SeqCst)
            })
        });
    }
}

/// A shutdown tests one timer in each turn of the lock. Between two turns a cancel can move an untested
/// timer to a place that has been tested, and a worker can move them all.
#[test]
fn a_shutdown_in_steps_misses_no_timer_that_moves() {
    for is_cancelled in [false, true] {
        // Whether the rival changed the heap.
        explore(2, if is_cancelled { vec![true] } else { vec![false, true] }, move || {
            with_slots::<6, _>(|scheduler| {
                let options = ScheduleOptions::new().run_delayed_after_shutdown(false);
                scheduler.set_options(options.continue_periodic_after_shutdown(true));
                let keep =
                    |first| scheduler.schedule_at_fixed_rate(first, 9 * SECOND, || ()).unwrap();
                let due = keep(Duration::ZERO);
                let unwanted = scheduler.schedule(5 * SECOND, || ()).unwrap();
                let kept = [1, 6, 7, 2].map(|seconds| keep(seconds * SECOND));
                let moved = kept[1].canceller();
                let rival = thread::spawn(move || match is_cancelled {
                    true => moved.cancel(),
                    false => scheduler.run_one() && !scheduler.is_shutdown(),
                });
                scheduler.shutdown();
                let has_changed = rival.join().unwrap();
                assert!(unwanted.is_finished() && !due.is_finished() && !kept[3].is_finished());
                scheduler.shutdown_now(drop);
                has_changed
            })
        });
    }
}

#[test]
fn a_worker_that_joins_a_timer_never_takes_a_shutdown_for_its_deadline() {
    for is_abrupt in [false, true] {
        // Whether the timer ran.
        explore(2, [false, true], move || {
            with_slots::<2, _>(|scheduler| {
                scheduler.set_options(ScheduleOptions::new().run_delayed_after_shutdown(false));
                let due = Model::now().saturating_add(SECOND);
                let timer = scheduler.schedule(due, move || assert!(Model::now() >= due)).unwrap();
                let joiner = move || {
                    let stop = thread::spawn(move || {
                        if is_abrupt { scheduler.shutdown_now(drop) } else { scheduler.shutdown() }
                    });
                    let has_run = timer.join().is_ok();
                    stop.join().unwrap();
                    has_run
                };
                let joiner = Box::new(joiner);
                let outer = scheduler.schedule(Duration::ZERO, joiner).unwrap();
                assert!(scheduler.run_one() && scheduler.is_terminated());
                outer.join().unwrap()
            })
        });
    }
}

#[test]
fn a_taker_that_gives_up_hands_the_watch_on() {
    explore(2, [(Ok(7), true)], || {
        let queue = Arc::new(StaticDelayQueue::<u8, Model, 1, 2>::new());
        let [patient, hasty] = [Duration::MAX, SECOND].map(|timeout| {
            let queue = Arc::clone(&queue);
            thread::spawn(move || queue.poll_timeout(timeout))
        });
        queue.offer_after(7, 2 * SECOND).unwrap();
        (patient.join().unwrap().map_err(drop), hasty.join().unwrap() == Err(TakeError::TimedOut))
    });
}
