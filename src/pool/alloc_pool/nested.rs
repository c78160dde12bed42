//! What a pool's own thread does when its task submits to the pool, or waits for one of its tasks.
//!
//! A waiting worker holds a place in the pool, so the task that it waits for might never get one.
//! [`PoolThread::help`] prevents that deadlock. It tries these in order:
//!
//! 1. While a worker is idle, it waits. That worker takes the queued jobs.
//! 2. It moves the task out of the queue, to a new worker if the pool may grow.
//! 3. It moves the task to a spare thread, and lends that thread its place.
//! 4. If no thread can be had, it runs the task on its own thread. A fork/join worker always does.
//!
//! It moves no other job, since that one might wait for the waiter. The exception is a pool of one
//! thread, which first moves what the waiter has submitted earlier, as the queue's order requires.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::any::Any;
use core::mem;

use super::shared_place::SharedPlace;
use super::storage::{AllocEngine, PoolThread, Submitted};
use crate::platform::{Context, Intent, Platform, ThreadState};
use crate::pool::engine::{Event, PoolStorage};
use crate::pool::rejected::Reason;
use crate::pool::slot::Loan;
use crate::pool::start::{Growth, ReservedSlot};
use crate::queue::WorkQueue;
use crate::queue::pruning::prune_if_full;
use crate::sync::{Acquire, Relaxed, SHRUNK, fence};
use crate::task::{Canceller, Job, PoolId, Runnable, SharedJob};
use crate::wait::{SpinPolicy, Wait};

/// A task that this many others are waiting for queues its jobs past a full queue's capacity. A task
/// that resubmits itself would otherwise need one more spare each time.
const DEEPEST_SUBMITTER: u32 = if SHRUNK { 2 } else { 16 };

