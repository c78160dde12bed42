//! An [`Arm`] is one thing that a select waits for: a receiver, or a task.

use alloc::sync::Arc;
use core::task::Waker;

use super::erased::Erased;
use crate::channel::flavor::Channel;
use crate::channel::pipeline::Pipeline;
use crate::channel::receiver::Receiver;
use crate::channel::signal::Signal;
use crate::platform::{Instant, Platform};
use crate::pool::PoolThread;
use crate::queue::{BlockingQueue, TakeError};
use crate::task::{Canceller, TaskHandle};
use crate::wait::{Listener, QueueListener, Wait};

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
    /// While a worker sleeps, the channel's pipeline and the registration for its next task.
    pipeline: Option<(Arc<Pipeline<P>>, QueueListener)>,
}

opaque_debug!(Arm<'_, P> where [P: Platform]);

impl<'a, P: Platform> Arm<'a, P> {
    /// An arm that is ready when `receiver` has an item or is disconnected.
    #[inline]
    pub fn recv<T>(index: usize, receiver: &'a Receiver<T, P>) -> Self {
        Self {
            index,
            source: Source::Channel(&receiver.0, QueueListener::default()),
            pipeline: None,
        }
    }

    /// An arm that is ready when the task has finished.
    #[inline]
    pub fn finished<T>(index: usize, handle: &'a TaskHandle<T, P>) -> Self {
        Self { index, source: Source::Task(handle.task(), Listener::default()), pipeline: None }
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
            Source::Task(task, _) => task.is_finished(),
        }
    }

    /// Returns whether the arm is ready. If so, this has moved a channel's next item to `item`.
    #[inline]
    pub(super) fn try_select(&self, item: &mut Erased<'a>) -> bool {
        match self.source {
            Source::Channel(channel, _) => channel.try_receive(item),
            Source::Task(task, _) => task.is_finished(),
        }
    }

    /// Arranges for `waker` to be woken when the arm becomes ready. The caller must then test it.
    /// With `helps`, it is also woken when there is a new task to [`help`](Self::help).
    pub(super) fn register(&mut self, waker: &Waker, helps: bool) {
        match &mut self.source {
            Source::Channel(channel, listener) => {
                channel.register(listener, waker);
                if helps && self.pipeline.is_none() {
                    self.pipeline = channel.pipeline().map(|it| (it, QueueListener::default()));
                }
            }
            // SAFETY: the listener is only ever used with this task.
            Source::Task(task, listener) => unsafe { task.listen(listener, waker) },
        }
        if let Some((pipeline, listener)) = &mut self.pipeline {
            listener.register(&pipeline.listed, waker);
        }
    }

    /// Ends the registration. A wake-up for an item that is still there goes to another listener.
    pub(super) fn deregister(&mut self) {
        match &mut self.source {
            Source::Channel(channel, listener) => channel.deregister(listener),
            // SAFETY: the listener is only ever used with this task.
            Source::Task(task, listener) => unsafe { task.stop_listening(listener) },
        }
        if let Some((pipeline, mut listener)) = self.pipeline.take() {
            listener.stop(&pipeline.listed, || false);
        }
    }

    /// Gets a thread for the queued tasks that this arm depends on, until `signal` is raised.
    /// Returns when a timer will need one, or `NEVER`.
    pub(super) fn help(
        &self,
        worker: &PoolThread<P>,
        signal: &Signal<P>,
        wait: &Wait<'_, P>,
    ) -> Instant {
        let (is_done, sleep) =
            (&|| signal.is_raised(), &mut |wait: &Wait<'_, P>| signal.sleep(wait));
        if let Some((pipeline, _)) = &self.pipeline {
            while !is_done() && pipeline.help(worker, wait, is_done, sleep) {}
        }
        let Source::Task(task, _) = self.source else { return Instant::NEVER };
        worker.help(task, wait, is_done, sleep);
        task.alarm_for_worker().unwrap_or(Instant::NEVER)
    }
}
