//! A [`Dump`] of what each thread of a pool is doing, and the [`CloseReport`] that contains one.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::handle::PoolHandle;
use super::storage::AllocEngine;
use crate::platform::{Platform, ThreadIdentity};
use crate::pool::activity::Activity;
use crate::pool::slot::{Role, SlotState};
use crate::pool::stats::Stats;
use crate::sync::Relaxed;

/// What a pool was doing at about one moment. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The prefix of the names of the pool's threads.
    pub name: Option<String>,
    /// The pool's counters.
    pub stats: Stats,
    /// Every thread of the pool.
    pub workers: Vec<WorkerDump>,
}

/// One thread in a [`Dump`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerDump {
    /// The thread's name.
    pub name: Option<String>,
    /// The id by which a debugger or `top -H` shows the thread.
    pub os_thread_id: Option<u64>,
    /// Whether it is a spare thread.
    pub is_spare: bool,
    /// What it does.
    pub state: WorkerState,
    /// The type name of the closure that it runs, which names the function that made that closure.
    /// A hook and a stolen part of a fork/join task have none.
    pub task: Option<&'static str>,
    /// The task has run for at least this long. After a burst of tiny tasks, the time may count only
    /// from the first dump or reading of the statistics that found the task running.
    pub running_for: Duration,
}

/// What a pool's thread does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerState {
    /// The thread has been asked for, and has not begun to work.
    Starting,
    /// It has no task.
    Idle,
    /// It runs a task, which may be blocked in code that this library cannot see.
    Running,
    /// Its task sleeps in one of this library's calls, such as a `join` or a queue's `take`.
    Waiting,
}

impl WorkerState {
    /// Whether the thread is in the middle of a task.
    pub fn has_task(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

/// What became of a pool's tasks during `close`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CloseReport {
    /// How many tasks came to an end, including those that stopped when they were asked to.
    pub finished: u64,
    /// How many tasks and timers were cancelled before they started.
    pub cancelled: u64,
    /// The threads that were still in a task, and have been left to end by themselves.
    pub left_running: Vec<WorkerDump>,
}

impl<P: Platform> PoolHandle<P> {
    /// What each of the pool's threads is doing. It needs no setting, and stops no thread.
    pub fn dump(&self) -> Dump {
        let engine = self.engine();
        let workers = engine.unless_inherited(|| engine.dump_workers()).unwrap_or_default();
        Dump { name: engine.storage.spawner.name().map(String::from), stats: self.stats(), workers }
    }
}

impl<P: Platform> AllocEngine<P> {
    /// The state, the activity and whether it is a spare, for each slot that is not vacant.
    fn threads(&self) -> Vec<(WorkerState, Option<&Activity<P>>, bool)> {
        let mut threads = Vec::with_capacity(self.slots.iter().count());
        self.with_workers(|workers| {
            for (index, slot) in self.slots.iter().enumerate() {
                let activity = self.storage.activities.get(index).map(|activity| &**activity);
                let role = slot.data(workers, |data| data.spare.get().copied());
                // Relaxed, both: they are only statistics.
                let has_task =
                    role.map_or_else(|| slot.is_active.load(Relaxed), |it| it != Role::Parked);
                let is_waiting = activity.is_some_and(|it| it.is_waiting.load(Relaxed));
                let state = match slot.state(workers) {
                    SlotState::Vacant | SlotState::Abandoned => continue,
                    SlotState::Starting | SlotState::Started => WorkerState::Starting,
                    SlotState::Working if !has_task => WorkerState::Idle,
                    SlotState::Working if is_waiting => WorkerState::Waiting,
                    SlotState::Working => WorkerState::Running,
                };
                // Until its thread starts, a slot's activity is that of an earlier thread.
                threads.push((
                    state,
                    activity.filter(|_| state != WorkerState::Starting),
                    role.is_some(),
                ));
            }
        });
        threads
    }

    pub(super) fn dump_workers(&self) -> Vec<WorkerDump> {
        let describe = |(state, activity, is_spare): (WorkerState, Option<&Activity<P>>, bool)| {
            let ThreadIdentity { name, os_id } =
                activity.map(Activity::identity).unwrap_or_default();
            let busy = activity.filter(|_| state.has_task());
            let task = busy.and_then(|activity| activity.name.get());
            let running_for = busy.map_or(Duration::ZERO, Activity::running_for);
            WorkerDump { name, os_thread_id: os_id, is_spare, state, task, running_for }
        };
        self.threads().into_iter().map(describe).collect()
    }

    /// For at least how long the oldest of the running tasks has run.
    pub(super) fn longest_running(&self) -> Duration {
        let busy = self.threads().into_iter().filter(|(state, ..)| state.has_task());
        busy.filter_map(|(_, activity, _)| activity.map(Activity::running_for))
            .max()
            .unwrap_or_default()
    }
}

/// A name as one line of text, whatever it holds.
fn one_line(name: Option<&str>) -> String {
    let escape =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    name.unwrap_or("-").chars().map(escape).collect()
}

fn write_table(f: &mut fmt::Formatter<'_>, workers: &[WorkerDump]) -> fmt::Result {
    let row = |worker: &WorkerDump| {
        let spare = if worker.is_spare { " (spare)" } else { "" };
        let time = worker.state.has_task().then(|| format!("{:.1?}", worker.running_for));
        [
            one_line(worker.name.as_deref()),
            worker.os_thread_id.map_or("-".into(), |id| id.to_string()),
            format!("{:?}{spare}", worker.state).to_lowercase(),
            time.unwrap_or("-".into()),
            one_line(worker.task),
        ]
    };
    let heading = ["THREAD", "ID", "STATE", "FOR AT LEAST", "TASK"].map(String::from);
    let rows = Vec::from_iter([heading].into_iter().chain(workers.iter().map(row)));
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3].map(width);
    for [padded @ .., task] in rows.iter().filter(|_| !workers.is_empty()) {
        f.write_str("\n")?;
        for (text, width) in padded.iter().zip(widths) {
            write!(f, "{text}{}", " ".repeat(width + 2 - text.chars().count()))?;
        }
        f.write_str(task)?;
    }
    Ok(())
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", one_line(self.name.as_deref().or(Some("pool"))), self.stats)?;
        write_table(f, &self.workers)
    }
}

impl fmt::Display for CloseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { finished, cancelled, left_running } = self;
        write!(
            f,
            "{finished} finished, {cancelled} cancelled, {} left running",
            left_running.len()
        )?;
        write_table(f, left_running)
    }
}
