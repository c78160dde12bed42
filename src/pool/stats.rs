//! A pool's counters.

use core::fmt;
use core::time::Duration;

use super::control::RunState;
use super::engine::{Engine, PoolStorage};
use crate::queue::WorkQueue;
use crate::sync::{Acquire, Relaxed};

/// A pool's counters. They are estimates while it is busy, and exact once it is quiet.
///
/// Every task given to a quiet pool is in one of `queued`, `completed`, `rejected` and `removed`.
/// On a 32-bit chip the counts wrap at 2³².
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stats {
    /// Workers, busy or idle.
    #[doc(alias = "getPoolSize")]
    pub threads: usize,
    /// The most workers that there have been at once.
    #[doc(alias = "getLargestPoolSize")]
    pub largest_threads: usize,
    /// Spare threads, which replace workers that wait. They are not part of `threads`.
    pub spare_threads: usize,
    /// Workers inside a task or its hooks.
    #[doc(alias = "getActiveCount")]
    pub active: usize,
    /// Tasks in the queue, and keyed tasks that wait for their turn.
    pub queued: usize,
    /// Tasks that a worker has finished with, including those that panicked or were cancelled.
    #[doc(alias = "getCompletedTaskCount")]
    pub completed: u64,
    /// Tasks that were handed back, discarded, or run by their submitter.
    pub rejected: u64,
    /// Tasks that a purge or `shutdown_now` took out of the queue, and cancelled timers and keyed tasks.
    /// A static scheduler also counts here the timers that a joining worker has run.
    pub removed: u64,
    /// Closures of joins, forks and tasks that a fork/join worker took from another's deque.
    #[doc(alias = "getStealCount")]
    pub steals: u64,
    /// Tasks that have panicked on the pool's threads, with or without a handle. It is 0 for a static pool.
    #[cfg(feature = "alloc")]
    pub panicked: u64,
    /// Threads and futures that wait for room. It is 0 for a static pool.
    #[cfg(feature = "alloc")]
    pub waiting_submitters: usize,
    /// The oldest of the running tasks has run for at least this long. It is 0 for a static pool.
    #[cfg(feature = "alloc")]
    pub longest_running: Duration,
    /// How long tasks have waited and run, if the pool was built to measure that.
    pub times: Option<TaskTimes>,
    /// Tells this pool from every other that the process has built. It is 0 for a static pool.
    #[cfg(feature = "alloc")]
    pub pool_number: usize,
}

/// How long the tasks that workers took have waited and run.
///
/// Neither time includes a task that was cancelled in the queue, that its submitter ran, or that a
/// fork/join worker ran while joining it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct TaskTimes {
    /// The time from a task's submission to its start. For a timer it counts from the deadline, and for
    /// a stage from when that became ready. A task that a waiting worker moves may be left out.
    pub queue_wait: TimeSummary,
    /// The time from a task's start to its end, without its hooks.
    pub run: TimeSummary,
}

/// A summary of many times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct TimeSummary {
    /// How many there were.
    pub count: u64,
    /// Their sum.
    pub total: Duration,
    /// The longest.
    pub longest: Duration,
}

impl TimeSummary {
    /// Their mean, or zero if there were none.
    pub fn mean(&self) -> Duration {
        let nanos = self.total.as_nanos().checked_div(self.count.into()).unwrap_or(0);
        Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }

    pub(super) fn record(&mut self, time: Duration) {
        self.count += 1;
        self.total = self.total.saturating_add(time);
        self.longest = self.longest.max(time);
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, largest_threads, active, queued, completed, rejected, .. } = self;
        write!(
            f,
            "{threads} threads (at most {largest_threads}), {active} active, {queued} queued, "
        )?;
        write!(f, "{completed} completed, {rejected} rejected")?;
        #[cfg(feature = "alloc")]
        for (count, what) in [
            (self.panicked, "panicked"),
            (self.spare_threads as u64, "spare threads"),
            (self.waiting_submitters as u64, "waiting to submit"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        Ok(())
    }
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    pub(crate) fn stats(&self) -> Stats {
        let (threads, largest_threads, spare_threads, mut completed) = self
            .with_workers(|it| (it.confirmed, it.largest, it.spares(), it.completed_without_slot));
        let mut active = 0;
        for slot in self.slots.iter() {
            // Acquire: pairs with the store in `count_completed`. The rest are only statistics.
            completed = completed.wrapping_add(slot.completed.load(Acquire));
            active += usize::from(slot.is_active.load(Relaxed));
        }
        Stats {
            threads,
            largest_threads,
            spare_threads,
            active,
            queued: self.queue().queued_jobs(),
            completed: completed as u64,
            rejected: self.cold.rejected.load(Relaxed) as u64,
            removed: self.cold.removed.load(Relaxed).wrapping_add(self.queue().withdrawn_jobs())
                as u64,
            steals: 0,
            times: None,
            #[cfg(feature = "alloc")]
            panicked: 0,
            #[cfg(feature = "alloc")]
            waiting_submitters: 0,
            #[cfg(feature = "alloc")]
            longest_running: Duration::ZERO,
            #[cfg(feature = "alloc")]
            pool_number: 0,
        }
    }

    /// Writes the state and the counts, for a pool's `Debug`.
    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe_in(&mut f.debug_struct(name))
    }

    pub(super) fn describe_in(&self, fields: &mut fmt::DebugStruct<'_, '_>) -> fmt::Result {
        let state = match self.control.load() {
            seen if seen.has_reached(RunState::Terminated) => "terminated",
            seen if seen.has_reached(RunState::Shutdown) => "shutting down",
            _ => "running",
        };
        let stats = self.stats();
        fields
            .field("state", &state)
            .field("threads", &stats.threads)
            .field("active", &stats.active)
            .field("queued", &stats.queued)
            .field("completed", &stats.completed)
            .field("rejected", &stats.rejected)
            .finish()
    }
}
