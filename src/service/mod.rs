//! Services that work on any pool: bulk calls, a parallel map, a completion service, scopes and stages.
//!
//! `corepool-std` offers all of it as methods of its pools.

pub(crate) mod completion;
pub(crate) mod executor;
pub(crate) mod invoke;
pub(crate) mod map;
mod scope;
mod stages;

pub use completion::{Completed, Ticket};
pub use invoke::InvokeError;
pub use scope::{Scope, ScopedHandle};
pub use stages::{when_all, when_any};
