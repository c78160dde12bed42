//! How the allocated pool accepts tasks, and how its workers find work.
//!
//! A task from outside goes to the pool's `submissions`, and one from a worker goes to that worker's
//! `local_queue`. Each worker has a [`Source`], which usually tries its `local_queue` first, then
//! `submissions`, and then the other workers' deques. What it finds is a [`Work`].

use core::cell::Cell;

use super::blocking::serve_shares;
use super::context::{DynRegistry, ForkContext};
use super::frame::{Frame, TaskId};
use super::pool_state::{ForkJoinKind, SharedQueue};
use super::registry::{Stolen, UseBarrier};
use super::relatives::Workers;
use super::worker::WorkerState;
use crate::platform::Platform;
use crate::pool::{AllocEngine, AllocStorage, AllocWorker, PoolKind, Reason, Stats, WorkSource};
use crate::queue::{TakeError, WorkQueue};
use crate::sync::{Relaxed, SeqCst, between_seq_cst, fence};
use crate::task::{Canceller, Job};
use crate::wait::{SpinPolicy, Wait};

/// Once in this many polls a worker tries its sources in reverse, so that none of them starves.
const FAIRNESS_PERIOD: usize = 32;

/// How many tasks that are queued after a broadcast may still go before it.
const LATE_TASKS_BEFORE_SHARE: usize = 1024;

impl<P: Platform> ForkJoinKind<P> {
    /// Queues a job that comes from outside the pool.
    pub(super) fn submit(&self, job: &mut Option<Job<P>>) -> Result<(), Reason> {
        match self.guests() {
            0 => self.engine.admit(job, 0)?,
            // A worker that starts with a job would run it even if guests have all the places.
            _ => self.engine.admit_to_queue(|| self.engine.enqueue(job, 0))?,
        }
        self.reset_spawn_backoff();
        self.compensate_for_backlog();
        Ok(())
    }

    /// Queues a job in the deque of the worker that submits it. This works after `shutdown` too.
    fn push_local(&self, cx: &ForkContext<P>, job: &mut Option<Job<P>>) -> Result<(), Reason> {
        if cx.occupant.slot.get().is_none() && !cx.occupant.has_queued.replace(true) {
            self.has_guests_tasks.store(true, Relaxed);
        }
        let accepted = job.take_if(|_| !self.engine.is_stopping()).ok_or(Reason::Shutdown)?;
        let stamp = cx.next_stamp();
        if cx.worker.local_queue.is_empty() {
            cx.worker.local_queue.age.set(cx.stack_jobs().next_index(), stamp);
        }
        cx.local_queue().push(accepted, stamp);
        // SeqCst: pairs with the fence with which a worker registers in `idle`, and with the loads in
        // `SharedQueue::poll_job`.
        fence(SeqCst);
        if self.engine.is_stopping()
            && let Some(undrained) = cx.worker.local_queue.remove(stamp)
        {
            *job = Some(undrained);
            return Err(Reason::Shutdown);
        }
        self.notify_work(Some(&cx.worker), None);
        Ok(())
    }
}

impl<P: Platform> PoolKind<P> for ForkJoinKind<P> {
    fn engine(&self) -> &AllocEngine<P> {
        &self.engine
    }

    #[inline]
    fn admit(&self, job: &mut Option<Job<P>>, _priority: i32) -> Result<(), Reason> {
        ForkContext::with_worker(|cx| match cx {
            Some(cx) if cx.works_in(self) => self.push_local(cx, job),
            _ => self.submit(job),
        })
    }

    fn runs_awaited_tasks(&self) -> bool {
        true
    }

    fn pop_awaited(&self, task: &Canceller<P>) -> Option<Job<P>> {
        ForkContext::with_worker(|cx| {
            cx.filter(|cx| cx.works_in(self))?.local_queue().pop_if_newest(task)
        })
    }

    fn join_task(&self, task: &Canceller<P>, wait: &Wait<'_, P>, help: &dyn Fn(&Wait<'_, P>)) {
        serve_shares(wait, |wait| {
            help(wait);
            task.sleep(wait)
        });
    }

    fn run_share(&self) -> bool {
        ForkContext::<P>::with_worker(|cx| cx.is_some_and(ForkContext::run_any_share))
    }

    fn run_worker(&self, worker: &mut AllocWorker<'_, P>) {
        let slot = worker.index;
        self.become_busy();
        self.enter_cell(Some(slot), true, |cx| {
            let (polls, before_share) = (Cell::new(0), Cell::new(None));
            worker.serve(&Source { pool: self, cx, polls, before_share });
        });
        self.become_idle();
        self.start_thread_for_shares(slot);
        self.compensate_for_backlog();
    }

    fn has_guests(&self) -> bool {
        // This orders the shutdown before the load, and pairs with the fence in `take_place`.
        between_seq_cst();
        self.guests() > 0
    }

    fn on_failed_start(&self, slot: usize) {
        self.run_shares_here(slot);
    }

    fn stats(&self) -> Stats {
        Stats { steals: self.shared.registry.steals() as u64, ..self.engine.full_stats() }
    }
}

