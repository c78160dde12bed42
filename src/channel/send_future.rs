//! [`SendFuture`], and [`Sending`]: the state of one send that waits without blocking.
//!
//! ```text
//!             a buffered channel has room, or is disconnected
//!   Unsent ──────────────────────────────────────────────────▶ Idle
//!     │ a hand-off                      matched, or closed      ▲
//!     └────────────────▶ Reserved ──────────────────────────────┘
//! ```

use core::mem;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use super::buffered::Buffered;
use super::error::SendError;
use super::flavor::Channel;
use super::hand_off::HandOff;
use crate::lockfree::{Container, DetachedGiver};
use crate::platform::Platform;
use crate::queue::{BlockingQueue, PutError};
use crate::wait::QueueListener;

enum State<T> {
    Idle,
    Unsent(T),
    /// The item is in this reservation of a hand-off.
    Reserved(DetachedGiver),
}

/// One send. It does not borrow its channel, so one struct can hold both it and a sender. Call
/// [`cancel`](Self::cancel) before dropping it.
pub(super) struct Sending<T> {
    state: State<T>,
    listener: QueueListener,
}

impl<T> Sending<T> {
    #[inline]
    pub(super) fn new(item: Option<T>) -> Self {
        Self { state: item.map_or(State::Idle, State::Unsent), listener: QueueListener::default() }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle)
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
        match channel {
            Channel::Array(shared) => self.poll_buffered(&shared.queue, waker),
            Channel::Linked(shared) => self.poll_buffered(&shared.queue, waker),
            // SAFETY: the caller's promise.
            Channel::HandOff(shared) => unsafe { self.poll_hand_off(&shared.queue, waker) },
        }
    }

    #[inline(always)]
    fn poll_buffered<C: Container<Item = T>, P: Platform>(
        &mut self,
        queue: &Buffered<C, P>,
        waker: &Waker,
    ) -> Poll<Result<(), SendError<T>>> {
        let state = &mut self.state;
        self.listener.poll(
            &queue.not_full,
            waker,
            #[inline(always)]
            || match mem::replace(state, State::Idle) {
                State::Unsent(item) => match queue.offer(item) {
                    Ok(()) => Some(Ok(())),
                    Err(PutError::Full(item)) => {
                        *state = State::Unsent(item);
                        None
                    }
                    Err(closed) => Some(Err(SendError(closed.into_inner()))),
                },
                _ => Some(Ok(())),
            },
            || queue.can_send(),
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
    ) -> Poll<Result<(), SendError<T>>> {
        let outcome = loop {
            if let State::Reserved(giver) = &mut self.state {
                // SAFETY: an earlier call made the reservation, in the same queue.
                core::task::ready!(unsafe { queue.poll_send(giver, waker) });
            }
            match mem::replace(&mut self.state, State::Idle) {
                State::Idle => break Ok(()),
                State::Unsent(item) => match queue.start_send(item) {
                    Ok(giver) => self.state = State::Reserved(giver),
                    Err(outcome) => break outcome,
                },
                // SAFETY: as above.
                State::Reserved(giver) => break unsafe { queue.finish_send(giver) },
            }
        };
        if let Err(PutError::TooManyWaiters(item)) = outcome {
            // Millions of senders wait already. A `SendError` would say that the receivers are gone.
            self.state = State::Unsent(item);
            waker.wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(outcome.map_err(|closed| SendError(closed.into_inner())))
    }

    /// Ends the send, and returns the item unless it has been sent.
    ///
    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    #[inline(never)]
    pub(super) unsafe fn cancel<P: Platform>(&mut self, channel: &Channel<T, P>) -> Option<T> {
        let state = mem::replace(&mut self.state, State::Idle);
        match channel {
            Channel::Array(shared) => {
                self.listener.stop(&shared.queue.not_full, || shared.queue.can_send());
            }
            // A channel with no bound never makes a sender wait.
            Channel::Linked(_) => {}
            Channel::HandOff(shared) => {
                if let State::Reserved(giver) = state {
                    // SAFETY: `poll` made the reservation, in the same queue.
                    let outcome = unsafe { shared.queue.finish_send(giver) };
                    return outcome.err().map(PutError::into_inner);
                }
            }
        }
        if let State::Unsent(item) = state { Some(item) } else { None }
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
        unsafe { self.sending.cancel(self.channel) }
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
            drop(unsafe { self.sending.cancel(self.channel) });
        }
    }
}
