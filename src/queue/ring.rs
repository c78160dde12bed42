//! The blocking queues on the lock-free [`Ring`](crate::lockfree::Ring).
//!
//! [`StaticArrayQueue`] holds its ring inline, and `LockFreeBlockingQueue` allocates it.

use super::blocking::Blocking;
use super::methods::{async_methods, impl_default, impl_queue_wrapper};
use crate::lockfree::StaticRing;
#[cfg(feature = "alloc")]
use crate::lockfree::{CapacityError, HeapRing};
use crate::platform::Platform;

/// A bounded FIFO queue whose `offer` and `poll` are lock-free. A thread that is stopped inside a
/// call holds one slot, and delays neither of them. If it is stopped while it wakes a sleeper, it
/// does delay the other sleepers on that side.
///
/// ```
/// use corepool_std::{LockFreeBlockingQueue, PutError};
///
/// let queue = LockFreeBlockingQueue::new(1)?;
/// queue.offer('a')?;
/// assert_eq!(queue.offer('b'), Err(PutError::Full('b')));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(feature = "alloc")]
pub struct LockFreeBlockingQueue<T, P: Platform>(Blocking<HeapRing<T>, P>);

#[cfg(feature = "alloc")]
impl<T, P: Platform> LockFreeBlockingQueue<T, P> {
    /// An empty queue for exactly `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero, or too large for the limit or for memory.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self(Blocking::new(HeapRing::new(capacity)?)))
    }
}

#[cfg(feature = "alloc")]
impl_queue_wrapper!([T, P: Platform] LockFreeBlockingQueue<T, P>);

/// A FIFO queue of `N` items that needs no allocator, and starts as all-zero bytes.
///
/// `offer`, `poll` and `close` are lock-free, except that under strict priorities they take critical
/// sections. An interrupt may call them, even if it has interrupted another call on the same queue.
///
/// Without `alloc`, `WAITERS` consumers and `PUTTERS` producers can sleep at once, and one more gets
/// `TooManyWaiters`. Where producers only `offer`, as in a pool, `PUTTERS` can be 0.
///
/// ```
/// use corepool::queue::StaticArrayQueue;
/// use corepool_std::Std;
///
/// static KEYS: StaticArrayQueue<char, Std, 12, 1> = StaticArrayQueue::new();
///
/// std::thread::spawn(|| KEYS.offer('q'));
/// assert_eq!(KEYS.take(), Ok('q'));
/// ```
#[doc(alias = "ArrayBlockingQueue")]
pub struct StaticArrayQueue<
    T,
    P: Platform,
    const N: usize,
    const WAITERS: usize,
    const PUTTERS: usize = WAITERS,
>(Blocking<StaticRing<T, N>, P, WAITERS, PUTTERS>);

impl<T, P: Platform, const N: usize, const WAITERS: usize, const PUTTERS: usize>
    StaticArrayQueue<T, P, N, WAITERS, PUTTERS>
{
    const_fn! {
        /// An empty queue.
        pub const fn new() -> Self {
            Self(Blocking::new(StaticRing::new()))
        }
    }

    async_methods!();
}

impl_default!([T, P: Platform, const N: usize, const WAITERS: usize, const PUTTERS: usize] StaticArrayQueue<T, P, N, WAITERS, PUTTERS>);

impl_queue_wrapper!(
    [T, P: Platform, const N: usize, const WAITERS: usize, const PUTTERS: usize]
    StaticArrayQueue<T, P, N, WAITERS, PUTTERS>
);
