//! The cell that a task's job and handle share.
//!
//! Who may touch the payload:
//!
//! 1. While the task is `Queued` it holds the closure, and nobody may.
//! 2. While it is `Claimed`, the thread that claimed it may. That thread takes the closure out, and
//!    leaves a value or a panic if it ran it.
//! 3. Once it is finished, the handle may. If the handle was gone by then, the finisher may. Either
//!    takes the outcome out, so the payload is empty when the cell is freed.

use core::mem::{self, ManuallyDrop};
use core::ptr::NonNull;

use super::state::{Phase, TaskState};
use super::task_alloc::TaskAlloc;
use super::timer::TimingOf;
use super::waiters::{HoldsWaiters, TaskWaiters, Waiters};
use super::{Abandoned, Job, JobKind, Runnable, TaskError, TaskHandle};
use crate::platform::{Context, Panic, PanicHandler, Platform, RunningTask};
use crate::sync::prefetch::{self, Intent, LINE};
use crate::sync::{AtomicUsize, Relaxed, UnsafeCell};

/// The pool that a task is made for.
#[derive(Clone, Debug, Default)]
pub struct PoolId {
    pub(crate) pool: usize,
    pub(crate) panic_handler: PanicHandler,
}

impl PoolId {
    /// Stands for a pool that can have no worker, so whoever joins its task runs it. It is not the
    /// address of any pool.
    pub(crate) const NO_WORKERS: usize = 1;
}

/// The part of a cell that does not depend on the closure's type.
#[repr(C)]
pub(super) struct TaskHeader<P: Platform> {
    pub(super) state: TaskState,
    pub(super) vtable: &'static TaskVTable<P>,
    /// Relaxed throughout: it only decides who may run the task, and `claim` makes any choice safe.
    pub(super) pool: AtomicUsize,
    pub(super) panic_handler: PanicHandler,
}

pub(super) struct TaskVTable<P: Platform> {
    /// Runs the closure, and leaves its outcome in the payload.
    pub(super) run: unsafe fn(NonNull<TaskHeader<P>>) -> Phase,
    /// Drops what the payload holds in this phase. It may unwind.
    clear: unsafe fn(NonNull<TaskHeader<P>>, Phase),
    /// Moves the outcome of this phase into a `Result<T, TaskError>`.
    take: unsafe fn(NonNull<TaskHeader<P>>, Phase, *mut ()),
    free: unsafe fn(NonNull<TaskHeader<P>>),
    waiters: for<'a> unsafe fn(&'a TaskRef<P>) -> &'a dyn Waiters<P>,
    /// Only a timer has this.
    pub(super) timing: Option<TimingOf<P>>,
}

pub(super) union Payload<F, T> {
    pub(super) closure: ManuallyDrop<F>,
    pub(super) value: ManuallyDrop<T>,
    pub(super) panic: ManuallyDrop<Panic>,
}

/// `X` holds the waiters, and what a timer has beyond a plain task.
#[repr(C)]
pub(super) struct TaskCell<P: Platform, S, X = TaskWaiters<P>> {
    header: TaskHeader<P>,
    pub(super) extra: X,
    payload: UnsafeCell<S>,
}

impl<P: Platform, F: FnOnce() -> T + Send, T: Send> TaskCell<P, Payload<F, T>> {
    /// Builds a task in `place`.
    ///
    /// # Safety
    ///
    /// `place` is unused memory from `H`, fit for this cell. The closure and its result are dropped
    /// before anything that they borrow goes away.
    #[inline]
    pub(super) unsafe fn create<H: TaskAlloc, const BYTES: usize, const BORROWS: bool>(
        place: NonNull<Self>,
        task: F,
        pool_id: PoolId,
    ) -> (Job<P, BYTES>, TaskHandle<T, P>) {
        let vtable = &const { Self::vtable::<H>(Self::run, None) };
        // SAFETY: the caller's promises, and the table is this cell's own.
        unsafe {
            let (task, handle) = Self::fill(place, vtable, TaskWaiters::new(), task, pool_id);
            (Job::from_small(TaskJob::<P, BORROWS>(task)), handle)
        }
    }
}

