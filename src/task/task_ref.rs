//! A counted reference to a task's cell, whatever the type of its closure.
//!
//! A cell has three parts. The [`TaskHeader`] is the same for all tasks. The [`Extension`] holds the
//! wait set, and a timer's fields. The *payload* holds first the closure and then the *outcome*,
//! which is a value or a panic. A [`TaskRef`] points to the header, and reaches the other parts
//! through the [`TaskVTable`]. A [`TaskJob`] is the reference that waits in a pool's queue.
//!
//! # Who may access the payload
//!
//! 1. While the phase is `Queued`, the payload holds the closure, and no thread may access it.
//! 2. While the phase is `Claimed`, only the thread that claimed the task may. That thread moves the
//!    closure out. If it runs the closure, it stores the outcome.
//! 3. Once the task is finished, only the handle may. If the handle was dropped before that, only the
//!    thread that finished the task may. Either one moves the outcome out, so the payload is empty
//!    when the cell is freed.

use core::mem::{self, ManuallyDrop};
use core::ptr::NonNull;

use super::job::{Abandoned, Job, JobKind, Runnable};
use super::state::{
    CANCEL_REQUESTED, HAS_HANDLE, HAS_WAITERS, MOVED, Phase, RESERVED, StateBits, TaskState,
};
use super::waiters::Waiters;
use crate::platform::{Context, Instant, Intent, Platform, RunningTask};
use crate::sync::{AtomicUsize, Release};
use crate::wait::WaitSet;

/// The first part of every cell.
#[repr(C)]
pub(super) struct TaskHeader<P: Platform> {
    pub(super) state: TaskState,
    pub(super) vtable: &'static TaskVTable<P>,
    /// The address of the pool that has the task now, or 0. It decides which threads try to claim
    /// the task. Accesses are Relaxed, except those by which a joiner learns that it may run a stage.
    pub(super) pool: AtomicUsize,
    pub(super) links: TaskLinks<P>,
}

cfg_arc! {
    use alloc::sync::Arc;
    use alloc::vec::Vec;

    use super::inherited::PoolSet;
    pub(super) use super::links::TaskLinks;
}

cfg_not_arc! {
    /// Only static pools exist here, and their tasks need no links.
    pub(super) struct TaskLinks<P>(core::marker::PhantomData<P>);

    impl<P> TaskLinks<P> {
        pub(super) fn new(_first: super::pool_id::PoolRef) -> Self {
            Self(core::marker::PhantomData)
        }

        pub(super) fn panic_handler(&self) -> crate::platform::PanicHandler {
            <_>::default()
        }
    }
}

/// When a task runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    /// Once, as soon as a worker is free.
    Immediate,
    /// Once, at a deadline.
    Delayed,
    /// At a deadline, and again after each period.
    Periodic,
}

/// A timer's number in the order of submission. With 64 bits, it wraps after 584 years at one timer
/// per nanosecond.
#[cfg(not(target_os = "none"))]
pub(crate) type Rank = u64;
/// On a chip it is one word. That orders equal deadlines if their ranks are less than half a wrap apart.
#[cfg(target_os = "none")]
pub(crate) type Rank = u32;

/// The operations that depend on the cell's type. `cell.rs` documents each function.
pub(super) struct TaskVTable<P: Platform> {
    pub(super) run: unsafe fn(NonNull<TaskHeader<P>>) -> Phase,
    pub(super) clear: unsafe fn(NonNull<TaskHeader<P>>, Phase),
    pub(super) take: unsafe fn(NonNull<TaskHeader<P>>, Phase, *mut ()),
    pub(super) free: unsafe fn(NonNull<TaskHeader<P>>),
    pub(super) extension: unsafe fn(&TaskRef<P>) -> &dyn Extension<P>,
    pub(super) timing: Timing,
    #[cfg(feature = "alloc")]
    pub(super) name: super::name::TaskName,
    /// Only a stage and a keyed task have this.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(super) deferred: Option<GetDeferred<P>>,
    /// Only a stage has this.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(super) on_input: Option<OnInput<P>>,
}

