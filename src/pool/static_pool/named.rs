//! [`static_pool!`](crate::static_pool) and [`static_scheduler!`](crate::static_scheduler), which
//! turn named settings into the parameters of a type.
//!
//! The macros put the settings in a constant [`PoolSettings`] or [`SchedulerSettings`], so the
//! compiler itself reports a name that is unknown or repeated, and a value of the wrong type.

use core::time::Duration;

use super::config::{Defaults, StaticConfig};
use super::order::{Fifo, Priorities, TaskOrder};
use crate::platform::Instant;
use crate::pool::rejection::StaticRejection;

/// The type of a [`StaticPool`](crate::pool::StaticPool), from named settings in any order.
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `platform` | | The platform's type, usually a [`Bare`](crate::platform::Bare) |
/// | `spawner` | `NoSpawner` | The type of the [`Spawner`](crate::platform::Spawner) |
/// | `workers` | 1 | The most workers. 0 suits a superloop. |
/// | `queue` | 16 | How many tasks can wait |
/// | `bytes` | 16 | The largest closure or result: the pool's `BYTES` |
/// | `handles` | 0 | How many tasks from `submit` can be alive at once |
/// | `priorities` | `false` | Whether tasks have [`Priorities`] |
/// | `core_threads`, `keep_alive`, `core_timeout`, `rejection` | | As in [`StaticConfig`]. `core_threads` is a plain number. |
///
/// ```
/// use corepool::platform::{Bare, NoSpawner, SpinParker};
/// use corepool::pool::StaticRejection;
///
/// type Pool = corepool::static_pool! {
///     platform: Bare<SpinParker>,
///     workers: 0,
///     queue: 8,
///     rejection: StaticRejection::CallerRuns,
/// };
///
/// static POOL: Pool = Pool::new(NoSpawner);
///
/// POOL.execute(|| println!("hello"))?;
/// assert!(POOL.run_one());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A misspelt setting does not compile:
///
/// ```compile_fail,E0560
/// type Pool = corepool::static_pool! { platform: corepool_std::Std, wokers: 2 };
/// static POOL: Pool = Pool::new(corepool::platform::NoSpawner);
/// ```
#[macro_export]
macro_rules! static_pool {
    ($($settings:tt)*) => {
        $crate::__named_settings!(pool [] [$crate::platform::NoSpawner] [] $($settings)*)
    };
}

/// The type of a [`StaticScheduler`](crate::schedule::StaticScheduler), from named settings in any
/// order.
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `platform`, `spawner`, `workers`, `bytes` | | As in [`static_pool!`](crate::static_pool) |
/// | `timers` | 8 | How many closures, delayed or not, can be alive at once. Work items do not count. |
///
/// ```
/// use corepool::platform::NoSpawner;
/// # use corepool_std::Std as Board;
///
/// type Queue = corepool::static_scheduler! { platform: Board, workers: 0, timers: 4 };
///
/// static QUEUE: Queue = Queue::new(NoSpawner);
///
/// assert_eq!(QUEUE.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! static_scheduler {
    ($($settings:tt)*) => {
        $crate::__named_settings!(scheduler [] [$crate::platform::NoSpawner] [] $($settings)*)
    };
}

