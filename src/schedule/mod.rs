//! The scheduler: a pool for delayed and periodic tasks.
//!
//! It is the pool engine over a queue that gives each job only when it is due. A
//! [`StaticScheduler`] needs no allocator, and also runs [`WorkItem`]s. With `alloc`, there is also `raw::Scheduler`.

mod driver;
mod options;
mod queue;
mod static_scheduler;
mod static_timers;
mod tasks;
mod timers;
mod work_item;
mod work_list;
mod work_set;

pub use driver::Scheduled;
pub use options::{AfterPanic, MissedRuns, Repeat, ScheduleOptions};
pub use static_scheduler::{StaticScheduled, StaticScheduler};
pub use work_item::WorkItem;

cfg_arc! {
    pub(crate) mod alloc_scheduler;
    mod batches;
    mod clock;
    mod handle;

    pub use clock::ManualClock;
    pub use handle::{AsScheduler, SchedulingHandle};
}
