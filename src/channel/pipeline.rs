//! How a worker waits on a channel that belongs to a pipeline.
//!
//! A *pipeline* is all the channels that stages connect. A worker that sends to or receives from one
//! of them may be waiting for a stage's task in its own pool, and that task may need the worker's
//! place. So each stage lists its tasks in the shared [`Pipeline`]. A worker that waits without a
//! deadline takes one from the list, and has it run as if it had joined it.
//!
//! # Why no task is left without a thread
//!
//! A worker registers in `listed`, and then reads the list. A stage adds its task to the list, and
//! then wakes all of `listed`. A worker that takes a task either has it run, or lists it again.
//!
//! A channel joins a pipeline when its first stage starts, and a worker may already be waiting to
//! send. Such a worker also listens in [`PipelineLink::joined`], and then starts its wait again.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::cell::Cell;

use super::signal::Signal;
use crate::platform::{Context, Lock, Platform};
use crate::pool::PoolThread;
use crate::queue::pruning::prune_if_full;
use crate::sync::{AtomicBool, Relaxed};
use crate::task::Canceller;
use crate::wait::{QueueListener, Wait, WaitQueue, WaitSet};

/// What the stages and channels of one pipeline share.
pub(super) struct Pipeline<P: Platform> {
    /// The stages' tasks, oldest first. Those that have started are removed only now and then.
    tasks: Lock<VecDeque<Canceller<P>>, P>,
    /// The workers that wait for a task to be listed.
    pub(super) listed: WaitQueue<P>,
}

impl<P: Platform> Pipeline<P> {
    /// Lists a task that a stage has submitted.
    pub(super) fn list(&self, task: Canceller<P>) {
        // Dropping a task can run user code, so `_started` is dropped outside the lock.
        let _started = self.tasks.with(|tasks| {
            let started = prune_if_full(tasks, Canceller::is_waiting);
            tasks.push_back(task);
            started
        });
        self.listed.wake_all_after_seq_cst();
    }

    /// Takes the oldest listed task of the caller's pool, and makes sure that it gets a thread.
    /// Returns false if there is none. The arguments are those of [`PoolThread::help`].
    pub(super) fn help(
        &self,
        thread: &PoolThread<P>,
        wait: &Wait<'_, P>,
        is_done: &dyn Fn() -> bool,
        sleep: &mut dyn FnMut(&Wait<'_, P>),
    ) -> bool {
        let pool = Context::with::<P, _>(|context| context.pool().map_or(0, |pool| pool.id()));
        let is_settled = |task: &Canceller<P>| !task.is_waiting() || task.belongs_to(pool);
        let task = self.tasks.with(|tasks| tasks.remove(tasks.iter().position(is_settled)?));
        let Some(task) = task else { return false };
        thread.help(&task, wait, is_done, sleep);
        if task.is_waiting() && (is_done() || wait.check().is_err()) {
            self.list(task);
        }
        true
    }

    /// Calls `call` until it returns true or `wait` ends, and helps the listed tasks meanwhile.
    fn wait_as_worker(&self, thread: &PoolThread<P>, wait: &Wait<'_, P>, call: Call<'_, P>) {
        /// Deregisters the worker, even if `call` panics.
        struct Registration<'a, P: Platform>(QueueListener, &'a WaitQueue<P>);

        impl<P: Platform> Drop for Registration<'_, P> {
            fn drop(&mut self) {
                self.0.stop(self.1, || false);
            }
        }

        let (signal, waker) = Signal::<P>::new();
        let Registration(listener, listed) =
            &mut Registration(QueueListener::default(), &self.listed);
        let is_over = Cell::new(false);
        while !is_over.get() && wait.check().is_ok() {
            signal.lower();
            listener.register(listed, &waker);
            let mut sleep = |wait: &Wait<'_, P>| is_over.set(call(Some(wait)));
            if !self.help(thread, wait, &|| is_over.get(), &mut sleep) {
                sleep(&wait.or_until(&|| signal.is_raised()));
            } else if !is_over.get() {
                is_over.set(call(None));
            }
        }
    }
}

impl<P: Platform> Drop for Pipeline<P> {
    fn drop(&mut self) {
        crate::sync::after_other_owners();
    }
}

/// A send or a receive, which waits if it is given a limit. It returns whether it has a result. It
/// has none if it found no room or item, or if that limit ended it as `Cancelled`.
pub(super) type Call<'a, P> = &'a mut dyn FnMut(Option<&Wait<'_, P>>) -> bool;

/// A channel's pointer to its pipeline, if it has one. That never changes afterwards.
pub(super) struct PipelineLink<P: Platform> {
    pipeline: Lock<Option<Arc<Pipeline<P>>>, P>,
    /// Whether `pipeline` is `Some`.
    is_joined: AtomicBool,
    /// The workers that wait to send while `is_joined` is false.
    joined: WaitSet<P, 0>,
}

impl<P: Platform> PipelineLink<P> {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            pipeline: Lock::new(None),
            is_joined: AtomicBool::new(false),
            joined: WaitSet::new(),
        }
    }

    fn is_joined(&self) -> bool {
        // Relaxed: `join` sets the flag after its turn of the lock, so whoever sees it gets a later turn.
        self.is_joined.load(Relaxed)
    }

    pub(super) fn get(&self) -> Option<Arc<Pipeline<P>>> {
        self.is_joined().then(|| self.pipeline.with(|pipeline| pipeline.clone()))?
    }

    /// Returns the channel's pipeline. If it has none, it joins `other`, or else a new one.
    pub(super) fn join(&self, other: Option<Arc<Pipeline<P>>>) -> Arc<Pipeline<P>> {
        let other = other.unwrap_or_else(|| {
            Arc::new(Pipeline { tasks: Lock::new(VecDeque::new()), listed: WaitQueue::new() })
        });
        let pipeline = self.pipeline.with(|pipeline| Arc::clone(pipeline.get_or_insert(other)));
        // Relaxed: the fence in `wake_all` orders it for the listeners.
        self.is_joined.store(true, Relaxed);
        self.joined.wake_all();
        pipeline
    }

    /// Calls `call` until it has a result, or `wait` ends. `is_send` says which kind of call it is.
    pub(super) fn wait(&self, wait: &Wait<'_, P>, is_send: bool, call: Call<'_, P>) {
        PoolThread::with_lender_unless_timed(wait, |thread| {
            let mut is_over = false;
            while !is_over {
                match (thread, thread.and_then(|_| self.get())) {
                    (Some(thread), Some(pipeline)) => {
                        return pipeline.wait_as_worker(thread, wait, call);
                    }
                    // A receiver depends only on stages that existed before its channel did.
                    (Some(_), None) if is_send => self.joined.while_listening(|| {
                        is_over = call(Some(&wait.or_until(&|| self.is_joined())));
                    }),
                    _ => is_over = call(Some(wait)),
                }
                is_over = is_over || wait.check().is_err();
            }
        });
    }
}
