//! Thread pools, a scheduler, fork/join and blocking queues on OS threads.

mod barrier;
mod every_pool;
pub mod executors;
mod forkjoin;
mod ordered;
mod platform;
mod pool;
mod queues;
mod scheduled;
mod task;
mod threads;

pub use corepool::platform::Panic;
pub use corepool::pool::{BuildError, MAX_THREADS, Reason, Settings, Stats};
pub use corepool::task::TaskError;
pub use corepool::wait::WaitError;
pub use forkjoin::*;
pub use ordered::*;
pub use platform::Std;
pub use pool::*;
pub use queues::*;
pub use scheduled::*;
pub use task::*;
pub use threads::Worker;
