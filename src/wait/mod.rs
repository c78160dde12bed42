//! How queues, task handles and pools wait.
//!
//! - A [`Wait`] holds the limits of one blocking call: its deadline, and whether it can be cancelled.
//! - A [`WaitSet`] holds the waiters for one condition, and wakes them. `set` has its protocol for
//!   threads that share the processor fairly, and `broadcast` the one for strict priorities.

mod broadcast;
mod claims;
mod limit;
mod list;
mod listener;
#[cfg(corepool_sim)]
mod model;
#[cfg(feature = "alloc")]
mod queue;
mod set;
#[cfg(feature = "alloc")]
mod sleepers;
mod slot;
mod spin;

pub(crate) use claims::Claims;
pub use limit::{Wait, WaitError};
pub(crate) use listener::Listener;
#[cfg(feature = "alloc")]
pub(crate) use queue::{QueueListener, WaitQueue};
pub use set::WaitSet;
pub(crate) use spin::Spin;

pub(crate) use crate::sync::SpinPolicy;

cfg_arc! {
    mod not_full;
    pub(crate) use not_full::NotFull;
}
