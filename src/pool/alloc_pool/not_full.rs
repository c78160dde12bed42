//! The waiters for room in a pool.

pub(super) use crate::wait::{NotFull, WaitQueue};
