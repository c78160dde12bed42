//! How a fork/join pool gives work to its workers.
//!
//! | Type | Its job |
//! |---|---|
//! | [`ForkJoinKind`] | The pool: an engine, and the counts for compensation. |
//! | [`SharedQueue`] | The engine's queue: the workers' deques, and a queue for tasks from outside. |
//! | [`LocalQueue`] | The tasks that one worker has submitted. |
//! | [`Source`] | The order in which one worker tries all of those. |

use alloc::sync::Arc;
use core::cell::Cell;

use super::frame::{Frame, TaskId};
use super::join::ForkContext;
use super::registry::{DynRegistry, Force, Registry, Stolen};
use crate::lockfree::SegmentQueue;
use crate::lockfree::deque::BoxDeque;
use crate::platform::Platform;
use crate::pool::{
    AllocEngine, AllocStorage, AllocWorker, PoolKind, Reason, Refusal, Stats, WorkSource,
};
use crate::queue::{Blocking, PutError, TakeError, WorkQueue};
use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst, fence};
use crate::task::Job;
use crate::wait::{SpinPolicy, Wait, WaitSet};

/// Once in so many polls a worker tries its sources in reverse, so that none of them starves.
const FAIRNESS_PERIOD: usize = 32;

pub(super) type LocalQueue<P> = BoxDeque<Job<P>>;

pub(super) struct SharedQueue<P: Platform> {
    pub(super) registry: Registry<P, 0>,
    /// Where the spares are parked.
    pub(super) spares: WaitSet<P, 0>,
    /// Nobody sleeps in this queue. Idle workers sleep in the registry.
    submissions: Blocking<SegmentQueue<Job<P>>, P>,
}

impl<P: Platform> SharedQueue<P> {
    pub(super) fn new() -> Self {
        let submissions = Blocking::new(SegmentQueue::new());
        Self { registry: Registry::new(), spares: WaitSet::new(), submissions }
    }

    fn local_queues(&self) -> impl Iterator<Item = &LocalQueue<P>> {
        self.registry.workers.iter().map(|worker| &worker.local_queue)
    }

    fn wake_all_if_closed(&self) {
        if self.submissions.is_closed() {
            self.registry.idle.wake_all();
            self.spares.wake_all();
        }
    }
}

/// Workers use a [`Source`] instead, so only the engine's other threads take jobs through this.
impl<P: Platform> WorkQueue<Job<P>, P> for SharedQueue<P> {
    #[inline]
    fn offer_job(&self, job: Job<P>, _priority: i32) -> Result<(), PutError<Job<P>>> {
        self.submissions.offer(job)?;
        self.registry.idle.wake_one_after_seq_cst();
        Ok(())
    }

    fn poll_job(&self, _worker: usize) -> Result<Job<P>, TakeError> {
        // SeqCst: pairs with the fence in `push_local`. Either we see the task, or its pusher sees
        // that the pool stops. Redundant while the stop and the deques' loads are `SeqCst`, and kept
        // so that this relies on neither.
        fence(SeqCst);
        let steal = |_| self.local_queues().find_map(LocalQueue::steal).ok_or(TakeError::Empty);
        self.submissions.poll().or_else(steal)
    }

    fn take_job(&self, _worker: usize, _wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        Err(TakeError::Closed)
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
    is_fifo: bool,
    /// How many workers sleep in the middle of a task.
    pub(super) blocked: AtomicUsize,
    pub(super) spare_count: AtomicUsize,
    pub(super) spawns_to_skip: AtomicUsize,
    /// How many workers are not waiting for work. After a shutdown the idle workers stay while any
    /// is busy, since it may still fork.
    busy: Padded<AtomicUsize>,
}

impl<P: Platform> ForkJoinKind<P> {
    pub(super) fn new(
        engine: AllocEngine<P>,
        shared: Arc<SharedQueue<P>>,
        parallelism: usize,
        is_fifo: bool,
    ) -> Self {
        let [blocked, spare_count, spawns_to_skip, busy] = [0; 4].map(AtomicUsize::new);
        let busy = Padded::new(busy);
        Self { engine, shared, parallelism, is_fifo, blocked, spare_count, spawns_to_skip, busy }
    }

