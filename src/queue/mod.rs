//! The blocking queues.

mod array;
mod blocking;
pub(crate) mod delay;
#[cfg(feature = "alloc")]
mod deque;
mod error;
pub(crate) mod heap;
mod interface;
#[cfg(feature = "alloc")]
mod linked;
mod locked;
mod priority;
mod synchronous;
mod work;

pub use array::StaticArrayQueue;
#[cfg(feature = "alloc")]
pub use array::{ArrayBlockingQueue, LockFreeBlockingQueue};
pub use blocking::{Blocking, bulk::Unsent};
pub(crate) use blocking::{
    OnDrop, bulk, consumer_methods, forward_queue, producer_methods, queue_methods,
};
pub use delay::{Deadline, DeadlineQueue, Delayed, StaticDelayQueue};
pub use error::{CapacityError, PutError, TakeError};
pub use heap::{Fixed, Storage};
pub use interface::BlockingQueue;
#[cfg(feature = "alloc")]
pub use linked::LinkedBlockingQueue;
pub use priority::{Comparator, Natural, PriorityQueue, StaticPriorityQueue};
pub use synchronous::{StaticFairSynchronousQueue, StaticSynchronousQueue, SynchronousQueue};
pub use work::{NO_WORKER, WorkQueue};
#[cfg(feature = "alloc")]
pub use {
    delay::DelayQueue,
    deque::LinkedBlockingDeque,
    heap::Growable,
    priority::{PriorityBlockingQueue, PriorityWorkQueue},
};
