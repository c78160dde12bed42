//! [`AllocStorage`], the storage of a pool that allocates, and [`PoolKind`], which owns its engine.
//!
//! A pool is one `Arc<dyn PoolKind>`. Its handles hold it, and so does the token of each worker.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::{Arc, Weak};
use core::cell::{Cell, RefCell};
use core::fmt;
use core::time::Duration;

use super::fork_state::ForkState;
use super::hooks::Hooks;
use super::keyed::{HeldKey, KeyedRegistry};
use super::pool_queue::PoolQueue;
use super::queue::JobQueue;
use super::settings::Settings;
use super::stopwatch::{Stamped, Stopwatch};
use crate::lockfree::Table;
use crate::platform::{
    self, Lock, PanicHandler, Platform, SpawnError, Spawner, ThreadState, Token,
};
use crate::pool::activity::{Activity, ActivityRef};
use crate::pool::engine::{Engine, Event, Limits, PoolStorage};
use crate::pool::rejected::Reason;
use crate::pool::stats::Stats;
use crate::pool::worker::Worker;
use crate::sync::{AtomicUsize, Padded, Relaxed};
use crate::task::{
    Canceller, Job, JobKind, PoolLink, PoolRef, ReadyStage, Runnable, SharedArena, SharedJob,
    TaskContext,
};
use crate::wait::{Wait, WaitQueue, WaitSet};

pub(crate) type AllocEngine<P> = Engine<AllocStorage<P>, 0>;
pub(crate) type AllocWorker<'a, P> = Worker<'a, AllocStorage<P>, 0>;

/// A thread pool, a scheduler or a fork/join pool. Each overrides what it does differently.
pub(crate) trait PoolKind<P: Platform>: Send + Sync + 'static {
    fn engine(&self) -> &AllocEngine<P>;

    /// Finds a place for a job now. A refused job stays in `job`.
    fn admit(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), Reason>;

    /// Admits a new job, or else applies the pool's rejection policy.
    fn execute(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), Reason> {
        self.engine().on_submit(job);
        self.admit(job, priority).inspect_err(|_| self.engine().count_rejection())
    }

    /// Whether that policy is to wait for room.
    fn blocks_when_full(&self) -> bool {
        false
    }

    /// Whether a worker that waits for an unstarted task runs it itself, instead of using a spare.
    fn runs_awaited_tasks(&self) -> bool {
        false
    }

    /// Removes the job of `task` from the calling thread's own queue, if the pool can do that at once.
    fn pop_awaited(&self, _task: &Canceller<P>) -> Option<Job<P>> {
        None
    }

    /// Calls `help` for one of this pool's threads, which joins `task`. It may also wait for the task.
    fn join_task(&self, _task: &Canceller<P>, wait: &Wait<'_, P>, help: &dyn Fn(&Wait<'_, P>)) {
        help(wait);
    }

    /// Runs one of the calling thread's shares of a broadcast, and says whether there was one.
    fn run_share(&self) -> bool {
        false
    }

    /// Runs one worker until it has retired or become a parked spare.
    fn run_worker(&self, worker: &mut AllocWorker<'_, P>) {
        worker.serve_queue();
    }

    fn shutdown(&self) {
        self.engine().shutdown();
    }

    /// As [`PoolStorage::has_guests`].
    fn has_guests(&self) -> bool {
        false
    }

    /// As [`PoolStorage::on_failed_start`].
    fn on_failed_start(&self, _index: usize) {}

    /// The pool's owner has shut it down, and is about to wait for it.
    fn on_drop(&self) {}

    fn stats(&self) -> Stats {
        self.engine().full_stats()
    }
}

/// What a pool keeps for one of its threads. Its methods are in `nested`.
pub(crate) struct PoolThread<P: Platform> {
    pub(super) pool: Arc<dyn PoolKind<P>>,
    /// The index of the thread's slot, if it has one.
    pub(super) index: Option<usize>,
    /// How many tasks are waiting, one for the next, for the task that the thread runs.
    pub(super) depth: Cell<u32>,
    /// In a pool of one thread, what the running task has submitted, oldest first.
    pub(super) submitted: RefCell<VecDeque<Submitted<P>>>,
    /// The stage that this worker runs next. See the module `forced`.
    pub(super) successor: Cell<Option<ReadyStage<P>>>,
    pub(in crate::pool) held_key: Cell<Option<HeldKey>>,
}

impl<P: Platform> PoolThread<P> {
    #[inline]
    pub(super) fn activity(&self) -> Option<&Activity<P>> {
        self.pool.engine().storage.activities.get(self.index?).map(|activity| &**activity)
    }