/// The part of a cell that depends on the kind of task, and not on its closure.
///
/// A timer has an *entry* in its scheduler while it waits for its deadline. The default methods are
/// for a task that never has one.
pub(super) trait Extension<P: Platform>: 'static {
    fn waiters(&self) -> &dyn Waiters<P>;

    /// Removes the task's entry if there is one, and returns the reference that the entry held.
    fn remove_entry(&self) -> Option<TaskRef<P>> {
        None
    }

    /// Adds the entry for a periodic task's next run, given the deadline and rank of its last entry.
    /// Returns false if the task must not run again. The caller then still has its claim.
    fn add_next_entry(&self, _task: TaskRef<P>, _deadline: Instant, _rank: Rank) -> bool {
        false
    }

    /// The time until the entry is due: 0 if there is no entry, and `u64::MAX` for never. It is not a
    /// `Duration`, because that would link a 64-bit division into every firmware that has a timer.
    fn nanos_left(&self) -> u64 {
        0
    }

    /// For a timer in a static slot, the function that runs it once it is claimed.
    fn slot_runner(&self) -> Option<unsafe fn(TaskRef<P>, Instant, Rank)> {
        None
    }

    /// Removes the task's entry if it is due, and returns it as a job.
    #[cfg(feature = "alloc")]
    fn take_due_job(&self) -> Option<Job<P>> {
        None
    }

    /// If there is an entry, the time on the platform's clock at which to check it again. That is
    /// `Instant::ZERO` if the entry is due.
    fn alarm(&self) -> Option<Instant> {
        None
    }
}

impl<P: Platform, const N: usize> Extension<P> for WaitSet<P, N> {
    fn waiters(&self) -> &dyn Waiters<P> {
        self
    }
}

/// One counted reference to a cell.
pub(super) struct TaskRef<P: Platform>(pub(super) NonNull<TaskHeader<P>>);

/// Cancels one task from any thread. It does not keep the closure or the result alive.
pub struct Canceller<P: Platform>(pub(super) TaskRef<P>);

// SAFETY: the closure and its result are `Send`, and the state word gives them to one thread at a time.
unsafe impl<P: Platform> Send for TaskRef<P> {}
// SAFETY: the header and the extension are safe to share, and the state word guards the payload.
unsafe impl<P: Platform> Sync for TaskRef<P> {}

