//! The storage of a heap pool, and the seam at which the three kinds of pool differ.

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::any::Any;
use core::ptr::NonNull;
use core::time::Duration;

use super::not_full::{NotFull, WaitQueue};
use super::stopwatch::{StampedJob, Stamping, Stopwatch};
use super::{AnyPool, Hooks, Rejection, Settings};
use crate::platform::{Lock, PanicHandler, Platform, SpawnError, Spawner, Token};
use crate::pool::{Engine, PoolStorage, Refusal, TaskTimes};
use crate::queue::{PutError, TakeError, WorkQueue};
use crate::sync::{AtomicBool, AtomicUsize, Padded, Relaxed};
use crate::task::{Job, JobKind, RunInPlace, Runnable, SharedArena};
use crate::wait::Wait;

pub type AllocEngine<P, Q> = Engine<AllocStorage<P, Q>, 0>;

/// A work queue, with whatever else its kind of pool does differently.
pub trait PoolKind<P: Platform>: WorkQueue<Job<P>, P> + Sized + 'static {
    /// Whether the queue starts workers by itself, and gives out stolen parts of tasks.
    const FORKS: bool = false;

    #[inline(always)]
    fn admit(
        engine: &AllocEngine<P, Self>,
        job: Job<P>,
        priority: i32,
    ) -> Result<(), Refusal<Job<P>>> {
        engine.admit(job, priority)
    }

    /// Calls `work`, which is the loop of the worker in `slot`.
    fn run_worker(_engine: &AllocEngine<P, Self>, _slot: usize, work: &mut dyn FnMut()) {
        work();
    }

    /// Calls `sleep`, which blocks the worker in `slot` in the middle of a task.
    fn while_blocked(_engine: &AllocEngine<P, Self>, _slot: usize, sleep: &mut dyn FnMut()) {
        sleep();
    }

    /// For the statistics.
    fn steals(&self) -> usize {
        0
    }

    /// What times the tasks, if anything does.
    #[inline]
    fn stopwatch(&self) -> Option<&Stopwatch<P>> {
        None
    }

    /// Whether the pool is a whole program's, which none of its users may shut down.
    fn ignores_shutdown(&self) -> bool {
        false
    }

    /// The pool has stopped taking tasks.
    fn on_shutdown(_engine: &AllocEngine<P, Self>) {}

    /// The pool's owner has shut it down, and is about to wait for it.
    fn on_drop(_engine: &AllocEngine<P, Self>) {}
}

/// Any [`WorkQueue`], chosen at run time.
pub struct DynQueue<P: Platform>(Box<dyn WorkQueue<Job<P>, P>>, Option<Arc<Stopwatch<P>>>);

opaque_debug!(DynQueue<P> where [P: Platform]);

impl<P: Platform> DynQueue<P> {
    /// Boxes a queue, which should be empty and open.
    pub fn new(queue: impl WorkQueue<Job<P>, P> + 'static) -> Self {
        Self(Box::new(queue), None)
    }

    /// Like [`new`](Self::new), for a pool that measures how long its tasks wait and run.
    pub fn measuring(queue: impl WorkQueue<StampedJob<P>, P> + 'static) -> Self {
        let stopwatch = Stopwatch::new();
        Self(Box::new(Stamping { queue, stopwatch: Arc::clone(&stopwatch) }), Some(stopwatch))
    }
}

impl<P: Platform> PoolKind<P> for DynQueue<P> {
    #[inline]
    fn stopwatch(&self) -> Option<&Stopwatch<P>> {
        self.1.as_deref()
    }
}

impl<P: Platform> WorkQueue<Job<P>, P> for DynQueue<P> {
    #[inline]
    fn offer_job(&self, job: Job<P>, priority: i32) -> Result<(), PutError<Job<P>>> {
        self.0.offer_job(job, priority)
    }

    #[inline]
    fn poll_job(&self, worker: usize) -> Result<Job<P>, TakeError> {
        self.0.poll_job(worker)
    }

    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        self.0.take_job(worker, wait)
    }

    fn evict_job(&self, priority: i32) -> Option<Job<P>> {
        self.0.evict_job(priority)
    }

    fn drain_job(&self) -> Option<Job<P>> {
        self.0.drain_job()
    }

    fn purge_jobs(&self, is_spent: &dyn Fn(&Job<P>) -> bool) -> usize {
        self.0.purge_jobs(is_spent)
    }

    fn close_jobs(&self) {
        self.0.close_jobs();
    }

    fn queued_jobs(&self) -> usize {
        self.0.queued_jobs()
    }

    fn has_ready_job(&self) -> bool {
        self.0.has_ready_job()
    }

    fn needs_worker(&self) -> bool {
        self.0.needs_worker()
    }

    fn withdrawn_jobs(&self) -> usize {
        self.0.withdrawn_jobs()
    }

    fn is_bounded(&self) -> bool {
        self.0.is_bounded()
    }

    fn has_priorities(&self) -> bool {
        self.0.has_priorities()
    }
}

/// The host of a heap pool.
///
/// The atomic settings are copies of `settings`, and `Relaxed`: whoever changes them then holds a
/// roll call, and every decision that depends on them is made again under the roster's lock.
pub struct AllocStorage<P: Platform, Q: PoolKind<P>> {
    queue: Q,
    core_threads: AtomicUsize,
    max_threads: AtomicUsize,
    core_timeout: AtomicBool,
    outstanding: Option<Padded<AtomicUsize>>,
    pub(super) rejection: Rejection<P>,
    hooks: Hooks,
    pub(super) spawner: Box<dyn Spawner + Send>,
    this: Weak<AllocEngine<P, Q>>,
    this_as_any_pool: Weak<dyn AnyPool<P>>,
    is_detached: AtomicBool,
    pub(super) settings: Padded<Lock<Settings, P>>,
    /// Submitters that wait for room.
    pub(crate) room: Padded<NotFull<P>>,
    pub(super) awaiting_termination: WaitQueue<P>,
    pub(super) shared_arena: Padded<SharedArena>,
    /// The count of spent jobs at the last purge.
    pub(super) purged_at: AtomicUsize,
}

