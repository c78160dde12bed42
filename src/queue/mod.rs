//! The blocking queues.

mod error;
mod interface;
mod work;

pub use error::{PutError, TakeError};
pub use interface::BlockingQueue;
pub use work::WorkQueue;