/// How a waiter sleeps while its place is lent. It returns when the waiter can go on or its wait ends.
pub(crate) type Sleep<'a, P> = &'a mut dyn FnMut(&Wait<'_, P>);

impl<P: Platform> PoolThread<P> {
    /// Lends `work` the calling thread's state, if the thread works for a pool that allocates.
    #[inline]
    pub(crate) fn with_current<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        Context::with::<P, _>(|context| {
            work(context.pool().and_then(|pool| (pool.thread() as &dyn Any).downcast_ref()))
        })
    }

    /// Runs a job for which `depth` tasks are waiting, one for the next.
    pub(super) fn at_depth(depth: u32, job: impl FnOnce()) {
        Self::with_current(|thread| {
            let outer = thread.map(|it| (it, it.depth.replace(depth), it.submitted.take()));
            job();
            if let Some((thread, depth, submitted)) = outer {
                thread.depth.set(depth);
                drop(thread.submitted.replace(submitted));
            }
        });
    }

    /// Forgets what the job that has just ended has submitted.
    #[inline]
    pub(super) fn forget_submitted() {
        Self::with_current(|thread| drop(thread.map(|thread| thread.submitted.take())));
    }

    #[inline]
    pub(crate) fn engine(&self) -> &AllocEngine<P> {
        self.pool.engine()
    }

    /// Makes sure that `task` gets a thread, if it is queued in this thread's pool. While this thread's
    /// place is lent it calls `sleep`. It stops if `is_done` becomes true or `wait` ends, but then
    /// still waits until it has a place again.
    pub(crate) fn help(
        &self,
        task: &Canceller<P>,
        wait: &Wait<'_, P>,
        is_done: &dyn Fn() -> bool,
        sleep: Sleep<'_, P>,
    ) {
        let (engine, id) = (self.engine(), self.engine().id());
        let runs_itself = self.pool.runs_awaited_tasks();
        let mut is_own_submission = None;
        let is_in_queue = || task.is_waiting() && engine.queue().queued_jobs() > 0;
        self.note_join();
        while task.is_waiting() && !is_done() && wait.check().is_ok() {
            let is_queued = task.is_in(id)
                && !task.is_timer_ahead()
                && (runs_itself || self.await_busy_workers(is_in_queue));
            if !is_queued || is_done() || engine.is_stopping() {
                break;
            }
            let mut run = || {
                let job = match *is_own_submission.get_or_insert_with(|| self.has_submitted(task)) {
                    true => self.take_oldest_submitted(Some(task)),
                    false => self.take(task),
                };
                job.map(|job| self.run_awaited(job, wait, sleep))
            };
            let is_needed = || task.is_waiting() && !is_done();
            let has_run =
                if runs_itself { run() } else { self.with_place(&is_needed, run).flatten() };
            if has_run.is_none() {
                break;
            }
        }
        // This comes last, since `shutdown_now` may be the reason why the task has left the queue.
        // Acquire: pairs with the fence with which that call wakes the waiters, before it takes a job.
        // If weaker, we could see that the task has left and miss the stop, and then wait for ever.
        // This guards only progress.
        fence(Acquire);
        let is_ours = || task.is_in(id) || task.was_handed_back_by(id);
        if engine.is_stopping() && is_ours() && !is_done() && wait.check().is_ok() {
            // `shutdown_now` hands the job back. Its new owner may be waiting for this thread.
            task.cancel_if_unstarted();
        }
    }

    /// Helps `task` as often as it needs a thread, for a caller that joins it.
    fn help_until_finished(&self, task: &Canceller<P>, wait: &Wait<'_, P>) {
        if task.deferred().is_some() {
            return self.help_deferred(task, wait);
        }
        let engine = self.engine();
        loop {
            // The task ends on the spare, so the end of the loan is all that there is to wait for.
            self.help(task, wait, &|| false, &mut |wait| {
                engine.sleep_until(wait, || wait.check().is_err())
            });
            let is_ours = task.belongs_to(engine.id()) || task.was_handed_back_by(engine.id());
            if !task.is_timer() || !is_ours || task.is_finished() || wait.check().is_err() {
                return;
            }
            task.sleep_until_due(wait, || engine.is_stopping() && task.is_waiting());
        }
    }

    /// Has a job run that this thread has moved. While this thread's place is lent it calls `sleep`.
    #[inline]
    pub(super) fn run_awaited(&self, job: Job<P>, wait: &Wait<'_, P>, sleep: Sleep<'_, P>) {
        if self.pool.runs_awaited_tasks() {
            return self.run_here(job);
        }
        self.with_place(&|| true, || {
            if let Some(lent) = self.run_elsewhere(job) {
                sleep(&wait.or_until(&|| lent.is_returned()));
                self.engine().reclaim(&lent);
            }
        });
    }

    /// Whether a submitter on this thread may lend its place to make room.
    pub(super) fn may_lend_again(&self) -> bool {
        self.depth.get() < DEEPEST_SUBMITTER
    }

    /// Waits until no worker is idle. Returns false if the awaited job has left the queue instead.
    pub(super) fn await_busy_workers(&self, is_queued: impl Fn() -> bool) -> bool {
        let engine = self.engine();
        if let Some(own) = self.index.and_then(|index| engine.slots.get(index)) {
            // A start hook can wait for a task, and this thread must not rely on itself.
            engine.clear_idle(own);
        }
        let outcome = || {
            if !is_queued() || engine.is_stopping() {
                return Some(false);
            }
            (!engine.has_idle_worker() || !engine.queue().has_ready_job()).then_some(true)
        };
        // Each of these changes is followed by `Event::NotFull`: a worker sends it when it takes a
        // job, when it is about to sleep, and when it retires.
        let wait = Wait::forever().uncancellable();
        let joiners = &engine.storage.joiners;
        outcome()
            .or_else(|| joiners.wait_with(SpinPolicy::REPLY, &wait, outcome, || false).ok())
            .unwrap_or(true)
    }

    /// Whether `task` is among those that must keep their order.
    fn has_submitted(&self, task: &Canceller<P>) -> bool {
        let submitted = self.submitted.borrow();
        // The task is usually at one of the two ends.
        submitted.back().into_iter().chain(&*submitted).any(|it| it.is_task(task))
    }

    /// Pops `task` or moves it out of the queue, if it is still there.
    fn take(&self, task: &Canceller<P>) -> Option<Job<P>> {
        let engine = self.engine();
        task.is_in(engine.id()).then_some(())?;
        // A pop leaves no empty job behind, which an idle worker would steal.
        let moved = || task.take_job(engine.id()).inspect(|_| engine.add_outstanding());
        self.pool.pop_awaited(task).or_else(moved)
    }

    /// Takes the oldest job that the running task has submitted and that is still queued, but none
    /// that was submitted after `last`.
    fn take_oldest_submitted(&self, last: Option<&Canceller<P>>) -> Option<Job<P>> {
        let engine = self.engine();
        loop {
            let oldest = self.submitted.borrow_mut().pop_front()?;
            let job = match &oldest {
                Submitted::Task(task) => self.take(task),
                Submitted::Job(job) => job.take().inspect(|_| {
                    engine.on_job_emptied();
                    engine.add_outstanding();
                }),
            };
            if job.is_some() || last.is_some_and(|last| oldest.is_task(last)) {
                return job;
            }
        }
    }

    /// The depth of a job that this thread's task waits for.
    fn inner_depth(&self) -> u32 {
        self.depth.get().saturating_add(1)
    }

    /// Gives `job` to a new worker or a spare, or else runs it. Returns the spare's slot, if there is one.
    fn run_elsewhere(&self, job: Job<P>) -> Option<ReservedSlot<'_, super::AllocStorage<P>>> {
        let (engine, mut job) = (self.engine(), Some(job));
        if engine.wants_worker(Growth::Extra, engine.control.load().workers())
            && engine.start_worker(Growth::Extra, &mut job).is_ok()
        {
            return None;
        }
        let loan = Loan { lender: self.index, depth: self.inner_depth() };
        let limit = engine.storage.max_spare_threads;
        let lent = engine.start_worker(Growth::Spare { loan, limit }, &mut job).ok();
        job.into_iter().for_each(|job| self.run_here(job));
        lent
    }

    /// Runs `job` inside this thread's task. The hooks are left out, as they would end that task's state.
    pub(crate) fn run_here(&self, job: Job<P>) {
        let (engine, mut outcome) = (self.engine(), None);
        // The job shares this thread's place, so it needs no worker.
        engine.sub_outstanding(1);
        Self::at_depth(self.inner_depth(), || {
            let run = || Context::as_task::<P, _>(None, || job.run_entry());
            outcome = Some(Context::catch_task_panic::<P, _>(|| P::with_stack(run)));
        });
        let kind = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok()).copied();
        if kind.is_some_and(|kind| kind.is_empty()) {
            engine.storage.notify(Event::EmptyJobRemoved);
        }
        outcome.into_iter().for_each(|outcome| engine.report(outcome.map(drop)));
        if kind.is_none_or(|kind| kind.is_task()) {
            self.count_completed();
        }
    }

    /// Admits a job that this thread submits to its own full pool, whose policy is to wait for room.
    ///
    /// The job runs in this thread's place, and this thread goes on as soon as any place is free.
    pub(super) fn submit_when_full(
        &self,
        job: &mut Option<Job<P>>,
        priority: i32,
    ) -> Result<(), Reason> {
        let engine = self.engine();
        self.note_join();
        let run = |job| self.run_elsewhere(job).into_iter().for_each(|lent| engine.reclaim(&lent));
        while self.may_lend_again() {
            // In a pool of one thread, earlier jobs go first. Each of them makes room in the queue.
            let Some(earlier) = self.take_oldest_submitted(None) else {
                engine.add_outstanding();
                job.take().into_iter().for_each(run);
                return Ok(());
            };
            run(earlier);
            if job.take_if(|job| job.kind().is_moved()).is_some() {
                engine.storage.notify(Event::EmptyJobRemoved);
                return Ok(());
            }
            match engine.admit(job, priority) {
                Err(Reason::Saturated) => {}
                outcome => return outcome,
            }
        }
        engine.force(job, priority)
    }

    /// Notes a task that the running task submits to `engine`, if that is this thread's pool.
    pub(crate) fn note_submitted(
        engine: &AllocEngine<P>,
        submitted: impl FnOnce() -> Submitted<P>,
    ) {
        if engine.limits().max > 1 {
            return;
        }
        let is_ours = |other: &AllocEngine<P>| other.id() == engine.id();
        Self::with_current(|thread| match thread.filter(|it| is_ours(it.engine())) {
            Some(thread) if thread.pool.runs_awaited_tasks() => {}
            Some(thread) => {
                let (submitted, mut list) = (submitted(), thread.submitted.take());
                submitted.add_to(&mut list);
                drop(mem::replace(&mut *thread.submitted.borrow_mut(), list));
            }
            None => SharedPlace::with_current(|place| {
                if let Some(place) = place.filter(|it| is_ours(it.engine())) {
                    let submitted = submitted();
                    drop(place.with_submitted(|list| submitted.add_to(list)));
                }
            }),
        });
    }
}

