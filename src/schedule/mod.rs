//! The scheduler: a pool for delayed and periodic tasks.
//!
//! It is the pool engine over a queue that gives each job only when it is due. A
//! [`StaticScheduler`] needs no allocator, and with `alloc` a `Scheduler` lives on the heap.

#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod alloc_scheduler;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod batches;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod clock;
mod driver;
mod options;
mod queue;
mod static_scheduler;
mod tasks;
mod timers;

pub use driver::Scheduled;
pub use options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
pub use static_scheduler::{StaticScheduled, StaticScheduler};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use {alloc_scheduler::Scheduler, clock::ManualClock};