impl<P: Platform> DynRegistry<P> for ForkJoinKind<P> {
    #[inline]
    fn notify_work(&self, holder: Option<&WorkerState<P>>, frame: Option<&Frame>) {
        // This orders a thief's steal before our check for sleepers, and pairs with the fence with
        // which a worker registers. If weaker, the thief could miss a worker that is going to sleep,
        // while that one still sees the stolen job as the oldest.
        between_seq_cst();
        self.shared.registry.notify_work(holder, frame);
        if self.needs_worker() {
            self.compensate();
        }
    }

    fn has_barrier(&self) -> bool {
        self.uses_barrier && P::has_barrier()
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        self.wait(cx, Some(awaited), cx.innermost_frame(), is_done);
        cx.fence_first_joins();
    }

    fn help_fork_until(&self, cx: &ForkContext<P>, fork: TaskId, is_done: &dyn Fn() -> bool) {
        self.wait(cx, Some(fork), None, is_done);
    }

    fn serve_until(&self, cx: &ForkContext<P>, is_done: &dyn Fn() -> bool) -> bool {
        self.wait(cx, None, cx.innermost_frame(), is_done);
        true
    }

    fn parallelism(&self) -> usize {
        self.parallelism
    }

    fn index_of(&self, cx: &ForkContext<P>) -> usize {
        self.indexes.take(cx)
    }

    fn hand_index_over(&self, thief: &ForkContext<P>, finished: TaskId) {
        self.indexes.hand_over(thief, finished);
    }

    fn block_for_fork(
        &self,
        cx: &ForkContext<P>,
        fork: TaskId,
        is_done: &dyn Fn() -> bool,
        sleep: &dyn Fn(&dyn Fn() -> bool),
    ) {
        self.indexes.while_joining(cx, fork, is_done, sleep);
    }

    fn has_share(&self, cx: &ForkContext<P>) -> bool {
        Self::has_share(self, cx)
    }

