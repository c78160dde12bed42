//! The firmware's pool, on a host's threads.

use std::thread;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::StaticPool;
use corepool_std::Std;

use crate::executors::{Executor, Load, Task, Workload, tiny_tasks};
use crate::harness::Row;

/// Fixed when the pool is compiled, so `--workers` does not apply.
const WORKERS: usize = 2;

/// It outlives its rounds, with its workers asleep.
static POOL: StaticPool<Std, OsThreads, WORKERS, 1024> = StaticPool::new(OsThreads);

struct OsThreads;

impl Spawner for OsThreads {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        thread::Builder::new().spawn(|| token.run()).map(drop).map_err(|_| SpawnError)
    }
}

struct Static;

impl Executor for Static {
    fn execute(&self, task: impl Task<()>) {
        POOL.execute(task).expect("the queue holds a batch");
    }
}

pub fn row() -> Row {
    let workload = tiny_tasks(Load { batch: 1_000, ..Load::FLOOD });
    Row::new("static pool, batches of 1,000")
        .ours("", move |round| workload.play(round, &Static))
        .leading_pools(WORKERS, workload)
}
