//! [`Sender`]: the end of a channel that adds items.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::iter;
use core::time::Duration;

use super::error::{SendError, SendTimeoutError, TrySendError};
use super::flavor::{Channel, impl_end};
use super::send_future::SendFuture;
use crate::platform::{self, Platform};
use crate::queue::bulk::{DequeGuard, put_batch_with};
use crate::queue::{BlockingQueue, Deadline, PutError, Unsent};
use crate::wait::Wait;

/// The sending end of a channel. Clone it for more producers.
///
/// Dropping the last sender lets the receivers drain the channel, and then end. Of the calls that
/// wait, only [`put`](Self::put) stops when the calling task is cancelled.
///
/// ```
/// let (sender, receiver) = corepool_std::channel::bounded(4);
/// std::thread::spawn(move || sender.send_all(1..=100));
/// assert_eq!(receiver.iter().sum::<u32>(), 5050);
/// ```
pub struct Sender<T, P: Platform>(pub(super) Channel<T, P>);

impl_end!(Sender: add_sender, remove_sender);

impl<T, P: Platform> Sender<T, P> {
    /// Sends an item, waiting for room. In a hand-off, this waits until a receiver has the item.
    ///
    /// # Errors
    ///
    /// The item, if every receiver has been dropped.
    #[inline]
    pub fn send(&self, item: T) -> Result<(), SendError<T>> {
        let outcome = self.0.send(item, || Wait::forever().uncancellable());
        outcome.map_err(|closed| SendError(closed.into_inner()))
    }

    /// Sends an item if there is room now. In a hand-off, a receiver must be waiting. If that is a
    /// future or a select which then gives up, the item waits for the next receiver.
    ///
    /// # Errors
    ///
    /// `Full` or `Disconnected`, with the item.
    #[inline]
    pub fn try_send(&self, item: T) -> Result<(), TrySendError<T>> {
        self.0.offer(item).map_err(|refusal| match refusal {
            PutError::Closed(item) => TrySendError::Disconnected(item),
            full => TrySendError::Full(full.into_inner()),
        })
    }

    /// Sends an item, waiting at most `timeout` for room. Zero is one attempt.
    ///
    /// # Errors
    ///
    /// `Timeout` or `Disconnected`, with the item.
    #[inline]
    pub fn send_timeout(&self, item: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.0.send(item, || Wait::timeout(timeout).uncancellable()).map_err(timeout_error)
    }

    /// Sends an item, waiting for room until `deadline`, which may be a `std::time::Instant`.
    ///
    /// # Errors
    ///
    /// `Timeout` or `Disconnected`, with the item.
    #[inline]
    pub fn send_deadline(
        &self,
        item: T,
        deadline: impl Deadline<P>,
    ) -> Result<(), SendTimeoutError<T>> {
        let wait = || Wait::until(deadline.resolve(platform::now::<P>)).uncancellable();
        self.0.send(item, wait).map_err(timeout_error)
    }

    /// [`send`](Self::send) for a task that should stop when it is cancelled, as a queue's `put`.
    ///
    /// # Errors
    ///
    /// `Closed` if every receiver has been dropped, or `Cancelled`, with the item.
    #[inline]
    pub fn put(&self, item: T) -> Result<(), PutError<T>> {
        self.0.put(item)
    }

    /// [`send`](Self::send) as a future, which works on any runtime.
    ///
    /// ```
    /// let (sender, receiver) = corepool_std::channel::bounded(0);
    /// let consumer = std::thread::spawn(move || receiver.recv());
    /// futures_executor::block_on(sender.send_async("hello"))?;
    /// assert_eq!(consumer.join().unwrap(), Ok("hello"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn send_async(&self, item: T) -> SendFuture<'_, T, P> {
        SendFuture::new(&self.0, item)
    }

    /// [`send`](Self::send)s each item as `items` yields it.
    ///
    /// # Errors
    ///
    /// An iterator over the items that were not sent, if every receiver has been dropped.
    pub fn send_all<I: IntoIterator<Item = T>>(
        &self,
        items: I,
    ) -> Result<(), SendError<Unsent<I>>> {
        let mut items = items.into_iter();
        let outcome = items.try_for_each(|item| self.send(item));
        outcome.map_err(|SendError(item)| SendError(iter::once(item).chain(items)))
    }

    /// Sends all of `items` in order, many at a time, and waits for room when necessary. Items from
    /// other senders may come between them.
    ///
    /// # Errors
    ///
    /// If every receiver has been dropped. What was not sent stays in `items`.
    pub fn send_batch(&self, items: &mut Vec<T>) -> Result<(), SendError<()>> {
        let send = |item| self.0.send(item, || Wait::forever().uncancellable());
        put_batch_with(&self.0, items, send).map_err(|_| SendError(()))
    }

    /// [`send_batch`](Self::send_batch) as a future. If it is dropped, `items` holds exactly what
    /// was not sent.
    ///
    /// # Errors
    ///
    /// As for `send_batch`.
    pub async fn send_batch_async(&self, items: &mut Vec<T>) -> Result<(), SendError<()>> {
        /// Returns the item of an unfinished send to the front of the batch.
        struct Unfinished<'a, T, P: Platform>(Option<SendFuture<'a, T, P>>, &'a mut VecDeque<T>);

        impl<T, P: Platform> Drop for Unfinished<'_, T, P> {
            fn drop(&mut self) {
                if let Some(item) = self.0.take().and_then(SendFuture::cancel) {
                    self.1.push_front(item);
                }
            }
        }

        let DequeGuard(rest, _) = &mut DequeGuard::new(items);
        loop {
            self.0.offer_batch(rest);
            let Some(item) = rest.pop_front() else { return Ok(()) };
            let Unfinished(send, rest) = &mut Unfinished(None, rest);
            if let Err(SendError(item)) = send.insert(self.send_async(item)).await {
                rest.push_front(item);
                return Err(SendError(()));
            }
        }
    }
}

fn timeout_error<T>(refusal: PutError<T>) -> SendTimeoutError<T> {
    match refusal {
        PutError::Closed(item) => SendTimeoutError::Disconnected(item),
        timed_out => SendTimeoutError::Timeout(timed_out.into_inner()),
    }
}
