//! What an adapter such as `corepool-std` builds on. Applications do not need this module.

pub use crate::sync::{Backoff, SpinPolicy};
