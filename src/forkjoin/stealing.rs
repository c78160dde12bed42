//! The work queue of a fork/join pool: the workers' deques, and one queue for tasks from outside.

use core::ptr::NonNull;

use super::alloc_pool::ForkJoinSettings;
use super::compensation::Compensation;
use super::frame::{Frame, TaskId};
use super::join::ForkContext;
use super::registry::{DynRegistry, Force, Registry, Stolen};
use super::worker::WorkerState;
use crate::lockfree::SegmentQueue;
use crate::lockfree::deque::BoxDeque;
use crate::platform::Platform;
use crate::pool::{AllocEngine, PoolKind, Reason, Refusal};
use crate::queue::{Blocking, PutError, TakeError, WorkQueue};
use crate::sync::{AtomicBool, AtomicUsize, Relaxed, SeqCst, between_seq_cst, fence};
use crate::task::{Job, JobKind, Runnable};
use crate::wait::{SpinPolicy, Wait};

/// Once in this many looks a worker tries its sources in reverse, so that none of them starves.
const FAIRNESS_PERIOD: usize = 32;

pub(super) type Engine<P> = AllocEngine<P, Stealing<P>>;

/// What makes a [`Pool`](crate::pool::Pool) a [`ForkJoinPool`](super::ForkJoinPool).
pub struct Stealing<P: Platform> {
    pub(super) settings: ForkJoinSettings,
    pub(super) registry: Registry<P, 0>,
    pub(super) compensation: Compensation<P>,
    /// Nobody sleeps in it: idle workers sleep in the team.
    submissions: Blocking<SegmentQueue<Job<P>>, P>,
}

opaque_debug!(Stealing<P> where [P: Platform]);

/// The part of a seat that only a pool with tasks uses.
pub(super) struct LocalQueue<P> {
    /// The tasks that this worker has submitted.
    tasks: BoxDeque<Job<P>>,
    looks: AtomicUsize,
    pub(super) is_blocked: AtomicBool,
}

impl<P> LocalQueue<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { tasks: BoxDeque::new(), looks: AtomicUsize::new(0), is_blocked: AtomicBool::new(false) }
        }
    }
}

/// StolenJob work as a job. It goes straight from its thief's look to that thief's run.
struct StolenJob<'a, P: Platform>(Stolen<'a, P>, NonNull<ForkContext<P>>);

// SAFETY: the job never leaves the worker that made it.
unsafe impl<P: Platform> Send for StolenJob<'_, P> {}

impl<P: Platform> Runnable for StolenJob<'_, P> {
    fn run(self) {
        // SAFETY: the worker still holds its seat.
        self.0.run(unsafe { self.1.as_ref() }, None);
    }

    fn kind(&self) -> JobKind {
        JobKind::Part
    }
}

impl<P: Platform> Stealing<P> {
    pub(super) fn new(settings: ForkJoinSettings) -> Self {
        let submissions = Blocking::new(SegmentQueue::new());
        Self { settings, registry: Registry::new(), compensation: Compensation::new(), submissions }
    }

    /// Whether a worker might find a job. After `shutdown_now` it takes only halves and forks.
    pub(super) fn has_work(engine: &Engine<P>) -> bool {
        let Self { submissions, registry, .. } = engine.queue();
        if engine.is_stopping() {
            return registry.has_work();
        }
        !submissions.is_empty()
            || registry
                .workers
                .iter()
                .any(|worker| worker.has_work() || !worker.local_queue.tasks.is_empty())
    }

    /// Whether the pool is shut down, and no task is left to queue or fork another.
    pub(super) fn is_finished(engine: &Engine<P>) -> bool {
        let Self { submissions, compensation, .. } = engine.queue();
        submissions.is_closed() && !compensation.is_anyone_busy() && !Self::has_work(engine)
    }

    pub(super) fn wake_all_if_closed(&self) {
        if self.submissions.is_closed() {
            self.registry.idle.wake_all();
            self.compensation.spares.wake_all();
        }
    }

    /// Queues a job from outside.
    pub(super) fn submit(engine: &Engine<P>, job: Job<P>) -> Result<(), Refusal<Job<P>>> {
        engine.admit(job, 0)?;
        engine.queue().compensation.reset_spawn_backoff();
        engine.recruit_for_backlog();
        Ok(())
    }

