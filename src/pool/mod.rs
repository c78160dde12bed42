//! The thread pool: admission, workers and shutdown.
//!
//! One engine does the work for every pool. A [`StaticPool`] gives it fixed storage, and with
//! `alloc` a `Pool` gives it the heap.

mod admission;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod alloc_pool;
mod control;
mod engine;
mod lifecycle;
mod rejected;
mod slot;
mod start;
mod static_pool;
mod stats;
mod worker;

pub(crate) use admission::Refusal;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use alloc_pool::*;
pub(crate) use engine::{Engine, PoolStorage};
pub use rejected::{Reason, Rejected, SubmitError};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) use start::{Growth, NotStarted};
pub use static_pool::*;
pub use stats::{Stats, TaskTimes, TimeSummary};
