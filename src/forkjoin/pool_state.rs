//! The state of the allocated fork/join pool.
//!
//! | Type | What it holds |
//! |---|---|
//! | [`ForkJoinKind`] | The pool: an engine, and the counts that `compensation` uses |
//! | [`SharedQueue`] | The engine's queue: the workers' deques, and a queue for tasks from outside |
//!
//! A worker is *busy* unless it is waiting for work. The pool is *finished* once it is shut down, no
//! worker is busy, no guest is inside, and no work is queued. Its workers then exit.

use alloc::sync::Arc;
use core::time::Duration;

use super::indexes::Indexes;
use super::mailboxes::Mailboxes;
use super::registry::Registry;
use super::settings::ForkJoinSettings;
use super::worker::{LocalQueue, WorkerState};
use crate::lockfree::SegmentQueue;
use crate::platform::Platform;
use crate::pool::AllocEngine;
use crate::queue::{Blocking, PutError, TakeError, WorkQueue};
use crate::sync::{AtomicBool, AtomicUsize, Padded, SeqCst, between_seq_cst};
use crate::task::Job;
use crate::wait::{Wait, WaitSet};

pub(super) struct SharedQueue<P: Platform> {
    pub(super) registry: Registry<P, 0>,
    /// Where the last worker sleeps while guests have all the places.
    pub(super) standby: WaitSet<P, 0>,
    /// Nobody sleeps in this queue. Idle workers sleep in the registry.
    pub(super) submissions: Blocking<SegmentQueue<Job<P>>, P>,
}

impl<P: Platform> SharedQueue<P> {
    pub(super) fn new(parallelism: usize) -> Self {
        let submissions = Blocking::new(SegmentQueue::new());
        Self {
            registry: Registry::with_parallelism(parallelism),
            standby: WaitSet::new(),
            submissions,
        }
    }

    fn local_queues(&self) -> impl Iterator<Item = &LocalQueue<P>> {
        self.registry.workers.iter().map(|worker| &worker.local_queue)
    }

    fn wake_all_if_closed(&self) {
        if self.submissions.is_closed() {
            self.registry.idle.wake_all();
            self.standby.wake_all();
        }
    }
}

/// Workers use a `Source` instead, so only the engine's other threads take jobs through this.
impl<P: Platform> WorkQueue<Job<P>, P> for SharedQueue<P> {
    #[inline]
    fn offer_job(&self, job: Job<P>, _priority: i32) -> Result<(), PutError<Job<P>>> {
        self.submissions.offer(job)?;
        self.registry.idle.wake_one_after_seq_cst();
        Ok(())
    }

    fn poll_job(&self, _worker: usize) -> Result<Job<P>, TakeError> {
        // The stop and the deques' loads are `SeqCst`, and pair with the fence in `push_local`. Either
        // we see the task, or its pusher sees that the pool stops.
        between_seq_cst();
        let steal = |_| self.local_queues().find_map(LocalQueue::steal).ok_or(TakeError::Empty);
        self.submissions.poll().or_else(steal)
    }

    fn take_job(&self, _worker: usize, _wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        Err(TakeError::Closed)
    }

    fn purge_jobs(&self, is_spent: &dyn Fn(&Job<P>) -> bool) -> usize {
        // A purge freezes the queue's consumers, so one that has nothing to do is left out.
        let submitted = match self.submissions.is_empty() {
            true => 0,
            false => self.submissions.purge_jobs(is_spent),
        };
        submitted + self.local_queues().map(|queue| queue.purge(is_spent)).sum::<usize>()
    }

    fn close_jobs(&self) {
        self.submissions.close();
        self.wake_all_if_closed();
    }

    fn queued_jobs(&self) -> usize {
        self.submissions.len() + self.local_queues().map(LocalQueue::len).sum::<usize>()
    }

    fn is_bounded(&self) -> bool {
        false
    }
}