impl<P: Platform, F: FnOnce() -> T + Send, T: Send, X> TaskCell<P, Payload<F, T>, X> {
    pub(super) unsafe fn run(header: NonNull<TaskHeader<P>>) -> Phase {
        // SAFETY: the caller has claimed the task (rule 2), so the closure is there and is ours.
        unsafe {
            let task =
                Self::with_payload(header, |payload| ManuallyDrop::take(&mut payload.closure));
            let outcome = TaskRef::enter(header, || P::catch_panic(task));
            Self::with_payload(header, |payload| match outcome {
                Ok(value) => {
                    payload.value = ManuallyDrop::new(value);
                    Phase::Returned
                }
                Err(panic) => {
                    payload.panic = ManuallyDrop::new(panic);
                    Phase::Panicked
                }
            })
        }
    }
}

impl<P: Platform, F: Send, T: Send, X> TaskCell<P, Payload<F, T>, X> {
    pub(super) const fn vtable<H: TaskAlloc>(
        run: unsafe fn(NonNull<TaskHeader<P>>) -> Phase,
        timing: Option<TimingOf<P>>,
    ) -> TaskVTable<P>
    where
        X: HoldsWaiters<P>,
    {
        let (free, waiters) = (Self::free::<H>, Self::waiters);
        TaskVTable { run, clear: Self::clear, take: Self::take, free, waiters, timing }
    }

    unsafe fn waiters(task: &TaskRef<P>) -> &dyn Waiters<P>
    where
        X: HoldsWaiters<P>,
    {
        // SAFETY: `task` is a cell of this type, and keeps it alive.
        unsafe { (*task.0.cast::<Self>().as_ptr()).extra.waiters() }
    }

    /// Writes a cell, and returns the reference for its job, and its handle.
    ///
    /// # Safety
    ///
    /// As for `create`. `vtable` is made for this type and for the home of `place`.
    #[inline]
    pub(super) unsafe fn fill(
        place: NonNull<Self>,
        vtable: &'static TaskVTable<P>,
        extra: X,
        task: F,
        pool_id: PoolId,
    ) -> (TaskRef<P>, TaskHandle<T, P>) {
        let header = TaskHeader {
            state: TaskState::new(),
            vtable,
            pool: AtomicUsize::new(pool_id.pool),
            panic_handler: pool_id.panic_handler,
        };
        let payload = UnsafeCell::new(Payload { closure: ManuallyDrop::new(task) });
        // SAFETY: the caller's promises. The two `TaskRef`s are those that `TaskState::new` counts, and
        // the handle's `T` is the one that `take` writes.
        unsafe {
            place.write(Self { header, extra, payload });
            (TaskRef(place.cast()), TaskHandle::new(TaskRef(place.cast())))
        }
    }

    /// # Safety
    ///
    /// `header` starts a cell of this type, whose payload is the caller's by the module's rules.
    #[inline]
    pub(super) unsafe fn with_payload<R>(
        header: NonNull<TaskHeader<P>>,
        access: impl FnOnce(&mut Payload<F, T>) -> R,
    ) -> R {
        // SAFETY: the caller's promise.
        unsafe { header.cast::<Self>().as_ref().payload.with_mut(|payload| access(&mut *payload)) }
    }

    unsafe fn clear(header: NonNull<TaskHeader<P>>, phase: Phase) {
        // SAFETY: the payload is the caller's, and the phase says what it holds.
        unsafe {
            match phase {
                Phase::Queued | Phase::Claimed => drop(Self::with_payload(header, |payload| {
                    ManuallyDrop::take(&mut payload.closure)
                })),
                Phase::Returned => drop(Self::with_payload(header, |payload| {
                    ManuallyDrop::take(&mut payload.value)
                })),
                Phase::Panicked => {
                    let panic = Self::with_payload(header, |payload| {
                        ManuallyDrop::take(&mut payload.panic)
                    });
                    header.as_ref().panic_handler.report::<P>(panic);
                }
                Phase::Cancelled | Phase::Discarded => {}
            }
        }
    }

