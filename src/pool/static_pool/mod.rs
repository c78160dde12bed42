//! The pool that lives in a `static`.

mod config;
mod error;
#[doc(hidden)]
pub mod named;
mod order;
mod pool;
mod storage;
mod submitter;

pub use config::{Defaults, StaticConfig};
pub use error::{LendError, StaticSubmitError};
pub use order::{Fifo, Priorities, TaskOrder};
pub use pool::StaticPool;
pub(crate) use storage::StaticStorage;
pub use submitter::InterruptSubmitter;
