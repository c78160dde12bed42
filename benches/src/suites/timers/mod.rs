//! `ScheduledThreadPoolExecutor` beside the other schedulers. An item is one timer.

mod delay_queue;
mod locked_heap;
mod schedulers;
mod workloads;

use crate::harness::{Measure, Row, Target};
use crate::tasks::sum_up_to;
use locked_heap::LockedHeap;
use schedulers::Tokio;
use workloads::Workload;

const MANY: u64 = 200_000;
const VERY_MANY: u64 = 2_000_000;
const FIRST_ROW: &str = "schedule 200,000, then cancel";

fn on_schedulers(name: &str, workers: usize, workload: Workload) -> Row {
    let in_java = |pool| format!("timers {pool} {workers} {}", workload.in_java());
    Row::new(name)
        .ours("", workload.on(workers, schedulers::corepool))
        .peer("scheduled-thread-pool", workload.on(workers, schedulers::scheduled_thread_pool))
        .peer("tokio", workload.on(workers, Tokio::new))
        .peer("parking_lot BinaryHeap", workload.on(workers, LockedHeap::new))
        .jdk("ScheduledThreadPoolExecutor", in_java("scheduled"))
        .jdk("ForkJoinPool", in_java("stealing"))
}

/// A row whose readings are how late a timer of 1 ms starts.
pub(super) fn lateness(name: &str, workers: usize) -> Row {
    on_schedulers(name, workers, Workload::Lateness).each_job(1, || 1)
}

pub fn rows(workers: usize) -> Vec<Row> {
    let row = |name, workload| on_schedulers(name, workers, workload);
    let lateness = |name, percentile| {
        lateness(name, workers)
            .measure(Measure::Latency { percentile })
            .target(Target::times_best(1.0))
            .target(Target::CpuAtMost(1.25))
    };
    vec![
        row(FIRST_ROW, Workload::Cancel(MANY))
            .each_job(MANY, || MANY)
            .target(Target::times(2.0, "JDK"))
            .target(Target::times_best(1.0)),
        row("fire 200,000 that fall due together", Workload::Fire(MANY))
            .each_job(MANY, || sum_up_to(MANY))
            .target(Target::times_best(2.0)),
        lateness("lateness of 1 ms, median", 50),
        lateness("lateness of 1 ms, p99", 99),
        row("schedule 2,000,000, then cancel", Workload::Cancel(VERY_MANY))
            .each_job(VERY_MANY, || VERY_MANY)
            .rounds_at_most(3)
            .target(Target::Scales { ratio: 2.0, row: FIRST_ROW.to_owned() }),
        row("memory of 2,000,000 pending", Workload::Memory(VERY_MANY))
            .each_job(VERY_MANY, || VERY_MANY)
            .rounds_at_most(1)
            .measure(Measure::Bytes)
            .target(Target::BytesAtMost(128.0)),
        delay_queue::row(),
    ]
}
