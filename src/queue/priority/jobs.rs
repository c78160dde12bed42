//! The queue of a pool that honours priorities.
//!
//! Programs use few priorities and many jobs, so there is a FIFO for each priority in use, in a
//! sorted map. Unlike a heap, that also has the least urgent job within reach.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::OccupiedEntry;
use core::mem;

use crate::platform::Platform;
use crate::queue::deque::ShrinkingDeque;
use crate::queue::heap::Bound;
use crate::queue::locked::{Collection, Locked};
use crate::queue::{Blocking, CapacityError, Growable, forward_queue};

/// A pool's queue, in which a priority travels beside each job.
///
/// The smallest priority leaves first, and equal ones in the order in which they came. A job that is
/// added with none has 0. Eviction gives up the job that would have left last, which may be the new
/// one. Each of these takes the short lock, for a time logarithmic in the number of priorities.
///
/// ```
/// use corepool::queue::{PriorityWorkQueue, WorkQueue};
/// use corepool_std::Std;
///
/// let queue = PriorityWorkQueue::<&str, Std>::bounded(2)?;
/// queue.offer_job("tidy up", 9)?;
/// queue.offer_job("answer", -1)?;
/// assert_eq!(queue.evict_job(9), None);
/// assert_eq!(queue.evict_job(0), Some("tidy up"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct PriorityWorkQueue<T, P: Platform>(Blocking<Locked<PriorityBuckets<T>, P>, P>);

impl<T, P: Platform> PriorityWorkQueue<T, P> {
    /// An empty queue with no bound.
    pub fn new() -> Self {
        Self::within(Bound::OF_STORAGE)
    }

    /// An empty queue for at most `capacity` jobs.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Bound::at(capacity).map(Self::within)
    }

    fn within(bound: Bound) -> Self {
        let buckets =
            PriorityBuckets { by_priority: BTreeMap::new(), spare: ShrinkingDeque::new(), len: 0 };
        Self(Blocking::new(Locked::new(buckets, bound)))
    }
}

impl<T, P: Platform> Default for PriorityWorkQueue<T, P> {
    fn default() -> Self {
        Self::new()
    }
}

forward_queue!([T, P: Platform] PriorityWorkQueue<T, P> => 0);

struct PriorityBuckets<T> {
    /// A lane is empty only if a predicate has panicked.
    by_priority: BTreeMap<i32, ShrinkingDeque<T>>,
    /// The last lane that ran dry, so that a pool which keeps up allocates nothing.
    spare: ShrinkingDeque<T>,
    len: usize,
}

impl<T> PriorityBuckets<T> {
    /// Takes the first or last job of the first lane that `choose` gives and that has one.
    #[inline]
    fn take(
        &mut self,
        is_first: bool,
        choose: impl Fn(
            &mut BTreeMap<i32, ShrinkingDeque<T>>,
        ) -> Option<OccupiedEntry<'_, i32, ShrinkingDeque<T>>>,
    ) -> Option<T> {
        loop {
            let mut bucket = choose(&mut self.by_priority)?;
            let job = bucket.get_mut().pop(is_first);
            if bucket.get().len() == 0 {
                self.spare = bucket.remove();
            }
            if job.is_some() {
                self.len -= 1;
                return job;
            }
        }
    }
}

impl<T> Collection for PriorityBuckets<T> {
    type Item = T;
    type Storage = Growable;

    const HAS_PRIORITIES: bool = true;

    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn insert(&mut self, job: &mut Option<T>, priority: i32) {
        let new_bucket = || mem::replace(&mut self.spare, ShrinkingDeque::new());
        self.by_priority.entry(priority).or_insert_with(new_bucket).insert(job, priority);
        self.len += 1;
    }

    #[inline]
    fn remove_next(&mut self) -> Option<T> {
        self.take(true, BTreeMap::first_entry)
    }

    fn evict(&mut self, priority: i32) -> Option<T> {
        self.take(false, |buckets| buckets.last_entry().filter(|last| *last.key() > priority))
    }

    fn extract(&mut self, mut is_unwanted: impl FnMut(&T) -> bool, mut sink: impl FnMut(T)) {
        for bucket in self.by_priority.values_mut() {
            bucket.extract(&mut is_unwanted, |job| {
                self.len -= 1;
                sink(job);
            });
        }
        self.by_priority.retain(|_, bucket| bucket.len() > 0);
    }
}
