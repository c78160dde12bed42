//! The scheduler, with delayed and periodic tasks among the plain ones.

use std::ops::ControlFlow;
use std::time::Duration;

use corepool::pool::Settings;
use corepool::raw::Scheduler;
use corepool::schedule::{AfterPanic, MissedRuns, ScheduleOptions};

use super::alloc_pool::{Owned, check_idle, common_calls, hooks, limit_threads};
use super::client::Client;
use super::director::{perform, with_ledger};
use super::ledger::{Script, Task};
use super::threads::Flaky;
use super::{Executor, Submitted, some_time};
use crate::world::{Coverage, Sim, chance, explore, now, pick, random};

struct Timed {
    owned: Owned<Scheduler<Sim>>,
}

/// Tells the ledger when the task that `schedule` takes is due.
fn after(delay: Duration, task: Task, schedule: impl FnOnce(Task) -> Submitted) -> Submitted {
    let entry = task.entry();
    entry.not_before.set(now().saturating_add(delay));
    let outcome = schedule(task);
    entry.due_by.set(now().saturating_add(delay));
    if outcome.is_err() {
        // It may be offered again, as a plain job.
        entry.not_before.take();
    }
    outcome
}

/// A closure that runs `task` a few times, and knows the earliest moment of each next run.
fn series(
    task: Task,
    period: Duration,
    is_fixed_rate: bool,
) -> impl FnMut() -> ControlFlow<usize> + Send {
    task.entry().is_periodic.set(true);
    let runs = random(1..5) as u32;
    move || {
        let (id, entry) = (task.run(), task.entry());
        let last = if is_fixed_rate { entry.not_before.get() } else { now() };
        entry.not_before.set(last.saturating_add(period));
        if entry.starts.get() < runs { ControlFlow::Continue(()) } else { ControlFlow::Break(id) }
    }
}

impl Executor for Timed {
    common_calls!();

    fn improvise(&self, client: &mut Client) {
        let (pool, delay) = (self.owned.get().unwrap(), some_time());
        let period = some_time() + Duration::from_millis(1);
        let repeated = pick(&[Script::Work, Script::Work, Script::Sleep(some_time())]);
        match random(0..12) {
            0 => {
                let core = random(0..3) as usize;
                client.ledger.max_threads.update(|max| max.max(core));
                pool.resize(core).unwrap();
            }
            1 => pool.set_options(
                ScheduleOptions::new()
                    .missed_runs(pick(&[MissedRuns::CatchUp, MissedRuns::Skip]))
                    .after_panic(pick(&[AfterPanic::EndSeries, AfterPanic::Continue]))
                    .run_delayed_after_shutdown(chance(2))
                    .continue_periodic_after_shutdown(chance(2)),
            ),
            2 => check_idle(client.ledger, |timeout| pool.await_idle(timeout)),
            3..5 => client.submit_by(repeated, false, |task| {
                after(delay, task, |task| {
                    pool.schedule_at_fixed_rate(delay, period, series(task, period, true))
                        .map_err(Some)
                })
            }),
            5..7 => client.submit_by(repeated, false, |task| {
                after(delay, task, |task| {
                    let series = series(task, period, false);
                    pool.schedule_with_fixed_delay(delay, period, series).map_err(Some)
                })
            }),
            _ => client.submit_by(Script::any(), false, |task| {
                after(delay, task, |task| pool.schedule(delay, task.into_call()).map_err(Some))
            }),
        }
    }

    fn make_room(&self) -> usize {
        self.owned.get().unwrap().settings().max_threads
    }

    fn idle_limits(&self) -> (usize, usize) {
        self.owned.idle_limits(Scheduler::settings)
    }
}

#[test]
fn timers_and_series() {
    static COVERAGE: Coverage = Coverage::new();
    explore(12_000, || {
        with_ledger(&COVERAGE, |ledger| {
            let core = random(0..3) as usize;
            let mut settings = Settings::new(core, core.max(1));
            settings.keep_alive = some_time() + Duration::from_millis(1);
            settings.core_timeout = chance(3);
            limit_threads(ledger, &mut settings);
            ledger.has_timers.set(true);
            // Each run of a series counts as completed.
            ledger.counts_each_task.set(false);
            let pool = Scheduler::new(settings, None, hooks(ledger), Flaky(ledger)).unwrap();
            perform(ledger, Timed { owned: Owned::new(pool.handle(), pool) });
        });
    });
    COVERAGE.assert_reached(&["joined", "cancelled", "jobs came back", "no thread", "tasks met"]);
}