    unsafe fn take(header: NonNull<TaskHeader<P>>, phase: Phase, result: *mut ()) {
        // SAFETY: the payload is the handle's (rule 3), the phase says what it holds, and the handle
        // passes room for a result of its own `T`.
        unsafe {
            result.cast::<Result<T, TaskError>>().write(Self::with_payload(header, |payload| {
                match phase {
                    Phase::Returned => Ok(ManuallyDrop::take(&mut payload.value)),
                    Phase::Panicked => {
                        Err(TaskError::Panicked(ManuallyDrop::take(&mut payload.panic)))
                    }
                    Phase::Discarded => Err(TaskError::Discarded),
                    _ => Err(TaskError::Cancelled),
                }
            }));
        }
    }

    unsafe fn free<H: TaskAlloc>(header: NonNull<TaskHeader<P>>) {
        // SAFETY: the last reference is gone, and the memory came from `H`.
        unsafe {
            header.cast::<Self>().drop_in_place();
            H::deallocate(header.cast::<Self>());
        }
    }
}

impl<P: Platform> RunningTask for TaskRef<P> {
    fn is_cancelled(&self) -> bool {
        self.header().state.load().is_cancel_requested()
    }

    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
        self.subscribe().while_listening(&mut || {
            if !self.is_cancelled() {
                sleep();
            }
        });
    }
}

/// One counted reference to a cell.
pub(super) struct TaskRef<P: Platform>(pub(super) NonNull<TaskHeader<P>>);

// SAFETY: the closure and its result are `Send`, and the state word gives them to one thread at a time.
unsafe impl<P: Platform> Send for TaskRef<P> {}
// SAFETY: as for `Send`.
unsafe impl<P: Platform> Sync for TaskRef<P> {}

