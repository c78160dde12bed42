//! Thread pools, a scheduler, fork/join and blocking queues on OS threads.

mod barrier;
mod ordered;
mod platform;
mod queues;

pub use corepool::wait::WaitError;
pub use ordered::*;
pub use platform::Std;
pub use queues::*;