impl<P: Platform> Submitted<P> {
    /// Appends this to `list`. Returns what it has removed from there, to be dropped outside any lock.
    fn add_to(self, list: &mut VecDeque<Self>) -> VecDeque<Self> {
        let mut removed = VecDeque::new();
        // A job that was refused gives its position up, since it may be submitted again later.
        while list.back().is_some_and(|last| self.is_same(last) || !last.may_be_queued()) {
            removed.extend(list.pop_back());
        }
        removed.extend(prune_if_full(list, Self::may_be_queued));
        list.push_back(self);
        removed
    }

    fn is_same(&self, other: &Self) -> bool {
        match other {
            Self::Task(task) => self.is_task(task),
            Self::Job(job) => matches!(self, Self::Job(own) if Arc::ptr_eq(own, job)),
        }
    }

    fn is_task(&self, task: &Canceller<P>) -> bool {
        matches!(self, Self::Task(own) if own.is_same_task(task))
    }

    fn may_be_queued(&self) -> bool {
        match self {
            Self::Task(task) => !task.is_finished() && !task.belongs_to(0),
            Self::Job(job) => job.can_move(),
        }
    }
}

impl<P: Platform> ThreadState for PoolThread<P> {
    fn set_waiting(&self, is_waiting: bool) {
        // Relaxed: this is only a statistic.
        self.activity().inspect(|activity| activity.is_waiting.store(is_waiting, Relaxed));
    }

