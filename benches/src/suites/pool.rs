//! `ThreadPoolExecutor` beside the other thread pools.

use std::time::Duration;

use crate::executors::{Load, Submit, tasks_lasting, tiny_tasks};
use crate::harness::{Measure, Row, Target};

pub fn rows(workers: usize) -> Vec<Row> {
    let trickle = Load { batch: 1, pause: Duration::from_millis(1), ..Load::FLOOD };
    vec![
        Row::new("execute, 1 producer")
            .target(Target::times_best(3.0))
            .all_pools(workers, tiny_tasks(Load::FLOOD)),
        Row::new("execute, 4 producers")
            .target(Target::times_best(2.0))
            .all_pools(workers, tiny_tasks(Load { producers: 4, ..Load::FLOOD })),
        Row::new("submit and join, one at a time")
            .target(Target::times_best(3.0))
            .all_pools(workers, Submit::<1>(Load { batch: 1, ..Load::FLOOD })),
        Row::new("submit 10,000, then join all")
            .batch(10_000)
            .target(Target::times_best(2.0))
            .all_pools(workers, Submit::<1>(Load { batch: 10_000, ..Load::FLOOD })),
        Row::new("tasks of 100 µs")
            .work_dominates()
            .target(Target::within_best(3.0))
            .all_pools(workers, tasks_lasting(Duration::from_micros(100))),
        Row::new("CPU time at one task a millisecond")
            .measure(Measure::Cpu)
            .target(Target::CpuAtMost(1.25))
            .all_pools(workers, tiny_tasks(trickle)),
    ]
}