impl<P: Platform> TaskRef<P> {
    #[inline]
    pub(super) fn header(&self) -> &TaskHeader<P> {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    /// Runs `work` under the flag of the task at `header`.
    ///
    /// # Safety
    ///
    /// The caller holds a reference to that task.
    #[inline]
    pub(super) unsafe fn enter<R>(header: NonNull<TaskHeader<P>>, work: impl FnOnce() -> R) -> R {
        Context::as_task::<P, _>(Some(&*ManuallyDrop::new(Self(header))), work)
    }

    /// Asks for a small cell's cache lines all at once, and for writing. Reading the outcome and then
    /// freeing the cell would fetch each of them twice, one after the other.
    #[inline]
    pub(super) fn prefetch(&self) {
        for offset in [0, LINE, size_of::<TaskCell<P, [usize; 2]>>()] {
            prefetch::line(self.0.as_ptr().wrapping_byte_add(offset), Intent::Write);
        }
    }

    pub(super) fn waiters(&self) -> &dyn Waiters<P> {
        // SAFETY: the table is this cell's own.
        unsafe { (self.header().vtable.waiters)(self) }
    }

    /// Asks for changes to be announced, and gives the set in which to hear of them.
    pub(super) fn subscribe(&self) -> &dyn Waiters<P> {
        self.header().state.set_has_waiters();
        self.waiters()
    }

    /// Wakes whoever sleeps on the change that was made to `before`.
    #[inline]
    pub(super) fn notify(&self, before: super::state::StateBits) {
        if before.has_waiters() {
            self.waiters().wake_all();
        }
    }

    /// Runs the task here, if it is still queued in the pool that this thread works for.
    #[inline]
    pub(super) fn run_if_ours(&self) {
        let header = self.header();
        let pool = header.pool.load(Relaxed);
        let is_ours = pool == PoolId::NO_WORKERS || Context::works_for::<P>(pool);
        if is_ours && self.await_turn() && header.state.claim() {
            super::note_spent_job(pool);
            // SAFETY: we have claimed the task.
            unsafe { self.finish((header.vtable.run)(self.0)) };
        }
    }

    pub(super) fn kind(&self) -> JobKind {
        match self.header().state.load().phase() {
            Phase::Queued => JobKind::Owned,
            _ => JobKind::Spent,
        }
    }

    /// Drops the closure unrun, if the task has not started.
    pub(super) fn abandon(&self, why: Abandoned) -> bool {
        if !self.header().state.claim() {
            return false;
        }
        let outcome = match why {
            Abandoned::Cancelled => Phase::Cancelled,
            Abandoned::Discarded => Phase::Discarded,
        };
        // SAFETY: we have claimed the task, and clearing leaves the payload as these phases expect.
        unsafe {
            self.clear(Phase::Claimed);
            self.finish(outcome);
        }
        true
    }

    pub(super) fn cancel_if_unstarted(&self) -> bool {
        if let Some(timing) = self.timing() {
            return self.cancel_timer(timing);
        }
        let is_cancelled = self.abandon(Abandoned::Cancelled);
        if is_cancelled {
            super::note_spent_job(self.header().pool.load(Relaxed));
        }
        is_cancelled
    }

    pub(super) fn cancel(&self) -> bool {
        let is_cancelled = self.cancel_if_unstarted();
        if !self.header().state.load().is_finished() {
            self.notify(self.header().state.request_cancel());
        }
        is_cancelled
    }

    /// # Safety
    ///
    /// The caller has claimed the task, and left in the payload what `outcome` says.
    pub(super) unsafe fn finish(&self, outcome: Phase) {
        let before = self.header().state.finish(outcome);
        self.notify(before);
        if !before.has_handle() {
            // SAFETY: rule 3.
            unsafe { self.clear(outcome) };
        }
    }

    /// # Safety
    ///
    /// The payload is the caller's, and holds what `phase` says.
    pub(super) unsafe fn clear(&self, phase: Phase) {
        let header = self.header();
        // SAFETY: the caller's promise.
        if let Err(panic) = P::catch_panic(|| unsafe { (header.vtable.clear)(self.0, phase) }) {
            header.panic_handler.report::<P>(panic);
        }
    }

    /// # Safety
    ///
    /// The caller is the handle, of this `T`, and has not taken the outcome. The task is finished.
    #[inline]
    pub(super) unsafe fn take_outcome<T>(&self) -> Result<T, TaskError> {
        let header = self.header();
        let mut result = mem::MaybeUninit::<Result<T, TaskError>>::uninit();
        // SAFETY: rule 3, and `take` fills in the result.
        unsafe {
            (header.vtable.take)(self.0, header.state.load().phase(), result.as_mut_ptr().cast());
            result.assume_init()
        }
    }

    /// Lets the task go on with nobody to take its outcome.
    ///
    /// # Safety
    ///
    /// The caller is the handle, has not taken the outcome, and never will.
    pub(super) unsafe fn detach(&self) {
        let before = self.header().state.drop_handle();
        if before.is_finished() {
            // SAFETY: rule 3.
            unsafe { self.clear(before.phase()) };
        }
    }
}

impl<P: Platform> Clone for TaskRef<P> {
    fn clone(&self) -> Self {
        self.header().state.retain();
        Self(self.0)
    }
}

impl<P: Platform> Drop for TaskRef<P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is our reference. If it was the last, nobody else can reach the cell.
        unsafe {
            if TaskState::release(&raw const (*self.0.as_ptr()).state) {
                (self.header().vtable.free)(self.0);
            }
        }
    }
}

/// The job's reference to a cell. A job always ends it with `run` or `abandon`.
pub(super) struct TaskJob<P: Platform, const BORROWS: bool>(pub(super) TaskRef<P>);

impl<P: Platform, const BORROWS: bool> Runnable for TaskJob<P, BORROWS> {
    #[inline]
    fn run(self) {
        let task = self.0;
        if !task.header().state.claim() {
            return;
        }
        // SAFETY: we have claimed the task. If `try_finish_and_release` takes our reference we forget it.
        unsafe {
            let outcome = (task.header().vtable.run)(task.0);
            if TaskState::try_finish_and_release(&raw const (*task.0.as_ptr()).state, outcome) {
                mem::forget(task);
            } else {
                task.finish(outcome);
            }
        }
    }

    fn abandon(self, why: Abandoned) {
        self.0.abandon(why);
    }

    fn bind(&self, pool: usize) {
        self.0.header().pool.store(pool, Relaxed);
    }

    fn kind(&self) -> JobKind {
        match self.0.kind() {
            JobKind::Owned if BORROWS => JobKind::Borrowing,
            kind => kind,
        }
    }
}
