//! How the allocated pool accepts tasks, and how its workers find work.
//!
//! A task from outside goes to the pool's `submissions`, and one from a worker goes to that worker's
//! `local_queue`. Each worker has a [`Source`], which usually tries its `local_queue` first, then
//! `submissions`, and then the other workers' deques. What it finds is a [`Work`].

use core::cell::Cell;

use super::context::{DynRegistry, ForkContext};
use super::frame::{Frame, TaskId};
use super::pool_state::{ForkJoinKind, SharedQueue};
use super::registry::{Stolen, UseBarrier};
use crate::platform::Platform;
use crate::pool::{
    AllocEngine, AllocStorage, AllocWorker, PoolKind, Reason, Refusal, Stats, WorkSource,
};
use crate::queue::TakeError;
use crate::sync::{SeqCst, between_seq_cst, fence};
use crate::task::Job;
use crate::wait::{SpinPolicy, Wait};

/// Once in this many polls a worker tries its sources in reverse, so that none of them starves.
const FAIRNESS_PERIOD: usize = 32;

impl<P: Platform> ForkJoinKind<P> {
    /// Queues a job that comes from outside the pool.
    pub(super) fn submit(&self, job: Job<P>) -> Result<(), Refusal<Job<P>>> {
        self.engine.admit(job, 0)?;
        self.reset_spawn_backoff();
        self.compensate_for_backlog();
        Ok(())
    }

    /// Queues a job in the deque of the worker that submits it. This works after `shutdown` too.
    fn push_local(&self, cx: &ForkContext<P>, job: Job<P>) -> Result<(), Refusal<Job<P>>> {
        let refuse = |task| Err(Refusal { task, reason: Reason::Shutdown });
        if self.engine.is_stopping() {
            return refuse(job);
        }
        let stamp = cx.next_stamp();
        cx.local_queue().push(job, stamp);
        // SeqCst: pairs with the fence with which a worker registers in `idle`, and with the one in
        // `SharedQueue::poll_job`.
        fence(SeqCst);
        match self.engine.is_stopping().then(|| cx.worker.local_queue.remove(stamp)) {
            Some(Some(undrained)) => return refuse(undrained),
            _ => self.notify_work(None),
        }
        Ok(())
    }
}

impl<P: Platform> PoolKind<P> for ForkJoinKind<P> {
    fn engine(&self) -> &AllocEngine<P> {
        &self.engine
    }

    #[inline]
    fn admit(&self, job: Job<P>, _priority: i32) -> Result<(), Refusal<Job<P>>> {
        ForkContext::with_worker(|cx| match cx {
            Some(cx) if cx.works_in(self) => self.push_local(cx, job),
            _ => self.submit(job),
        })
    }

    fn runs_awaited_tasks(&self) -> bool {
        true
    }

    fn run_worker(&self, worker: &mut AllocWorker<'_, P>) {
        let cell = self.shared.registry.workers.get_or_grow(worker.index).expect("the table grows");
        let is_blocked = Cell::new(false);
        self.become_busy();
        let block = |sleep: &mut dyn FnMut()| {
            ForkContext::<P>::with_worker(|cx| cx.map(ForkContext::expose_jobs));
            self.while_blocked(&is_blocked, sleep);
        };
        self.engine.in_context_with(Some(worker.index), &block, || {
            let serve = |cx: &_| worker.serve(&Source { pool: self, cx, polls: Cell::new(0) });
            // SAFETY: the engine gives an index to one worker at a time, under its lock. A worker
            // that has retired does not use its cell again.
            unsafe { cell.enter(Some(self), serve) }
        });
        self.become_idle();
        self.compensate_for_backlog();
    }

    fn stats(&self) -> Stats {
        Stats { steals: self.shared.registry.steals() as u64, ..self.engine.full_stats() }
    }
}

impl<P: Platform> DynRegistry<P> for ForkJoinKind<P> {
    #[inline]
    fn notify_work(&self, frame: Option<&Frame>) {
        // This orders a thief's steal before our check for sleepers, and pairs with the fence with
        // which a worker registers. If weaker, the thief could miss a worker that is going to sleep,
        // while that one still sees the stolen job as the oldest.
        between_seq_cst();
        self.shared.registry.notify_work(frame);
        if self.needs_worker() {
            self.compensate();
        }
    }