    /// Queues a job in its submitter's own deque. That works after `shutdown` too.
    fn keep(
        engine: &Engine<P>,
        worker: &WorkerState<P>,
        job: Job<P>,
    ) -> Result<(), Refusal<Job<P>>> {
        let refuse = |task| Err(Refusal { task, reason: Reason::Shutdown });
        if engine.is_stopping() {
            return refuse(job);
        }
        // SAFETY: the caller holds the seat.
        unsafe { worker.local_queue.tasks.push(job) };
        // SeqCst: pairs with the fence with which a worker enlists, and the one in `drain_job`.
        fence(SeqCst);
        // SAFETY: as above. Thieves take the oldest first, so the newest is ours if there is any.
        match engine.is_stopping().then(|| unsafe { worker.local_queue.tasks.pop() }) {
            Some(Some(missed_by_the_drain)) => return refuse(missed_by_the_drain),
            _ => engine.announce(None),
        }
        Ok(())
    }

    /// A job for the worker of `cx`.
    #[inline]
    fn find(&self, engine: &Engine<P>, cx: &ForkContext<P>, force: Force) -> Option<Job<P>> {
        if engine.is_stopping() {
            return self.steal_part(cx, force);
        }
        let worker = cx.worker();
        let own = || {
            if self.settings.fifo {
                worker.local_queue.tasks.steal()
            } else {
                // SAFETY: a context belongs to the thread that holds its seat.
                unsafe { worker.local_queue.tasks.pop() }
            }
        };
        // A poll writes to the queue even if it is empty, which would slow the next submitter.
        let submitted = || (!self.submissions.is_empty()).then(|| self.submissions.poll().ok())?;
        let stolen = || self.steal_part(cx, force).or_else(|| self.steal_task(cx));
        // Relaxed: only the seat's holder uses it.
        let looks = worker.local_queue.looks.load(Relaxed).wrapping_add(1);
        worker.local_queue.looks.store(looks, Relaxed);
        match looks % FAIRNESS_PERIOD {
            0 => stolen().or_else(submitted).or_else(own),
            1 => submitted().or_else(own).or_else(stolen),
            _ => own().or_else(submitted).or_else(stolen),
        }
    }

    fn steal_part(&self, cx: &ForkContext<P>, force: Force) -> Option<Job<P>> {
        let stolen = self.registry.steal(cx.worker(), None, force)?;
        // SAFETY: the engine runs the job at once, while the pool and the seat are still ours.
        Some(unsafe { Job::from_small(StolenJob(stolen, cx.into())) })
    }

    fn steal_task(&self, cx: &ForkContext<P>) -> Option<Job<P>> {
        let mut others = self
            .registry
            .victims(cx.worker())
            .filter(|worker| !core::ptr::eq(*worker, cx.worker()));
        others.find_map(|worker| worker.local_queue.tasks.steal()).inspect(|_| cx.count_steal())
    }

    /// Waits as an idle worker. `None` means that the pool has more workers than it should.
    fn search(
        &self,
        engine: &Engine<P>,
        cx: &ForkContext<P>,
        wait: &Wait<'_, P>,
    ) -> Result<Option<Job<P>>, TakeError> {
        let attempt = || {
            if engine.is_overstaffed() {
                return Some(Ok(None));
            }
            let found = self.find(engine, cx, Force::IfNeeded).map(|job| Ok(Some(job)));
            found.or_else(|| Self::is_finished(engine).then_some(Err(TakeError::Closed)))
        };
        self.registry
            .idle
            .wait_with(SpinPolicy::IDLE_THIEF, wait, attempt, || Self::has_work(engine))?
    }

    /// The context and the pool of the worker in `slot`, which is the caller.
    #[inline]
    fn worker(&self, slot: usize) -> Option<(&ForkContext<P>, &Engine<P>)> {
        // SAFETY: only the engine can reach this queue, and it passes a slot only for that slot's
        // worker, inside `run_worker`. There the seat is held, with the engine as its crew.
        unsafe {
            let cx = ForkContext::of_held(self.registry.workers.get(slot)?);
            Some((cx, NonNull::from(cx.registry()?).cast::<Engine<P>>().as_ref()))
        }
    }
}

