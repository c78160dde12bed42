//! Whole pools under random calls, failures and noise, checked against the library's promises.
//!
//! `director` plays a schedule and watches it, `client` makes the calls, and `ledger` follows each
//! task. The other modules each put one kind of pool on that stage.

#[cfg(feature = "alloc")]
mod alloc_pool;
mod client;
mod director;
#[cfg(feature = "alloc")]
mod forkjoin;
mod ledger;
#[cfg(feature = "alloc")]
mod scheduler;
mod static_pool;
mod threads;
mod work_items;

use std::time::Duration;

use corepool::pool::{Rejected, Stats, SubmitError};
use corepool::task::{Job, TaskHandle};

use self::client::Client;
use self::ledger::Task;
use crate::world::{Sim, pick};

type Handle = TaskHandle<usize, Sim>;

/// A handle, or why there is none. `Err(None)` is a pool with no task slot, which ran nothing.
type Submitted = Result<Handle, Option<SubmitError<usize, Sim>>>;

/// Any pool, as the clients and the director use it.
trait Executor {
    fn execute(&self, task: Task) -> Result<(), Rejected<Sim>>;
    fn execute_job(&self, job: Job<Sim>) -> Result<(), Rejected<Sim>>;
    fn submit(&self, task: Task) -> Submitted;
    fn shutdown(&self);
    fn shutdown_now(&self) -> Vec<Job<Sim>>;
    fn is_shutdown(&self) -> bool;
    fn await_termination(&self, timeout: Duration) -> bool;
    fn stats(&self) -> Stats;

    /// Shuts the pool down as its owner would, and says whether that waited for it to terminate.
    fn close(&self) -> bool;

    /// Makes one of the calls that only this kind of pool has.
    fn improvise(&self, client: &mut Client);

    /// Runs some tasks in a scope, if this kind of pool has them.
    fn lend_to_tasks(&self, _client: &Client) {}

    /// Makes sure that a quiet pool can run some number of tasks at once, and says how many.
    fn make_room(&self) -> usize;

    /// Gives the pool a task that it must neither refuse nor discard.
    fn insist(&self, task: Task) {
        self.execute(task).unwrap();
    }

    /// How many threads may be idle now, and how many may stay so for ever.
    fn idle_limits(&self) -> (usize, usize);
}

fn some_time() -> Duration {
    pick(&[0, 1, 3, 20, 150].map(Duration::from_millis))
}
