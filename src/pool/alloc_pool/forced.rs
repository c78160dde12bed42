//! Jobs that the pool must take: a stage that has become ready, and a runner of keyed tasks.
//!
//! Such a *forced* job passes the queue's capacity and the rejection policy, and is never evicted. If
//! a worker makes it ready as its own job ends, and nothing else is queued, the job is that worker's
//! *successor*. The worker then runs it next, which spares the queue and keeps the data in its cache.

use core::mem::ManuallyDrop;
use core::ptr;

use super::handle::PoolHandle;
use super::storage::{AllocEngine, AllocStorage, PoolThread};
use crate::platform::Platform;
use crate::pool::activity::Activity;
use crate::pool::engine::SlotOf;
use crate::queue::WorkQueue;
use crate::task::{Canceller, Job, JobKind, PoolId, ReadyStage, Runnable, StagePool};

impl<P: Platform> PoolHandle<P> {
    /// Queues a forced job. It fails only if the pool is stopping or has terminated.
    #[inline]
    pub(super) fn force(&self, job: Job<P>) -> Result<(), Job<P>> {
        let mut job = Some(job);
        // The job itself tells whether this has succeeded.
        let _ = self.0.admit(&mut job, 0).or_else(|_| self.engine().force(&mut job, 0));
        job.map_or(Ok(()), Err)
    }
}

impl<P: Platform> StagePool<P> for PoolHandle<P> {
    #[inline]
    fn pool_id(&self) -> PoolId {
        self.engine().pool_id()
    }

    #[inline]
    fn address(&self) -> usize {
        self.engine().id()
    }

    #[inline]
    fn continue_with(&self, stage: ReadyStage<P>) -> Result<(), ReadyStage<P>> {
        let engine = self.engine();
        let takes_it_next = |thread: &&PoolThread<P>| {
            ptr::addr_eq(&*thread.pool, &*self.0)
                && thread.held_key.get().is_none()
                && thread.may_take_job(engine)
                && !engine.queue().has_ready_job()
        };
        PoolThread::with_current(|thread| {
            let Some(thread) = thread.filter(takes_it_next) else { return Err(stage) };
            thread.successor.set(Some(stage));
            Ok(())
        })
    }

    #[inline]
    fn start(&self, job: Job<P>) -> Result<(), Job<P>> {
        self.force(self.engine().stamp(job))
    }
}

impl<P: Platform> PoolThread<P> {
    /// Whether this thread would go on to another job of its pool, once its present one has ended.
    #[inline]
    pub(super) fn may_take_job(&self, engine: &AllocEngine<P>) -> bool {
        self.index.is_some()
            && self.depth.get() == 0
            && !engine.is_stopping()
            && !engine.has_reclaims()
            && engine.control.load().workers() <= engine.limits().max
    }

    /// Counts the job that has just left a successor, and runs successors until there is none.
    /// Returns the kind of the last, which the caller counts.
    #[inline(never)]
    pub(super) fn run_successors(&self) -> JobKind {
        let (tasks, mut kind) = (TaskLoop::new(self), JobKind::Owned);
        while let Some(stage) = self.successor.take() {
            tasks.count_completed();
            let job = &mut ManuallyDrop::new(stage.into_job());
            tasks.engine.stamp_in_place(job);
            kind = tasks.run(job);
        }
        kind
    }
}

/// What a thread needs to run tasks that have not come through the queue. It is looked up once for many.
pub(super) struct TaskLoop<'a, P: Platform> {
    thread: &'a PoolThread<P>,
    engine: &'a AllocEngine<P>,
    activity: Option<&'a Activity<P>>,
    slot: Option<&'a SlotOf<AllocStorage<P>>>,
}

impl<'a, P: Platform> TaskLoop<'a, P> {
    #[inline]
    pub(super) fn new(thread: &'a PoolThread<P>) -> Self {
        let engine = thread.engine();
        let slot = thread.index.and_then(|index| engine.slots.get(index)).map(|slot| &**slot);
        Self { thread, engine, activity: thread.activity(), slot }
    }

    /// Runs a job in place, with the hooks of any other.
    #[inline(always)]
    pub(super) fn run(&self, job: &mut Job<P>) -> JobKind {
        self.activity.inspect(|activity| activity.begin());
        self.engine.storage.run_with_hooks(job, self.activity)
    }

    #[inline]
    pub(super) fn count_completed(&self) {
        match self.slot {
            Some(slot) => slot.count_completed(),
            None => self.thread.count_completed(),
        }
    }
}

impl<P: Platform> AllocEngine<P> {
    /// Takes a job to discard. Forced jobs go back into the queue, and a queue that starts with many
    /// of them gives up nothing.
    pub(super) fn evict_unforced(&self, priority: i32) -> Option<Job<P>> {
        const MOST_SKIPPED: usize = 16;
        let is_stage = |task: &Canceller<P>| task.deferred().is_some_and(|it| it.is_stage());
        for _ in 0..MOST_SKIPPED {
            let job = self.queue().evict_job(priority)?;
            match job.kind() {
                JobKind::Batch => {}
                JobKind::Owned if Canceller::of_job(&job, is_stage) == Some(true) => {}
                _ => return Some(job),
            }
            let mut job = Some(job);
            if self.force(&mut job, 0).is_err() {
                return job;
            }
            self.sub_outstanding(1);
        }
        None
    }
}
