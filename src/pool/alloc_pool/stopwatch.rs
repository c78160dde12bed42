//! Measuring how long tasks wait and run.
//!
//! The time of arrival travels beside the job, in a queue of a wider item type. A pool that measures
//! nothing thus carries nothing.

use alloc::sync::Arc;

use crate::platform::{self, Instant, Lock, Platform};
use crate::pool::{TaskTimes, TimeSummary};
use crate::queue::{PutError, TakeError, WorkQueue};
use crate::sync::Padded;
use crate::task::{Job, JobKind, RunInPlace, Runnable};
use crate::wait::Wait;

/// A job in the queue of a pool that measures times.
pub struct StampedJob<P> {
    job: Job<P>,
    queued_at: Instant,
}

opaque_debug!(StampedJob<P> where [P]);

/// The times of one pool.
pub struct Stopwatch<P: Platform>(Padded<Lock<TaskTimes, P>>);

opaque_debug!(Stopwatch<P> where [P: Platform]);

impl<P: Platform> Stopwatch<P> {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Padded::new(Lock::new(TaskTimes::default()))))
    }

    pub(super) fn read(&self) -> TaskTimes {
        self.0.with(|times| *times)
    }

    /// Runs the job, and times it unless it has nothing left to run.
    #[inline(never)]
    pub(super) fn time(&self, job: &mut Job<P>) {
        let start = (job.kind() != JobKind::Spent).then(platform::now::<P>);
        let outcome = P::catch_panic(|| job.run_in_place());
        if let Some(start) = start {
            self.record(start, |times| &mut times.run);
        }
        outcome.unwrap_or_else(|panic| P::resume_panic(panic));
    }

    fn record(&self, start: Instant, timing: fn(&mut TaskTimes) -> &mut TimeSummary) {
        let time = platform::now::<P>().saturating_duration_since(start);
        self.0.with(|times| timing(times).record(time));
    }
}

/// A queue of jobs, made of a queue of stamped ones.
pub(super) struct Stamping<Q, P: Platform> {
    pub(super) queue: Q,
    pub(super) stopwatch: Arc<Stopwatch<P>>,
}

impl<Q, P: Platform> Stamping<Q, P> {
    fn give_to_worker(&self, stamped: StampedJob<P>) -> Job<P> {
        if stamped.job.kind() != JobKind::Spent {
            self.stopwatch.record(stamped.queued_at, |times| &mut times.queue_wait);
        }
        stamped.job
    }
}

impl<Q: WorkQueue<StampedJob<P>, P>, P: Platform> WorkQueue<Job<P>, P> for Stamping<Q, P> {
    fn offer_job(&self, job: Job<P>, priority: i32) -> Result<(), PutError<Job<P>>> {
        let stamped = StampedJob { job, queued_at: platform::now::<P>() };
        self.queue.offer_job(stamped, priority).map_err(|error| match error {
            PutError::Closed(stamped) => PutError::Closed(stamped.job),
            full => PutError::Full(full.into_inner().job),
        })
    }

    fn poll_job(&self, worker: usize) -> Result<Job<P>, TakeError> {
        self.queue.poll_job(worker).map(|stamped| self.give_to_worker(stamped))
    }

    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        self.queue.take_job(worker, wait).map(|stamped| self.give_to_worker(stamped))
    }

    fn evict_job(&self, priority: i32) -> Option<Job<P>> {
        self.queue.evict_job(priority).map(|stamped| stamped.job)
    }

    fn drain_job(&self) -> Option<Job<P>> {
        self.queue.drain_job().map(|stamped| stamped.job)
    }

    fn purge_jobs(&self, is_spent: &dyn Fn(&Job<P>) -> bool) -> usize {
        self.queue.purge_jobs(&|stamped| is_spent(&stamped.job))
    }

    fn close_jobs(&self) {
        self.queue.close_jobs();
    }

    fn queued_jobs(&self) -> usize {
        self.queue.queued_jobs()
    }

    fn has_ready_job(&self) -> bool {
        self.queue.has_ready_job()
    }

    fn needs_worker(&self) -> bool {
        self.queue.needs_worker()
    }

    fn withdrawn_jobs(&self) -> usize {
        self.queue.withdrawn_jobs()
    }

    fn is_bounded(&self) -> bool {
        self.queue.is_bounded()
    }

    fn has_priorities(&self) -> bool {
        self.queue.has_priorities()
    }
}
