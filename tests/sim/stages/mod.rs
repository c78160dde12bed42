//! Stages and keyed tasks on every kind of pool, joined from outside and by the pool's own workers.
//!
//! A lost notification shows as a deadlock, and a lost reference as a leak.

mod graphs;
mod keys;

use std::hash::{BuildHasherDefault, DefaultHasher};

use corepool::pool::{KeyHashing, PoolHandle, Rejection, Settings};
use corepool::queue::{LinkedBlockingQueue, LockFreeBlockingQueue, SynchronousQueue};
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks, PoolQueue, Scheduler, ThreadPool};

use crate::world::{Sim, Threads, random, step};

impl KeyHashing for Sim {
    type KeyHasher = BuildHasherDefault<DefaultHasher>;
}

fn scheduler(threads: usize) -> Scheduler<Sim> {
    let settings = Settings::new(threads, threads.max(1));
    Scheduler::new(settings, None, Hooks::default(), Threads::default()).unwrap()
}

/// A pool of a random kind. Its policy, if it has one, is to wait for room.
struct Pool {
    handle: PoolHandle<Sim>,
    threads: usize,
    /// It owns the pool, and calls `shutdown_now` if its argument is true, or else `shutdown`.
    shut_down: Box<dyn Fn(bool)>,
}

impl Pool {
    fn new() -> Self {
        let threads = random(1..4) as usize;
        macro_rules! of {
            ($pool:expr) => {{
                let pool = $pool;
                let handle = pool.handle();
                let shut_down =
                    move |now| if now { drop(pool.shutdown_now()) } else { pool.shutdown() };
                Self { handle, threads, shut_down: Box::new(shut_down) }
            }};
        }
        let over = |queue| {
            let (settings, hooks) = (Settings::new(threads, threads), Hooks::default());
            ThreadPool::new(settings, queue, Rejection::Block, hooks, Threads::default()).unwrap()
        };
        match random(0..5) {
            0 => of!(over(PoolQueue::new(LinkedBlockingQueue::new()))),
            1 => of!(over(PoolQueue::new(LockFreeBlockingQueue::new(1).unwrap()))),
            2 => of!(over(PoolQueue::new(SynchronousQueue::<_, Sim, 0>::new()))),
            3 => of!(scheduler(threads)),
            _ => {
                let settings = ForkJoinSettings::new(threads);
                of!(ForkJoinPool::new(settings, Hooks::default(), Threads::default()).unwrap())
            }
        }
    }
}

/// Lets the other threads get some way ahead.
fn delay() {
    (0..random(0..1 << random(0..9))).for_each(|_| step());
}
