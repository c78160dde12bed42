//! [`LinkedBlockingQueue`]: a blocking [`SegmentQueue`], whose memory follows its length.

use super::blocking::Blocking;
use super::methods::{impl_default, impl_queue_wrapper};
use crate::lockfree::{CapacityError, SegmentQueue};
use crate::platform::Platform;

/// A FIFO queue, with or without a bound, that allocates as it fills and frees as it drains.
///
/// It takes no lock, but is not lock-free: a call can wait for a producer that was stopped half-way.
///
/// ```
/// use corepool_std::LinkedBlockingQueue;
///
/// let queue = LinkedBlockingQueue::new();
/// queue.put_all(["a", "b"])?;
/// assert_eq!(queue.take()?, "a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LinkedBlockingQueue<T, P: Platform>(Blocking<SegmentQueue<T>, P>);

impl<T, P: Platform> LinkedBlockingQueue<T, P> {
    /// An empty queue with no bound. If producers can outrun consumers, use
    /// [`bounded`](Self::bounded).
    pub fn new() -> Self {
        Self(Blocking::new(SegmentQueue::new()))
    }

    /// An empty queue for at most `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self(Blocking::new(SegmentQueue::bounded(capacity)?)))
    }

    /// Changes the bound, if the queue has one. Items above a smaller one stay.
    pub(crate) fn set_capacity(&self, capacity: usize) -> Result<(), CapacityError> {
        self.0.container.set_capacity(capacity).inspect(|()| self.0.putters.wake_all())
    }
}

impl_default!([T, P: Platform] LinkedBlockingQueue<T, P>);

impl_queue_wrapper!([T, P: Platform] LinkedBlockingQueue<T, P>);
