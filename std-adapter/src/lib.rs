//! Thread pools, a scheduler, fork/join and blocking queues on OS threads.

mod barrier;
#[cfg(feature = "serde")]
mod config;
mod every_pool;
pub mod executors;
mod forkjoin;
#[cfg(feature = "metrics")]
mod metrics;
mod ordered;
mod platform;
mod pool;
mod queues;
mod scheduled;
mod service;
mod task;
mod threads;

pub use corepool::platform::Panic;
pub use corepool::pool::{
    BuildError, MAX_THREADS, Reason, Settings, Stats, TaskTimes, TimeSummary,
};
pub use corepool::task::TaskError;
pub use corepool::wait::WaitError;
pub use forkjoin::*;
#[cfg(feature = "metrics")]
pub use metrics::publish_metrics;
pub use ordered::*;
pub use platform::Std;
pub use pool::*;
pub use queues::*;
pub use scheduled::*;
pub use service::*;
pub use task::*;
pub use threads::Worker;