opaque_debug!(AllocStorage<P, Q> where [P: Platform, Q: PoolKind<P>]);

impl<P: Platform, Q: PoolKind<P>> AllocStorage<P, Q> {
    pub(super) fn new(
        this: &Weak<AllocEngine<P, Q>>,
        settings: Settings,
        queue: Q,
        rejection: Rejection<P>,
        hooks: Hooks,
        spawner: Box<dyn Spawner + Send>,
    ) -> Self {
        Self {
            queue,
            core_threads: AtomicUsize::new(settings.core_threads),
            max_threads: AtomicUsize::new(settings.max_threads),
            core_timeout: AtomicBool::new(settings.core_timeout),
            outstanding: settings.grow_first.then(|| Padded::new(AtomicUsize::new(0))),
            rejection,
            hooks,
            spawner,
            this: this.clone(),
            this_as_any_pool: Weak::<AllocEngine<P, Q>>::clone(this),
            is_detached: AtomicBool::new(false),
            settings: Padded::new(Lock::new(settings)),
            room: Padded::new(NotFull::new()),
            awaiting_termination: WaitQueue::new(),
            shared_arena: Padded::new(SharedArena::new()),
            purged_at: AtomicUsize::new(0),
        }
    }

    /// Copies the settings that are read without their lock. The caller holds that lock.
    pub(super) fn publish(&self, settings: &Settings) {
        self.core_threads.store(settings.core_threads, Relaxed);
        self.max_threads.store(settings.max_threads, Relaxed);
        self.core_timeout.store(settings.core_timeout, Relaxed);
    }

    pub(super) fn detach(&self) {
        // Relaxed: the same thread reads it, in `drop`.
        self.is_detached.store(true, Relaxed);
    }

    pub(super) fn is_detached(&self) -> bool {
        self.is_detached.load(Relaxed)
    }

    fn engine(&self) -> &AllocEngine<P, Q> {
        // SAFETY: this host is a field of that engine, and is used only once the engine is built.
        unsafe { &*self.this.as_ptr() }
    }
}

// SAFETY: `retain` leaks a strong count of the engine's `Arc`, and `release` takes it back.
unsafe impl<P: Platform, Q: PoolKind<P>> PoolStorage for AllocStorage<P, Q> {
    type Platform = P;
    type Job = Job<P>;
    type Queue = Q;

    const FORKS: bool = Q::FORKS;

    #[inline]
    fn queue(&self) -> &Q {
        &self.queue
    }

    #[inline]
    fn core_threads(&self) -> usize {
        self.core_threads.load(Relaxed)
    }

    #[inline]
    fn max_threads(&self) -> usize {
        self.max_threads.load(Relaxed)
    }

    #[inline]
    fn core_times_out(&self) -> bool {
        self.core_timeout.load(Relaxed)
    }

    fn keep_alive(&self) -> Duration {
        self.settings.with(|settings| settings.keep_alive)
    }

    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        self.spawner.spawn(slot, token)
    }

    fn retain(&self, _engine: NonNull<()>) -> NonNull<()> {
        let engine = self.this.upgrade().expect("whoever starts a worker holds the pool");
        // SAFETY: an `Arc` is never null.
        unsafe { NonNull::new_unchecked(Arc::into_raw(engine).cast_mut().cast()) }
    }

    unsafe fn release(engine: NonNull<()>) {
        // SAFETY: `retain` made the pointer, and the caller gives it up.
        let engine = unsafe { Arc::from_raw(engine.cast::<AllocEngine<P, Q>>().as_ptr()) };
        // The last owner drops the hooks, and with them what they captured.
        crate::platform::contain::<P>(|| drop(engine));
    }

    #[inline]
    fn outstanding(&self) -> Option<&AtomicUsize> {
        self.outstanding.as_deref()
    }

    fn run_worker(&self, slot: usize, work: &mut dyn FnMut()) {
        self.hooks.around_thread::<P>(|| Q::run_worker(self.engine(), slot, work));
    }

    #[inline]
    fn run_job(&self, job: &mut Job<P>) {
        self.hooks.around_task::<P>(|| match self.queue.stopwatch() {
            None => job.run_in_place(),
            Some(stopwatch) => stopwatch.time(job),
        });
    }

    fn times(&self) -> Option<TaskTimes> {
        self.queue.stopwatch().map(Stopwatch::read)
    }

    #[inline]
    fn is_part(&self, job: &Job<P>) -> bool {
        Q::FORKS && job.kind() == JobKind::Part
    }

    fn steals(&self) -> usize {
        self.queue.steals()
    }

    fn while_blocked(&self, slot: usize, sleep: &mut dyn FnMut()) {
        Q::while_blocked(self.engine(), slot, sleep);
    }

    #[inline]
    fn on_room(&self) {
        self.room.wake_one_after_seq_cst();
    }

    fn on_shutdown(&self) {
        self.room.wake_all();
        self.room.futures.wake_all();
        Q::on_shutdown(self.engine());
    }

    fn on_terminated(&self) {
        self.hooks.terminated::<P>();
    }

    fn after_termination(&self) {
        self.awaiting_termination.wake_all();
    }

    #[inline]
    fn panic_handler(&self) -> PanicHandler {
        self.hooks.panic_handler()
    }

    fn as_any(&self) -> &dyn Any {
        &self.this_as_any_pool
    }
}
