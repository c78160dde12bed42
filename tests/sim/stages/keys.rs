//! Keyed tasks from several submitters, with cancels, joins, a low limit and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use corepool::pool::{KeyHashing, Keyed, Reason};

use super::{Pool, delay};
use crate::world::{Coverage, Data, Sim, block_until, chance, explore, pick, random, spawn, step};

const KEYS: usize = 3;
const SUBMITTERS: usize = 2;

/// What the tasks of one key share. Its atomics order nothing that the simulator can see.
#[derive(Default)]
struct Log {
    data: Data,
    is_running: AtomicBool,
    /// The number of each submitter's latest task that has run.
    latest: [AtomicUsize; SUBMITTERS],
    runs: AtomicUsize,
    /// How many tasks were accepted and not cancelled.
    expected: AtomicUsize,
}

impl Log {
    fn run(&self, submitter: usize, number: usize) {
        assert!(!self.is_running.swap(true, Relaxed), "two tasks of one key overlap");
        self.data.write();
        step();
        assert!(self.latest[submitter].swap(number, Relaxed) < number, "a task was overtaken");
        self.runs.fetch_add(1, Relaxed);
        self.is_running.store(false, Relaxed);
    }
}

static COVERAGE: Coverage = Coverage::new();

fn submit_some(
    keyed: &Keyed<usize, Sim, <Sim as KeyHashing>::KeyHasher>,
    logs: &Arc<[Log; KEYS]>,
    submitter: usize,
) {
    for number in 1..random(2..8) as usize {
        let (key, shared) = (random(0..KEYS as u64) as usize, Arc::clone(logs));
        let task = move || shared[key].run(submitter, number);
        let will_run = match random(0..4) {
            0 => keyed.submit(key, task).map(|it| !it.cancel()).map_err(|it| it.reason()),
            1 => keyed.submit(key, task).map(|it| it.join().is_ok()).map_err(|it| it.reason()),
            _ => keyed.execute(key, task).map(|()| true).map_err(|it| it.reason()),
        };
        logs[key].expected.fetch_add(usize::from(will_run == Ok(true)), Relaxed);
        COVERAGE.note(match will_run {
            Ok(true) => "accepted",
            Ok(false) => "cancelled",
            Err(Reason::Saturated) => "full",
            Err(_) => "shut down",
        });
    }
}

#[test]
fn each_key_runs_all_of_its_tasks_alone_and_in_order() {
    explore(4_000, || {
        let (pool, logs) = (Pool::new(), Arc::<[Log; KEYS]>::default());
        let (keyed, shuts_down) = (pool.handle.keyed(pick(&[1, 2, 100])).unwrap(), chance(3));
        let submitters =
            Vec::from_iter((0..SUBMITTERS).map(|submitter| {
                let (keyed, logs, pool) = (keyed.clone(), Arc::clone(&logs), &pool.handle);
                let submit = move || submit_some(&keyed, &logs, submitter);
                spawn(move || {
                    if chance(2) { submit() } else { _ = pool.submit(submit).map(|it| it.join()) }
                })
            }));
        let stops = shuts_down && chance(2);
        if shuts_down {
            delay();
            (pool.shut_down)(stops);
        }
        drop(submitters);
        if !shuts_down {
            // The tasks must run without the help of a shutdown.
            block_until(|| {
                logs.iter().all(|it| it.runs.load(Relaxed) == it.expected.load(Relaxed))
            });
        }
        drop(pool);
        for Log { runs, expected, .. } in &*logs {
            let [runs, expected] = [runs, expected].map(|count| count.load(Relaxed));
            assert!(runs == expected || (stops && runs < expected), "{runs} of {expected} ran");
        }
        assert_eq!((keyed.waiting(), keyed.active_keys()), (0, 0));
    });
    COVERAGE.assert_reached(&["accepted", "cancelled", "full", "shut down"]);
}

#[test]
fn as_many_keys_run_at_once_as_the_pool_has_threads_even_while_it_drains() {
    explore(3_000, || {
        let (pool, started) = (Pool::new(), Arc::new(AtomicUsize::new(0)));
        let (keyed, threads) = (pool.handle.keyed(100).unwrap(), pool.threads);
        for key in 0..threads {
            let started = Arc::clone(&started);
            (0..random(0..3)).for_each(|_| keyed.execute(key, step).unwrap());
            let meet = move || {
                started.fetch_add(1, Relaxed);
                block_until(|| started.load(Relaxed) == threads);
            };
            keyed.execute(key, meet).unwrap();
        }
        if chance(2) {
            block_until(|| started.load(Relaxed) == threads);
        }
        drop(pool);
        assert_eq!(started.load(Relaxed), threads);
    });
}