impl<P: Platform> TaskRef<P> {
    #[inline]
    pub(super) fn header(&self) -> &TaskHeader<P> {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn state(&self) -> &TaskState {
        &self.header().state
    }

    #[inline]
    pub(super) fn extension(&self) -> &dyn Extension<P> {
        // SAFETY: the vtable was made for this cell's type.
        unsafe { (self.header().vtable.extension)(self) }
    }

    /// Sets `HAS_WAITERS`, and returns the wait set that [`notify`](Self::notify) will then wake.
    pub(super) fn subscribe(&self) -> &dyn Waiters<P> {
        self.state().set_has_waiters();
        self.extension().waiters()
    }

    /// Wakes the waiters after a change of the state word, whose old value was `before`.
    #[inline]
    pub(super) fn notify(&self, before: StateBits) {
        if before.is_set(HAS_WAITERS) {
            self.extension().waiters().wake_all();
        }
    }

    /// Runs `work` with the task at `header` as the thread's current task. Blocking calls in `work`
    /// then observe that task's cancellation flag.
    ///
    /// # Safety
    ///
    /// The caller holds a reference to that task.
    #[inline]
    pub(super) unsafe fn enter<R>(header: NonNull<TaskHeader<P>>, work: impl FnOnce() -> R) -> R {
        Context::as_task::<P, _>(Some(&*ManuallyDrop::new(Self(header))), work)
    }

    /// Runs the closure, and returns the phase that describes the payload afterwards.
    ///
    /// # Safety
    ///
    /// The caller has claimed the task, or holds the only reference to a queued task.
    #[inline]
    pub(super) unsafe fn run(&self) -> Phase {
        // SAFETY: the vtable was made for this cell's type, and the caller may access the payload.
        unsafe { (self.header().vtable.run)(self.0) }
    }

    /// Drops the closure, and finishes the task.
    ///
    /// # Safety
    ///
    /// The caller has claimed the task, and the payload holds the closure.
    pub(super) unsafe fn abandon_claimed(&self, why: Abandoned) {
        // SAFETY: the caller may access the payload (rule 2). Both phases describe an empty payload.
        unsafe {
            self.clear(Phase::Claimed);
            self.finish(match why {
                Abandoned::Cancelled => Phase::Cancelled,
                Abandoned::Discarded => Phase::Discarded,
            });
        }
    }

    /// Publishes the outcome and wakes the waiters. Drops the outcome if the handle is gone.
    ///
    /// # Safety
    ///
    /// The caller has claimed the task, and `outcome` is a finished phase that describes the payload.
    pub(super) unsafe fn finish(&self, outcome: Phase) {
        // SAFETY: this function has the same requirements, and this thread has finished the task.
        unsafe { self.after_finish(self.publish(outcome), false) };
    }

    /// Notifies the dependent, if `before` shows one. `ends_job` is as for `Runnable::run_named`.
    ///
    /// # Safety
    ///
    /// The caller has finished the task, when its state word was `before`.
    #[inline(always)]
    #[allow(unused_variables, reason = "only builds with `Arc` have stages")]
    pub(super) unsafe fn after_finish(&self, before: StateBits, ends_job: bool) -> JobKind {
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        if before.is_set(super::state::HAS_DEPENDENT) {
            // SAFETY: the dependent came before the finish, so it is this thread that must notify it.
            return unsafe { self.notify_dependents(ends_job) };
        }
        JobKind::Owned
    }

    /// [`finish`](Self::finish), but the caller notifies the dependent. Returns the old state word.
    ///
    /// # Safety
    ///
    /// As for [`finish`](Self::finish).
    #[inline]
    pub(super) unsafe fn publish(&self, outcome: Phase) -> StateBits {
        let before = self.state().finish(outcome);
        self.notify(before);
        if !before.is_set(HAS_HANDLE) {
            // SAFETY: the handle was dropped first, so this thread may access the payload (rule 3).
            unsafe { self.clear(outcome) };
        }
        before
    }

    /// Drops the payload. A panic in its destructor goes to the panic handler.
    ///
    /// # Safety
    ///
    /// The caller may access the payload, and `phase` describes it.
    pub(super) unsafe fn clear(&self, phase: Phase) {
        let header = self.header();
        // SAFETY: the vtable was made for this cell's type, and the caller guarantees the rest.
        if let Err(panic) = P::catch_panic(|| unsafe { (header.vtable.clear)(self.0, phase) }) {
            header.links.panic_handler().report::<P>(panic);
        }
    }
}

impl<P: Platform> RunningTask for TaskRef<P> {
    fn is_cancelled(&self) -> bool {
        self.state().load().is_set(CANCEL_REQUESTED)
    }

    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
        self.subscribe().while_listening(&mut || {
            if !self.is_cancelled() {
                sleep();
            }
        });
    }
}

impl<P: Platform> Clone for TaskRef<P> {
    fn clone(&self) -> Self {
        self.state().retain();
        Self(self.0)
    }
}

