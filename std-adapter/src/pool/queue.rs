//! The choice of a pool's queue.

use corepool::queue::{self, CapacityError, PriorityWorkQueue};
use corepool::raw::PoolQueue;

use crate::{BuildError, Std};

/// Where a pool's tasks wait. A capacity is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Queue {
    /// First in, first out, with no bound.
    #[default]
    #[doc(alias = "LinkedBlockingQueue")]
    Linked,
    /// First in, first out, bounded, and takes memory only as it fills.
    LinkedBounded(usize),
    /// First in, first out, bounded, and allocated once.
    #[doc(alias = "ArrayBlockingQueue")]
    Array(usize),
    /// Like `Array`, but a thread that is stopped inside a call delays no other.
    LockFree(usize),
    /// Tasks never wait: each goes to the thread that fell idle last, or starts a new one, or is
    /// rejected. Threads that are not needed time out.
    #[doc(alias = "SynchronousQueue")]
    Synchronous,
    /// Like `Synchronous`, but each task goes to the thread that has been idle longest.
    SynchronousFair,
    /// Smallest priority first, and equal ones in the order of submission, with no bound.
    #[doc(alias = "PriorityBlockingQueue")]
    Priority,
    /// Like `Priority`, and bounded. `DiscardOldest` gives up the least urgent task, which may be
    /// the new one.
    PriorityBounded(usize),
}

/// Makes the queue that `$kind` names, and gives it to `$wrap`, which decides what it holds.
macro_rules! allocate {
    ($kind:expr, $wrap:path) => {
        match $kind {
            Queue::Linked => Ok($wrap(queue::LinkedBlockingQueue::new())),
            Queue::LinkedBounded(limit) => queue::LinkedBlockingQueue::bounded(limit).map($wrap),
            Queue::Array(limit) => queue::ArrayBlockingQueue::new(limit).map($wrap),
            Queue::LockFree(limit) => queue::LockFreeBlockingQueue::new(limit).map($wrap),
            Queue::Synchronous => Ok($wrap(crate::SynchronousQueue::new())),
            Queue::SynchronousFair => Ok($wrap(crate::SynchronousQueue::fair())),
            Queue::Priority => Ok($wrap(PriorityWorkQueue::new())),
            Queue::PriorityBounded(limit) => PriorityWorkQueue::bounded(limit).map($wrap),
        }
    };
}

impl Queue {
    pub(super) fn build(self, measures_times: bool) -> Result<PoolQueue<Std>, BuildError> {
        let allocated: Result<_, CapacityError> = if measures_times {
            allocate!(self, PoolQueue::measuring)
        } else {
            allocate!(self, PoolQueue::new)
        };
        allocated.map_err(|error| BuildError::new("queue", error))
    }
}
