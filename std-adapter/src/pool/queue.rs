//! The choice of a pool's queue.

use corepool::pool::DynQueue;
use corepool::queue::{self, CapacityError, Growable, PriorityWorkQueue};

use crate::{BuildError, Std};

/// Where a pool's tasks wait. A capacity is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

impl Queue {
    pub(super) fn build(self) -> Result<DynQueue<Std>, BuildError> {
        self.allocate().map_err(|error| BuildError::new("queue", error))
    }

    fn allocate(self) -> Result<DynQueue<Std>, CapacityError> {
        Ok(match self {
            Self::Linked => DynQueue::new(queue::LinkedBlockingQueue::new()),
            Self::LinkedBounded(capacity) => {
                DynQueue::new(queue::LinkedBlockingQueue::bounded(capacity)?)
            }
            Self::Array(capacity) => DynQueue::new(queue::ArrayBlockingQueue::new(capacity)?),
            Self::LockFree(capacity) => DynQueue::new(queue::LockFreeBlockingQueue::new(capacity)?),
            Self::Synchronous => DynQueue::new(crate::SynchronousQueue::new()),
            Self::SynchronousFair => DynQueue::new(crate::SynchronousQueue::fair()),
            Self::Priority => DynQueue::new(PriorityWorkQueue::<_, _, Growable>::new()),
            Self::PriorityBounded(capacity) => DynQueue::new(PriorityWorkQueue::bounded(capacity)?),
        })
    }
}
