//! Plain pools, and a way to wait for them that orders nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{Rejection, Settings};
use corepool::queue::LinkedBlockingQueue;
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

pub fn thread_pool(mut settings: Settings) -> ThreadPool<Sim> {
    settings.keep_alive = KEEP_ALIVE;
    let queue = PoolQueue::new(LinkedBlockingQueue::new());
    ThreadPool::new(settings, queue, Rejection::Abort, Hooks::default(), Threads).unwrap()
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

    pub fn wait_for(&self, count: usize) {
        block_until(|| self.0.load(Relaxed) >= count);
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