    fn has_barrier(&self) -> bool {
        self.uses_barrier && P::has_barrier()
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        self.shared.registry.leapfrog(cx, awaited, is_done, &|| self.compensate_for_backlog());
    }

    fn needs_spare_for(&self, fork: TaskId) -> bool {
        let mut frames = self.shared.registry.workers.iter().flat_map(|it| it.frames.iter());
        self.can_add_spare() && frames.any(|frame| frame.is_for(fork) && frame.has_forks())
    }

    fn wake_joiner_of(&self, finished: TaskId) {
        self.shared.registry.wake_joiner_of(finished);
    }
}

enum Work<'a, P: Platform> {
    Task(Job<P>),
    /// A job of a `join` or a scope, until it is run. It gets no hooks and is not counted as a task.
    Stolen(Option<Stolen<'a, P>>),
}

/// The pool, as the source of work for the worker of `cx`.
struct Source<'a, P: Platform> {
    pool: &'a ForkJoinKind<P>,
    cx: &'a ForkContext<P>,
    polls: Cell<usize>,
}

impl<'a, P: Platform> Source<'a, P> {
    #[inline]
    fn find(&self, barrier: UseBarrier) -> Option<Work<'a, P>> {
        let (SharedQueue { registry, submissions, .. }, own) =
            (&*self.pool.shared, &self.cx.worker);
        let steal_job = || registry.steal(own, None, barrier).map(|job| Work::Stolen(Some(job)));
        if self.pool.engine.is_stopping() {
            return steal_job();
        }
        let local = || match self.pool.is_fifo {
            true => own.local_queue.steal().map(Work::Task),
            false => self.cx.local_queue().next().map(Work::Task),
        };
        // A poll writes to the queue even if it is empty, which would slow the next submitter.
        let submitted = || {
            let job = (!submissions.is_empty()).then(|| submissions.poll().ok()).flatten();
            // After a shutdown, stages and keys from outside wait in the overflow.
            job.or_else(|| self.pool.engine.queue().poll_overflow()).map(Work::Task)
        };
        let stolen = || {
            steal_job().or_else(|| {
                let mut others = registry.victims(own).filter(|it| !core::ptr::eq(*it, own));
                let task = others.find_map(|victim| victim.local_queue.steal());
                task.inspect(|_| self.cx.count_steal()).map(Work::Task)
            })
        };
        let note_other_task = |_: &_| self.cx.local_queue().note_other_task();
        self.polls.set(self.polls.get().wrapping_add(1));
        match self.polls.get() % FAIRNESS_PERIOD {
            0 => stolen().or_else(submitted).inspect(note_other_task).or_else(local),
            1 => submitted().inspect(note_other_task).or_else(local).or_else(stolen),
            _ => local().or_else(submitted).or_else(stolen),
        }
    }

    /// Waits as an idle worker. It gives `Empty` if the worker is surplus, and should park.
    fn search(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        let (pool, engine) = (self.pool, &self.pool.engine);
        let attempt = || {
            if self.has_surplus(engine.control.load().workers())
                && self.has_surplus(engine.confirmed_workers())
            {
                return Some(Err(TakeError::Empty));
            }
            let found = self.find(UseBarrier::IfNeeded).map(Ok);
            found.or_else(|| pool.is_finished().then_some(Err(TakeError::Closed)))
        };
        pool.shared
            .registry
            .idle
            .wait_with(SpinPolicy::IDLE_THIEF, wait, attempt, || pool.has_work())?
    }
}

impl<'a, P: Platform> WorkSource<AllocStorage<P>> for Source<'a, P> {
    type Work = Work<'a, P>;

    #[inline]
    fn poll(&self) -> Result<Work<'a, P>, TakeError> {
        let work = self.find(UseBarrier::No);
        work.inspect(|_| self.pool.compensate_for_backlog()).ok_or(TakeError::Empty)
    }

    fn take(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        self.pool.become_idle();
        let work = self.search(wait);
        self.pool.become_busy();
        work.inspect(|_| self.pool.compensate_for_backlog())
    }

    #[inline]
    fn has_surplus(&self, workers: usize) -> bool {
        workers > self.pool.wanted_workers()
    }

    #[inline]
    fn run(&self, work: &mut Work<'a, P>, run_job: impl FnOnce(&mut Job<P>)) {
        match work {
            Work::Task(job) => run_job(job),
            Work::Stolen(job) => job.take().into_iter().for_each(|job| job.run(self.cx)),
        }
    }
}
