//! The thread pool: admission, workers and shutdown.
//!
//! One engine does the work for every pool. A [`StaticPool`] gives it fixed storage, and with
//! `alloc` a `Pool` gives it the heap.

mod admission;
mod control;
mod engine;
mod fixed;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod heap;
mod lifecycle;
mod rejected;
mod seat;
mod start;
mod stats;
mod worker;

pub(crate) use admission::Refusal;
pub(crate) use engine::{Engine, Host};
pub use fixed::*;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use heap::*;
pub use rejected::{Reason, Rejected, SubmitError};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) use start::{Growth, NotStarted};
pub use stats::{Stats, TaskTimes, TimeSummary};
