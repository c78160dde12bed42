//! The preemption sweep, on which the docs' claims about an RTOS rest.
//!
//! A victim of low priority is preempted before each step of its call in turn, and then nothing of low
//! priority runs. Threads of high priority must still get every item, run every task and end every
//! timed wait, with no delay on the clock.

mod pools;
mod queues;
mod work_items;

use std::time::Duration;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}
