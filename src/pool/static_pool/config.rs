//! A static pool's settings. They are constants, so they take no RAM and unused ones cost no flash.

use core::marker::PhantomData;
use core::time::Duration;

use crate::platform::{Clock, Platform, SpawnError, Token, WorkerSource};
use crate::pool::PoolStorage;
use crate::queue::StaticArrayQueue;
use crate::sync::{AtomicBool, Relaxed};
use crate::task::Job;

/// The settings of a [`StaticPool`](super::StaticPool) other than its capacities.
///
/// ```
/// use core::time::Duration;
/// use corepool::pool::StaticConfig;
///
/// struct Elastic;
///
/// impl StaticConfig for Elastic {
///     const CORE_THREADS: Option<usize> = Some(1);
///     const KEEP_ALIVE: Duration = Duration::from_millis(20);
/// }
/// ```
pub trait StaticConfig: 'static {
    /// How many workers start before any task is queued. `None` means all of them.
    const CORE_THREADS: Option<usize> = None;
    /// How long a worker beyond the core may be idle. Without a clock, none times out.
    const KEEP_ALIVE: Duration = Duration::from_secs(60);
    /// Whether core workers time out too.
    const CORE_TIMEOUT: bool = false;
    /// What happens to a task when the pool is saturated.
    const REJECTION: StaticRejection = StaticRejection::Abort;
}

/// The default of each [`StaticConfig`] setting.
#[derive(Clone, Copy, Debug)]
pub enum Defaults {}

impl StaticConfig for Defaults {}

/// What a saturated static pool does with a task. For any other policy, handle `Abort`'s error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticRejection {
    /// Hands the task back.
    Abort,
    /// Runs the task on the submitter.
    CallerRuns,
    /// Drops the task.
    Discard,
    /// Drops the oldest queued task to make room.
    DiscardOldest,
}

/// The host of a static pool.
pub(super) struct StaticStorage<
    P: Platform,
    S,
    C,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
> {
    queue: StaticArrayQueue<Job<P, BYTES>, P, QUEUE, WORKERS, 0>,
    spawner: S,
    pub(super) keeps_last_worker: AtomicBool,
    config: PhantomData<fn() -> C>,
}

impl<
    P: Platform,
    S: WorkerSource,
    C: StaticConfig,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
> StaticStorage<P, S, C, WORKERS, QUEUE, BYTES>
{
    const CORE: usize = match C::CORE_THREADS {
        Some(core) => core,
        None => WORKERS,
    };

    const CHECKED: () = {
        assert!(
            WORKERS > 0 || !S::SPAWNS,
            "`WORKERS` is 0: a pool with a spawner needs at least 1"
        );
        assert!(
            Self::CORE <= WORKERS,
            "`CORE_THREADS` is above `WORKERS`: lower the one or raise the other"
        );
        assert!(
            !C::CORE_TIMEOUT || P::Clock::EXISTS,
            "`CORE_TIMEOUT` needs a platform with a `Clock`"
        );
        assert!(
            !C::CORE_TIMEOUT || !C::KEEP_ALIVE.is_zero(),
            "`CORE_TIMEOUT` needs a `KEEP_ALIVE` above zero"
        );
    };

    const_fn! {
        pub(super) const fn new(spawner: S) -> Self {
            let () = Self::CHECKED;
            Self {
                queue: StaticArrayQueue::new(),
                spawner,
                keeps_last_worker: AtomicBool::new(false),
                config: PhantomData,
            }
        }
    }
}

// SAFETY: every `StaticPool` method that can make a token takes `&'static self`.
unsafe impl<
    P: Platform,
    S: WorkerSource,
    C: StaticConfig,
    const WORKERS: usize,
    const QUEUE: usize,
    const BYTES: usize,
> PoolStorage for StaticStorage<P, S, C, WORKERS, QUEUE, BYTES>
{
    type Platform = P;
    type Job = Job<P, BYTES>;
    type Queue = StaticArrayQueue<Job<P, BYTES>, P, QUEUE, WORKERS, 0>;

    const SPAWNS: bool = S::SPAWNS;
    const FIXED_SIZE: bool = true;

    fn queue(&self) -> &Self::Queue {
        &self.queue
    }

    fn core_threads(&self) -> usize {
        Self::CORE
    }

    fn max_threads(&self) -> usize {
        WORKERS
    }

    fn core_times_out(&self) -> bool {
        C::CORE_TIMEOUT
    }

    fn keep_alive(&self) -> Duration {
        C::KEEP_ALIVE
    }

    fn keeps_last_worker(&self) -> bool {
        // Relaxed: the decision that matters is made under the roster's lock.
        self.keeps_last_worker.load(Relaxed)
    }

    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        self.spawner.start(slot, token)
    }
}
