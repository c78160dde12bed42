//! The concurrent containers under the queues and pools. Each works alone, and none sleeps.

mod table;

pub(crate) use table::{Table, Vacant};
