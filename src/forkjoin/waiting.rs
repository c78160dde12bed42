//! What a worker of the allocated pool does while it waits in a join, a scope or a `Countdown`.
//!
//! It runs the jobs that the awaited one waits for, and its shares of broadcasts. A worker that has had
//! nothing to run for the pool's `stall_time` is *stalled*: what it waits for may be blocked on other
//! work in this pool. A spare then replaces it. If the pool may add no spare, the worker runs any job
//! itself. A joiner that is held back, as the module `order` describes, is replaced sooner. A pool without a `stall_time` replaces only a worker that waits for a `Countdown`, at once.

use core::cell::Cell;
use core::time::Duration;

use super::context::ForkContext;
use super::frame::{Frame, TaskId};
use super::pool_state::ForkJoinKind;
use super::registry::{Registry, UseBarrier};
use super::relatives::Workers;
use super::single_deque::{run_newest, run_task};
use crate::platform::{self, Instant, Platform};
use crate::sync::Relaxed;

/// How long a worker first sleeps before it checks whether it is stalled. The time then doubles.
const FIRST_CHECK: Duration = Duration::from_millis(1);

/// The `awaited` of a worker that waits for a `Countdown`. No job or frame has this address.
const NO_JOB: TaskId = core::ptr::NonNull::<u64>::dangling().cast();

impl<P: Platform> ForkJoinKind<P> {
    /// Waits until `is_done`, for `job`, or else for a `Countdown`. `origin` is a frame of this worker
    /// from which the job descends, if one is known.
    pub(super) fn wait(
        &self,
        cx: &ForkContext<P>,
        job: Option<TaskId>,
        origin: Option<&Frame>,
        is_done: &dyn Fn() -> bool,
    ) {
        let (has_slept, is_held_back) = (Cell::new(false), Cell::new(false));
        let is_interrupted = || {
            is_done() || cx.has_any_share() || (has_slept.get() && self.indexes.is_awake_holder(cx))
        };
        let mut slept = Duration::ZERO;
        while !is_done() {
            let is_stalled = self.is_stalled(job, slept)
                || (is_held_back.take() && !slept.is_zero() && self.may_replace_joiner());
            let is_replaced =
                is_stalled && (self.stall_time.is_none() || self.may_replace_joiner());
            if cx.run_any_share() || (is_stalled && !is_replaced && self.run_any_job(cx)) {
                continue;
            }
            let timeout = || {
                let limit = self.stall_time.filter(|_| !is_replaced)?;
                let checks_early = job.is_none() || is_held_back.get();
                Some(if checks_early { slept.max(FIRST_CHECK).min(limit) } else { limit })
            };
            let on_sleepy = || {
                cx.expose_jobs();
                is_held_back.set(cx.worker.was_held_back());
                has_slept.set(self.indexes.before_sleep(cx, job, is_done));
                self.compensate_for_backlog();
                timeout().map_or(Instant::NEVER, |it| platform::now::<P>().saturating_add(it))
            };
            let stall = is_replaced.then(|| self.count_stalled());
            let (registry, awaited) = (&self.shared.registry, job.unwrap_or(NO_JOB));
            let waited = registry.wait_for_descendant(
                &cx.worker,
                awaited,
                origin,
                &is_interrupted,
                &on_sleepy,
            );
            has_slept.set(false);
            drop(stall);
            match waited {
                Ok(Some(stolen)) => {
                    self.indexes.while_helping(cx, awaited, || P::with_stack(|| stolen.run(cx)));
                    slept = Duration::ZERO;
                }
                Ok(None) => {}
                Err(_) => slept = slept.saturating_add(timeout().unwrap_or_default()),
            }
        }
    }

    fn is_stalled(&self, job: Option<TaskId>, slept: Duration) -> bool {
        let Some(stall_time) = self.stall_time else { return job.is_none() };
        // A task from outside may come from the pool that we wait for, so it is given less time.
        slept >= stall_time
            || (job.is_none() && !slept.is_zero() && !self.shared.submissions.is_empty())
    }

    fn may_replace_joiner(&self) -> bool {
        // Relaxed: a joiner that misses the change starts one more spare.
        self.allows_spares.load(Relaxed) && self.can_add_spare()
    }

    /// Runs one job from the worker's own deques or mailbox, and says whether there was one.
    pub(super) fn run_local_job(&self, cx: &ForkContext<P>) -> bool {
        let steal =
            || Registry::<P, 0>::steal_from(&cx.worker, &cx.worker, None, UseBarrier::IfNeeded);
        P::with_stack(|| {
            cx.expose_jobs();
            run_newest(cx, 0) || steal().map(|job| job.run(cx)).is_some() || self.run_share(cx)
        })
    }

    /// Runs any one job of the pool, and says whether there was one.
    pub(super) fn run_any_job(&self, cx: &ForkContext<P>) -> bool {
        let registry = &self.shared.registry;
        let steal = || registry.steal(&cx.worker, None, UseBarrier::IfNeeded);
        let take_task = || {
            let stolen = registry
                .victims(&cx.worker, Workers::ALL)
                .find_map(|victim| victim.local_queue.steal());
            stolen.or_else(|| self.shared.submissions.poll().ok())
        };
        self.run_local_job(cx)
            || steal().map(|job| P::with_stack(|| job.run(cx))).is_some()
            || (!self.engine.is_stopping() && take_task().map(run_task).is_some())
    }
}
