//! The blocking queues.
//!
//! Each queue implements [`BlockingQueue`], and has the same calls as inherent methods. A queue
//! that can hold a pool's jobs also implements [`WorkQueue`]. Most are a [`Blocking`], which adds
//! waiting to a [`Container`](crate::lockfree::Container) that never sleeps.

#[cfg(feature = "alloc")]
mod array;
mod blocking;
pub(crate) mod bulk;
pub(crate) mod delay;
#[cfg(feature = "alloc")]
mod deque;
mod error;
mod futures;
pub(crate) mod heap;
mod interface;
mod iter;
pub(crate) mod large;
#[cfg(feature = "alloc")]
mod linked;
mod locked;
mod methods;
mod priority;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) mod pruning;
mod ring;
#[cfg(feature = "alloc")]
pub(crate) mod shrinking_deque;
pub(crate) mod static_fifo;
pub(crate) mod static_work;
pub(crate) mod synchronous;
mod takers;
mod work;

pub use blocking::Blocking;
pub(crate) use blocking::OnDrop;
pub use bulk::Unsent;
pub use delay::{Deadline, DeadlineQueue, Delayed, StaticDelayQueue};
pub use error::{PutError, TakeError};
pub use heap::{Fixed, Storage};
pub use interface::BlockingQueue;
pub use iter::Iter;
pub use priority::{Comparator, Natural, PriorityQueue, StaticPriorityQueue};
pub use ring::StaticArrayQueue;
pub use synchronous::{StaticFairSynchronousQueue, StaticSynchronousQueue, SynchronousQueue};
pub use work::{NO_WORKER, WorkQueue};
#[cfg(feature = "alloc")]
pub use {
    array::ArrayBlockingQueue,
    delay::DelayQueue,
    deque::LinkedBlockingDeque,
    heap::Growable,
    linked::LinkedBlockingQueue,
    priority::{PriorityBlockingQueue, PriorityWorkQueue},
    ring::LockFreeBlockingQueue,
};

pub use crate::lockfree::CapacityError;
