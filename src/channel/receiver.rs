//! [`Receiver`]: the end of a channel that removes items, and its iterators.

use alloc::vec::Vec;
use core::iter::FusedIterator;
use core::time::Duration;

use super::error::{RecvError, RecvTimeoutError, TryRecvError};
use super::flavor::{Channel, impl_end};
use super::recv_future::RecvFuture;
use crate::platform::{self, Platform};
use crate::queue::bulk::take_batch_with;
use crate::queue::{BlockingQueue, Deadline, TakeError};
use crate::wait::Wait;

/// The receiving end of a channel. Clone it for more consumers; each item goes to one of them.
///
/// Dropping the last receiver fails every send, and drops the items that the channel holds. Of the
/// calls that wait, only [`take`](Self::take) stops when the calling task is cancelled.
///
/// ```
/// let (sender, receiver) = corepool_std::channel::unbounded();
/// sender.send('a')?;
/// drop(sender);
/// assert_eq!(receiver.recv(), Ok('a'));
/// assert!(receiver.recv().is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Receiver<T, P: Platform>(pub(super) Channel<T, P>);

impl_end!(Receiver: add_receiver, remove_receiver);

impl<T, P: Platform> Receiver<T, P> {
    /// Receives the next item, waiting for one.
    ///
    /// # Errors
    ///
    /// If the channel is empty and every sender has been dropped.
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.0.recv(|| Wait::forever().uncancellable()).map_err(|_| RecvError)
    }

    /// Receives the next item if one is ready now. In a hand-off, a sender must be waiting.
    ///
    /// # Errors
    ///
    /// `Empty` or `Disconnected`.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.0.poll().map_err(|reason| match reason {
            TakeError::Closed => TryRecvError::Disconnected,
            _ => TryRecvError::Empty,
        })
    }

    /// Receives the next item, waiting at most `timeout` for one. Zero is one attempt.
    ///
    /// # Errors
    ///
    /// `Timeout` or `Disconnected`.
    #[inline]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.0.recv(|| Wait::timeout(timeout).uncancellable()).map_err(timeout_error)
    }

    /// Receives the next item, waiting until `deadline`, which may be a `std::time::Instant`.
    ///
    /// # Errors
    ///
    /// `Timeout` or `Disconnected`.
    #[inline]
    pub fn recv_deadline(&self, deadline: impl Deadline<P>) -> Result<T, RecvTimeoutError> {
        let wait = || Wait::until(deadline.resolve(platform::now::<P>)).uncancellable();
        self.0.recv(wait).map_err(timeout_error)
    }

    /// [`recv`](Self::recv) for a task that should stop when it is cancelled, as a queue's `take`.
    ///
    /// # Errors
    ///
    /// `Closed` if the channel is empty and every sender has been dropped, or `Cancelled`.
    #[inline]
    pub fn take(&self) -> Result<T, TakeError> {
        self.0.take()
    }

    /// [`recv`](Self::recv) as a future, which works on any runtime. Dropping it loses no item.
    ///
    /// ```
    /// let (sender, receiver) = corepool_std::channel::bounded(1);
    /// std::thread::spawn(move || sender.send("hello"));
    /// assert_eq!(futures_executor::block_on(receiver.recv_async()), Ok("hello"));
    /// ```
    #[inline]
    pub fn recv_async(&self) -> RecvFuture<'_, T, P> {
        RecvFuture::new(&self.0)
    }

    /// Waits for an item, appends up to `limit` items to `items`, and returns their number. A limit
    /// of 0 returns at once.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn recv_batch(&self, items: &mut Vec<T>, limit: usize) -> Result<usize, RecvError> {
        take_batch_with(&self.0, items, limit, || self.recv())
    }

    /// Appends up to `limit` items that are ready now to `items`, and returns their number.
    ///
    /// # Errors
    ///
    /// As for [`try_recv`](Self::try_recv), unless `limit` is 0.
    pub fn try_recv_batch(&self, items: &mut Vec<T>, limit: usize) -> Result<usize, TryRecvError> {
        take_batch_with(&self.0, items, limit, || self.try_recv())
    }

    /// [`recv_batch`](Self::recv_batch) as a future. Dropping it loses no item.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub async fn recv_batch_async(
        &self,
        items: &mut Vec<T>,
        limit: usize,
    ) -> Result<usize, RecvError> {
        if let Ok(count) = self.try_recv_batch(items, limit) {
            return Ok(count);
        }
        items.push(self.recv_async().await?);
        Ok(1 + self.0.drain_to(items, limit - 1))
    }

    /// An iterator that waits for each item. It ends only when the channel is empty and every
    /// sender has been dropped.
    pub fn iter(&self) -> Iter<'_, T, P> {
        Iter(self)
    }

    /// An iterator that receives items until none is ready.
    pub fn try_iter(&self) -> TryIter<'_, T, P> {
        TryIter(self)
    }
}

fn timeout_error(reason: TakeError) -> RecvTimeoutError {
    match reason {
        TakeError::Closed => RecvTimeoutError::Disconnected,
        _ => RecvTimeoutError::Timeout,
    }
}

/// The iterator of [`Receiver::iter`].
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct Iter<'a, T, P: Platform>(&'a Receiver<T, P>);

/// The iterator of [`Receiver::try_iter`].
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct TryIter<'a, T, P: Platform>(&'a Receiver<T, P>);

/// An [`Iter`] that owns its receiver.
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct IntoIter<T, P: Platform>(Receiver<T, P>);

opaque_debug!(Iter<'_, T, P> where [T, P: Platform]);
opaque_debug!(TryIter<'_, T, P> where [T, P: Platform]);
opaque_debug!(IntoIter<T, P> where [T, P: Platform]);

impl<T, P: Platform> Iterator for Iter<'_, T, P> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T, P: Platform> Iterator for TryIter<'_, T, P> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

impl<T, P: Platform> Iterator for IntoIter<T, P> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T, P: Platform> FusedIterator for Iter<'_, T, P> {}

impl<T, P: Platform> FusedIterator for IntoIter<T, P> {}

impl<'a, T, P: Platform> IntoIterator for &'a Receiver<T, P> {
    type Item = T;
    type IntoIter = Iter<'a, T, P>;

    fn into_iter(self) -> Iter<'a, T, P> {
        self.iter()
    }
}

impl<T, P: Platform> IntoIterator for Receiver<T, P> {
    type Item = T;
    type IntoIter = IntoIter<T, P>;

    fn into_iter(self) -> IntoIter<T, P> {
        IntoIter(self)
    }
}
