//! What is built on top of any pool: bulk calls, a completion service, and scopes.
//!
//! `corepool-std` offers all of it as methods of its pools.

mod completion;
mod executor;
mod invoke;
mod map;
mod scope;

pub use completion::{Completed, CompletionService, Ticket};
pub use executor::{Executor, PoolRef, submit};
pub use invoke::{InvokeError, invoke_all, invoke_all_timeout, invoke_any};
pub use map::Map;
pub use scope::{Scope, ScopedHandle};
