//! The batches of `map`, on a clock that stands still while items run.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::Parker;
use corepool::pool::Settings;
use corepool::raw::{Dispatcher, Hooks, Map, Scheduler};
use corepool::task::Job;

use crate::world::{Sim, Threads, explore};

#[test]
fn quick_items_stay_in_batches_when_every_task_is_queued_for_long() {
    explore(20, || {
        // This stands for a pool that is busy with other work.
        let pool =
            Scheduler::<Sim>::new(Settings::new(1, 1), None, Hooks::default(), Threads::default())
                .unwrap();
        let tasks = AtomicUsize::new(0);
        let executor = Dispatcher::new(None, |job: Job<Sim>| {
            tasks.fetch_add(1, Relaxed);
            pool.schedule(Duration::from_millis(3), || job.run()).map(drop).map_err(From::from)
        });
        let window = 16 * Sim::cores();
        let items = 20 * window;
        assert!(Map::new(executor, 0..items, window, |n| n).flatten().eq(0..items));
        assert!(tasks.load(Relaxed) < items / 2, "{tasks:?} tasks for {items} items");
    });
}
