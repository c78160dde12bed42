//! What a heap pool does with a task that it has no place for.

use alloc::sync::Arc;
use core::cell::Cell;
use core::fmt;
use core::time::Duration;

use super::{AllocEngine, AnyPool, PoolKind};
use crate::platform::Platform;
use crate::pool::{Reason, Refusal, Rejected, Stats};
use crate::task::{Abandoned, Job, JobKind, Runnable};
use crate::wait::{Wait, WaitError};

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
    /// Waits for room. The pool's own workers never wait: they get the task back in an error.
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
    pool: &'a dyn AnyPool<P>,
    priority: i32,
    is_rejected: Cell<bool>,
}

opaque_debug!(PoolView<'_, P> where [P: Platform]);

impl<P: Platform> PoolView<'_, P> {
    /// The pool's counters.
    pub fn stats(&self) -> Stats {
        self.pool.stats()
    }

    /// Offers the job again, at its own priority, waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// The job, if no room came free.
    pub fn offer(&self, job: Job<P>, timeout: Duration) -> Result<(), Job<P>> {
        job.bind(self.pool.id());
        self.pool
            .admit_within(job, self.priority, &Wait::timeout(timeout))
            .map_err(|refusal| refusal.task)?;
        self.is_rejected.set(false);
        Ok(())
    }

    /// Drops the job, so that its handle says that it was discarded.
    pub fn discard(&self, job: Job<P>) {
        job.abandon(Abandoned::Discarded);
    }
}

impl<P: Platform> Drop for PoolView<'_, P> {
    fn drop(&mut self) {
        if self.is_rejected.get() {
            self.pool.count_rejection();
        }
    }
}

impl<P: Platform, Q: PoolKind<P>> AllocEngine<P, Q> {
    /// Admits a job, or applies the policy.
    #[inline(always)]
    pub(crate) fn execute(&self, job: Job<P>, priority: i32) -> Result<(), Rejected<P>> {
        match Q::admit(self, job, priority) {
            Ok(()) => Ok(()),
            Err(refusal) if self.may_hold_spent_jobs() => {
                self.purge_or_apply_policy(refusal, priority)
            }
            Err(Refusal { task, reason }) => self.apply_policy(task, reason, priority),
        }
    }

    pub(super) fn execute_timeout(
        &self,
        job: Job<P>,
        timeout: Duration,
    ) -> Result<(), Rejected<P>> {
        let admitted = match Q::admit(self, job, 0) {
            Err(Refusal { task, reason: Reason::Saturated }) => {
                self.admit_within(task, 0, &Wait::timeout(timeout))
            }
            settled => settled,
        };
        admitted.map_err(|refusal| self.reject(refusal))
    }

    /// Admits a job, counting the slots of spent jobs as room.
    #[inline]
    pub(crate) fn admit_or_purge(&self, job: Job<P>, priority: i32) -> Result<(), Refusal<Job<P>>> {
        Q::admit(self, job, priority).or_else(|refusal| self.retry_after_purge(refusal, priority))
    }

    #[inline]
    fn retry_after_purge(
        &self,
        refusal: Refusal<Job<P>>,
        priority: i32,
    ) -> Result<(), Refusal<Job<P>>> {
        if refusal.reason != Reason::Saturated || !self.may_hold_spent_jobs() {
            return Err(refusal);
        }
        // Even if this purge finds nothing, another may just have made room.
        self.purge();
        Q::admit(self, refusal.task, priority)
    }

    #[cold]
    fn purge_or_apply_policy(
        &self,
        refusal: Refusal<Job<P>>,
        priority: i32,
    ) -> Result<(), Rejected<P>> {
        let retried = self.retry_after_purge(refusal, priority);
        retried.or_else(|Refusal { task, reason }| self.apply_policy(task, reason, priority))
    }

    #[inline(never)]
    fn apply_policy(&self, task: Job<P>, reason: Reason, priority: i32) -> Result<(), Rejected<P>> {
        let admitted = match (&self.storage.rejection, reason) {
            // A handler could keep the job, so it never gets one that borrows.
            (Rejection::Handler(handler), _) if task.kind() != JobKind::Borrowing => {
                let view = PoolView { pool: self, priority, is_rejected: Cell::new(true) };
                return handler(task, reason, &view).map_err(|job| Rejected::new(job, reason));
            }
            (Rejection::CallerRuns, Reason::Saturated) => {
                self.count_rejection();
                task.run();
                Ok(())
            }
            (Rejection::Discard, Reason::Saturated) => {
                self.discard(task);
                Ok(())
            }
            (Rejection::DiscardOldest, Reason::Saturated) => self.admit_by_evicting(task, priority),
            (Rejection::Block, Reason::Saturated) => {
                self.admit_within(task, priority, &Wait::forever())
            }
            _ => return Err(self.reject(Refusal { task, reason })),
        };
        admitted.map_err(|refusal| self.reject(refusal))
    }

    /// Admits a job as soon as there is room. The pool's own threads make one attempt, as they might
    /// otherwise wait for themselves.
    pub(super) fn admit_within(
        &self,
        job: Job<P>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Result<(), Refusal<Job<P>>> {
        if self.is_own_thread() {
            return self.admit_or_purge(job, priority);
        }
        let mut held = Some(job);
        let mut attempt = || self.try_admit(&mut held, priority);
        // A queue cannot say whether it has room for more, so each waiter that leaves wakes the next.
        let outcome = attempt().map_or_else(|| self.storage.room.wait(wait, attempt, || true), Ok);
        match (outcome, held) {
            (Ok(settled), _) => settled,
            (Err(WaitError::TimedOut), Some(task)) => {
                Err(Refusal { task, reason: Reason::TimedOut })
            }
            (Err(_), Some(task)) => Err(Refusal { task, reason: Reason::Cancelled }),
            (Err(_), None) => unreachable!("an attempt that fails puts the job back"),
        }
    }

    /// One attempt of a submitter that waits for room. `None` leaves the job in `held`.
    #[inline]
    pub(crate) fn try_admit(
        &self,
        held: &mut Option<Job<P>>,
        priority: i32,
    ) -> Option<Result<(), Refusal<Job<P>>>> {
        match self.admit_or_purge(held.take()?, priority) {
            Err(Refusal { task, reason: Reason::Saturated }) => {
                *held = Some(task);
                None
            }
            settled => Some(settled),
        }
    }
}
