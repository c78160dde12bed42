//! Plain pools, and a way to wait for them that orders nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{Rejection, Settings};
use corepool::queue::{ArrayBlockingQueue, LinkedBlockingQueue, SynchronousQueue};
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks, PoolQueue, ThreadPool};
use corepool::wait::Wait;

use super::dawdle;
use crate::world::{Sim, block_until, chance, detach, random, settle};

pub const KEEP_ALIVE: Duration = Duration::from_millis(1);

pub struct Threads;

impl Spawner for Threads {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        detach(|| token.run());
        Ok(())
    }
}

pub fn pool_over(
    queue: PoolQueue<Sim>,
    mut settings: Settings,
    rejection: Rejection<Sim>,
) -> ThreadPool<Sim> {
    settings.keep_alive = KEEP_ALIVE;
    ThreadPool::new(settings, queue, rejection, Hooks::default(), Threads).unwrap()
}

/// A pool with room for every job. A poll of the linked queue has a fence, and one of the array has none.
pub fn thread_pool(settings: Settings) -> ThreadPool<Sim> {
    let queue = match chance(4) {
        true => PoolQueue::new(LinkedBlockingQueue::new()),
        false => PoolQueue::new(ArrayBlockingQueue::new(16).unwrap()),
    };
    pool_over(queue, settings, Rejection::Abort)
}

/// A queue for one job, or else a hand-off, in which a worker waits without a fence.
pub fn tight_queue() -> PoolQueue<Sim> {
    match chance(2) {
        true => PoolQueue::new(SynchronousQueue::<_, Sim>::new()),
        false => PoolQueue::new(ArrayBlockingQueue::new(1).unwrap()),
    }
}

/// A pool of one or two threads, which may have started and gone to sleep.
pub fn fixed_pool() -> ThreadPool<Sim> {
    let threads = random(1..=2) as usize;
    let pool = thread_pool(Settings::new(threads, threads));
    if !chance(4) {
        pool.prestart(threads);
        chance(2).then(settle);
    }
    pool
}

pub fn fork_join_pool(parallelism: usize) -> ForkJoinPool<Sim> {
    let mut settings = ForkJoinSettings::new(parallelism);
    settings.keep_alive = KEEP_ALIVE;
    ForkJoinPool::new(settings, Hooks::default(), Threads).unwrap()
}

/// Returns at about the moment at which the idle workers time out.
pub fn outwait_workers() {
    Wait::<Sim>::timeout(KEEP_ALIVE).sleep();
    dawdle();
}

/// Counts tasks, which the memory model does not see.
#[derive(Clone, Default)]
pub struct Arrivals(Arc<AtomicUsize>);

impl Arrivals {
    pub fn arrive(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn wait_for(&self, count: usize) {
        block_until(|| self.count() >= count);
    }

    /// A task that holds its thread until `count` tasks have arrived.
    pub fn meeting(&self, count: usize) -> impl FnOnce() + Send + use<> {
        let arrivals = self.clone();
        move || {
            arrivals.arrive();
            arrivals.wait_for(count);
        }
    }
}