    fn count_panic(&self) {
        // Relaxed: this is only a statistic.
        self.engine().storage.panicked.fetch_add(1, Relaxed);
    }

    fn help_join(&self, task: &dyn Any, is_cancellable: bool) -> bool {
        let Some(task) = task.downcast_ref::<Canceller<P>>() else { return false };
        let wait = if is_cancellable { Wait::forever() } else { Wait::forever().uncancellable() };
        if self.pool.runs_awaited_tasks() && task.deferred().is_none() {
            // Each link of a chain of joins needs less stack here than in the call below.
            self.help(task, &wait, &|| false, &mut |_| {});
        }
        // The caller runs the task of a static pool that has no workers, so it must not sleep here.
        if !task.is_finished() && !task.belongs_to(PoolId::NO_WORKERS) {
            let is_needed = |pool| task.is_in(pool) || task.deferred().is_some();
            self.pool.join_task(task, &wait, &|wait| {
                Self::with_lender(is_needed, |thread| {
                    thread.map(|it| it.help_until_finished(task, wait))
                });
            });
        }
        true
    }
}

impl<P: Platform> AllocEngine<P> {
    /// Prepares a job that is about to be submitted, so that a waiting worker can find it.
    #[inline(never)]
    pub(crate) fn track(&self, job: &mut Job<P>) {
        let mut submitted = None;
        Context::with::<P, _>(|context| {
            if let Some(Intent::Dispatching(inner)) = context.intent()
                && let Some(inner) = inner.downcast_ref::<Canceller<P>>()
                && !inner.is_directly_in(self.id())
                && let Some(link) = self.storage.link().0
            {
                inner.link_to(&link, Some(&SharedJob::share(job, self.id())));
                submitted = Some(Submitted::Task(inner.clone()));
            }
        });
        PoolThread::note_submitted(self, || {
            let task =
                submitted.or_else(|| Canceller::of_job(job, |task| Submitted::Task(task.clone())));
            task.unwrap_or_else(|| Submitted::Job(SharedJob::share(job, self.id())))
        });
    }
}