impl<P: Platform> Drop for TaskRef<P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` is one reference. If it was the last one, no other thread can reach the cell.
        unsafe {
            if TaskState::release(&raw const (*self.0.as_ptr()).state) {
                (self.header().vtable.free)(self.0);
            }
        }
    }
}

/// The reference that a job holds. The job always consumes it with `run` or `abandon`.
///
/// `BORROWS` is true if the closure borrows from a scope. `IS_ENTRY` is true for the job that was made
/// with the task, and false for the one that a waiting worker makes when it sets `MOVED`.
pub(super) struct TaskJob<P: Platform, const BORROWS: bool, const IS_ENTRY: bool = true>(
    pub(super) TaskRef<P>,
);

impl<P: Platform, const BORROWS: bool, const IS_ENTRY: bool> TaskJob<P, BORROWS, IS_ENTRY> {
    /// This job has lost the task once this flag is set.
    const LOST: usize = if IS_ENTRY && cfg!(feature = "alloc") { MOVED } else { 0 };

    /// `on_claim` returns whether the caller is a worker whose job ends with this call.
    #[inline(always)]
    fn claim_and_run(self, on_claim: impl FnOnce(&TaskHeader<P>) -> bool) -> JobKind {
        let task = self.0;
        if let Err(state) = task.state().claim_unless(Self::LOST) {
            return Self::kind_of(state);
        }
        let ends_job = on_claim(task.header());
        // SAFETY: this thread has claimed the task. If `try_finish_and_release` gives up the
        // reference, `task` is forgotten.
        unsafe {
            let outcome = task.run();
            if TaskState::try_finish_and_release(&raw const (*task.0.as_ptr()).state, outcome) {
                mem::forget(task);
            } else if cfg!(feature = "alloc") {
                return task.after_finish(task.publish(outcome), ends_job);
            } else {
                task.finish(outcome);
            }
        }
        JobKind::Owned
    }

    fn kind_of(state: StateBits) -> JobKind {
        match state.phase() {
            _ if state.is_set(Self::LOST) => JobKind::Moved,
            Phase::Queued if BORROWS => JobKind::Borrowing,
            Phase::Queued => JobKind::Owned,
            _ => JobKind::Spent,
        }
    }
}

impl<P: Platform, const BORROWS: bool, const IS_ENTRY: bool> Runnable
    for TaskJob<P, BORROWS, IS_ENTRY>
{
    #[inline]
    fn run(self) {
        self.run_entry();
    }

    #[inline]
    fn run_entry(self) -> JobKind {
        self.claim_and_run(|_| false)
    }

    #[cfg(feature = "alloc")]
    #[inline]
    fn run_named(self, slot: Option<&super::name::NameSlot>) -> JobKind {
        self.claim_and_run(|header| slot.inspect(|it| it.set(Some(header.vtable.name))).is_some())
    }

    fn abandon(self, why: Abandoned) {
        // This job may be inside the closure of another, which a policy has discarded.
        let is_discarding =
            |context: &Context| matches!(context.intent(), Some(Intent::Discarding));
        let why = if Context::with::<P, _>(is_discarding) { Abandoned::Discarded } else { why };
        if self.0.state().claim_unless(Self::LOST).is_ok() {
            // SAFETY: this thread has just claimed the task.
            unsafe { self.0.abandon_claimed(why) };
        }
    }

    fn bind(&self, pool: usize) {
        // Release: pairs with the loads in `belongs_to` and `run_if_ours`, and passes on a stage's input.
        self.0.header().pool.store(pool, Release);
        #[cfg(feature = "alloc")]
        if pool != 0 {
            self.0.state().end_reservation();
        }
    }

    fn kind(&self) -> JobKind {
        Self::kind_of(self.0.state().load())
    }

    fn reserve(&self) -> JobKind {
        self.0.state().try_dispatch(RESERVED);
        self.kind()
    }

    fn header(&self) -> Option<NonNull<()>> {
        Some(self.0.0.cast())
    }
}

cfg_arc! {
    /// A worker that waits for a deferred task.
    pub(crate) type Watcher<P> = super::watcher::Watcher<Canceller<P>, P>;

    /// What a stage or a keyed task waits for. `deferred.rs` has the operations on such tasks.
    pub(crate) trait Deferred<P: Platform>: Send + Sync + 'static {
        /// Stops waiting, and adds the tasks that it waited for to `inputs`. The caller has claimed `task`.
        fn detach(&self, task: &Canceller<P>, inputs: &mut Vec<Canceller<P>>);

        /// Gives `watcher` the inputs of `task`. Gives it `task` again when that next needs a thread.
        fn watch(&self, task: &Canceller<P>, watcher: &Arc<Watcher<P>>);

        /// Whether a watched task needs a job of its key to run, and that job waits only for a worker.
        fn is_key_ready(&self, _watcher: &Arc<Watcher<P>>) -> bool {
            false
        }

        /// Takes that job, for the caller to run.
        fn take_key_job(&self) -> Option<Job<P>> {
            None
        }

        /// Records where a keyed task waits. It is called under the lock of its keys.
        fn set_position(&self, _key_id: usize, _number: usize) {}

        /// The pools that the task's inputs need. It takes no lock, because the child of a `fork()` calls it.
        fn input_pools(&self) -> PoolSet {
            PoolSet::EMPTY
        }

        /// Whether the task has a job of its own in a pool's queue once it is ready.
        fn is_stage(&self) -> bool {
            false
        }
    }

    /// Gives the [`Deferred`] in a task's cell.
    type GetDeferred<P> = unsafe fn(&TaskRef<P>) -> &dyn Deferred<P>;

    /// What is left to do after a stage has been notified.
    pub(super) enum AfterInput<P: Platform> {
        Done,
        /// This task is finished too, and its dependent must be notified.
        Notify(TaskRef<P>),
        /// The stage is the next job of the calling worker.
        Continued,
    }

    /// Tells the stage at this address that an input has finished. The flag is true if the caller is a
    /// worker whose job ends with this call.
    type OnInput<P> = unsafe fn(NonNull<TaskHeader<P>>, &TaskRef<P>, bool) -> AfterInput<P>;
}
