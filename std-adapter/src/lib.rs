//! Thread pools, a scheduler, fork/join and blocking queues on OS threads.

mod barrier;
mod platform;
mod queues;

pub use corepool::wait::WaitError;
pub use platform::Std;
pub use queues::*;