    /// Whether a worker might find work. After `shutdown_now` it takes only the parts of tasks.
    pub(super) fn has_work(&self) -> bool {
        let shared = &*self.shared;
        let has_task =
            || !shared.submissions.is_empty() || shared.local_queues().any(|it| !it.is_empty());
        (!self.engine.is_stopping() && has_task()) || shared.registry.has_work()
    }

    /// Whether the pool is shut down, and no task is left that could submit or fork.
    pub(super) fn is_finished(&self) -> bool {
        // SeqCst: pairs with the subtraction in `become_idle`. If weaker, a worker could read an old
        // count after shutdown, and sleep with nobody left to wake it.
        self.shared.submissions.is_closed() && self.busy.load(SeqCst) == 0 && !self.has_work()
    }

    fn become_busy(&self) {
        // Relaxed: a worker that misses this only exits early, and the pool can start another.
        self.busy.fetch_add(1, Relaxed);
    }

    fn become_idle(&self) {
        // SeqCst: pairs with the load in `is_finished`. If weaker, we could miss that the queue is
        // closed while the workers that the closer wakes miss this, and they would sleep on.
        if self.busy.fetch_sub(1, SeqCst) == 1 {
            between_seq_cst();
            self.shared.wake_all_if_closed();
        }
    }

    /// Queues a job that comes from outside the pool.
    pub(super) fn submit(&self, job: Job<P>) -> Result<(), Refusal<Job<P>>> {
        self.engine.admit(job, 0)?;
        self.reset_spawn_backoff();
        self.compensate_for_backlog();
        Ok(())
    }

    /// Queues a job in the deque of the worker that submits it. This works after `shutdown` too.
    fn push_local(&self, cx: &ForkContext<P>, job: Job<P>) -> Result<(), Refusal<Job<P>>> {
        let refuse = |task| Err(Refusal { task, reason: Reason::Shutdown });
        if self.engine.is_stopping() {
            return refuse(job);
        }
        let queue = &cx.worker().local_queue;
        // SAFETY: a context belongs to the thread that owns its worker's deques.
        unsafe { queue.push(job) };
        // SeqCst: pairs with the fence with which a worker registers, and the one in `poll_job`.
        fence(SeqCst);
        // SAFETY: as above. Thieves take the oldest job first, so the newest is ours if any is left.
        match self.engine.is_stopping().then(|| unsafe { queue.pop() }) {
            Some(Some(missed_by_the_drain)) => return refuse(missed_by_the_drain),
            _ => self.announce(None),
        }
        Ok(())
    }
}

impl<P: Platform> PoolKind<P> for ForkJoinKind<P> {
    fn engine(&self) -> &AllocEngine<P> {
        &self.engine
    }

    #[inline]
    fn admit(&self, job: Job<P>, _priority: i32) -> Result<(), Refusal<Job<P>>> {
        ForkContext::with_current(|cx| match cx {
            Some(cx) if cx.works_in(self) => self.push_local(cx, job),
            _ => self.submit(job),
        })
    }

    fn run_worker(&self, worker: AllocWorker<'_, P>) {
        let state =
            self.shared.registry.workers.get_or_grow(worker.index).expect("the table grows");
        let is_blocked = Cell::new(false);
        self.become_busy();
        self.engine.in_context_with(&|sleep| self.while_blocked(&is_blocked, sleep), || {
            let serve = |cx: &_| worker.serve(&Source { pool: self, cx, polls: Cell::new(0) });
            // SAFETY: the engine gives an index to one worker at a time, under its lock. A worker
            // that has retired uses its state no more.
            unsafe { ForkContext::hold(state, Some(self), serve) }
        });
        self.become_idle();
        self.compensate_for_backlog();
    }

