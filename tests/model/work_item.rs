//! A work item against its workers, a cancel, a flush and a shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use corepool::platform::NoSpawner;
use corepool::schedule::{StaticScheduler, WorkItem};
use loom::thread;

use crate::support::{Flag, Model, explore};

type Queue = StaticScheduler<Model, NoSpawner, 1, 1>;

/// The item owns a pointer to this, and loom reports two runs that it does not see in order.
type Item = WorkItem<Queue, Arc<Probe>>;

/// Only `request` and `effect` are visible to loom, and they order nothing.
#[derive(Default)]
struct Probe {
    runs: AtomicUsize,
    runs_that_saw_the_request: AtomicUsize,
    request: Flag,
    effect: Flag,
}

fn handler(probe: &mut Arc<Probe>) {
    probe.runs.fetch_add(1, SeqCst);
    probe.runs_that_saw_the_request.fetch_add(probe.request.is_raised().into(), SeqCst);
    probe.effect.raise();
}

/// Lends an item and its scheduler for as long as `scenario` runs, which joins its threads.
fn with_item<R>(scenario: impl FnOnce(&'static Queue, &'static Item, &Probe) -> R) -> R {
    let probe = Arc::<Probe>::default();
    let queue = Box::into_raw(Box::new(Queue::new(NoSpawner)));
    // SAFETY: the scenario keeps no reference, and leaves the item idle.
    unsafe {
        let item = Box::into_raw(Box::new(Item::with_state(&*queue, Arc::clone(&probe), handler)));
        let outcome = scenario(&*queue, &*item, &probe);
        assert!(!(*item).is_pending() && !(*item).is_running());
        drop((Box::from_raw(item), Box::from_raw(queue)));
        outcome
    }
}

#[test]
fn a_request_is_followed_by_a_run_that_overlaps_no_other() {
    // Whether the second request was new, and how many runs there were.
    explore(3, [(false, 1), (true, 2)], || {
        with_item(|queue, item, probe| {
            item.submit().unwrap();
            let worker = thread::spawn(|| queue.run_one());
            probe.request.raise();
            let is_new = item.submit().unwrap();
            queue.run_one();
            worker.join().unwrap();
            queue.run_one();
            assert!(probe.runs_that_saw_the_request.load(SeqCst) > 0);
            (is_new, probe.runs.load(SeqCst))
        })
    });
}

#[test]
fn a_flush_wakes_the_worker_and_sees_the_run() {
    for is_delayed in [false, true] {
        explore(2, [1], move || {
            with_item(|queue, item, probe| {
                let worker = thread::spawn(|| queue.lend());
                match is_delayed {
                    true => item.schedule(Duration::MAX).unwrap(),
                    false => item.submit().unwrap(),
                };
                item.flush();
                assert!(probe.effect.is_raised());
                queue.shutdown();
                worker.join().unwrap().unwrap();
                probe.runs.load(SeqCst)
            })
        });
    }
}

#[test]
fn after_cancel_and_wait_the_run_is_over_or_never_starts() {
    explore(3, [(true, 0), (false, 1)], || {
        with_item(|queue, item, probe| {
            item.submit().unwrap();
            let worker = thread::spawn(|| queue.run_one());
            let is_cancelled = item.cancel_and_wait();
            assert_eq!(probe.effect.is_raised(), !is_cancelled);
            worker.join().unwrap();
            (is_cancelled, probe.runs.load(SeqCst))
        })
    });
}

#[test]
fn a_request_during_a_run_does_not_slip_in_behind_a_shutdown() {
    for is_abrupt in [false, true] {
        explore(3, [0, 1], move || {
            with_item(|queue, item, probe| {
                item.submit().unwrap();
                let worker = thread::spawn(|| queue.run_one());
                item.reschedule(Duration::MAX).unwrap();
                match is_abrupt {
                    true => queue.shutdown_now(drop),
                    false => queue.shutdown(),
                }
                worker.join().unwrap();
                assert!(queue.is_terminated());
                probe.runs.load(SeqCst)
            })
        });
    }
}
