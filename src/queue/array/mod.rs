//! The bounded queues that keep their items in one array.

#[cfg(feature = "alloc")]
mod fair;

#[cfg(feature = "alloc")]
use self::fair::FairRing;
use super::{Blocking, forward_queue};
use crate::lockfree::StaticRing;
#[cfg(feature = "alloc")]
use crate::lockfree::{CapacityError, HeapRing, StampedRing};
use crate::platform::Platform;

/// A bounded FIFO queue that allocates once.
///
/// It takes no lock, but is not lock-free: a call can wait for a thread that was stopped half-way
/// through its own. Where that matters, use a [`LockFreeBlockingQueue`].
///
/// ```
/// use corepool_std::ArrayBlockingQueue;
///
/// let queue = ArrayBlockingQueue::new(8)?;
/// std::thread::scope(|threads| {
///     threads.spawn(|| {
///         queue.put_all(1..=100).unwrap();
///         queue.close();
///     });
///     assert_eq!(queue.iter().sum::<u32>(), 5050);
/// });
/// # Ok::<(), corepool_std::CapacityError>(())
/// ```
#[cfg(feature = "alloc")]
pub struct ArrayBlockingQueue<T, P: Platform>(FairRing<T, P>);

#[cfg(feature = "alloc")]
impl<T, P: Platform> ArrayBlockingQueue<T, P> {
    /// An empty queue for exactly `capacity` items, with no order among blocked threads.
    ///
    /// # Errors
    ///
    /// If the capacity is zero, or too large for the limit or for memory.
    pub fn new(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self(FairRing::new(StampedRing::new(capacity)?, false)))
    }

    /// The same, but blocked threads are served in the order in which they came, and no newcomer
    /// overtakes them. They line up under a short lock, which is slower whenever threads wait.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn fair(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self(FairRing::new(StampedRing::new(capacity)?, true)))
    }
}

#[cfg(feature = "alloc")]
forward_queue!([T, P: Platform] ArrayBlockingQueue<T, P> => 0);

/// A bounded FIFO queue whose `offer` and `poll` are lock-free: a stopped thread holds one slot, and
/// delays neither call. One that stops just as it wakes a sleeper does delay that side's sleepers.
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
forward_queue!([T, P: Platform] LockFreeBlockingQueue<T, P> => 0);

/// A FIFO queue of `N` items that needs no allocator, and starts as all-zero bytes.
///
/// `offer`, `poll` and `close` are lock-free. An interrupt may call them, even if it has interrupted
/// another call on the same queue.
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
}

impl<T, P: Platform, const N: usize, const WAITERS: usize, const PUTTERS: usize> Default
    for StaticArrayQueue<T, P, N, WAITERS, PUTTERS>
{
    fn default() -> Self {
        Self::new()
    }
}

forward_queue!(
    [T, P: Platform, const N: usize, const WAITERS: usize, const PUTTERS: usize]
    StaticArrayQueue<T, P, N, WAITERS, PUTTERS> => 0
);
