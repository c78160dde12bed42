//! `ThreadPoolExecutor`, as its users see it.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod backpressure;
mod building;
mod cancelling;
mod handles;
mod nested;
mod races;
mod rejection;
mod shutdown;
mod spawning;
mod tuning;
mod user_code;

use corepool_std::{Queue, Rejection, ThreadPoolBuilder, ThreadPoolExecutor};
use support::Gate;

/// Each bounded first-in, first-out queue.
fn bounded_queues(capacity: usize) -> [Queue; 3] {
    [Queue::Array(capacity), Queue::LinkedBounded(capacity), Queue::LockFree(capacity)]
}

fn built_in_policies() -> [Rejection; 5] {
    use corepool::pool::Rejection::*;
    [Abort, CallerRuns, Discard, DiscardOldest, Block]
}

fn sized(core: usize, max: usize, queue: Queue) -> ThreadPoolBuilder {
    ThreadPoolExecutor::builder().core_threads(core).max_threads(max).queue(queue)
}

/// Builds a pool, and holds its first worker at the gate.
fn occupied(builder: ThreadPoolBuilder) -> (ThreadPoolExecutor, Gate) {
    let (pool, gate) = (builder.build().unwrap(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (pool, gate)
}
