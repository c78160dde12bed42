//! [`RecvStream`] and [`SendSink`]: the ends of a channel for the `futures` traits.

use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use futures_core::{FusedStream, Stream};
use futures_sink::Sink;

use super::error::SendError;
use super::receiver::Receiver;
use super::send_future::Sending;
use super::sender::Sender;
use crate::platform::Platform;
use crate::queue::{BlockingQueue, PutError};
use crate::wait::QueueListener;

/// A [`Receiver`] as a [`Stream`]. Dropping it loses no item that another receiver could get.
#[must_use = "streams do nothing unless they are polled"]
pub struct RecvStream<T, P: Platform> {
    receiver: Receiver<T, P>,
    listener: QueueListener,
    has_ended: bool,
}

opaque_debug!(RecvStream<T, P> where [T, P: Platform]);

impl<T, P: Platform> Receiver<T, P> {
    /// This receiver as a [`Stream`], which ends once every sender is gone and no item is left.
    ///
    /// ```
    /// let (sender, receiver) = corepool_std::channel::bounded(2);
    /// std::thread::spawn(move || sender.send_all(1..=4));
    /// assert!(futures_executor::block_on_stream(receiver.into_stream()).eq(1..=4));
    /// ```
    pub fn into_stream(self) -> RecvStream<T, P> {
        RecvStream { receiver: self, listener: QueueListener::default(), has_ended: false }
    }
}

impl<T, P: Platform> Stream for RecvStream<T, P> {
    type Item = T;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        let outcome = core::task::ready!(this.receiver.0.poll_recv(&mut this.listener, cx.waker()));
        this.has_ended = outcome.is_err();
        Poll::Ready(outcome.ok())
    }
}

impl<T, P: Platform> FusedStream for RecvStream<T, P> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<T, P: Platform> Drop for RecvStream<T, P> {
    fn drop(&mut self) {
        self.receiver.0.stop_recv(&mut self.listener);
    }
}

/// A [`Sender`] as a [`Sink`].
///
/// It holds at most one item that the channel has not yet accepted. Flush or close the sink before
/// you drop it, or that item is dropped too. Closing it drops its sender.
#[must_use = "sinks do nothing unless they are polled"]
pub struct SendSink<T, P: Platform> {
    /// `None` once the sink is closed.
    sender: Option<Sender<T, P>>,
    /// It is only ever used with the channel of `sender`.
    sending: Sending<T>,
}

opaque_debug!(SendSink<T, P> where [T, P: Platform]);

impl<T, P: Platform> Sender<T, P> {
    /// This sender as a [`Sink`].
    ///
    /// ```
    /// use futures_util::SinkExt;
    ///
    /// let (sender, receiver) = corepool_std::channel::bounded(2);
    /// futures_executor::block_on(sender.into_sink().send('a'))?;
    /// assert!(receiver.iter().eq(['a']));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn into_sink(self) -> SendSink<T, P> {
        SendSink { sender: Some(self), sending: Sending::new(None) }
    }
}

impl<T, P: Platform> SendSink<T, P> {
    #[inline]
    fn poll_send(&mut self, waker: &Waker) -> Poll<Result<(), SendError<T>>> {
        match &self.sender {
            // SAFETY: `sending` is only ever used with this channel.
            Some(sender) if !self.sending.is_idle() => unsafe {
                self.sending.poll(&sender.0, waker)
            },
            _ => Poll::Ready(Ok(())),
        }
    }
}

impl<T, P: Platform> Sink<T> for SendSink<T, P> {
    type Error = SendError<T>;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), SendError<T>>> {
        self.get_mut().poll_send(cx.waker())
    }

    /// # Panics
    ///
    /// If `poll_ready` has not returned `Ready` since the last item.
    fn start_send(self: Pin<&mut Self>, item: T) -> Result<(), SendError<T>> {
        let this = self.get_mut();
        assert!(this.sending.is_idle(), "a sink's `poll_ready` must succeed before `start_send`");
        let Some(sender) = &this.sender else { return Err(SendError(item)) };
        // The item goes out now if it can, so that it does not wait for the next one.
        match sender.0.offer_before_waiting(item) {
            Ok(()) => {}
            Err(PutError::Closed(item)) => return Err(SendError(item)),
            Err(full) => this.sending = Sending::new(Some(full.into_inner())),
        }
        Ok(())
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), SendError<T>>> {
        self.get_mut().poll_send(cx.waker())
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), SendError<T>>> {
        let this = self.get_mut();
        let outcome = core::task::ready!(this.poll_send(cx.waker()));
        this.sender = None;
        Poll::Ready(outcome)
    }
}

impl<T, P: Platform> Unpin for SendSink<T, P> {}

impl<T, P: Platform> Drop for SendSink<T, P> {
    fn drop(&mut self) {
        if let Some(sender) = &self.sender {
            // SAFETY: `sending` is only ever used with this channel.
            unsafe { self.sending.withdraw(&sender.0) };
        }
    }
}
