//! [`SendFuture`], and [`Sending`]: the state of one send that waits without blocking.
//!
//! On a buffered channel, the item stays here until a poll finds room. On a hand-off, the first poll
//! moves it into a reservation, and it comes back if that is withdrawn or closed.

use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use super::buffered::Buffered;
use super::error::SendError;
use super::flavor::Channel;
use super::hand_off::HandOff;
use crate::lockfree::{Container, DetachedGiver};
use crate::platform::Platform;
use crate::queue::large::{Step, is_large};
use crate::queue::{BlockingQueue, PutError};
use crate::wait::QueueListener;

/// One send. It does not borrow its channel, so one struct can hold both it and a sender. Call
/// [`withdraw`](Self::withdraw) before dropping it.
pub(super) struct Sending<T> {
    /// The item, while it is neither sent nor in `giver`.
    item: Option<T>,
    giver: Option<DetachedGiver>,
    listener: QueueListener,
}

impl<T> Sending<T> {
    #[inline]
    pub(super) fn new(item: Option<T>) -> Self {
        Self { item, giver: None, listener: QueueListener::default() }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.item.is_none() && self.giver.is_none()
    }

    /// Continues the send. It is `Ready` at once if there is none.
    ///
    /// # Safety
    ///
    /// Every call on one value must pass the same `channel`.
    #[inline(always)]
    pub(super) unsafe fn poll<P: Platform>(
        &mut self,
        channel: &Channel<T, P>,
        waker: &Waker,
    ) -> Poll<Result<(), SendError<T>>> {
        core::task::ready!(match channel {
            Channel::Array(queue) => self.poll_buffered(queue, waker),
            Channel::Linked(queue) => self.poll_buffered(queue, waker),
            // SAFETY: the caller's promise.
            Channel::HandOff(queue) => unsafe { self.poll_hand_off(queue, waker) },
        });
        Poll::Ready(self.item.take().map_or(Ok(()), |refused| Err(SendError(refused))))
    }

    /// `Ready` means that the item has been sent, or that the channel is disconnected.
    #[inline(always)]
    fn poll_buffered<C: Container<Item = T>, P: Platform>(
        &mut self,
        queue: &Buffered<C, P>,
        waker: &Waker,
    ) -> Poll<()> {
        let item = &mut self.item;
        self.listener.poll(
            &queue.not_full,
            waker,
            #[inline(always)]
            || {
                let added = if const { is_large::<T>() } {
                    if item.is_some() { queue.add_in_place(item, Step::Offer) } else { Ok(()) }
                } else {
                    let offered = item.take().map_or(
                        Ok(()),
                        #[inline(always)]
                        |it| queue.offer(it),
                    );
                    offered.map_err(|refusal| refusal.map(|refused| *item = Some(refused)))
                };
                (added != Err(PutError::Full(()))).then_some(())
            },
            || queue.can_send(),
            || queue.capacity(),
        )
    }

    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    #[inline(never)]
    unsafe fn poll_hand_off<P: Platform>(
        &mut self,
        queue: &HandOff<T, P>,
        waker: &Waker,
    ) -> Poll<()> {
        if self.item.is_some() {
            match queue.start_send(&mut self.item) {
                Ok(giver) => self.giver = Some(giver),
                Err(Err(PutError::TooManyWaiters(()))) => {
                    // Millions of senders wait. A `SendError` would say that the receivers are gone.
                    waker.wake_by_ref();
                    return Poll::Pending;
                }
                Err(_) => {}
            }
        }
        if let Some(giver) = &mut self.giver {
            // SAFETY: this call or an earlier one made the reservation, in the same queue.
            core::task::ready!(unsafe { queue.poll_send(giver, waker) });
        }
        // SAFETY: the caller's promise.
        unsafe { self.end_reservation(queue) };
        Poll::Ready(())
    }

    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    unsafe fn end_reservation<P: Platform>(&mut self, queue: &HandOff<T, P>) {
        if let Some(giver) = self.giver.take() {
            // SAFETY: `poll` made the reservation, in the same queue.
            let _ = unsafe { queue.finish_send(giver, &mut self.item) };
        }
    }

    /// Stops waiting. Afterwards `item` holds the item, unless it has been sent.
    ///
    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    #[inline(never)]
    pub(super) unsafe fn withdraw<P: Platform>(&mut self, channel: &Channel<T, P>) {
        match channel {
            Channel::Array(queue) => {
                self.listener.stop(&queue.not_full, || queue.can_send());
            }
            // A channel with no bound never makes a sender wait.
            Channel::Linked(_) => {}
            // SAFETY: the caller's promise.
            Channel::HandOff(queue) => unsafe { self.end_reservation(queue) },
        }
    }
}

/// The future of [`Sender::send_async`](super::Sender::send_async).
///
/// Dropping it withdraws the send, and drops the item unless that has been sent.
/// [`cancel`](Self::cancel) returns the item instead.
#[must_use = "futures do nothing unless they are awaited"]
pub struct SendFuture<'a, T, P: Platform> {
    channel: &'a Channel<T, P>,
    /// It is only ever used with `channel`.
    sending: Sending<T>,
}

opaque_debug!(SendFuture<'_, T, P> where [T, P: Platform]);

impl<'a, T, P: Platform> SendFuture<'a, T, P> {
    #[inline]
    pub(super) fn new(channel: &'a Channel<T, P>, item: T) -> Self {
        Self { channel, sending: Sending::new(Some(item)) }
    }

    /// Withdraws the send. Returns the item, or `None` if it has been sent.
    ///
    /// In a hand-off, a receiver can take the item between two polls of this future. Use this call
    /// to learn whether that has happened, before you send a copy of the item again.
    ///
    /// ```
    /// use corepool_std::channel;
    /// use std::{pin::Pin, task::{Context, Waker}};
    ///
    /// let (sender, receiver) = channel::bounded(0);
    /// let mut send = sender.send_async('a');
    /// assert!(Pin::new(&mut send).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    /// assert_eq!(send.cancel(), Some('a'));
    /// assert!(receiver.try_recv().is_err());
    /// ```
    pub fn cancel(mut self) -> Option<T> {
        // SAFETY: `sending` is only ever used with `channel`.
        unsafe { self.sending.withdraw(self.channel) };
        self.sending.item.take()
    }
}

impl<T, P: Platform> Future for SendFuture<'_, T, P> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        // SAFETY: `sending` is only ever used with `channel`.
        unsafe { this.sending.poll(this.channel, cx.waker()) }
    }
}

impl<T, P: Platform> Unpin for SendFuture<'_, T, P> {}

impl<T, P: Platform> Drop for SendFuture<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        if !self.sending.is_idle() {
            // SAFETY: `sending` is only ever used with `channel`.
            unsafe { self.sending.withdraw(self.channel) };
        }
    }
}
