//! [`AllocStorage`], the storage of a pool that allocates, and [`PoolKind`], which owns its engine.
//!
//! A pool is one `Arc<dyn PoolKind>`. Its handles hold it, and so does the token of each worker.

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::any::Any;
use core::time::Duration;

use super::hooks::Hooks;
use super::settings::Settings;
use super::stopwatch::PoolQueue;
use crate::platform::{self, Lock, PanicHandler, Platform, SpawnError, Spawner, Token};
use crate::pool::engine::{Engine, Event, Limits, PoolStorage};
use crate::pool::rejected::{Refusal, Rejected};
use crate::pool::stats::Stats;
use crate::pool::worker::Worker;
use crate::queue::WorkQueue;
use crate::sync::{AtomicUsize, Padded, Relaxed};
use crate::task::{Job, RunInPlace, SharedArena};
use crate::wait::{NotFull, WaitQueue};

pub(crate) type AllocEngine<P> = Engine<AllocStorage<P>, 0>;
pub(crate) type AllocWorker<'a, P> = Worker<'a, AllocStorage<P>, 0>;

/// A thread pool, a scheduler or a fork/join pool. Each overrides what it does differently.
pub(crate) trait PoolKind<P: Platform>: Send + Sync + 'static {
    fn engine(&self) -> &AllocEngine<P>;

    /// Finds a place for a job now, or hands it back.
    fn admit(&self, job: Job<P>, priority: i32) -> Result<(), Refusal<Job<P>>>;

    /// Admits a job, or else applies the pool's rejection policy.
    fn execute(&self, job: Job<P>, priority: i32) -> Result<(), Rejected<P>> {
        self.admit(job, priority).map_err(|refusal| self.engine().reject(refusal))
    }

    /// Whether that policy is to wait for room.
    fn blocks_when_full(&self) -> bool {
        false
    }

    /// Runs one worker until it has retired.
    fn run_worker(&self, worker: AllocWorker<'_, P>) {
        worker.serve_queue();
    }

    fn shutdown(&self) {
        self.engine().shutdown();
    }

    /// The pool's owner has shut it down, and is about to wait for it.
    fn on_drop(&self) {}

    fn stats(&self) -> Stats {
        self.engine().full_stats()
    }
}

/// The storage of a pool that allocates.
pub(crate) struct AllocStorage<P: Platform> {
    queue: PoolQueue<P>,
    /// These three are copies from `settings`, for readers that take no lock. All accesses are
    /// `Relaxed`: a writer then starts a new epoch, and a worker that starts or retires reads them
    /// again under the lock of the `WorkerSet`.
    min_threads: AtomicUsize,
    core_threads: AtomicUsize,
    max_threads: AtomicUsize,
    outstanding: Option<Padded<AtomicUsize>>,
    hooks: Hooks,
    pub(super) spawner: Box<dyn Spawner + Send>,
    /// The pool that owns this storage.
    pool: Weak<dyn PoolKind<P>>,
    pub(super) settings: Padded<Lock<Settings, P>>,
    /// The submitters that wait for room.
    pub(super) not_full: Padded<NotFull<P>>,
    pub(super) awaiting_termination: WaitQueue<P>,
    pub(super) shared_arena: Padded<SharedArena>,
    /// The count of spent jobs at the last purge.
    pub(super) purged_at: AtomicUsize,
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
        Arc::new_cyclic(|pool: &Weak<K>| {
            let storage = Self {
                queue,
                min_threads: AtomicUsize::new(0),
                core_threads: AtomicUsize::new(0),
                max_threads: AtomicUsize::new(0),
                outstanding: settings.grow_first.then(|| Padded::new(AtomicUsize::new(0))),
                hooks,
                spawner: Box::new(spawner),
                pool: Weak::<K>::clone(pool),
                settings: Padded::new(Lock::new(settings)),
                not_full: Padded::new(NotFull::new()),
                awaiting_termination: WaitQueue::new(),
                shared_arena: Padded::new(SharedArena::new()),
                purged_at: AtomicUsize::new(0),
            };
            storage.publish_limits(&settings);
            kind(Engine::new(storage))
        })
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
    /// The engine's counters, and the times if the pool measures them.
    pub(crate) fn full_stats(&self) -> Stats {
        let times = self.storage.queue.stopwatch.as_ref().map(|stopwatch| stopwatch.read());
        Stats { times, ..self.stats() }
    }
}

impl<P: Platform> PoolStorage for AllocStorage<P> {
    type Platform = P;
    type Job = Job<P>;
    type Queue = dyn WorkQueue<Job<P>, P>;

    const SPAWNS: bool = true;
    const FIXED_SIZE: bool = false;

    #[inline]
    fn queue(&self) -> &Self::Queue {
        &*self.queue.jobs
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
            let hooks = &pool.engine().storage.hooks;
            pool.engine().launch(index, fate, |worker| {
                hooks.around_thread::<P>(|| pool.run_worker(worker));
            });
            // The last owner drops the hooks, and with them the user's values that they captured.
            platform::contain::<P>(|| drop(pool));
        });
        engine.storage.spawner.spawn(index, token)
    }

    #[inline]
    fn outstanding(&self) -> Option<&AtomicUsize> {
        self.outstanding.as_deref()
    }

    #[inline]
    fn run_job(&self, job: &mut Job<P>) {
        self.hooks.around_task::<P>(|| match &self.queue.stopwatch {
            None => job.run_in_place(),
            Some(stopwatch) => stopwatch.time(job),
        });
    }

    #[inline(always)]
    fn notify(&self, event: Event) {
        match event {
            Event::NotFull => self.not_full.wake_one_after_seq_cst(),
            Event::Shutdown => {
                self.not_full.wake_all();
                self.not_full.futures.wake_all();
            }
            Event::Tidying => self.hooks.terminated::<P>(),
            Event::Terminated => self.awaiting_termination.wake_all(),
        }
    }

    #[inline]
    fn panic_handler(&self) -> PanicHandler {
        self.hooks.panic_handler()
    }

    fn as_any(&self) -> &dyn Any {
        &self.pool
    }
}
