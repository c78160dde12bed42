//! A pool's queue, and measuring how long its tasks wait and run.
//!
//! A pool that measures times has a queue of [`StampedJob`]s, each of which carries the time at which
//! it was queued. Other pools queue plain jobs, and pay nothing.

use alloc::sync::Arc;

use crate::platform::{self, Instant, Lock, Platform};
use crate::pool::stats::{TaskTimes, TimeSummary};
use crate::queue::{PutError, TakeError, WorkQueue};
use crate::sync::Padded;
use crate::task::{Job, JobKind, RunInPlace, Runnable};
use crate::wait::Wait;

/// The queue that a pool is built with.
pub struct PoolQueue<P: Platform> {
    pub(super) jobs: Arc<dyn WorkQueue<Job<P>, P>>,
    pub(super) stopwatch: Option<Arc<Stopwatch<P>>>,
}

opaque_debug!(PoolQueue<P> where [P: Platform]);

impl<P: Platform> PoolQueue<P> {
    /// Takes a queue, which should be empty and open.
    pub fn new(queue: impl WorkQueue<Job<P>, P> + 'static) -> Self {
        Self::shared(Arc::new(queue))
    }

    /// Like [`new`](Self::new), for a pool that measures how long its tasks wait and run.
    pub fn measuring(queue: impl WorkQueue<StampedJob<P>, P> + 'static) -> Self {
        let stopwatch = Arc::new(Stopwatch(Padded::new(Lock::new(TaskTimes::default()))));
        let jobs = Arc::new(Stamping { queue, stopwatch: Arc::clone(&stopwatch) });
        Self { jobs, stopwatch: Some(stopwatch) }
    }

    /// Whether the queue can be full.
    pub fn is_bounded(&self) -> bool {
        self.jobs.is_bounded()
    }

    /// For a kind of pool that also uses the queue directly.
    pub(crate) fn shared(jobs: Arc<impl WorkQueue<Job<P>, P> + 'static>) -> Self {
        Self { jobs, stopwatch: None }
    }
}

/// A job in the queue of a pool that measures times.
pub struct StampedJob<P> {
    job: Job<P>,
    queued_at: Instant,
}

opaque_debug!(StampedJob<P> where [P]);

/// The times of one pool.
pub(super) struct Stopwatch<P: Platform>(Padded<Lock<TaskTimes, P>>);

impl<P: Platform> Stopwatch<P> {
    pub(super) fn read(&self) -> TaskTimes {
        self.0.with(|times| *times)
    }

    /// Runs the job, and times it unless it has nothing left to run.
    #[inline(never)]
    pub(super) fn time(&self, job: &mut Job<P>) -> JobKind {
        let start = (!job.kind().is_empty()).then(platform::now::<P>);
        let outcome = P::catch_panic(|| job.run_in_place());
        if let Some(start) = start {
            self.record(start, |times| &mut times.run);
        }
        outcome.unwrap_or_else(|panic| P::resume_panic(panic))
    }

    fn record(&self, start: Instant, timing: fn(&mut TaskTimes) -> &mut TimeSummary) {
        let time = platform::now::<P>().saturating_duration_since(start);
        self.0.with(|times| timing(times).record(time));
    }
}

/// Makes a queue of stamped jobs look like a queue of plain ones.
struct Stamping<Q, P: Platform> {
    queue: Q,
    stopwatch: Arc<Stopwatch<P>>,
}

impl<Q, P: Platform> Stamping<Q, P> {
    fn give_to_worker(&self, stamped: StampedJob<P>) -> Job<P> {
        if !stamped.job.kind().is_empty() {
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

    fn is_bounded(&self) -> bool {
        self.queue.is_bounded()
    }

    fn has_priorities(&self) -> bool {
        self.queue.has_priorities()
    }
}
