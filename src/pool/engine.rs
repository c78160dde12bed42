//! The [`Engine`], which is the state that all pools share, and the [`PoolStorage`] under it.
//!
//! The engine's methods are in the files beside this one, by topic.

use core::ptr;
use core::time::Duration;

use super::activity::ActivityRef;
use super::control::Control;
use super::slot::{WorkerSet, WorkerSlot};
use crate::lockfree::Table;
use crate::platform::{Lock, Panic, PanicHandler, Platform, SpawnError, ThreadState};
use crate::queue::WorkQueue;
use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst};
use crate::task::{Abandoned, JobKind, PoolId, PoolRef, RunInPlace, Runnable};
use crate::wait::WaitSet;

/// Where a pool keeps its queue, its sizes and its spawner. No method unwinds, except `spawn`.
///
/// There are two: `StaticStorage`, which takes the defaults, and `AllocStorage`.
pub(crate) trait PoolStorage: Sync + Sized + 'static {
    type Platform: Platform;
    type Job: RunInPlace;
    type Queue: WorkQueue<Self::Job, Self::Platform> + ?Sized;

    /// False if the pool has no spawner. Its jobs are then queued even if it has no worker.
    const SPAWNS: bool;
    /// True if the limits never change and nobody waits for the pool to be idle. Workers then ignore
    /// the epoch, which saves flash.
    const FIXED_SIZE: bool;

    fn queue(&self) -> &Self::Queue;

    fn limits(&self) -> Limits;

    /// How long a worker beyond [`Limits::min`] may be idle.
    fn keep_alive(&self) -> Duration;

    /// Gives the spawner a token that calls [`Engine::launch`] for the slot at `index`.
    fn spawn<const SLOTS: usize>(
        engine: &Engine<Self, SLOTS>,
        index: usize,
    ) -> Result<(), SpawnError>;

    /// Runs `start`, which starts a worker, without preemption if the spawner can arrange that.
    #[inline(always)]
    fn unpreempted<R>(&self, start: impl FnOnce() -> R) -> R {
        start()
    }

    /// The count of jobs that are queued or running. Only a pool that grows before it queues has one.
    #[inline]
    fn outstanding(&self) -> Option<&AtomicUsize> {
        None
    }

    /// Runs a job inside the pool's hooks, and reports its panic. Returns false if the job's task had
    /// moved to another job, and so must not be counted here.
    #[inline]
    fn run_job(&self, job: &mut Self::Job) -> bool {
        if let Err(panic) = Self::Platform::catch_panic(|| job.run_in_place()) {
            self.panic_handler().report::<Self::Platform>(panic);
        }
        true
    }

    /// [`run_job`](Self::run_job) on a thread that has a slot.
    #[inline(always)]
    fn run_workers_job(
        &self,
        job: &mut Self::Job,
        _activity: &ActivityRef<'_, Self::Platform>,
    ) -> bool {
        self.run_job(job)
    }

    /// Whether jobs are waiting that the queue had no room for.
    #[inline]
    fn has_overflow(&self) -> bool {
        false
    }

    #[inline]
    fn notify(&self, _event: Event) {}

    /// Whether threads without a slot work in the pool. Each calls `try_terminate` when it leaves.
    #[inline]
    fn has_guests(&self) -> bool {
        false
    }

    /// The thread that was meant for the slot at `index` has not started, and the slot is vacant again.
    #[inline]
    fn on_failed_start(&self, _index: usize) {}

    fn panic_handler(&self) -> PanicHandler {
        PanicHandler::default()
    }

    #[inline]
    fn link(&self) -> PoolRef {
        PoolRef::default()
    }

    /// Lends `work` what the pool keeps for the calling thread, which has the slot at `index`.
    #[inline]
    fn with_thread_state(&self, _index: Option<usize>, work: impl FnOnce(&dyn ThreadState)) {
        work(&());
    }
}

/// How many workers a pool has.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// So many workers never time out.
    pub(crate) min: usize,
    /// So many workers start before any job is queued.
    pub(crate) core: usize,
    pub(crate) max: usize,
}

impl Limits {
    /// Whether a worker can time out although a submitter relies on it: a core worker, or the last.
    #[inline]
    pub(crate) fn core_can_time_out(self) -> bool {
        self.min < self.core.max(1)
    }
}

/// What the engine tells its storage, for the waiters and hooks that are kept there.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// The pool is about to look for a slot for a new worker.
    Starting,
    /// One more job may fit: a worker has taken a job, begun to wait for one, or left its slot.
    NotFull,
    /// A job with nothing to run has left the queue without passing through `run_job`.
    EmptyJobRemoved,
    /// The pool has stopped accepting jobs.
    Shutdown,
    /// The last worker has left. The pool counts as terminated once this call returns.
    Tidying,
    Terminated,
}

/// The slot of a worker in a pool with the storage `S`.
pub(super) type SlotOf<S> = WorkerSlot<<S as PoolStorage>::Platform, <S as PoolStorage>::Job>;

