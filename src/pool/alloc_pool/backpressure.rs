//! What a submitter does when its pool is full: it waits for room, or queues its job anyway.

use super::storage::{AllocEngine, PoolThread};
use crate::platform::{Instant, Platform};
use crate::pool::rejected::{Reason, Refusal};
use crate::task::Job;
use crate::wait::{Wait, WaitError};

type Admitted<P> = Result<(), Refusal<Job<P>>>;

impl<P: Platform> AllocEngine<P> {
    /// Queues a job that admission has refused, past the queue's capacity or while the pool drains.
    /// It never waits. It fails if the pool is stopping or has terminated.
    pub(crate) fn force(&self, job: Job<P>, priority: i32) -> Admitted<P> {
        self.storage.fork.on_start();
        if self.is_inherited() {
            return Err(Refusal { task: job, reason: Reason::Shutdown });
        }
        self.take_termination_guard();
        self.add_outstanding();
        let forced = if self.is_stopping() { Err(job) } else { self.queue().force(job, priority) };
        if forced.is_ok() {
            // A worker that waits in a hand-off queue does not see the overflow by itself.
            if self.queue().has_overflow() && self.has_idle_worker() {
                self.interrupt_idle_workers();
            }
            self.start_worker_for_queue();
        } else {
            self.sub_outstanding(1);
        }
        self.release_termination_guard(0);
        forced.map_err(|task| Refusal { task, reason: Reason::Shutdown })
    }

    /// Admits a job that the pool has refused, once there is room.
    ///
    /// One of the pool's own threads might wait for itself. Without a deadline it makes room instead,
    /// and with one it gives up at once.
    pub(super) fn wait_for_room(
        &self,
        refusal: Refusal<Job<P>>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Admitted<P> {
        if refusal.reason != Reason::Saturated {
            return Err(refusal);
        } else if self.is_own_thread() {
            return PoolThread::with_current(|thread| match thread {
                Some(thread) if wait.deadline() == Instant::NEVER => {
                    thread.submit_when_full(refusal.task, priority)
                }
                _ => Err(refusal),
            });
        }
        let (mut held, _counted) = (Some(refusal.task), self.count_waiting_submitter());
        let attempt = || try_admit(&mut held, |job| self.admit(job, priority));
        // A queue cannot say whether it has room for more, so each waiter that leaves wakes the next.
        self.storage.not_full.wait(wait, attempt, || true).unwrap_or_else(|why| {
            let reason = match why {
                WaitError::TimedOut => Reason::TimedOut,
                _ => Reason::Cancelled,
            };
            held.map_or(Ok(()), |task| Err(Refusal { task, reason }))
        })
    }
}

/// One attempt of a submitter that waits for room. If the pool is full, the job stays in `held`.
#[inline]
pub(super) fn try_admit<P>(
    held: &mut Option<Job<P>>,
    admit: impl FnOnce(Job<P>) -> Admitted<P>,
) -> Option<Admitted<P>> {
    match admit(held.take()?) {
        Err(Refusal { task, reason: Reason::Saturated }) => {
            *held = Some(task);
            None
        }
        outcome => Some(outcome),
    }
}
