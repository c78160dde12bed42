//! [`Rejection`], the policy of a thread pool that allocates. It adds waiting and handlers to the
//! policies that every pool has.

use alloc::sync::Arc;
use core::cell::Cell;
use core::fmt;
use core::time::Duration;

use super::storage::AllocEngine;
use crate::platform::{Context, Intent, Platform};
use crate::pool::rejected::Reason;
use crate::pool::rejection::StaticRejection;
use crate::pool::stats::Stats;
use crate::task::{Abandoned, Job, JobKind, Runnable};
use crate::wait::Wait;

type Handler<P> = dyn Fn(Job<P>, Reason, &PoolView<'_, P>) -> Result<(), Job<P>> + Send + Sync;

/// What a saturated pool does with a task.
///
/// After shutdown, or when the pool has no worker and cannot start one, every built-in policy hands
/// the task back in an error.
#[doc(alias = "RejectedExecutionHandler")]
#[derive(Default)]
pub enum Rejection<P: Platform> {
    /// Hands the task back in an error.
    #[doc(alias = "AbortPolicy")]
    #[default]
    Abort,
    /// Runs the task on the submitting thread, which slows the submitter down.
    #[doc(alias = "CallerRunsPolicy")]
    CallerRuns,
    /// Drops the task. Its handle says that it was discarded.
    #[doc(alias = "DiscardPolicy")]
    Discard,
    /// Drops the oldest queued task to make room, or the least urgent one in a priority queue.
    #[doc(alias = "DiscardOldestPolicy")]
    DiscardOldest,
    /// Waits for room. One of the pool's own workers has a spare thread run a task in its place meanwhile.
    Block,
    /// A policy of your own. See [`Rejection::handler`].
    Handler(Arc<Handler<P>>),
}

impl<P: Platform> Rejection<P> {
    /// A policy of your own, which is called for every [`Reason`] that admission can give.
    ///
    /// It may run the job, use the [`PoolView`], or return the job, which the submitter then gets
    /// in an error.
    ///
    /// ```
    /// use corepool_std::{Reason, Rejection};
    /// use std::time::Duration;
    ///
    /// let patient = Rejection::handler(|job, reason, pool| match reason {
    ///     Reason::Saturated => pool.offer(job, Duration::from_millis(50)),
    ///     _ => Err(job),
    /// });
    /// ```
    pub fn handler(
        handler: impl Fn(Job<P>, Reason, &PoolView<'_, P>) -> Result<(), Job<P>> + Send + Sync + 'static,
    ) -> Self {
        Self::Handler(Arc::new(handler))
    }

    /// Deals with a job that admission has refused for `reason`, or else leaves it in `job`.
    #[inline(never)]
    pub(super) fn apply(
        &self,
        engine: &AllocEngine<P>,
        job: &mut Option<Job<P>>,
        reason: Reason,
        priority: i32,
    ) -> Result<(), Reason> {
        let policy = match self {
            Self::Block if reason == Reason::Saturated => {
                let admitted = engine.wait_for_room(job, priority, &Wait::forever());
                return admitted.inspect_err(|_| engine.count_rejection());
            }
            // A handler could keep the job, so it never gets one that borrows.
            Self::Handler(handler)
                if job.as_ref().is_some_and(|it| it.kind() != JobKind::Borrowing) =>
            {
                let view = PoolView { engine, priority, is_rejected: Cell::new(true) };
                *job = job.take().and_then(|job| handler(job, reason, &view).err());
                return if job.is_none() { Ok(()) } else { Err(reason) };
            }
            Self::Abort | Self::Block | Self::Handler(_) => StaticRejection::Abort,
            Self::CallerRuns => StaticRejection::CallerRuns,
            Self::Discard => StaticRejection::Discard,
            Self::DiscardOldest => StaticRejection::DiscardOldest,
        };
        engine.apply_policy(policy, job, reason, priority, || engine.evict_unforced(priority))
    }
}

impl<P: Platform> Clone for Rejection<P> {
    fn clone(&self) -> Self {
        match self {
            Self::Abort => Self::Abort,
            Self::CallerRuns => Self::CallerRuns,
            Self::Discard => Self::Discard,
            Self::DiscardOldest => Self::DiscardOldest,
            Self::Block => Self::Block,
            Self::Handler(handler) => Self::Handler(Arc::clone(handler)),
        }
    }
}

impl<P: Platform> fmt::Debug for Rejection<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Abort => "Abort",
            Self::CallerRuns => "CallerRuns",
            Self::Discard => "Discard",
            Self::DiscardOldest => "DiscardOldest",
            Self::Block => "Block",
            Self::Handler(_) => "Handler(..)",
        })
    }
}

/// The pool, as a rejection handler sees it.
pub struct PoolView<'a, P: Platform> {
    engine: &'a AllocEngine<P>,
    priority: i32,
    is_rejected: Cell<bool>,
}

opaque_debug!(PoolView<'_, P> where [P: Platform]);

impl<P: Platform> PoolView<'_, P> {
    /// The pool's counters.
    pub fn stats(&self) -> Stats {
        self.engine.full_stats()
    }

    /// Offers the job again, at its own priority, waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// The job, if no room came free.
    pub fn offer(&self, job: Job<P>, timeout: Duration) -> Result<(), Job<P>> {
        let (engine, wait) = (self.engine, Wait::timeout(timeout));
        engine.adopt(&job);
        let mut job = Some(job);
        if engine.admit(&mut job, self.priority) == Err(Reason::Saturated) {
            // The job itself tells whether this has succeeded.
            let _ = engine.wait_for_room(&mut job, self.priority, &wait);
        }
        job.map_or(Ok(()), Err)?;
        self.is_rejected.set(false);
        Ok(())
    }

    /// Drops the job, so that its handle says that it was discarded.
    pub fn discard(&self, job: Job<P>) {
        Context::with_intent::<P, _>(Intent::Discarding, || job.abandon(Abandoned::Discarded));
    }
}

impl<P: Platform> Drop for PoolView<'_, P> {
    fn drop(&mut self) {
        if self.is_rejected.get() {
            self.engine.count_rejection();
        }
    }
}
