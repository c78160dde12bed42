//! A pool's statistics, for the `metrics` facade.

use metrics::{counter, gauge};

use crate::Stats;

/// Hands `stats` to the current `metrics` recorder, with the label `pool` set to `pool`.
///
/// Call it before each scrape, or from a periodic task. Tasks pay nothing for it.
///
/// | Kind | Names, each after `corepool_` |
/// |---|---|
/// | Gauges | `threads`, `largest_threads`, `active`, `queued` |
/// | Counters | `completed_total`, `rejected_total`, `removed_total`, `steals_total` |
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
    counter!("corepool_completed_total", &labels).absolute(stats.completed);
    counter!("corepool_rejected_total", &labels).absolute(stats.rejected);
    counter!("corepool_removed_total", &labels).absolute(stats.removed);
    counter!("corepool_steals_total", &labels).absolute(stats.steals);
    let Some(times) = stats.times else { return };
    for (name, summary) in [("queue_wait", times.queue_wait), ("run", times.run)] {
        let name = |part| format!("corepool_{name}_seconds_{part}");
        counter!(name("count"), &labels).absolute(summary.count);
        // A counter holds only whole numbers.
        gauge!(name("sum"), &labels).set(summary.total);
        gauge!(name("max"), &labels).set(summary.longest);
    }
}