/// A pool. `SLOTS` workers fit without allocating.
// Thumb's short loads reach only 124 bytes, so on a chip the small fields stay in front.
#[cfg_attr(target_os = "none", repr(C))]
pub(crate) struct Engine<S: PoolStorage, const SLOTS: usize> {
    pub(crate) control: Control,
    pub(super) cold: Padded<Cold<S::Platform>>,
    /// Rises whenever idle workers must wake up and read the state and the limits again.
    pub(super) epoch: AtomicUsize,
    /// How many slots have the role `Reclaimed`. It is written under the lock of the `WorkerSet`.
    #[cfg(feature = "alloc")]
    pub(super) reclaims: AtomicUsize,
    /// How often a spare's role has changed. It only tunes the spinning, so every access is Relaxed.
    #[cfg(feature = "alloc")]
    pub(super) role_changes: AtomicUsize,
    pub(super) slots: Table<Padded<SlotOf<S>>, SLOTS>,
    /// How many `SubmitGuard`s exist.
    pub(super) submit_guards: Padded<AtomicUsize>,
    pub(crate) storage: S,
}

/// The fields that a job's usual path never writes. They have cache lines of their own.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct Cold<P: Platform> {
    pub(super) workers: Lock<WorkerSet, P>,
    /// The threads that wait for a worker to start, for the pool to be idle, or for termination.
    pub(super) events: WaitSet<P, 1>,
    pub(super) rejected: AtomicUsize,
    pub(super) removed: AtomicUsize,
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    const_fn! {
        pub(crate) const fn new(storage: S) -> Self {
            Self {
                storage,
                control: Control::new(),
                epoch: AtomicUsize::new(0),
                #[cfg(feature = "alloc")]
                reclaims: AtomicUsize::new(0),
                #[cfg(feature = "alloc")]
                role_changes: AtomicUsize::new(0),
                slots: Table::new(array_of![WorkerSlot::new(); SLOTS]),
                submit_guards: Padded::new(AtomicUsize::new(0)),
                cold: Padded::new(Cold {
                    workers: Lock::new(WorkerSet::EMPTY),
                    events: WaitSet::new(),
                    rejected: AtomicUsize::new(0),
                    removed: AtomicUsize::new(0),
                }),
            }
        }
    }

    /// Tells this pool from every other that is alive.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline]
    pub(crate) fn pool_id(&self) -> PoolId {
        PoolId { pool: self.id(), link: self.storage.link() }
    }

    #[inline]
    pub(crate) fn queue(&self) -> &S::Queue {
        self.storage.queue()
    }

    #[inline]
    pub(crate) fn limits(&self) -> Limits {
        self.storage.limits()
    }

    /// Runs `section` under the lock of the [`WorkerSet`].
    pub(super) fn with_workers<R>(&self, section: impl FnOnce(&mut WorkerSet) -> R) -> R {
        self.cold.workers.with(section)
    }

    /// Gives the panic of user code to the pool's panic handler.
    #[inline]
    pub(super) fn report(&self, outcome: Result<(), Panic>) {
        if let Err(panic) = outcome {
            self.storage.panic_handler().report::<S::Platform>(panic);
        }
    }

    /// Drops a job without running it.
    pub(crate) fn abandon(&self, job: S::Job, why: Abandoned) {
        self.report(S::Platform::catch_panic(|| job.abandon(why)));
    }

    /// Returns the kind of a job that the caller has taken from the queue and will not run. From now
    /// on its task cannot move.
    pub(super) fn kind_of_removed(&self, job: &S::Job) -> JobKind {
        let kind = job.reserve();
        if kind.is_empty() {
            self.storage.notify(Event::EmptyJobRemoved);
        }
        kind
    }

    /// Records that one more job needs a worker.
    #[inline]
    pub(super) fn add_outstanding(&self) {
        if let Some(outstanding) = self.storage.outstanding() {
            // SeqCst: pairs with the fence in `is_still_needed`. If weaker, we could rely on a
            // worker that misses this job and exits.
            outstanding.fetch_add(1, SeqCst);
            crate::sync::between_seq_cst();
        }
    }

    /// Records that so many jobs no longer need a worker.
    #[inline]
    pub(super) fn sub_outstanding(&self, jobs: usize) {
        if let Some(outstanding) = self.storage.outstanding() {
            // Relaxed: a thread that still counts these jobs acts as it would have a moment earlier.
            outstanding.fetch_sub(jobs, Relaxed);
        }
    }

    /// Whether the pool grows before it queues, and has more jobs than `workers`.
    #[inline]
    pub(super) fn has_more_jobs_than(&self, workers: usize) -> bool {
        // Relaxed: a submitter reads its own addition. A retiring worker reads this after the fence in
        // `is_still_needed`, which pairs with that addition.
        self.storage.outstanding().is_some_and(|outstanding| outstanding.load(Relaxed) > workers)
    }
}
