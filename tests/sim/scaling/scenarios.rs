//! The workloads. Each pool has one core for each worker, and its submitter has one more.
//!
//! Every workload begins with workers that have started and gone to sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use corepool::forkjoin::ForkContext;
use corepool::pool::{Rejection, Settings};
use corepool::queue::{
    ArrayBlockingQueue, LinkedBlockingQueue, LockFreeBlockingQueue, PriorityWorkQueue,
    SynchronousQueue,
};
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks, PoolQueue, ThreadPool};

use crate::machine::{Counts, measure, simulate, spend, synchronize};
use crate::platform::Cores;

pub const FLOOD_TASKS: u64 = 24_000;
pub const INVOKES: u64 = 24;
const CAPACITY: usize = 1024;
/// Long enough for every worker to go to sleep.
const REST: u64 = 1_000_000;

/// A thread pool with this queue, or the fork/join pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Linked,
    LinkedBounded,
    Array,
    LockFree,
    Synchronous,
    Priority,
    ForkJoin,
}

impl Pool {
    pub const ALL: [Self; 7] = [
        Self::Linked,
        Self::LinkedBounded,
        Self::Array,
        Self::LockFree,
        Self::Synchronous,
        Self::Priority,
        Self::ForkJoin,
    ];

    fn queue(self) -> Option<PoolQueue<Cores>> {
        Some(match self {
            Self::Linked => PoolQueue::new(LinkedBlockingQueue::new()),
            Self::LinkedBounded => PoolQueue::resizable(CAPACITY).unwrap(),
            Self::Array => PoolQueue::new(ArrayBlockingQueue::new(CAPACITY).unwrap()),
            Self::LockFree => PoolQueue::new(LockFreeBlockingQueue::new(CAPACITY).unwrap()),
            Self::Synchronous => PoolQueue::new(SynchronousQueue::<_, Cores>::new()),
            Self::Priority => PoolQueue::new(PriorityWorkQueue::new()),
            Self::ForkJoin => return None,
        })
    }
}

fn rest() {
    spend(REST);
    synchronize();
}

/// A time within a quarter of `mean`, so that the cores do not keep in step.
fn about(mean: u64, random: &mut fastrand::Rng) -> u64 {
    random.u64(mean - mean / 4..=mean + mean / 4)
}

/// Submits `tasks` tasks of about `nanos` each as fast as the pool takes them, until all have run.
fn submit_all(execute: impl Fn(Task), tasks: u64, nanos: u64) -> Counts {
    let (left, mut random) = (Arc::new(AtomicU64::new(tasks)), fastrand::Rng::with_seed(1));
    rest();
    let counts = measure(|| {
        for _ in 0..tasks {
            execute(Task { nanos: about(nanos, &mut random), left: Arc::clone(&left) });
        }
        while left.load(Relaxed) > 0 {
            spend(1_000);
            synchronize();
        }
    });
    rest();
    counts
}

/// The machine does not see `left`, so a task touches no shared memory.
struct Task {
    nanos: u64,
    left: Arc<AtomicU64>,
}

impl Task {
    fn run(self) {
        spend(self.nanos);
        synchronize();
        self.left.fetch_sub(1, Relaxed);
    }
}

/// [`submit_all`] on a new pool. The submitter waits while the queue is full.
pub fn submit(pool: Pool, cores: usize, tasks: u64, nanos: u64) -> Counts {
    simulate(move || {
        let Some(queue) = pool.queue() else {
            let pool = fork_join_pool(cores);
            return submit_all(|task| pool.execute(|| task.run()).unwrap(), tasks, nanos);
        };
        let (settings, hooks) = (Settings::new(cores, cores), Hooks::default());
        let pool = ThreadPool::new(settings, queue, Rejection::Block, hooks, Cores).unwrap();
        assert_eq!(pool.prestart(cores), cores);
        submit_all(|task| pool.execute(|| task.run()).unwrap(), tasks, nanos)
    })
}

fn fork_join_pool(cores: usize) -> ForkJoinPool<Cores> {
    let pool = ForkJoinPool::new(ForkJoinSettings::new(cores), Hooks::default(), Cores).unwrap();
    assert_eq!(pool.prestart(), cores);
    pool
}

/// Joins `leaves` in a balanced tree, and returns how many have run.
fn tree(cx: &ForkContext<Cores>, leaves: &[u64]) -> usize {
    if let [nanos] = leaves {
        spend(*nanos);
        return 1;
    }
    let (left, right) = leaves.split_at(leaves.len() / 2);
    let (left, right) = cx.join(|cx| tree(cx, left), |cx| tree(cx, right));
    left + right
}

/// What comes before the tree of an `invoke`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The workers have gone to sleep.
    Asleep,
    /// The workers have just finished the last call.
    Awake,
    /// As `Awake`, but the task first makes so many empty joins that it has stopped fencing.
    AfterJoins,
}

/// The counts and the steals of [`INVOKES`] calls of `invoke`, each of `leaves` leaves of about `nanos`.
pub fn invokes(cores: usize, leaves: usize, nanos: u64, start: Start) -> (Counts, u64) {
    let empty_joins = if start == Start::AfterJoins { 100 } else { 0 };
    simulate(move || {
        let (pool, mut random) = (fork_join_pool(cores), fastrand::Rng::with_seed(1));
        let mut invoke = || {
            let times = Vec::from_iter((0..leaves).map(|_| about(nanos, &mut random)));
            let work = |cx: &ForkContext<Cores>| {
                (0..empty_joins).for_each(|_| _ = cx.join(|_| (), |_| ()));
                tree(cx, &times)
            };
            assert_eq!(pool.invoke(work), leaves);
            if start == Start::Asleep {
                rest();
            }
        };
        invoke();
        let before = pool.stats().steals;
        let counts = measure(|| (0..INVOKES).for_each(|_| invoke()));
        let rests = if start == Start::Asleep { INVOKES * REST } else { 0 };
        (Counts { nanos: counts.nanos - rests, ..counts }, pool.stats().steals - before)
    })
}
