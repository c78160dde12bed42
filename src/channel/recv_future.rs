//! [`RecvFuture`]: a receive that waits without blocking.
//!
//! It removes an item only inside the poll that returns it, so dropping it cannot lose one.

use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use super::error::RecvError;
use super::flavor::Channel;
use crate::platform::Platform;
use crate::queue::{BlockingQueue, TakeError};
use crate::wait::QueueListener;

impl<T, P: Platform> Channel<T, P> {
    /// Removes an item, or registers `listener` to be woken for one.
    #[inline(always)]
    pub(super) fn poll_recv(
        &self,
        listener: &mut QueueListener,
        waker: &Waker,
    ) -> Poll<Result<T, RecvError>> {
        listener.poll(
            self.not_empty(),
            waker,
            #[inline(always)]
            || match self.poll() {
                Ok(item) => Some(Ok(item)),
                Err(TakeError::Empty) => None,
                Err(_) => Some(Err(RecvError)),
            },
            || self.can_receive(),
            || self.capacity(),
        )
    }

    /// Deregisters `listener`, and passes on a wake-up that it has not used.
    #[inline]
    pub(super) fn stop_recv(&self, listener: &mut QueueListener) {
        if listener.is_registered() {
            listener.stop(self.not_empty(), || self.can_receive());
        }
    }
}

/// The future of [`Receiver::recv_async`](super::Receiver::recv_async). Dropping it loses no item.
#[must_use = "futures do nothing unless they are awaited"]
pub struct RecvFuture<'a, T, P: Platform> {
    channel: &'a Channel<T, P>,
    listener: QueueListener,
}

opaque_debug!(RecvFuture<'_, T, P> where [T, P: Platform]);

impl<'a, T, P: Platform> RecvFuture<'a, T, P> {
    #[inline]
    pub(super) fn new(channel: &'a Channel<T, P>) -> Self {
        Self { channel, listener: QueueListener::default() }
    }
}

impl<T, P: Platform> Future for RecvFuture<'_, T, P> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        this.channel.poll_recv(&mut this.listener, cx.waker())
    }
}

impl<T, P: Platform> Drop for RecvFuture<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        self.channel.stop_recv(&mut self.listener);
    }
}