    /// Counts a task that this thread has finished outside the worker's loop.
    #[inline]
    pub(super) fn count_completed(&self) {
        let engine = self.pool.engine();
        match self.index.and_then(|index| engine.slots.get(index)) {
            Some(slot) => slot.count_completed(),
            None => engine.with_workers(|it| {
                it.completed_without_slot = it.completed_without_slot.wrapping_add(1);
            }),
        }
    }
}

/// A way to take a job out of the queue.
pub(crate) enum Submitted<P: Platform> {
    Task(Canceller<P>),
    Job(Arc<SharedJob<P>>),
}

/// The storage of a pool that allocates.
pub(crate) struct AllocStorage<P: Platform> {
    queue: JobQueue<P>,
    /// These three are copies from `settings`, for readers that take no lock. All accesses are
    /// `Relaxed`: a writer then starts a new epoch, and a worker that starts or retires reads them
    /// again under the lock of the `WorkerSet`.
    min_threads: AtomicUsize,
    core_threads: AtomicUsize,
    max_threads: AtomicUsize,
    pub(super) max_spare_threads: usize,
    pub(super) hooks: Hooks,
    pub(super) spawner: Box<dyn Spawner + Send>,
    /// The pool that owns this storage.
    pool: Weak<dyn PoolKind<P>>,
    /// `build` sets it once the engine has its address.
    link: spin::Once<Arc<PoolLink>>,
    pub(super) settings: Padded<Lock<Settings, P>>,
    /// The workers that wait for a task, and expect an idle worker to take it.
    pub(super) joiners: Padded<WaitSet<P, 0>>,
    pub(super) awaiting_termination: WaitQueue<P>,
    pub(super) shared_arena: Padded<SharedArena>,
    /// The latest epoch in which `await_idle` has found the pool idle.
    pub(super) idle_epoch: AtomicUsize,
    pub(super) stopwatch: Option<Stopwatch<P>>,
    pub(super) keyed: Padded<KeyedRegistry<P>>,
    /// What the thread of each slot is doing.
    pub(super) activities: Table<Padded<Activity<P>>, 0>,
    /// These two are only statistics, so every access is Relaxed and the models do not see it.
    pub(super) panicked: core::sync::atomic::AtomicUsize,
    waiting_submitters: Padded<core::sync::atomic::AtomicUsize>,
    pub(super) fork: ForkState,
    /// See [`Stats::pool_number`].
    number: usize,
}

impl<P: Platform> AllocStorage<P> {
    /// Builds a pool with no workers. `kind` puts the rest of the pool around its engine.
    pub(crate) fn build<K: PoolKind<P>>(
        settings: Settings,
        queue: PoolQueue<P>,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
        kind: impl FnOnce(AllocEngine<P>) -> K,
    ) -> Arc<K> {
        static POOLS: portable_atomic::AtomicUsize = portable_atomic::AtomicUsize::new(1);

        let pool = Arc::new_cyclic(|pool: &Weak<K>| {
            let storage = Self {
                queue: JobQueue::new(queue, settings.grow_first),
                min_threads: AtomicUsize::new(0),
                core_threads: AtomicUsize::new(0),
                max_threads: AtomicUsize::new(0),
                max_spare_threads: settings.max_spare_threads,
                link: spin::Once::new(),
                joiners: Padded::new(WaitSet::new()),
                hooks,
                spawner: Box::new(spawner),
                pool: Weak::<K>::clone(pool),
                settings: Padded::new(Lock::new(settings)),
                awaiting_termination: WaitQueue::new(),
                shared_arena: Padded::new(SharedArena::new()),
                idle_epoch: AtomicUsize::new(0),
                stopwatch: settings.measure_times.then(Stopwatch::new),
                keyed: Padded::new(KeyedRegistry::new()),
                activities: Table::new([]),
                panicked: <_>::default(),
                waiting_submitters: <_>::default(),
                fork: ForkState::new(settings),
                // Relaxed: the numbers only have to differ.
                number: POOLS.fetch_add(1, Relaxed),
            };
            storage.publish_limits(&settings);
            kind(Engine::new(storage))
        });
        let (engine, weak) = (pool.engine(), Arc::downgrade(&pool));
        let on_job_emptied =
            Box::new(move || weak.upgrade().iter().for_each(|it| it.engine().on_job_emptied()));
        let panic_handler = engine.storage.panic_handler();
        let context_hooks = engine.storage.hooks.context.clone();
        engine.storage.link.call_once(|| {
            Arc::new(PoolLink { pool: engine.id(), panic_handler, context_hooks, on_job_emptied })
        });
        pool
    }

