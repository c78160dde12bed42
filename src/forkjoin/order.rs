//! The order in which thieves take jobs, in a pool that has a `stall_time`.
//!
//! Such a pool runs programs that were written for one deque for each worker. There a thief takes the
//! oldest job, and a joiner first runs its own. So a job may block until an earlier one has run, as a
//! consumer does for its producer. Here jobs lie in several deques, and a joiner may run only some.
//!
//! A thief is therefore *held back* from a job that it would otherwise take ahead of an earlier one.
//! An idle worker then searches again, and finds the earlier job. A joiner soon counts as stalled.
//!
//! The check comes between the `peek` and the `take` of a steal, so it sees every earlier push.

use super::frame::{Frame, TaskId};
use super::worker::WorkerState;
use crate::platform::Platform;
use crate::sync::Relaxed;

impl<P: Platform> WorkerState<P> {
    /// Whether this worker may take the oldest job of a deque of `victim`. That job belongs to
    /// `frame`, and is the `StackJob` at `index` if there is one. A joiner waits for `awaited`.
    #[inline]
    pub(super) fn may_take(
        &self,
        victim: &Self,
        frame: Option<&Frame>,
        index: Option<usize>,
        awaited: Option<TaskId>,
    ) -> bool {
        // Relaxed, here and below: only this worker's thread uses the two flags.
        let is_held_back = self.keeps_order.load(Relaxed)
            && !core::ptr::eq(self, victim)
            && self.would_overtake(victim, frame, index, awaited);
        if is_held_back {
            self.is_held_back.store(true, Relaxed);
        }
        !is_held_back
    }

    /// Whether this worker has been held back since the last call.
    #[inline]
    pub(super) fn was_held_back(&self) -> bool {
        self.is_held_back.load(Relaxed) && self.is_held_back.swap(false, Relaxed)
    }

    fn would_overtake(
        &self,
        victim: &Self,
        frame: Option<&Frame>,
        index: Option<usize>,
        awaited: Option<TaskId>,
    ) -> bool {
        let is_barred = |frame: &Frame| awaited.is_some_and(|it| !frame.has_forks_awaited_by(it));
        let has_barred_job = |worker: &Self| {
            !worker.local_queue.is_empty()
                || worker.frames.iter().any(|it| !it.forks.is_empty() && is_barred(it))
        };
        let has_older_fork = |index| {
            let is_older = |it: &Frame| it.forks_age.is_older_than_index(index);
            victim.frames.iter().any(|it| !it.forks.is_empty() && is_older(it))
        };
        // An idle thief may be the spare of a joiner that would have run those forks first.
        let has_joiners_fork = |frame: &Frame| {
            awaited.is_none()
                && !frame.forks.is_empty()
                && !victim.frames.iter().any(|own| core::ptr::eq(own, frame))
        };
        // An inbox does not record when its forks were made, so they count as older than any join.
        let has_inbox_fork =
            |it: &Frame| !it.inbox.is_empty() && (index.is_some() || is_barred(it));
        let mut scopes = frame.into_iter().flat_map(Frame::with_ancestors);
        scopes.any(|it| has_inbox_fork(it) || has_joiners_fork(it))
            || index.is_some_and(has_older_fork)
            || victim.is_oldest_job_a_task()
            || (awaited.is_some() && (has_barred_job(self) || has_barred_job(victim)))
    }
}