/// Sorts the settings into `[platform] [spawner] [values]`, one at a time, and then writes the type.
#[doc(hidden)]
#[macro_export]
macro_rules! __named_settings {
    ($kind:ident [] $spawner:tt $values:tt platform: $platform:ty $(, $($rest:tt)*)?) => {
        $crate::__named_settings!($kind [$platform] $spawner $values $($($rest)*)?)
    };
    ($kind:ident $platform:tt $default:tt $values:tt spawner: $spawner:ty $(, $($rest:tt)*)?) => {
        $crate::__named_settings!($kind $platform [$spawner] $values $($($rest)*)?)
    };
    (
        $kind:ident $platform:tt $spawner:tt [$($values:tt)*]
        $name:ident: $value:expr $(, $($rest:tt)*)?
    ) => {
        $crate::__named_settings!($kind $platform $spawner [$($values)* $name: $value,] $($($rest)*)?)
    };
    ($kind:ident [] $spawner:tt $values:tt) => {
        ::core::compile_error!("name the platform, as in `platform: Bare<WfeParker>`")
    };
    (pool [$platform:ty] [$spawner:ty] $values:tt) => {
        $crate::pool::StaticPool<
            $platform,
            $spawner,
            { $crate::__named_settings!(PoolSettings $values).workers },
            { $crate::__named_settings!(PoolSettings $values).queue },
            { $crate::__named_settings!(PoolSettings $values).bytes },
            { $crate::__named_settings!(PoolSettings $values).handles },
            $crate::pool::named::Config<
                { $crate::__named_settings!(PoolSettings $values).core_threads },
                { $crate::__named_settings!(PoolSettings $values).keep_alive_nanos() },
                { $crate::__named_settings!(PoolSettings $values).core_timeout },
                { $crate::__named_settings!(PoolSettings $values).rejection as usize },
            >,
            $crate::pool::named::Order<{ $crate::__named_settings!(PoolSettings $values).priorities }>,
        >
    };
    (scheduler [$platform:ty] [$spawner:ty] $values:tt) => {
        $crate::schedule::StaticScheduler<
            $platform,
            $spawner,
            { $crate::__named_settings!(SchedulerSettings $values).workers },
            { $crate::__named_settings!(SchedulerSettings $values).timers },
            { $crate::__named_settings!(SchedulerSettings $values).bytes },
        >
    };
    ($settings:ident [$($values:tt)*]) => {
        $crate::pool::named::$settings { $($values)* ..$crate::pool::named::$settings::DEFAULT }
    };
}

/// The value of `core_threads` that stands for all workers.
const ALL_WORKERS: usize = usize::MAX;

#[derive(Debug)]
pub struct PoolSettings {
    pub workers: usize,
    pub queue: usize,
    pub bytes: usize,
    pub handles: usize,
    pub priorities: bool,
    pub core_threads: usize,
    pub keep_alive: Duration,
    pub core_timeout: bool,
    pub rejection: StaticRejection,
    /// No user names this field, so Clippy never calls the defaults needless.
    pub _unnamed: (),
}

impl PoolSettings {
    pub const DEFAULT: Self = Self {
        workers: 1,
        queue: 16,
        bytes: 16,
        handles: 0,
        priorities: false,
        core_threads: ALL_WORKERS,
        keep_alive: Defaults::KEEP_ALIVE,
        core_timeout: Defaults::CORE_TIMEOUT,
        rejection: Defaults::REJECTION,
        _unnamed: (),
    };

    pub const fn keep_alive_nanos(&self) -> u64 {
        Instant::ZERO.saturating_add(self.keep_alive).as_nanos()
    }
}

#[derive(Debug)]
pub struct SchedulerSettings {
    pub workers: usize,
    pub timers: usize,
    pub bytes: usize,
    /// As in [`PoolSettings`].
    pub _unnamed: (),
}

impl SchedulerSettings {
    pub const DEFAULT: Self = Self { workers: 1, timers: 8, bytes: 16, _unnamed: () };
}

/// A [`StaticConfig`] whose settings are its parameters.
#[derive(Debug)]
pub enum Config<const CORE: usize, const NANOS: u64, const TIMEOUT: bool, const POLICY: usize> {}

impl<const CORE: usize, const NANOS: u64, const TIMEOUT: bool, const POLICY: usize> StaticConfig
    for Config<CORE, NANOS, TIMEOUT, POLICY>
{
    const CORE_THREADS: Option<usize> = if CORE == ALL_WORKERS { None } else { Some(CORE) };
    const KEEP_ALIVE: Duration = Duration::from_nanos(NANOS);
    const CORE_TIMEOUT: bool = TIMEOUT;
    const REJECTION: StaticRejection = {
        use StaticRejection::{Abort, CallerRuns, Discard, DiscardOldest};
        let policy = [Abort, CallerRuns, Discard, DiscardOldest][POLICY];
        assert!(policy as usize == POLICY, "the policies are listed in the order of their enum");
        policy
    };
}

/// The [`TaskOrder`] that the setting `priorities` selects.
pub type Order<const PRIORITIES: bool> = <() as SelectOrder<PRIORITIES>>::Order;

pub trait SelectOrder<const PRIORITIES: bool> {
    type Order: TaskOrder;
}

impl SelectOrder<false> for () {
    type Order = Fifo;
}

impl SelectOrder<true> for () {
    type Order = Priorities;
}
