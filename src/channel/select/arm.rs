//! An [`Arm`] is one thing that a select waits for: a receiver, or a task.

use alloc::sync::Arc;
use core::task::Waker;

use super::erased::Erased;
use crate::channel::flavor::Channel;
use crate::channel::pipeline::Pipeline;
use crate::channel::receiver::Receiver;
use crate::platform::Platform;
use crate::queue::{BlockingQueue, TakeError};
use crate::task::{Canceller, TaskHandle};
use crate::wait::{Listener, QueueListener};

/// A channel with any type of item.
trait AnyChannel<'a, P: Platform> {
    fn id(&self) -> usize;

    fn can_receive(&self) -> bool;

    /// Returns whether a receive has ended. It stores the item, if there was one, in `item`.
    fn try_receive(&self, item: &mut Erased<'a>) -> bool;

    fn register(&self, listener: &mut QueueListener, waker: &Waker);

    fn deregister(&self, listener: &mut QueueListener);

    fn pipeline(&self) -> Option<Arc<Pipeline<P>>>;
}

impl<'a, T: 'a, P: Platform> AnyChannel<'a, P> for Channel<T, P> {
    fn id(&self) -> usize {
        Self::id(self)
    }

    fn can_receive(&self) -> bool {
        Self::can_receive(self)
    }

    fn try_receive(&self, item: &mut Erased<'a>) -> bool {
        self.poll().map(|received| item.put(received)) != Err(TakeError::Empty)
    }

    fn register(&self, listener: &mut QueueListener, waker: &Waker) {
        listener.register(self.not_empty(), waker);
    }

    fn deregister(&self, listener: &mut QueueListener) {
        self.stop_recv(listener);
    }

    fn pipeline(&self) -> Option<Arc<Pipeline<P>>> {
        Self::pipeline(self).get()
    }
}

/// What an arm waits for, and its registration there.
enum Source<'a, P: Platform> {
    Channel(&'a dyn AnyChannel<'a, P>, QueueListener),
    /// The listener is only ever used with this task.
    Task(&'a Canceller<P>, Listener),
}

/// One receiver or task of a select, and the number by which its user knows it.
pub struct Arm<'a, P: Platform> {
    pub(super) index: usize,
    source: Source<'a, P>,
}

opaque_debug!(Arm<'_, P> where [P: Platform]);

impl<'a, P: Platform> Arm<'a, P> {
    /// An arm that is ready when `receiver` has an item or is disconnected.
    #[inline]
    pub fn recv<T>(index: usize, receiver: &'a Receiver<T, P>) -> Self {
        Self { index, source: Source::Channel(&receiver.0, QueueListener::default()) }
    }

    /// An arm that is ready when the task has finished.
    #[inline]
    pub fn finished<T>(index: usize, handle: &'a TaskHandle<T, P>) -> Self {
        Self { index, source: Source::Task(handle.task(), Listener::default()) }
    }

    /// The id of the arm's channel, if it has one.
    #[inline]
    pub(super) fn channel_id(&self) -> Option<usize> {
        match self.source {
            Source::Channel(channel, _) => Some(channel.id()),
            Source::Task(..) => None,
        }
    }

    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        match self.source {
            Source::Channel(channel, _) => channel.can_receive(),
            Source::Task(task, _) => task.is_finished() || task.is_inherited(),
        }
    }

    /// Returns whether the arm is ready. If so, this has moved a channel's next item to `item`.
    #[inline]
    pub(super) fn try_select(&self, item: &mut Erased<'a>) -> bool {
        match self.source {
            Source::Channel(channel, _) => channel.try_receive(item),
            Source::Task(task, _) => task.is_finished() || task.is_inherited(),
        }
    }

    /// Arranges for `waker` to be woken when the arm becomes ready. The caller must then test it.
    pub(super) fn register(&mut self, waker: &Waker) {
        match &mut self.source {
            Source::Channel(channel, listener) => channel.register(listener, waker),
            // SAFETY: the listener is only ever used with this task.
            Source::Task(task, listener) => unsafe { task.listen(listener, waker) },
        }
    }

    /// Ends the registration. A wake-up for an item that is still there goes to another listener.
    pub(super) fn deregister(&mut self) {
        match &mut self.source {
            Source::Channel(channel, listener) => channel.deregister(listener),
            // SAFETY: the listener is only ever used with this task.
            Source::Task(task, listener) => unsafe { task.stop_listening(listener) },
        }
    }

    /// The arm's task, if it has one.
    pub(super) fn task(&self) -> Option<&Canceller<P>> {
        if let Source::Task(task, _) = self.source { Some(task) } else { None }
    }

    /// The pipeline of the arm's channel, if there is one.
    pub(super) fn pipeline(&self) -> Option<Arc<Pipeline<P>>> {
        if let Source::Channel(channel, _) = self.source { channel.pipeline() } else { None }
    }
}
