//! Joins and scopes that behave as if a worker had one deque for all of its work.
//!
//! In such a scheduler, the tasks and forks that a closure queues lie on top of the job that its caller
//! waits for, and so they run first. A program that was written for one may depend on that. For example,
//! the second closure of a `join` may block until a task of the first has run.
//!
//! Here those jobs lie in separate deques, and their stamps tell the order. A worker still never runs
//! a job that was queued before the join or scope began.

use super::context::ForkContext;
use super::scope::Scope;
use super::scope_local::ScopeLocal;
use crate::platform::Platform;
use crate::pool::PoolThread;
use crate::sync::{SeqCst, fence};
use crate::task::Job;

/// Like [`ForkContext::join`]. But unless `second` is stolen, the tasks and forks that `first` has left
/// in this worker's deques run before it, newest first.
#[inline(always)]
pub fn join_in_order<P: Platform, RA: Send, RB: Send>(
    cx: &ForkContext<P>,
    first: impl FnOnce(&ForkContext<P>) -> RA + Send,
    second: impl FnOnce(&ForkContext<P>) -> RB + Send,
) -> (RA, RB) {
    let first = |cx: &ForkContext<P>| {
        let since = cx.stamp.get();
        let result = first(cx);
        if cx.stamp.get() != since {
            run_jobs_above_second(cx, since);
        }
        result
    };
    cx.join(first, second)
}

#[cold]
#[inline(never)]
fn run_jobs_above_second<P: Platform>(cx: &ForkContext<P>, since: u64) {
    // Thieves take the oldest job first, so the join's own job is there if any is.
    P::with_stack(
        || while cx.worker.stack_jobs.oldest_index().is_some() && run_newest(cx, since) {},
    );
}

/// Like [`ForkContext::scope`]. But while this worker has forks of the scope to run, it also runs the
/// newer tasks and forks in its other deques, newest first.
pub fn scope_in_order<'env, P: Platform, R>(
    cx: &ForkContext<P>,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> R,
) -> R {
    let since = cx.stamp.get();
    cx.scope(|scope| {
        let result = body(scope);
        let local = ScopeLocal::find(Some(cx), &scope.state);
        while local.is_some_and(ScopeLocal::has_forks) && run_newest(cx, since) {}
        result
    })
}

/// Runs this worker's newest task or fork if its stamp is above `since`, and says whether it did.
pub(super) fn run_newest<P: Platform>(cx: &ForkContext<P>, since: u64) -> bool {
    // Each deque has an upper bound on its stamps. A pass that runs nothing lowers the highest bound.
    loop {
        let (mut highest, mut deque, mut lowest) =
            (cx.local_queue().newest_stamp(), None, since + 1);
        for local in ScopeLocal::all(cx) {
            let bound = local.newest_stamp.get();
            lowest = lowest.max(bound.min(highest));
            if bound > highest {
                (highest, deque) = (bound, Some(local));
            }
        }
        if highest <= since {
            return false;
        }
        if deque.map_or_else(|| run_newest_task(cx, lowest), |local| local.run_newest(lowest)) {
            return true;
        }
    }
}

/// Does for the worker's tasks what [`ScopeLocal::run_newest`] does for forks.
fn run_newest_task<P: Platform>(cx: &ForkContext<P>, lowest: u64) -> bool {
    let Some((job, stamp)) = cx.local_queue().pop() else { return false };
    if stamp >= lowest {
        run_task(job);
        return true;
    }
    cx.local_queue().push(job, stamp);
    // SeqCst: pairs with the fence with which a worker registers in `idle`, and with the loads in
    // `SharedQueue::poll_job`.
    fence(SeqCst);
    cx.notify_work(Some(&cx.worker), None);
    // `shutdown_now` may have missed the task while we held it. Dropping it cancels it.
    if crate::platform::Context::with::<P, _>(|it| it.pool().is_some_and(|it| it.cancels_tasks())) {
        drop(cx.worker.local_queue.remove(stamp));
    }
    false
}

/// Runs a task of the calling worker's pool inside the worker's own task.
pub(super) fn run_task<P: Platform>(job: Job<P>) {
    PoolThread::with_current(|thread| {
        thread.expect("a worker has its pool's context").run_here(job)
    });
}
