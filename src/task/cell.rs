//! A task's cell with its full type, and the functions that create a task.
//!
//! A [`TaskCell`] is a header, an [`Extension`] and a [`Payload`]. Only the functions in its vtable
//! know the type of the payload. `task_ref.rs` says which thread may access the payload, and when.

use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::error::TaskError;
use super::handle::TaskHandle;
use super::job::Job;
use super::pool_id::PoolId;
use super::state::{Phase, TaskState};
use super::task_alloc::TaskAlloc;
use super::task_ref::{Extension, TaskHeader, TaskJob, TaskLinks, TaskRef, TaskVTable, Timing};
use super::waiters::TaskWaiters;
use crate::platform::{Context, Panic, Platform};
use crate::sync::{AtomicUsize, UnsafeCell};

/// The two ends of a task that has not been submitted yet.
pub(super) type NewTask<T, P, const BYTES: usize = 32> = (Job<P, BYTES>, TaskHandle<T, P>);

/// The task's phase says which field is valid. In `Cancelled`, `Discarded` and `TimedOut`, none is.
pub(super) union Payload<F, T> {
    pub(super) closure: ManuallyDrop<F>,
    value: ManuallyDrop<T>,
    panic: ManuallyDrop<Panic>,
}

/// The cell of a closure `F` that gives a `T`. `X` is its [`Extension`].
#[repr(C)]
pub(super) struct TaskCell<P: Platform, F, T, X> {
    header: TaskHeader<P>,
    pub(super) extension: X,
    payload: UnsafeCell<Payload<F, T>>,
}

impl<P: Platform, F: Send, T: Send, X: Extension<P>> TaskCell<P, F, T, X> {
    /// The vtable for a cell of this type whose memory comes from an `A`.
    pub(super) const fn vtable<A: TaskAlloc>(
        run: unsafe fn(NonNull<TaskHeader<P>>) -> Phase,
        timing: Timing,
    ) -> TaskVTable<P> {
        let (free, extension) = (Self::free::<A>, Self::extension);
        TaskVTable {
            run,
            clear: Self::clear,
            take: Self::take,
            free,
            extension,
            timing,
            #[cfg(feature = "alloc")]
            name: core::any::type_name::<F>,
            #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
            deferred: None,
            #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
            on_input: None,
        }
    }

    /// Allocates a cell. Returns the reference for its job, and its handle.
    ///
    /// # Safety
    ///
    /// `vtable` is [`Self::vtable`] for the type of `alloc`, with a `run` function of this type. The
    /// closure and its result are dropped before anything that they borrow.
    #[inline]
    pub(super) unsafe fn create(
        alloc: impl TaskAlloc,
        vtable: &'static TaskVTable<P>,
        extension: X,
        task: F,
        PoolId { pool, link }: PoolId,
    ) -> (TaskRef<P>, TaskHandle<T, P>) {
        let cell = alloc.allocate::<Self>();
        let (state, pool) = (TaskState::new(), AtomicUsize::new(pool));
        let header = TaskHeader { state, vtable, pool, links: TaskLinks::new(link) };
        let payload = UnsafeCell::new(Payload { closure: ManuallyDrop::new(task) });
        // SAFETY: `cell` is unused memory for a `Self`. `TaskState::new` counts these two references,
        // and the handle's `T` is the type that `take` writes.
        unsafe {
            cell.write(Self { header, extension, payload });
            (TaskRef(cell.cast()), TaskHandle::new(TaskRef(cell.cast())))
        }
    }

    /// # Safety
    ///
    /// `header` starts a cell of this type, and the caller may access its payload.
    #[inline]
    pub(super) unsafe fn with_payload<R>(
        header: NonNull<TaskHeader<P>>,
        access: impl FnOnce(&mut Payload<F, T>) -> R,
    ) -> R {
        // SAFETY: the caller guarantees the type, and that no other thread accesses the payload.
        unsafe { header.cast::<Self>().as_ref().payload.with_mut(|payload| access(&mut *payload)) }
    }

    /// Runs the closure, stores its outcome, and returns the phase that describes the outcome.
    ///
    /// # Safety
    ///
    /// As for [`Self::with_payload`], and the payload holds the closure.
    pub(super) unsafe fn run(header: NonNull<TaskHeader<P>>) -> Phase
    where
        F: FnOnce() -> T,
    {
        // SAFETY: the closure is moved out once, which leaves the payload empty for the outcome.
        unsafe {
            let task = Self::with_payload(header, |it| ManuallyDrop::take(&mut it.closure));
            Self::store_outcome(
                header,
                TaskRef::enter(header, || Context::catch_task_panic::<P, _>(task)),
            )
        }
    }

    /// Writes `outcome` to an empty payload, and returns the phase that describes it.
    ///
    /// # Safety
    ///
    /// As for [`Self::with_payload`].
    #[inline]
    pub(super) unsafe fn store_outcome(
        header: NonNull<TaskHeader<P>>,
        outcome: Result<T, Panic>,
    ) -> Phase {
        let store = |payload: &mut Payload<F, T>| match outcome {
            Ok(value) => {
                payload.value = ManuallyDrop::new(value);
                Phase::Returned
            }
            Err(panic) => {
                payload.panic = ManuallyDrop::new(panic);
                Phase::Panicked
            }
        };
        // SAFETY: this function has the same requirements.
        unsafe { Self::with_payload(header, store) }
    }

