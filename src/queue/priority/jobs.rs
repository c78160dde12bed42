//! The queue of a pool that honours priorities.

use crate::platform::Platform;
use crate::queue::heap::{Bound, Keyed, MinMaxHeap, Storage};
use crate::queue::locked::{Collection, Locked};
use crate::queue::{Blocking, forward_queue};
#[cfg(feature = "alloc")]
use crate::queue::{CapacityError, Growable};

/// A pool's queue, in which a priority travels beside each job.
///
/// The smallest priority leaves first, and equal ones in the order in which they came. A job that is
/// added with none has 0. Eviction gives up the job that would have left last, which may be the new
/// one. Each of these takes the short lock, for logarithmic time.
///
/// ```
/// use corepool::queue::{Fixed, PriorityWorkQueue, WorkQueue};
/// use corepool_std::Std;
///
/// let queue = PriorityWorkQueue::<&str, Std, Fixed<2>>::new();
/// queue.offer_job("tidy up", 9)?;
/// queue.offer_job("answer", -1)?;
/// assert_eq!(queue.evict_job(9), None);
/// assert_eq!(queue.evict_job(0), Some("tidy up"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct PriorityWorkQueue<T, P: Platform, S: Storage, const WAITERS: usize = 0>(
    Blocking<Locked<Jobs<T, S>, P>, P, WAITERS>,
);

impl<T, P: Platform, S: Storage, const WAITERS: usize> PriorityWorkQueue<T, P, S, WAITERS> {
    const_fn! {
        /// An empty queue, which holds as many jobs as its storage does.
        pub const fn new() -> Self {
            Self::within(Bound::OF_STORAGE)
        }
    }

    const_fn! {
        const fn within(bound: Bound) -> Self {
            Self(Blocking::new(Locked::new(Jobs { heap: MinMaxHeap::new(), arrivals: 0 }, bound)))
        }
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize> Default
    for PriorityWorkQueue<T, P, S, WAITERS>
{
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "alloc")]
impl<T, P: Platform> PriorityWorkQueue<T, P, Growable> {
    /// An empty queue for at most `capacity` jobs.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Bound::at(capacity).map(Self::within)
    }
}

forward_queue!(
    [T, P: Platform, S: Storage, const WAITERS: usize] PriorityWorkQueue<T, P, S, WAITERS> => 0
);

struct Jobs<T, S: Storage> {
    heap: MinMaxHeap<Entry<T>, S>,
    arrivals: u64,
}

impl<T, S: Storage> Collection for Jobs<T, S> {
    type Item = T;
    type Storage = S;

    const HAS_PRIORITIES: bool = true;

    fn len(&self) -> usize {
        self.heap.len()
    }

    fn insert(&mut self, job: &mut Option<T>, priority: i32) {
        if let Some(job) = job.take() {
            self.heap.push(Entry { priority, arrival: self.arrivals, job });
            self.arrivals += 1;
        }
    }

    fn remove_next(&mut self) -> Option<T> {
        self.heap.pop_least().map(|entry| entry.job)
    }

    fn evict(&mut self, priority: i32) -> Option<T> {
        self.heap.pop_greatest_if(|last| last.priority > priority).map(|entry| entry.job)
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        self.heap.extract(|entry| is_unwanted(&entry.job), |entry| sink(entry.job));
    }
}

struct Entry<T> {
    priority: i32,
    arrival: u64,
    job: T,
}

impl<T> Keyed for Entry<T> {
    #[inline]
    fn key(&self) -> i128 {
        (i128::from(self.priority) << u64::BITS) | i128::from(self.arrival)
    }
}