    fn run_share(&self, cx: &ForkContext<P>) -> bool {
        Self::run_share(self, cx)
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
    /// The oldest share in the worker's mailbox.
    Share,
}

/// The pool, as the source of work for the worker of `cx`.
struct Source<'a, P: Platform> {
    pool: &'a ForkJoinKind<P>,
    cx: &'a ForkContext<P>,
    polls: Cell<usize>,
    /// While a share waits, how many more tasks may go before it.
    before_share: Cell<Option<usize>>,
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
            let poll = || self.pool.take_guests_task().or_else(|| submissions.poll().ok());
            let job = (!submissions.is_empty()).then(poll).flatten();
            // After a shutdown, stages and keys from outside wait in the overflow.
            job.or_else(|| self.pool.engine.queue().poll_overflow()).map(Work::Task)
        };
        let steal_task = |is_wanted: fn(&WorkerState<P>) -> bool| {
            let mut others = registry
                .victims(own, Workers::ALL)
                .filter(|it| !core::ptr::eq(*it, own) && is_wanted(it));
            let task = others.find_map(|victim| victim.local_queue.steal());
            task.inspect(|_| self.cx.count_steal()).map(Work::Task)
        };
        // Tasks that have begun are finished first, unless the program expects a single deque.
        let stolen = || loop {
            let oldest =
                self.pool.stall_time.and_then(|_| steal_task(WorkerState::is_oldest_job_a_task));
            let work = oldest.or_else(steal_job).or_else(|| match self.pool.stall_time {
                Some(_) => steal_task(|_| true),
                None => steal_task(|victim| victim.local_queue.has_lasting_task()),
            });
            if !own.was_held_back() || work.is_some() {
                break work;
            }
            // The job that held us back may be one whose pusher has not listed its worker yet.
            registry.list_all_holders();
        };
        let note_other_task = |_: &_| self.cx.local_queue().note_other_task();
        self.polls.set(self.polls.get().wrapping_add(1));
        match self.polls.get() % FAIRNESS_PERIOD {
            // A program that expects a single deque may block until its earlier tasks have run.
            _ if self.pool.stall_time.is_some() => local().or_else(submitted).or_else(stolen),
            0 => stolen().or_else(submitted).inspect(note_other_task).or_else(local),
            1 => submitted().inspect(note_other_task).or_else(local).or_else(stolen),
            _ => local().or_else(submitted).or_else(stolen),
        }
    }

    /// The next work of a worker whose mailbox holds a share. Its own tasks go first, and so do those
    /// that guests have left, since the program may rely on the broadcast to follow them.
    #[cold]
    fn find_before_share(&self) -> Work<'a, P> {
        let own = &self.cx.worker;
        let queued = || self.pool.shared.queued_jobs() + LATE_TASKS_BEFORE_SHARE;
        let left = self.before_share.take().unwrap_or_else(queued);
        let local = || match self.pool.is_fifo {
            true => own.local_queue.steal(),
            false => self.cx.local_queue().next(),
        };
        let may_go_first = left > 0 && !self.pool.engine.is_stopping();
        let task = may_go_first.then(|| local().or_else(|| self.pool.take_guests_task()));
        task.flatten()
            .inspect(|_| self.before_share.set(Some(left - 1)))
            .map_or(Work::Share, Work::Task)
    }

    /// Whether the worker should park or go on standby, instead of taking a job.
    #[inline]
    fn is_displaced(&self) -> bool {
        let engine = &self.pool.engine;
        self.pool.wanted_workers() == 0
            || (self.has_surplus(engine.control.load().workers())
                && self.has_surplus(engine.confirmed_workers()))
    }

    /// Waits as an idle worker, and becomes busy if it finds work. It gives `Empty` if the worker is
    /// surplus and should park.
    fn search(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        let (pool, shared) = (self.pool, &*self.pool.shared);
        let is_finished = || pool.is_finished().then_some(Err(TakeError::Closed));
        let attempt = || {
            if pool.has_share(self.cx) {
                return Some(Err(TakeError::Empty));
            }
            if !pool.has_work() {
                // Reading the count of guests would slow each of their calls, so it waits for work.
                return is_finished();
            }
            pool.become_busy();
            let found = match self.is_displaced() {
                true => Some(Err(TakeError::Empty)),
                false => self.find(UseBarrier::IfNeeded).map(Ok),
            };
            if !matches!(found, Some(Ok(_))) {
                pool.become_idle();
            }
            found.or_else(is_finished)
        };
        if pool.wanted_workers() == 0 && pool.engine.control.load().workers() == 1 {
            let is_needed = || pool.wanted_workers() > 0 && pool.has_work();
            shared.standby.wait_until(wait, || {
                is_needed() || pool.has_share(self.cx) || pool.is_finished()
            })?;
        }
        shared.registry.idle.wait_with(SpinPolicy::IDLE_THIEF, wait, attempt, || pool.has_work())?
    }
}

impl<'a, P: Platform> WorkSource<AllocStorage<P>> for Source<'a, P> {
    type Work = Work<'a, P>;

    #[inline]
    fn poll(&self, work: &mut Option<Work<'a, P>>) -> Result<(), TakeError> {
        *work = match self.pool.has_share(self.cx) {
            true => Some(self.find_before_share()),
            false if self.pool.wanted_workers() == 0 => None,
            false => self.find(UseBarrier::No),
        };
        work.as_ref().map(|_| self.pool.compensate_for_backlog()).ok_or(TakeError::Empty)
    }

    fn take(&self, wait: &Wait<'_, P>) -> Result<Work<'a, P>, TakeError> {
        self.pool.indexes.release(self.cx);
        self.pool.become_idle();
        let work = self.search(wait).inspect_err(|_| self.pool.become_busy());
        work.inspect(|_| self.pool.compensate_for_backlog())
    }

    #[inline]
    fn has_surplus(&self, workers: usize) -> bool {
        let pool = self.pool;
        // A spare for a stalled joiner makes way for the threads that broadcasts reach.
        let is_unneeded_spare = || {
            self.cx.occupant.slot.get() >= Some(pool.parallelism)
                && !pool.has_blocked()
                && !pool.engine.is_shutdown()
        };
        (workers > pool.wanted_workers().max(1)
            || (pool.stall_time.is_some() && workers > 1 && is_unneeded_spare()))
            && !pool.has_share(self.cx)
    }

    #[inline]
    fn run(&self, work: &mut Work<'a, P>, run_job: impl FnOnce(&mut Job<P>)) {
        match work {
            Work::Task(job) => run_job(job),
            Work::Stolen(job) => job.take().into_iter().for_each(|job| job.run(self.cx)),
            Work::Share => _ = self.pool.run_share(self.cx),
        }
    }
}
