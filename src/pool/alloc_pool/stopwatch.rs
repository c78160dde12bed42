//! Measuring how long a pool's tasks wait and run.
//!
//! A pool that measures times wraps each new job in a [`Stamped`], which carries the time of its
//! submission. A timer carries its deadline instead. Other pools pay one test for each job.

use core::ptr::NonNull;

use crate::platform::{self, Instant, Lock, Platform};
use crate::pool::stats::TaskTimes;
use crate::sync::Padded;
use crate::task::{Abandoned, Job, JobKind, NameSlot, Runnable, Wrappers};

/// The times of one pool.
pub(super) struct Stopwatch<P: Platform>(Padded<Lock<TaskTimes, P>>);

impl<P: Platform> Stopwatch<P> {
    pub(super) fn new() -> Self {
        Self(Padded::new(Lock::new(TaskTimes::default())))
    }

    pub(super) fn read(&self) -> TaskTimes {
        self.0.with(|times| *times)
    }

    /// Runs the job, and times it if it holds a task.
    #[inline(never)]
    pub(super) fn time(&self, job: &mut Job<P>, name: Option<&NameSlot>) -> JobKind {
        let (queued_at, start) = (job.wrappers().queued_at, platform::now::<P>());
        let outcome = P::catch_panic(|| job.run_in_place_named(name));
        if !matches!(outcome, Ok(JobKind::Spent | JobKind::Moved | JobKind::Batch)) {
            let end = platform::now::<P>();
            self.0.with(|times| {
                times.run.record(end.saturating_duration_since(start));
                queued_at
                    .inspect(|&at| times.queue_wait.record(start.saturating_duration_since(at)));
            });
        }
        outcome.unwrap_or_else(|panic| P::resume_panic(panic))
    }
}

pub(super) struct Stamped<P> {
    job: Job<P>,
    at: Instant,
}

impl<P: Platform> Stamped<P> {
    /// A job that is submitted again keeps its first time, so wrappers do not pile up.
    #[inline(never)]
    pub(super) fn wrap(place: &mut Job<P>) {
        if place.wrappers().queued_at.is_none() {
            let job = core::mem::replace(place, Job::inline(|| {}));
            // SAFETY: the wrapper borrows only what the job does, and has the job's kind.
            *place = unsafe { Job::from_runnable(Self { job, at: platform::now::<P>() }) };
        }
    }
}

impl<P: Platform> Runnable for Stamped<P> {
    fn run(self) {
        self.job.run_entry();
    }

    fn run_entry(self) -> JobKind {
        self.job.run_entry()
    }

    fn run_named(self, name: Option<&NameSlot>) -> JobKind {
        self.job.run_named(name)
    }

    fn abandon(self, why: Abandoned) {
        self.job.abandon(why);
    }

    fn bind(&self, pool: usize) {
        self.job.bind(pool);
    }

    fn kind(&self) -> JobKind {
        self.job.kind()
    }

    fn reserve(&self) -> JobKind {
        self.job.reserve()
    }

    fn header(&self) -> Option<NonNull<()>> {
        self.job.header()
    }

    fn wrappers(&self) -> Wrappers {
        Wrappers { queued_at: Some(self.at), ..self.job.wrappers() }
    }
}
