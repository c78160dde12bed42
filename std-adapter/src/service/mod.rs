//! The traits that make the pools one family, and what is built on them.

mod bulk;
mod completion;
mod executor;
mod scope;

pub(crate) use bulk::bulk_calls;
pub use completion::{CompletionService, Completions, Ticket};
pub use corepool::service::Completed;
pub use executor::{Executor, ExecutorExt, ExecutorService};
pub(crate) use executor::{dispatcher, impl_service};
pub use scope::{Scope, ScopedHandle};

/// Why a bulk call gave no result. Its unfinished tasks have been cancelled.
pub type InvokeError = corepool::service::InvokeError<crate::Std>;
