//! [`PriorityWorkQueue`]: the queue of a pool whose tasks have priorities.
//!
//! Programs use few priorities and many jobs. So each priority in use has a *bucket*, a FIFO of its
//! jobs, and the buckets are in a sorted map. Unlike a heap, this also finds the least urgent job
//! quickly, which eviction needs.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::OccupiedEntry;
use core::mem;

use crate::lockfree::CapacityError;
use crate::platform::Platform;
use crate::queue::blocking::Blocking;
use crate::queue::heap::{Bound, Growable};
use crate::queue::locked::{Collection, Locked};
use crate::queue::methods::{impl_default, impl_queue_wrapper};
use crate::queue::shrinking_deque::ShrinkingDeque;

/// A queue for a pool, which stores a priority with each job.
///
/// The smallest priority leaves first, and equal ones in the order in which they came. A job that
/// is added without a priority has 0. Eviction discards the job that would have left last, which
/// may be the new one. Each of these calls takes the short lock, for a time that is logarithmic in
/// the number of priorities.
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

impl_default!([T, P: Platform] PriorityWorkQueue<T, P>);

impl_queue_wrapper!([T, P: Platform] PriorityWorkQueue<T, P>);

type BucketMap<T> = BTreeMap<i32, ShrinkingDeque<T>>;

struct PriorityBuckets<T> {
    /// A bucket here is empty only if a predicate of `extract` has panicked.
    by_priority: BucketMap<T>,
    /// The bucket that became empty last. Reusing it avoids an allocation for each job in a pool
    /// whose queue is usually empty.
    spare: ShrinkingDeque<T>,
    len: usize,
}

impl<T> PriorityBuckets<T> {
    /// Removes the first or last job of the bucket that `choose` selects. Empty buckets are removed
    /// and skipped.
    #[inline]
    fn take(
        &mut self,
        is_first: bool,
        choose: impl Fn(&mut BucketMap<T>) -> Option<OccupiedEntry<'_, i32, ShrinkingDeque<T>>>,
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