pub(super) struct ForkJoinKind<P: Platform> {
    pub(super) engine: AllocEngine<P>,
    pub(super) shared: Arc<SharedQueue<P>>,
    pub(super) parallelism: usize,
    pub(super) is_fifo: bool,
    pub(super) uses_barrier: bool,
    pub(super) stall_time: Option<Duration>,
    /// Whether a spare may replace a stalled joiner.
    pub(super) allows_spares: AtomicBool,
    pub(super) indexes: Padded<Indexes<P>>,
    pub(super) mailboxes: Mailboxes<P>,
    pub(super) guests: Padded<AtomicUsize>,
    /// Whether a guest has ever queued a task. Relaxed: whatever orders a later task publishes this.
    pub(super) has_guests_tasks: AtomicBool,
    /// How many workers sleep in the middle of a task. The upper half counts stalled joiners.
    pub(super) blocked: AtomicUsize,
    pub(super) spawns_to_skip: AtomicUsize,
    /// How many workers are not waiting for work. After a shutdown the idle workers stay while any
    /// is busy, since it may still fork.
    busy: Padded<AtomicUsize>,
}

impl<P: Platform> ForkJoinKind<P> {
    pub(super) fn new(
        engine: AllocEngine<P>,
        shared: Arc<SharedQueue<P>>,
        settings: &ForkJoinSettings,
    ) -> Self {
        Self {
            engine,
            shared,
            parallelism: settings.parallelism,
            is_fifo: settings.fifo,
            uses_barrier: settings.process_barrier,
            stall_time: settings.stall_time,
            allows_spares: AtomicBool::new(true),
            indexes: Padded::new(Indexes::new(settings.parallelism)),
            mailboxes: Mailboxes::new(),
            guests: Padded::new(AtomicUsize::new(0)),
            has_guests_tasks: AtomicBool::new(false),
            blocked: AtomicUsize::new(0),
            spawns_to_skip: AtomicUsize::new(0),
            busy: Padded::new(AtomicUsize::new(0)),
        }
    }

    #[inline]
    pub(super) fn guests(&self) -> usize {
        // SeqCst: pairs with the updates in `guest`, which describes why.
        self.guests.load(SeqCst)
    }

    #[inline]
    pub(super) fn busy(&self) -> usize {
        // SeqCst: pairs with the updates in `become_busy` and `become_idle`. If weaker, a worker could
        // read an old count after shutdown, and sleep with nobody left to wake it.
        self.busy.load(SeqCst)
    }

    #[inline]
    fn has_submission(&self) -> bool {
        !self.shared.submissions.is_empty() || self.engine.queue().has_overflow()
    }

    #[inline]
    pub(super) fn has_task(&self) -> bool {
        self.has_submission() || self.shared.registry.listed().any(|it| !it.local_queue.is_empty())
    }

    /// Whether a worker might find work. After `shutdown_now` it takes only jobs of joins and scopes.
    pub(super) fn has_work(&self) -> bool {
        let registry = &self.shared.registry;
        match self.engine.is_stopping() {
            true => registry.has_work(),
            false => self.has_submission() || registry.listed().any(WorkerState::has_work_or_task),
        }
    }

    /// Whether the pool is shut down, and no task is left that could submit or fork.
    pub(super) fn is_finished(&self) -> bool {
        self.shared.submissions.is_closed() && self.busy() + self.guests() == 0 && !self.has_work()
    }

    pub(super) fn become_busy(&self) {
        // SeqCst: pairs with the load in `busy`. If weaker, a guest could take our place while we
        // miss that guest.
        self.busy.fetch_add(1, SeqCst);
        between_seq_cst();
    }

    pub(super) fn become_idle(&self) {
        // SeqCst: pairs with the load in `is_finished`. If weaker, we could miss that the queue is
        // closed while the workers that the closer wakes miss this, and they would sleep on.
        if self.busy.fetch_sub(1, SeqCst) == 1 {
            between_seq_cst();
            self.shared.wake_all_if_closed();
        }
    }
}
