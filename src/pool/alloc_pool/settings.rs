//! A pool's sizes and timeouts, and the check that refuses bad ones.

use alloc::format;
use alloc::string::String;
use core::time::Duration;
use core::{error, fmt};

/// The most workers that a pool may be asked for.
pub const MAX_THREADS: usize = if usize::BITS >= 64 { (1 << 29) - 1 } else { (1 << 15) - 1 };

/// A pool's sizes and timeouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How many workers start before any task is queued.
    pub core_threads: usize,
    /// The most workers.
    pub max_threads: usize,
    /// The most spare threads, which run tasks in the place of workers that wait for those tasks.
    pub max_spare_threads: usize,
    /// How long a spare or a worker beyond the core may be idle.
    pub keep_alive: Duration,
    /// Whether core workers time out too.
    pub core_timeout: bool,
    /// Whether a task that finds no idle worker starts one before it queues.
    pub grow_first: bool,
    /// Whether the sizes may change later.
    pub is_resizable: bool,
    /// Whether the statistics tell how long tasks wait and run.
    pub measure_times: bool,
}

impl Settings {
    /// These sizes, 256 spare threads, and a keep-alive of 60 seconds.
    pub const fn new(core_threads: usize, max_threads: usize) -> Self {
        Self {
            core_threads,
            max_threads,
            max_spare_threads: 256,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            grow_first: false,
            is_resizable: true,
            measure_times: false,
        }
    }

    pub(crate) fn check(&self, is_queue_bounded: bool) -> Result<(), BuildError> {
        let Self { core_threads: core, max_threads: max, .. } = *self;
        let (setting, problem) = if core > MAX_THREADS {
            ("core_threads", format!("{core} is above the limit; use at most {MAX_THREADS}"))
        } else if max > MAX_THREADS {
            ("max_threads", format!("{max} is above the limit; use at most {MAX_THREADS}"))
        } else if self.max_spare_threads > MAX_THREADS {
            let spares = self.max_spare_threads;
            ("max_spare_threads", format!("{spares} is above the limit; use at most {MAX_THREADS}"))
        } else if max == 0 {
            ("max_threads", String::from("0 would run nothing; use at least 1"))
        } else if max < core {
            (
                "max_threads",
                format!("{max} is below core_threads ({core}); raise the one or lower the other"),
            )
        } else if max > core.max(1) && !is_queue_bounded && !self.grow_first {
            let remedy = "bound the queue, turn on grow_first, or make the two equal";
            (
                "max_threads",
                format!(
                    "{max} is out of reach, as an unbounded queue keeps the pool at core_threads ({core}); {remedy}"
                ),
            )
        } else if self.core_timeout && self.keep_alive.is_zero() {
            (
                "keep_alive",
                String::from(
                    "zero with core_timeout would start a thread for each task; use a longer time",
                ),
            )
        } else {
            return Ok(());
        };
        Err(BuildError::new(setting, problem))
    }
}

/// A setting was refused. The message names it, and the remedy.
///
/// ```
/// let error = corepool_std::ThreadPoolExecutor::builder().max_threads(0).build().unwrap_err();
/// assert_eq!(error.to_string(), "max_threads: 0 would run nothing; use at least 1");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "IllegalArgumentException")]
pub struct BuildError {
    setting: &'static str,
    problem: String,
}

impl BuildError {
    /// Refuses `setting`. The problem ends with what to do about it.
    pub fn new(setting: &'static str, problem: impl fmt::Display) -> Self {
        Self { setting, problem: format!("{problem}") }
    }

    /// The name of the setting.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.setting, self.problem)
    }
}

impl error::Error for BuildError {}
