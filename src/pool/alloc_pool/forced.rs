//! Jobs that the pool must take: a stage that has become ready, and a runner of keyed tasks.
//!
//! Such a *forced* job passes the queue's capacity and the rejection policy, and is never evicted. If
//! a worker makes it ready as its own job ends, and nothing else is queued, the job is that worker's
//! *successor*. The worker then runs it next, which spares the queue and keeps the data in its cache.

use core::mem::ManuallyDrop;

use super::handle::PoolHandle;
use super::storage::{AllocEngine, PoolThread};
use crate::platform::Platform;
use crate::queue::WorkQueue;
use crate::task::{Canceller, Job, JobKind, PoolId, Runnable, StagePool};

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
    fn may_continue(&self) -> bool {
        PoolThread::<P>::with_current(|thread| {
            thread.is_some_and(|thread| {
                thread.engine().id() == self.address()
                    && thread.held_key.get().is_none()
                    && thread.may_continue()
            })
        })
    }

    #[inline]
    fn start(&self, job: Job<P>, is_next: bool) -> Result<(), Job<P>> {
        let job = self.engine().stamp(job);
        if !is_next {
            return self.force(job);
        }
        PoolThread::with_current(|thread| {
            thread.expect("`may_continue` was true").successor.set(Some(job));
        });
        Ok(())
    }
}

impl<P: Platform> PoolThread<P> {
    /// Whether this worker would take the very job that it queued now.
    #[inline]
    fn may_continue(&self) -> bool {
        self.may_take_job() && !self.engine().queue().has_ready_job()
    }

    /// Whether this thread would go on to another job of its pool, once its present one has ended.
    #[inline]
    pub(super) fn may_take_job(&self) -> bool {
        let engine = self.engine();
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
        let mut kind = JobKind::Owned;
        while let Some(job) = self.successor.take() {
            self.count_completed();
            kind = self.run_as_task(job);
        }
        kind
    }

    /// Runs a job that has not come through the queue, with the hooks of any other.
    #[inline]
    pub(super) fn run_as_task(&self, job: Job<P>) -> JobKind {
        let activity = self.activity();
        activity.inspect(|activity| activity.begin());
        self.engine().storage.run_with_hooks(&mut ManuallyDrop::new(job), activity)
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
