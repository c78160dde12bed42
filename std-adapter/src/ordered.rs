//! The priority queue, the deque and the delay queue on OS threads.

use corepool::queue;
pub use corepool::queue::{Comparator, Deadline, Delayed, Natural};

use crate::Std;

// Each alias names a struct directly. rustdoc lists no methods for an alias of another alias.

/// A queue that gives its smallest item first. Its methods are those of [`queue::PriorityQueue`].
pub type PriorityBlockingQueue<T, C = Natural> =
    queue::PriorityQueue<T, Std, queue::Growable, 0, C>;

/// A queue with two ends. Its methods are those of [`queue::LinkedBlockingDeque`].
pub type LinkedBlockingDeque<T> = queue::LinkedBlockingDeque<T, Std>;

/// A queue whose items leave only when they are due. Its methods are those of
/// [`queue::DeadlineQueue`].
pub type DelayQueue<T> = queue::DeadlineQueue<T, Std, queue::Growable, 0>;
