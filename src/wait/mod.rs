//! The one way in which queues, handles and pools wait.
//!
//! A [`Wait`] says how long a thread may wait and what else ends it. A [`WaitSet`] holds the
//! waiters for one condition, and wakes them without a lock.

mod limit;
mod listener;
mod set;
mod spin;

pub use limit::{Wait, WaitError};
pub(crate) use listener::Listener;
pub use set::WaitSet;
pub(crate) use spin::Spin;

pub(crate) use crate::sync::SpinPolicy;
