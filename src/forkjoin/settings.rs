//! [`ForkJoinSettings`], and their limits.

use alloc::format;
use core::time::Duration;

use crate::pool::BuildError;

/// The largest parallelism, and the most spare threads.
pub const MAX_PARALLELISM: usize = if usize::BITS >= 64 { 32_767 } else { 16_383 };

/// A fork/join pool's sizes and modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForkJoinSettings {
    /// How many workers run at once.
    pub parallelism: usize,
    /// How many more threads may replace workers that are blocked.
    pub max_spare_threads: usize,
    /// How long a worker may be idle.
    pub keep_alive: Duration,
    /// Whether a worker runs the tasks that it has submitted oldest first.
    pub fifo: bool,
    /// Whether the pool may use [`Platform::barrier`](crate::platform::Platform::barrier). Without it every join fences.
    pub process_barrier: bool,
    /// If set, a spare replaces a joiner that has had nothing to run for this long. If no spare may be
    /// added, that joiner runs any job. It is for programs that count on a joiner to run other work.
    pub stall_time: Option<Duration>,
    /// Whether the pool ignores `shutdown` and `shutdown_now`, as one that a whole program shares does.
    pub is_common: bool,
    /// Whether the statistics tell how long tasks wait and run.
    pub measure_times: bool,
}

impl ForkJoinSettings {
    /// This parallelism, 256 spare threads, and a keep-alive of 60 seconds.
    pub const fn new(parallelism: usize) -> Self {
        let keep_alive = Duration::from_secs(60);
        Self {
            parallelism,
            max_spare_threads: 256,
            keep_alive,
            fifo: false,
            process_barrier: true,
            stall_time: None,
            is_common: false,
            measure_times: false,
        }
    }

    pub(super) fn check(&self) -> Result<(), BuildError> {
        let too_many = |count| format!("{count} is above the limit; use at most {MAX_PARALLELISM}");
        Err(if self.parallelism == 0 {
            BuildError::new("parallelism", "0 would run nothing; use at least 1")
        } else if self.parallelism > MAX_PARALLELISM {
            BuildError::new("parallelism", too_many(self.parallelism))
        } else if self.max_spare_threads > MAX_PARALLELISM {
            BuildError::new("max_spare_threads", too_many(self.max_spare_threads))
        } else if self.keep_alive.is_zero() {
            BuildError::new(
                "keep_alive",
                "zero would start a thread for each fork; use a longer time",
            )
        } else {
            return Ok(());
        })
    }
}
