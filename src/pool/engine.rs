//! The state of a pool, and what it asks of whoever stores it.

use core::ptr::{self, NonNull};
use core::time::Duration;

use super::control::Control;
use super::slot::{WorkerSet, WorkerSlot};
use crate::lockfree::Table;
use crate::platform::{Lock, Panic, PanicHandler, Platform, SpawnError, Token};
use crate::queue::WorkQueue;
use crate::sync::{AtomicUsize, Padded, SeqCst};
use crate::task::{Abandoned, PoolId, RunInPlace, Runnable};
use crate::wait::WaitSet;

/// A pool's storage, settings and hooks. No method unwinds, except `spawn`.
///
/// # Safety
///
/// The pointer from [`retain`](Self::retain) is to the engine that holds this host, and stays valid
/// until it is given to [`release`](Self::release).
pub unsafe trait PoolStorage: Sync + Sized + 'static {
    type Platform: Platform;
    type Job: RunInPlace;
    type Queue: WorkQueue<Self::Job, Self::Platform>;

    /// False if workers are only ever lent, so that tasks queue with no worker.
    const SPAWNS: bool = true;
    /// True if the limits never change, nobody waits for room or for idleness, and `while_blocked`
    /// is the default. Workers then skip roll calls, and a chip is spared their code.
    const FIXED_SIZE: bool = false;
    /// True if workers steal parts of tasks. Those finish after `shutdown_now` too, so the workers
    /// stay until the queue says that it is closed, and the queue itself holds back whole tasks.
    const FORKS: bool = false;

    fn queue(&self) -> &Self::Queue;
    fn core_threads(&self) -> usize;
    fn max_threads(&self) -> usize;
    fn core_times_out(&self) -> bool;
    fn keep_alive(&self) -> Duration;
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError>;

    /// Whether the last worker stays for good, since an interrupt could not start another.
    #[inline]
    fn keeps_last_worker(&self) -> bool {
        false
    }

    /// Keeps the engine, which is at `engine`, alive for a token.
    fn retain(&self, engine: NonNull<()>) -> NonNull<()> {
        engine
    }

    /// # Safety
    ///
    /// `engine` came from `retain`, and is not used again.
    unsafe fn release(_engine: NonNull<()>) {}

    /// The count of tasks that are queued or running, if the pool grows before it queues.
    #[inline]
    fn outstanding(&self) -> Option<&AtomicUsize> {
        None
    }

    /// Calls `work`, which is the whole life of the worker in `slot`.
    #[inline]
    fn run_worker(&self, _slot: usize, work: &mut dyn FnMut()) {
        work();
    }

    #[inline]
    fn run_job(&self, job: &mut Self::Job) {
        if let Err(panic) = Self::Platform::catch_panic(|| job.run_in_place()) {
            self.report(panic);
        }
    }

    /// Whether `job` is only a stolen part of a task, which gets no hooks and is not counted.
    #[inline]
    fn is_part(&self, _job: &Self::Job) -> bool {
        false
    }

    fn steals(&self) -> usize {
        0
    }

    /// Calls `sleep`, which blocks the worker in `slot` in the middle of a task.
    fn while_blocked(&self, _slot: usize, sleep: &mut dyn FnMut()) {
        sleep();
    }

    /// A worker has taken a job, begun to wait for one or left its seat, so a task may now fit.
    #[inline]
    fn on_room(&self) {}

    /// The pool has stopped taking tasks.
    fn on_shutdown(&self) {}

    fn on_terminated(&self) {}

    /// The pool now counts as terminated.
    fn after_termination(&self) {}

    fn times(&self) -> Option<super::TaskTimes> {
        None
    }

    fn panic_handler(&self) -> PanicHandler {
        PanicHandler::default()
    }

    fn report(&self, panic: Panic) {
        self.panic_handler().report::<Self::Platform>(panic);
    }

    /// What a task that asks for its own pool finds.
    #[cfg(feature = "alloc")]
    fn as_any(&self) -> &dyn core::any::Any {
        &()
    }
}

/// A pool, less its storage. `SLOTS` workers fit without allocating.
///
/// Its methods are in the files beside this one, by topic.
// Thumb's short loads reach only 124 bytes, so on a chip the small fields stay in front.
#[cfg_attr(target_os = "none", repr(C))]
pub struct Engine<H: PoolStorage, const SLOTS: usize> {
    pub(crate) control: Control,
    pub(super) cold: Padded<Cold<H::Platform>>,
    /// Rises whenever idle workers must look at the pool again.
    pub(super) epoch: AtomicUsize,
    pub(super) slots: Table<Padded<WorkerSlot<H>>, SLOTS>,
    /// Submitters in flight that count on the last worker to stay.
    pub(super) submit_guards: Padded<AtomicUsize>,
    pub(crate) storage: H,
}

opaque_debug!(Engine<H, SLOTS> where [H: PoolStorage, const SLOTS: usize]);

/// What the usual path never writes, kept away from what it reads.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct Cold<P: Platform> {
    pub(super) worker_set: Lock<WorkerSet, P>,
    /// Those who wait for a worker to start, for the pool to fall idle, or for termination.
    pub(super) events: WaitSet<P, 1>,
    pub(super) rejected: AtomicUsize,
    pub(super) removed: AtomicUsize,
}

impl<H: PoolStorage, const SLOTS: usize> Engine<H, SLOTS> {
    const_fn! {
        pub(crate) const fn new(storage: H) -> Self {
            Self {
                storage,
                control: Control::new(),
                epoch: AtomicUsize::new(0),
                slots: Table::new(array_of![WorkerSlot::new(); SLOTS]),
                submit_guards: Padded::new(AtomicUsize::new(0)),
                cold: Padded::new(Cold {
                    worker_set: Lock::new(WorkerSet::new()),
                    events: WaitSet::new(),
                    rejected: AtomicUsize::new(0),
                    removed: AtomicUsize::new(0),
                }),
            }
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline]
    pub(crate) fn pool_id(&self) -> PoolId {
        PoolId { pool: self.id(), panic_handler: self.storage.panic_handler() }
    }

    #[inline]
    pub(crate) fn queue(&self) -> &H::Queue {
        self.storage.queue()
    }

    pub(super) fn with_worker_set<R>(&self, section: impl FnOnce(&mut WorkerSet) -> R) -> R {
        self.cold.worker_set.with(section)
    }

    /// Drops a job unrun. A panic in its destructor goes to the panic handler.
    pub(crate) fn abandon(&self, job: H::Job, why: Abandoned) {
        if let Err(panic) = H::Platform::catch_panic(|| job.abandon(why)) {
            self.storage.report(panic);
        }
    }

    /// Records that `jobs` no longer need a worker.
    #[inline]
    pub(super) fn settle(&self, jobs: usize) {
        if let Some(outstanding) = self.storage.outstanding() {
            // SeqCst: in one order with `is_short_of_workers`. If weaker, an idle worker could
            // still count a finished task, and stay for another keep-alive.
            outstanding.fetch_sub(jobs, SeqCst);
        }
    }

    /// Whether a pool that grows first has more tasks than these workers.
    #[inline]
    pub(super) fn is_short_of_workers(&self, workers: usize) -> bool {
        // SeqCst: a submitter counts its task and then reads the workers, and a worker in `retire`
        // uncounts itself and then reads this. One sees the other. If weaker, both could miss, and
        // the task would wait behind busy workers.
        self.storage.outstanding().is_some_and(|outstanding| outstanding.load(SeqCst) > workers)
    }
}
