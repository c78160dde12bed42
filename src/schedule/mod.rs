//! The scheduler: a pool for delayed and periodic tasks.
//!
//! It is the pool engine over a queue that gives each job only when it is due. A
//! [`StaticScheduler`] needs no allocator, and with `alloc` a `Scheduler` lives on the heap.

mod agenda;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod batches;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod clock;
mod fixed;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod heap;
mod options;
mod queue;
mod timers;
mod timetable;

pub use fixed::{StaticScheduled, StaticScheduler};
pub use options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
pub use timetable::Scheduled;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use {clock::ManualClock, heap::Scheduler};
