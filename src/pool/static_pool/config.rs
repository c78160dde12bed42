//! A static pool's settings. They are constants, so they take no RAM and unused ones cost no flash.

use core::time::Duration;

use crate::pool::rejection::StaticRejection;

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
