//! What a submitter does when its pool is full: it waits for room, or queues its job anyway.

use super::storage::{AllocEngine, PoolThread};
use crate::platform::{Instant, Platform};
use crate::pool::rejected::Reason;
use crate::queue::WorkQueue;
use crate::task::Job;
use crate::wait::{Wait, WaitError};

impl<P: Platform> AllocEngine<P> {
    /// Queues a job that admission has refused, past the queue's capacity or while the pool drains.
    /// It never waits. It fails if the pool is stopping or has terminated.
    pub(crate) fn force(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), Reason> {
        self.storage.fork.uses.on_start();
        if self.is_inherited() {
            return Err(Reason::Shutdown);
        }
        self.take_termination_guard();
        self.add_outstanding();
        let is_queued = !self.is_stopping() && self.queue().force(job, priority);
        if is_queued {
            // A worker that waits in a hand-off queue does not see the overflow by itself.
            if self.queue().has_overflow() && self.has_idle_worker() {
                self.interrupt_idle_workers();
            }
            self.start_worker_for_queue();
        } else {
            self.sub_outstanding(1);
        }
        self.release_termination_guard(0);
        if is_queued { Ok(()) } else { Err(Reason::Shutdown) }
    }

    /// Admits a job that the saturated pool has refused, once there is room.
    ///
    /// One of the pool's own threads might wait for itself. Without a deadline it lends its place to
    /// the job instead, and with one it gives up at once.
    pub(super) fn wait_for_room(
        &self,
        job: &mut Option<Job<P>>,
        priority: i32,
        wait: &Wait<'_, P>,
    ) -> Result<(), Reason> {
        if self.is_own_task() {
            return PoolThread::with_lender(
                |pool| pool == self.id(),
                |thread| match thread {
                    Some(thread) if wait.deadline() == Instant::NEVER => {
                        let submit = || thread.submit_when_full(job, priority);
                        thread.with_place(&|| true, submit).expect("the place is needed to the end")
                    }
                    _ => Err(Reason::Saturated),
                },
            );
        }
        // The queue is full, so its length stands for its capacity.
        let (capacity, _counted) = (self.queue().queued_jobs(), self.count_waiting_submitter());
        let attempt = || unless_saturated(self.admit(job, priority));
        // A queue cannot say whether it has room for more, so each waiter that leaves wakes the next.
        self.queue().not_full.wait(capacity, wait, attempt, || true).unwrap_or_else(|why| match why
        {
            WaitError::TimedOut => Err(Reason::TimedOut),
            _ => Err(Reason::Cancelled),
        })
    }
}

/// The outcome of one attempt of a submitter that waits for room, or `None` if it must wait on.
#[inline]
pub(super) fn unless_saturated(admitted: Result<(), Reason>) -> Option<Result<(), Reason>> {
    (admitted != Err(Reason::Saturated)).then_some(admitted)
}