    /// Runs a job inside the hooks, and reports its panic. It leaves a successor to the caller.
    #[inline(always)]
    pub(super) fn run_with_hooks(
        &self,
        job: &mut Job<P>,
        activity: Option<&Activity<P>>,
    ) -> JobKind {
        let (name, mut kind) = (activity.map(|activity| &activity.name), JobKind::Owned);
        if self.hooks.has_task_hooks() && !job.reserve().is_task() {
            // The hooks are called by the spare that has the task, or for each task of a batch.
            kind = job.run_in_place_named(name);
        } else {
            self.hooks.around_task::<P>(|| {
                kind = match &self.stopwatch {
                    None => job.run_in_place_named(name),
                    Some(stopwatch) => stopwatch.time(job, name),
                };
            });
        }
        if kind.is_empty() {
            self.queue.on_empty_job_popped();
        }
        if self.max_threads.load(Relaxed) == 1 {
            PoolThread::<P>::forget_submitted();
        }
        kind
    }

    /// Copies the sizes from `settings`. If other threads can see the pool, the caller holds their lock.
    pub(super) fn publish_limits(&self, settings: &Settings) {
        let min = if settings.core_timeout { 0 } else { settings.core_threads };
        self.min_threads.store(min, Relaxed);
        self.core_threads.store(settings.core_threads, Relaxed);
        self.max_threads.store(settings.max_threads, Relaxed);
    }
}

impl<P: Platform> AllocEngine<P> {
    /// Gives a new job the time, if the pool measures times.
    #[inline(always)]
    pub(super) fn stamp(&self, mut job: Job<P>) -> Job<P> {
        self.stamp_in_place(&mut job);
        job
    }

    #[inline(always)]
    pub(super) fn stamp_in_place(&self, job: &mut Job<P>) {
        if self.storage.stopwatch.is_some() {
            Stamped::wrap(job);
        }
    }

    /// Frees the place of a queued job whose task has been cancelled or moved.
    pub(super) fn on_job_emptied(&self) {
        self.queue().on_job_emptied();
        self.queue().not_full_after_fence().wake_one_after_seq_cst();
    }

    /// Makes the task of a job that was made elsewhere, or handed back, one of this pool's.
    pub(crate) fn adopt(&self, job: &Job<P>) {
        job.bind(self.id());
        if let Some(link) = self.storage.link.get() {
            Canceller::of_job(job, |task| task.link_to(link, None));
        }
        if job.kind().is_empty() {
            self.queue().on_job_emptied();
        }
    }

    /// Writes the state and the counts, for a pool's `Debug`.
    pub(crate) fn describe_pool(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = &mut f.debug_struct(name);
        self.storage.spawner.name().map(|name| fields.field("name", &name));
        self.unless_inherited(|| self.describe_in(fields))
            .unwrap_or_else(|| fields.field("state", &"inherited").finish())
    }

    /// What the pool's hooks capture on the calling thread, for a task that it submits.
    #[inline]
    pub(crate) fn capture_context(&self) -> Option<TaskContext> {
        self.storage.hooks.context.capture(|| self.storage.panic_handler())
    }

    /// Counts the caller as a submitter that waits for room, until the result is dropped.
    pub(super) fn count_waiting_submitter(&self) -> impl Sized {
        self.storage.waiting_submitters.fetch_add(1, Relaxed);
        crate::queue::OnDrop(|| _ = self.storage.waiting_submitters.fetch_sub(1, Relaxed))
    }

    /// The engine's counters, and the times if the pool measures them.
    pub(crate) fn full_stats(&self) -> Stats {
        let read = || {
            let (storage, stats) = (&self.storage, self.stats());
            Stats {
                queued: stats.queued.saturating_add_signed(storage.keyed.uncounted_tasks()),
                panicked: storage.panicked.load(Relaxed) as u64,
                waiting_submitters: storage.waiting_submitters.load(Relaxed),
                longest_running: self.longest_running(),
                times: storage.stopwatch.as_ref().map(Stopwatch::read),
                ..stats
            }
        };
        Stats {
            pool_number: self.storage.number,
            ..self.unless_inherited(read).unwrap_or_default()
        }
    }
}

impl<P: Platform> PoolStorage for AllocStorage<P> {
    type Platform = P;
    type Job = Job<P>;
    type Queue = JobQueue<P>;

    const SPAWNS: bool = true;
    const FIXED_SIZE: bool = false;

