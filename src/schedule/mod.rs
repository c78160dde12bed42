//! The scheduler: a pool for delayed and periodic tasks.
//!
//! It is the pool engine over a queue that gives each job only when it is due. A
//! [`StaticScheduler`] needs no allocator. With `alloc`, there is also `raw::Scheduler`.

mod driver;
mod options;
mod queue;
mod static_scheduler;
mod tasks;
mod timers;

pub use driver::Scheduled;
pub use options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
pub use static_scheduler::{StaticScheduled, StaticScheduler};

cfg_arc! {
    pub(crate) mod alloc_scheduler;
    mod batches;
    mod clock;

    pub use clock::ManualClock;
}