    /// Like [`Self::store_outcome`], for any result that a handle can give.
    ///
    /// # Safety
    ///
    /// As for [`Self::with_payload`].
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) unsafe fn store_result(
        header: NonNull<TaskHeader<P>>,
        result: Result<T, TaskError>,
    ) -> Phase {
        let outcome = match result {
            Ok(value) => Ok(value),
            Err(TaskError::Panicked(panic)) => Err(panic),
            Err(TaskError::Cancelled) => return Phase::Cancelled,
            Err(TaskError::Discarded) => return Phase::Discarded,
            Err(TaskError::TimedOut) => return Phase::TimedOut,
        };
        // SAFETY: this function has the same requirements.
        unsafe { Self::store_outcome(header, outcome) }
    }

    /// Drops the payload, which may unwind. A stored panic goes to the panic handler instead.
    ///
    /// # Safety
    ///
    /// As for [`Self::with_payload`], and `phase` describes the payload.
    pub(super) unsafe fn clear(header: NonNull<TaskHeader<P>>, phase: Phase) {
        // SAFETY: `phase` says which field is valid.
        unsafe {
            Self::with_payload(header, |payload| match phase {
                Phase::Queued | Phase::Claimed => ManuallyDrop::drop(&mut payload.closure),
                Phase::Returned => ManuallyDrop::drop(&mut payload.value),
                Phase::Panicked => {
                    let (header, panic) = (header.as_ref(), ManuallyDrop::take(&mut payload.panic));
                    match header.vtable.timing {
                        // The handler has heard of this panic already.
                        Timing::Periodic => panic.dispose::<P>(),
                        _ => header.links.panic_handler().report::<P>(panic),
                    }
                }
                _ => {}
            });
        }
    }

    /// Moves the outcome of a finished task to `result`.
    ///
    /// # Safety
    ///
    /// As for [`Self::clear`], and `result` is valid for writing a `Result<T, TaskError>`.
    unsafe fn take(header: NonNull<TaskHeader<P>>, phase: Phase, result: *mut ()) {
        // SAFETY: `phase` says which field is valid, and the caller guarantees the type of `result`.
        unsafe {
            let outcome = Self::with_payload(header, |payload| match phase {
                Phase::Returned => Ok(ManuallyDrop::take(&mut payload.value)),
                Phase::Panicked => Err(TaskError::Panicked(ManuallyDrop::take(&mut payload.panic))),
                Phase::Discarded => Err(TaskError::Discarded),
                #[cfg(feature = "alloc")]
                Phase::TimedOut => Err(TaskError::TimedOut),
                _ => Err(TaskError::Cancelled),
            });
            result.cast::<Result<T, TaskError>>().write(outcome);
        }
    }

    /// Drops the header and the extension, and frees the memory.
    ///
    /// # Safety
    ///
    /// `header` starts a cell of this type from an `A`, and the last reference to it is gone.
    unsafe fn free<A: TaskAlloc>(header: NonNull<TaskHeader<P>>) {
        // SAFETY: no other thread can reach the cell, and its memory came from an `A`.
        unsafe {
            header.cast::<Self>().drop_in_place();
            A::deallocate(header.cast::<Self>());
        }
    }

    /// # Safety
    ///
    /// `task` refers to a cell of this type.
    unsafe fn extension(task: &TaskRef<P>) -> &dyn Extension<P> {
        // SAFETY: the caller guarantees the type, and `task` keeps the cell alive.
        unsafe { &(*task.0.cast::<Self>().as_ptr()).extension }
    }
}

/// Creates a task that runs once and has no deadline.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow.
#[inline]
pub(super) unsafe fn new_task<P, A, F, T, const BYTES: usize, const BORROWS: bool>(
    alloc: A,
    task: F,
    pool_id: PoolId,
) -> NewTask<T, P, BYTES>
where
    P: Platform,
    A: TaskAlloc,
    F: FnOnce() -> T + Send,
    T: Send,
{
    type Plain<P, F, T> = TaskCell<P, F, T, TaskWaiters<P>>;
    let vtable = &const { Plain::<P, F, T>::vtable::<A>(Plain::<P, F, T>::run, Timing::Immediate) };
    // SAFETY: the vtable is for this cell and for `A`. The caller guarantees the borrows.
    unsafe {
        let (task, handle) = Plain::create(alloc, vtable, TaskWaiters::new(), task, pool_id);
        (Job::from_small(TaskJob::<P, BORROWS>(task)), handle)
    }
}

/// Like [`new_task`], but the task runs in the context that its pool's hooks capture, if any.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow.
#[cfg(feature = "alloc")]
#[inline]
unsafe fn new_with_context<P: Platform, T: Send, const BORROWS: bool>(
    alloc: impl TaskAlloc,
    task: impl FnOnce() -> T + Send,
    pool_id: PoolId,
) -> NewTask<T, P> {
    // SAFETY: this function has the same requirements.
    unsafe {
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        if let Some(context) = pool_id.link.capture_context() {
            let task = || context.run::<P, T>(task);
            return new_task::<P, _, _, T, 32, BORROWS>(alloc, task, pool_id);
        }
        new_task::<P, _, _, T, 32, BORROWS>(alloc, task, pool_id)
    }
}

/// Creates a task in memory from `alloc`.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn new_in<P: Platform, T: Send + 'static>(
    alloc: impl TaskAlloc,
    task: impl FnOnce() -> T + Send + 'static,
    pool_id: PoolId,
) -> NewTask<T, P> {
    // SAFETY: the closure and its result are `'static`.
    unsafe { new_with_context::<P, T, false>(alloc, task, pool_id) }
}

/// Creates a task that borrows from a scope. A pool never returns its job to the user.
///
/// # Safety
///
/// The closure and its result are dropped before anything that they borrow.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) unsafe fn new_borrowing<P: Platform, T: Send>(
    task: impl FnOnce() -> T + Send,
    pool_id: PoolId,
) -> NewTask<T, P> {
    // SAFETY: this function has the same requirements.
    unsafe { new_with_context::<P, T, true>(super::task_alloc::BoxAlloc, task, pool_id) }
}