impl<P: Platform> WorkQueue<Job<P>, P> for Stealing<P> {
    #[inline]
    fn offer_job(&self, job: Job<P>, _priority: i32) -> Result<(), PutError<Job<P>>> {
        self.submissions.offer(job)?;
        self.registry.idle.wake_one_after_seq_cst();
        Ok(())
    }

    #[inline]
    fn poll_job(&self, worker: usize) -> Result<Job<P>, TakeError> {
        let Some((cx, engine)) = self.worker(worker) else {
            return self.drain_job().ok_or(TakeError::Empty);
        };
        let job = (!engine.is_overstaffed()).then(|| self.find(engine, cx, Force::No)).flatten();
        job.inspect(|_| engine.recruit_for_backlog()).ok_or(TakeError::Empty)
    }

    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        let (cx, engine) = self.worker(worker).ok_or(TakeError::Closed)?;
        let job = engine.while_idle(|| {
            loop {
                engine.sit_out_while_overstaffed(wait)?;
                if let Some(job) = self.search(engine, cx, wait)? {
                    return Ok(job);
                }
            }
        });
        job.inspect(|_| engine.recruit_for_backlog())
    }

    fn drain_job(&self) -> Option<Job<P>> {
        // SeqCst: either we see a task that `keep` has pushed, or `keep` sees that the pool stops.
        // Redundant while the stop and the deques' loads are `SeqCst`, and kept so that this rests
        // on neither.
        fence(SeqCst);
        let submitted = self.submissions.poll().ok();
        submitted.or_else(|| {
            self.registry.workers.iter().find_map(|worker| worker.local_queue.tasks.steal())
        })
    }

    fn close_jobs(&self) {
        self.submissions.close();
        self.wake_all_if_closed();
    }

    fn queued_jobs(&self) -> usize {
        self.submissions.len()
            + self
                .registry
                .workers
                .iter()
                .map(|worker| worker.local_queue.tasks.len())
                .sum::<usize>()
    }

    fn is_bounded(&self) -> bool {
        false
    }
}

impl<P: Platform> PoolKind<P> for Stealing<P> {
    const FORKS: bool = true;

    #[inline]
    fn admit(engine: &Engine<P>, job: Job<P>, _priority: i32) -> Result<(), Refusal<Job<P>>> {
        ForkContext::with_current(|cx| match cx {
            Some(cx) if cx.works_in(engine) => Self::keep(engine, cx.worker(), job),
            _ => Self::submit(engine, job),
        })
    }

    fn run_worker(engine: &Engine<P>, slot: usize, work: &mut dyn FnMut()) {
        let worker = engine.queue().registry.workers.get_or_grow(slot).expect("the table grows");
        // SAFETY: the engine gives a slot to one worker at a time, under its lock. A worker that has
        // retired uses its seat no more.
        engine.while_employed(|| unsafe { ForkContext::hold(worker, Some(engine), |_| work()) });
    }

    fn while_blocked(engine: &Engine<P>, slot: usize, sleep: &mut dyn FnMut()) {
        // A thread hook runs outside `run_worker`, when the slot may be another worker's.
        let holds_seat = |cx: Option<&ForkContext<P>>| cx.is_some();
        match engine
            .queue()
            .registry
            .workers
            .get(slot)
            .filter(|_| ForkContext::with_current(holds_seat))
        {
            Some(worker) => engine.with_stand_in(worker, sleep),
            None => sleep(),
        }
    }

    fn steals(&self) -> usize {
        self.registry.steals()
    }

    fn ignores_shutdown(&self) -> bool {
        self.settings.is_common
    }
}

impl<P: Platform> DynRegistry<P> for Engine<P> {
    #[inline]
    fn announce(&self, frame: Option<&Frame>) {
        // If weaker, a thief could miss a worker that is going to sleep, while that one still sees
        // the stolen item as the oldest.
        between_seq_cst();
        self.queue().registry.announce(frame);
        if self.needs_recruit() {
            self.compensate();
        }
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        self.queue().registry.leapfrog(cx, awaited, is_done, &|| self.recruit_for_backlog());
    }

    fn wake_joiner_of(&self, finished: TaskId) {
        self.queue().registry.wake_joiner_of(finished);
    }
}
