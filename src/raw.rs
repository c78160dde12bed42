//! What an adapter such as `corepool-std` builds on. Applications do not need this module.

pub use crate::lockfree::ring::{RingSlot, RingStorage};
pub use crate::platform::panic_handler::PanicHandler;
pub use crate::sync::{AwaitHistory, Backoff, SpinPolicy};