    fn stats(&self) -> Stats {
        Stats { steals: self.shared.registry.steals() as u64, ..self.engine.full_stats() }
    }
}

impl<P: Platform> DynRegistry<P> for ForkJoinKind<P> {
    #[inline]
    fn announce(&self, frame: Option<&Frame>) {
        // If weaker, a thief could miss a worker that is going to sleep, while that one still sees
        // the stolen job as the oldest.
        between_seq_cst();
        self.shared.registry.announce(frame);
        if self.needs_worker() {
            self.compensate();
        }
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        self.shared.registry.leapfrog(cx, awaited, is_done, &|| self.compensate_for_backlog());
    }

    fn wake_joiner_of(&self, finished: TaskId) {
        self.shared.registry.wake_joiner_of(finished);
    }
}

enum Work<'a, P: Platform> {
    Task(Job<P>),
    /// A part of a task that is running elsewhere. It gets no hooks and is not counted.
    Part(Option<Stolen<'a, P>>),
}

/// The pool, as the source of work for the worker of `cx`.
struct Source<'a, P: Platform> {
    pool: &'a ForkJoinKind<P>,
    cx: &'a ForkContext<P>,
    polls: Cell<usize>,
}

impl<'a, P: Platform> Source<'a, P> {
    #[inline]
    fn find(&self, force: Force) -> Option<Work<'a, P>> {
        let (SharedQueue { registry, submissions, .. }, own) =
            (&*self.pool.shared, self.cx.worker());
        let part = || registry.steal(own, None, force).map(|part| Work::Part(Some(part)));
        if self.pool.engine.is_stopping() {
            return part();
        }
        let local = || match self.pool.is_fifo {
            true => own.local_queue.steal().map(Work::Task),
            // SAFETY: a context belongs to the thread that owns its worker's deques.
            false => unsafe { own.local_queue.pop() }.map(Work::Task),
        };
        // A poll writes to the queue even if it is empty, which would slow the next submitter.
        let submitted =
            || (!submissions.is_empty()).then(|| submissions.poll().ok())?.map(Work::Task);
        let stolen = || {
            part().or_else(|| {
                let mut others = registry.victims(own).filter(|it| !core::ptr::eq(*it, own));
                let task = others.find_map(|victim| victim.local_queue.steal());
                task.inspect(|_| self.cx.count_steal()).map(Work::Task)
            })
        };
        self.polls.set(self.polls.get().wrapping_add(1));
        match self.polls.get() % FAIRNESS_PERIOD {
            0 => stolen().or_else(submitted).or_else(local),
            1 => submitted().or_else(local).or_else(stolen),
            _ => local().or_else(submitted).or_else(stolen),
        }
    }

    /// Waits as an idle worker, or as a spare while the pool has too many.
    fn search(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        let pool = self.pool;
        let attempt = || {
            if pool.has_surplus() {
                return Some(Ok(None));
            }
            let found = self.find(Force::IfNeeded).map(|work| Ok(Some(work)));
            found.or_else(|| pool.is_finished().then_some(Err(TakeError::Closed)))
        };
        let idle = &pool.shared.registry.idle;
        loop {
            pool.park_while_surplus(wait)?;
            if let Some(work) =
                idle.wait_with(SpinPolicy::IDLE_THIEF, wait, attempt, || pool.has_work())??
            {
                return Ok(work);
            }
        }
    }
}

impl<'a, P: Platform> WorkSource<AllocStorage<P>> for Source<'a, P> {
    type Work = Work<'a, P>;

    #[inline]
    fn poll(&self) -> Result<Work<'a, P>, TakeError> {
        let work = (!self.pool.has_surplus()).then(|| self.find(Force::No)).flatten();
        work.inspect(|_| self.pool.compensate_for_backlog()).ok_or(TakeError::Empty)
    }

    fn take(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        self.pool.become_idle();
        let work = self.search(wait);
        self.pool.become_busy();
        work.inspect(|_| self.pool.compensate_for_backlog())
    }

    #[inline]
    fn run(&self, work: &mut Work<'a, P>, run_job: impl FnOnce(&mut Job<P>)) {
        match work {
            Work::Task(job) => run_job(job),
            Work::Part(part) => part.take().into_iter().for_each(|part| part.run(self.cx, None)),
        }
    }
}
