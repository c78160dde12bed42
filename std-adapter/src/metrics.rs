//! A pool's statistics, for the `metrics` facade.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use metrics::{counter, gauge};

use crate::{Stats, fork};

const COUNTERS: [&str; 7] = [
    "corepool_completed_total",
    "corepool_rejected_total",
    "corepool_removed_total",
    "corepool_steals_total",
    "corepool_panicked_total",
    "corepool_queue_wait_seconds_count",
    "corepool_run_seconds_count",
];

/// How many pools can publish under one name in turn. One that comes back after more counts twice.
const POOLS_PER_NAME: usize = 16;

/// The values that only rise: those of [`COUNTERS`], and the sums of the two times.
#[derive(Clone, Copy, Default)]
struct Totals {
    counts: [u64; COUNTERS.len()],
    times: [Duration; 2],
}

/// What has been published under one name. A recorder ignores a counter that falls, so we add up the
/// growth of every pool that has had the name.
#[derive(Default)]
struct History {
    sum: Totals,
    /// Each pool's number and its highest totals, the most recent first.
    pools: VecDeque<(usize, Totals)>,
}

impl History {
    fn record(&mut self, stats: &Stats) -> Totals {
        let known = self.pools.iter().position(|(number, _)| *number == stats.pool_number);
        let mut last = known.and_then(|at| self.pools.remove(at)).unwrap_or_default().1;
        let times = stats.times.unwrap_or_default();
        let (wait, run) = (times.queue_wait, times.run);
        let counts = [
            stats.completed,
            stats.rejected,
            stats.removed,
            stats.steals,
            stats.panicked,
            wait.count,
            run.count,
        ];
        for ((sum, last), now) in self.sum.counts.iter_mut().zip(&mut last.counts).zip(counts) {
            // A pool counts in words, which wrap. A step back comes from an older snapshot.
            let growth = (now.wrapping_sub(*last) as isize).max(0) as u64;
            (*sum, *last) = (sum.wrapping_add(growth), last.wrapping_add(growth));
        }
        let sums = self.sum.times.iter_mut().zip(&mut last.times);
        for ((sum, last), now) in sums.zip([wait.total, run.total]) {
            (*sum, *last) = (sum.saturating_add(now.saturating_sub(*last)), now.max(*last));
        }
        self.pools.push_front((stats.pool_number, last));
        self.pools.truncate(POOLS_PER_NAME);
        self.sum
    }
}

fn record(pool: &str, stats: &Stats) -> Totals {
    static HISTORIES: Mutex<BTreeMap<String, History>> = Mutex::new(BTreeMap::new());

    let _no_fork = fork::lock();
    let mut histories = HISTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    histories.entry(pool.to_owned()).or_default().record(stats)
}

/// Hands `stats` to the current `metrics` recorder, with the label `pool` set to `pool`.
///
/// Call it before each scrape, or from a periodic task. Tasks pay nothing for it. If a pool is
/// rebuilt under the same name, the counters and sums go on from where the old one left them.
///
/// | Kind | Names, each after `corepool_` |
/// |---|---|
/// | Gauges | `threads`, `largest_threads`, `spare_threads`, `active`, `queued`, `waiting_submitters`, `longest_running_seconds` |
/// | Counters | `completed_total`, `rejected_total`, `removed_total`, `steals_total`, `panicked_total` |
/// | With `measure_times` | `queue_wait_seconds` and `run_seconds`, each with `_count`, `_sum` and `_max` |
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// corepool_std::publish_metrics("encoder", &pool.stats());
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
pub fn publish_metrics(pool: &str, stats: &Stats) {
    let labels = [("pool", pool.to_owned())];
    gauge!("corepool_threads", &labels).set(stats.threads as f64);
    gauge!("corepool_largest_threads", &labels).set(stats.largest_threads as f64);
    gauge!("corepool_active", &labels).set(stats.active as f64);
    gauge!("corepool_queued", &labels).set(stats.queued as f64);
    gauge!("corepool_spare_threads", &labels).set(stats.spare_threads as f64);
    gauge!("corepool_waiting_submitters", &labels).set(stats.waiting_submitters as f64);
    gauge!("corepool_longest_running_seconds", &labels).set(stats.longest_running);
    let totals = record(pool, stats);
    let shown = COUNTERS.len() - if stats.times.is_some() { 0 } else { totals.times.len() };
    for (name, count) in COUNTERS.into_iter().zip(totals.counts).take(shown) {
        counter!(name, &labels).absolute(count);
    }
    let Some(times) = stats.times else { return };
    let summaries = [("queue_wait", times.queue_wait), ("run", times.run)];
    for ((name, summary), total) in summaries.into_iter().zip(totals.times) {
        // A counter holds only whole numbers.
        gauge!(format!("corepool_{name}_seconds_sum"), &labels).set(total);
        gauge!(format!("corepool_{name}_seconds_max"), &labels).set(summary.longest);
    }
}
