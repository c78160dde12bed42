//! The blocking queues.

mod array;
mod blocking;
mod error;
mod interface;
#[cfg(feature = "alloc")]
mod linked;
mod work;

pub use array::StaticArrayQueue;
#[cfg(feature = "alloc")]
pub use array::{ArrayBlockingQueue, LockFreeBlockingQueue};
pub use blocking::{Blocking, bulk::Unsent};
pub(crate) use blocking::{bulk, forward_queue, queue_methods};
pub use error::{CapacityError, PutError, TakeError};
pub use interface::BlockingQueue;
#[cfg(feature = "alloc")]
pub use linked::LinkedBlockingQueue;
pub use work::WorkQueue;
