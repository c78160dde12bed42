//! The FIFO queues on OS threads.

use corepool::queue;
pub use corepool::queue::{BlockingQueue, CapacityError, PutError, TakeError, Unsent};

use crate::Std;

/// A bounded FIFO queue that allocates once. Its methods are those of [`queue::ArrayBlockingQueue`].
pub type ArrayBlockingQueue<T> = queue::ArrayBlockingQueue<T, Std>;

/// A FIFO queue, with or without a bound, that allocates as it fills. Its methods are those of
/// [`queue::LinkedBlockingQueue`].
pub type LinkedBlockingQueue<T> = queue::LinkedBlockingQueue<T, Std>;

/// A bounded FIFO queue in which a stopped thread delays nobody. Its methods are those of
/// [`queue::LockFreeBlockingQueue`].
pub type LockFreeBlockingQueue<T> = queue::LockFreeBlockingQueue<T, Std>;

/// A queue that holds nothing, and hands each item straight to a consumer. Its methods are those of
/// [`queue::SynchronousQueue`].
pub type SynchronousQueue<T> = queue::SynchronousQueue<T, Std>;
