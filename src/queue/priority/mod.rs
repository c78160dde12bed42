//! The queues that return their smallest item first.
//!
//! [`PriorityQueue`] is a [`StableHeap`] behind a lock, and compares the items themselves.
//! `PriorityWorkQueue` and [`StaticPriorityJobs`] are for pools, and store a priority beside
//! each job.

#[cfg(feature = "alloc")]
mod jobs;
mod stable_heap;
mod static_jobs;

#[cfg(feature = "alloc")]
pub use jobs::PriorityWorkQueue;
pub(super) use stable_heap::StableHeap;
pub use stable_heap::{Comparator, Natural};
pub(super) use static_jobs::StaticPriorityJobs;

use super::blocking::Blocking;
#[cfg(feature = "alloc")]
use super::heap::Growable;
use super::heap::{Bound, Fixed, Storage};
use super::locked::{Locked, cloning_peek};
use super::methods::{async_methods, impl_default, impl_queue_wrapper};
#[cfg(feature = "alloc")]
use crate::lockfree::CapacityError;
use crate::platform::Platform;

/// A [`PriorityQueue`] that allocates as it fills and frees as it drains.
#[cfg(feature = "alloc")]
pub type PriorityBlockingQueue<T, P, C = Natural> = PriorityQueue<T, P, Growable, 0, C>;

/// A [`PriorityQueue`] of `N` items that needs no allocator, and starts as all-zero bytes.
///
/// Without `alloc`, `WAITERS` consumers and as many producers can sleep at once, and one more gets
/// `TooManyWaiters`. Where the lock is a critical section, an interrupt may `offer` and `poll`.
///
/// ```
/// use corepool::queue::StaticPriorityQueue;
/// use corepool_std::Std;
///
/// static ALARMS: StaticPriorityQueue<(u8, &str), Std, 8, 1> = StaticPriorityQueue::new();
///
/// ALARMS.offer((2, "low battery"))?;
/// ALARMS.offer((0, "fire"))?;
/// assert_eq!(ALARMS.take()?, (0, "fire"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type StaticPriorityQueue<T, P, const N: usize, const WAITERS: usize, C = Natural> =
    PriorityQueue<T, P, Fixed<N>, WAITERS, C>;

/// A queue that gives its smallest item first, and equal items in the order in which they came.
///
/// Each call takes the platform's short lock, for logarithmic time. If the comparator panics, the
/// queue keeps every item that it had, and an item that was being added is dropped.
///
/// ```
/// use corepool_std::PriorityBlockingQueue;
///
/// let queue = PriorityBlockingQueue::with_comparator(|a: &&str, b| a.len().cmp(&b.len()));
/// queue.put_all(["three", "one", "two"])?;
/// assert_eq!(queue.drain().collect::<Vec<_>>(), ["one", "two", "three"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "PriorityBlockingQueue")]
pub struct PriorityQueue<T, P: Platform, S: Storage, const WAITERS: usize, C = Natural>(
    Blocking<Locked<StableHeap<T, S, C>, P>, P, WAITERS>,
);

impl<T: Ord, P: Platform, S: Storage, const WAITERS: usize> PriorityQueue<T, P, S, WAITERS> {
    const_fn! {
        /// An empty queue in the items' own order. It holds as many as its storage does.
        pub const fn new() -> Self {
            Self::within(Bound::OF_STORAGE, Natural)
        }
    }
}

impl_default!([T: Ord, P: Platform, S: Storage, const WAITERS: usize] PriorityQueue<T, P, S, WAITERS>);

#[cfg(feature = "alloc")]
impl<T: Ord, P: Platform> PriorityBlockingQueue<T, P> {
    /// An empty queue for at most `capacity` items, in their own order.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self::within(Bound::at(capacity)?, Natural))
    }
}

#[cfg(feature = "alloc")]
impl<T, P: Platform, C> PriorityBlockingQueue<T, P, C>
where
    C: Fn(&T, &T) -> core::cmp::Ordering + Send,
{
    /// An empty queue for at most `capacity` items, in the order of `comparator`.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded_with_comparator(capacity: usize, comparator: C) -> Result<Self, CapacityError> {
        Ok(Self::within(Bound::at(capacity)?, comparator))
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize, C> PriorityQueue<T, P, S, WAITERS, C>
where
    C: Fn(&T, &T) -> core::cmp::Ordering + Send,
{
    const_fn! {
        /// An empty queue in the order of a closure.
        pub const fn with_comparator(comparator: C) -> Self {
            Self::within(Bound::OF_STORAGE, comparator)
        }
    }
}

impl<T, P: Platform, S: Storage, const WAITERS: usize, C: Comparator<T>>
    PriorityQueue<T, P, S, WAITERS, C>
{
    const_fn! {
        /// An empty queue in the order of any [`Comparator`]. Use a unit struct for a `static`: its
        /// type can be named, and unlike a function pointer it leaves the queue all-zero bytes.
        pub const fn ordered_by(comparator: C) -> Self {
            Self::within(Bound::OF_STORAGE, comparator)
        }
    }

    const_fn! {
        const fn within(bound: Bound, comparator: C) -> Self {
            Self(Blocking::new(Locked::new(StableHeap::new(comparator), bound)))
        }
    }

    cloning_peek! {
        /// A clone of the smallest item.
        peek => peek_with
    }

    /// Calls `read` on the smallest item, under the lock.
    pub fn peek_with<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.container().inspect(|items| items.first().map(read))
    }

    /// Drops the items for which `keep` returns false, and returns their number.
    ///
    /// `keep` runs under the lock, once for each item, in no particular order. The items are
    /// dropped after the lock is released. With [`Fixed`] storage, they are kept on the caller's
    /// stack until then.
    #[doc(alias = "removeIf", alias = "clear")]
    pub fn retain(&self, keep: impl FnMut(&T) -> bool) -> usize {
        self.0.retain(keep)
    }
}

impl<T, P: Platform, const N: usize, const WAITERS: usize, C: Comparator<T>>
    StaticPriorityQueue<T, P, N, WAITERS, C>
{
    async_methods!();
}

impl_queue_wrapper!(
    [T, P: Platform, S: Storage, const WAITERS: usize, C: Comparator<T>]
    PriorityQueue<T, P, S, WAITERS, C>
);
