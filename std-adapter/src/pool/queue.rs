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
    /// First in, first out, bounded, and takes memory only as it fills. Its capacity can change while
    /// the pool runs.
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

impl Queue {
    pub(super) fn build(self) -> Result<PoolQueue<Std>, BuildError> {
        let allocated: Result<_, CapacityError> = match self {
            Self::Linked => Ok(PoolQueue::new(queue::LinkedBlockingQueue::new())),
            Self::LinkedBounded(limit) => PoolQueue::resizable(limit),
            Self::Array(limit) => queue::ArrayBlockingQueue::new(limit).map(PoolQueue::new),
            Self::LockFree(limit) => queue::LockFreeBlockingQueue::new(limit).map(PoolQueue::new),
            Self::Synchronous => Ok(PoolQueue::new(crate::SynchronousQueue::new())),
            Self::SynchronousFair => Ok(PoolQueue::new(crate::SynchronousQueue::fair())),
            Self::Priority => Ok(PoolQueue::new(PriorityWorkQueue::new())),
            Self::PriorityBounded(limit) => PriorityWorkQueue::bounded(limit).map(PoolQueue::new),
        };
        allocated.map_err(|error| BuildError::new("queue", error))
    }
}