    #[inline]
    fn queue(&self) -> &Self::Queue {
        &self.queue
    }

    #[inline]
    fn limits(&self) -> Limits {
        Limits {
            min: self.min_threads.load(Relaxed),
            core: self.core_threads.load(Relaxed),
            max: self.max_threads.load(Relaxed),
        }
    }

    fn keep_alive(&self) -> Duration {
        self.settings.with(|settings| settings.keep_alive)
    }

    fn spawn<const SLOTS: usize>(
        engine: &Engine<Self, SLOTS>,
        index: usize,
    ) -> Result<(), SpawnError> {
        let pool = engine.storage.pool.upgrade().ok_or(SpawnError)?;
        let token = Token::boxed(move |fate| {
            pool.engine().launch(index, fate, |worker| run_thread(&*pool, worker));
            // The last owner drops the hooks, and with them the user's values that they captured.
            platform::contain::<P>(|| drop(pool));
        });
        engine.storage.spawner.spawn(index, token)
    }

    #[inline]
    fn outstanding(&self) -> Option<&AtomicUsize> {
        self.queue.outstanding.as_deref()
    }

    #[inline]
    fn run_job(&self, job: &mut Job<P>) -> bool {
        self.run_workers_job(job, &ActivityRef::NONE)
    }

    #[inline]
    fn run_workers_job(&self, job: &mut Job<P>, activity: &ActivityRef<'_, P>) -> bool {
        match self.run_with_hooks(job, activity.0) {
            JobKind::Continued => PoolThread::<P>::with_current(|thread| {
                thread.is_none_or(|it| it.run_successors().is_task())
            }),
            kind => kind.is_task(),
        }
    }

    #[inline]
    fn has_overflow(&self) -> bool {
        self.queue.has_overflow()
    }

    #[inline(always)]
    fn notify(&self, event: Event) {
        match event {
            Event::Starting => self.fork.uses.on_start(),
            Event::NotFull => {
                self.queue.not_full.wake_one_after_seq_cst();
                if self.joiners.has_waiters() {
                    self.joiners.wake_all();
                }
            }
            Event::EmptyJobRemoved => self.queue.on_empty_job_popped(),
            Event::Shutdown => {
                self.queue.not_full.wake_all();
                self.queue.not_full.futures.wake_all();
                self.joiners.wake_all();
            }
            Event::Tidying => self.hooks.call::<P>(&self.hooks.on_terminated),
            Event::Terminated => self.awaiting_termination.wake_all(),
        }
    }

    fn has_guests(&self) -> bool {
        self.pool.upgrade().is_some_and(|pool| pool.has_guests())
    }

    fn on_failed_start(&self, index: usize) {
        self.pool.upgrade().into_iter().for_each(|pool| pool.on_failed_start(index));
    }

    #[inline]
    fn panic_handler(&self) -> PanicHandler {
        self.hooks.panic_handler()
    }

    #[inline]
    fn link(&self) -> PoolRef {
        PoolRef(self.link.get().cloned())
    }

    fn with_thread_state(&self, index: Option<usize>, work: impl FnOnce(&dyn ThreadState)) {
        match self.pool.upgrade() {
            Some(pool) => {
                work(&PoolThread {
                    pool,
                    index,
                    depth: Cell::new(0),
                    submitted: <_>::default(),
                    successor: <_>::default(),
                    held_key: <_>::default(),
                });
            }
            None => work(&()),
        }
    }
}

/// The whole life of a thread, which may be a worker at one time and a spare at another.
fn run_thread<P: Platform>(pool: &dyn PoolKind<P>, mut worker: AllocWorker<'_, P>) {
    let (engine, hooks) = (pool.engine(), &pool.engine().storage.hooks);
    let activity =
        worker.engine.storage.activities.get_or_grow(worker.index).expect("the table grows");
    activity.take_over(engine.storage.spawner.identify_thread());
    worker.activity = ActivityRef(Some(activity));
    engine.in_context(Some(worker.index), || {
        hooks.call::<P>(&hooks.on_thread_start);
        loop {
            activity.stamp_next();
            if let Some(loan) = worker.loan() {
                activity.begin();
                PoolThread::<P>::at_depth(loan.depth, || worker.run_lent_job());
            }
            if worker.parked_at.is_none() {
                pool.run_worker(&mut worker);
            }
            if !worker.wait_for_role() {
                break;
            }
        }
    });
    // The slot may belong to another thread by now.
    engine.in_context(None, || hooks.call::<P>(&hooks.on_thread_stop));
}
