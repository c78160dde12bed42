//! Tasks that wait for something else before they are queued or finished.
//!
//! A *deferred* task is a stage, which waits for its *inputs*, or a keyed task, which waits for its
//! key. The trait [`Deferred`] is what they have in common. A `Watcher` is a worker that waits for
//! such a task, and must learn when a part of it needs a thread. Each input has one *dependent*: the
//! stage that has consumed its handle.
//!
//! # How a dependent is notified exactly once
//!
//! The stage stores its address in the input's links, and then sets `HAS_DEPENDENT` in the input's
//! state word. The thread that finishes the input also changes that word. Both are read-modify-writes,
//! so exactly one of them is second and sees the other. That thread notifies the dependent.
//!
//! # Why the stack does not grow
//!
//! A notified stage that finishes at once does not notify its own dependent. It returns itself in an
//! [`AfterInput`], and a loop goes on from there. Cancelling walks the other way, with a list of inputs.

use alloc::vec::Vec;
use core::ptr::NonNull;

use super::cell::{NewTask, TaskCell};
use super::job::{Abandoned, Job, JobKind};
use super::pool_id::PoolId;
use super::state::{HAS_DEPENDENT, Phase, TaskState};
use super::task_alloc::BoxAlloc;
use super::task_ref::Canceller;
use super::task_ref::{
    AfterInput, Deferred, Extension, TaskHeader, TaskJob, TaskRef, TaskVTable, Timing,
};
use super::waiters::{TaskWaiters, Waiters};
use crate::platform::{Instant, Platform};

impl<P: Platform> TaskRef<P> {
    /// Makes `stage` the dependent of `input`. If this returns false, the input has finished, and the
    /// caller must call [`notify_dependents`](Self::notify_dependents).
    ///
    /// # Safety
    ///
    /// `stage` owns the handle of `input`, which has had no dependent. It stays alive until it has
    /// been notified. It drops that handle no sooner than this call takes effect.
    #[inline]
    pub(super) unsafe fn set_dependent(
        input: NonNull<TaskHeader<P>>,
        stage: NonNull<TaskHeader<P>>,
    ) -> bool {
        // SAFETY: the handle keeps the input alive until the flag is set.
        unsafe {
            input.as_ref().links.set_dependent(stage.cast());
            !TaskState::set_has_dependent(&raw const (*input.as_ptr()).state).is_finished()
        }
    }

    /// Notifies this task's dependent, and then that of each stage which finishes as a result.
    ///
    /// # Safety
    ///
    /// The task is finished and has a dependent, and the caller is the one thread that must notify it.
    #[inline(never)]
    pub(super) unsafe fn notify_dependents(&self, ends_job: bool) -> JobKind {
        // SAFETY: the caller guarantees this for `self`, and `AfterInput::Notify` does for its task.
        unsafe {
            let mut step = self.notify_dependent(ends_job);
            while let AfterInput::Notify(task) = step {
                step = task.notify_dependent(ends_job);
            }
            if matches!(step, AfterInput::Continued) { JobKind::Continued } else { JobKind::Owned }
        }
    }

    /// # Safety
    ///
    /// As for [`notify_dependents`](Self::notify_dependents).
    #[inline]
    unsafe fn notify_dependent(&self, ends_job: bool) -> AfterInput<P> {
        // This load is Acquire. It pairs with `set_has_dependent`, and so publishes the stage.
        assert!(self.state().load().is_set(HAS_DEPENDENT));
        let stage = self.header().links.dependent().cast::<TaskHeader<P>>();
        // SAFETY: a stage stays alive until each of its inputs has notified it.
        unsafe {
            stage.as_ref().vtable.on_input.expect("a dependent is a stage")(stage, self, ends_job)
        }
    }
}

impl<P: Platform> Canceller<P> {
    #[inline]
    pub(crate) fn deferred(&self) -> Option<&dyn Deferred<P>> {
        // SAFETY: the vtable was made for this cell's type.
        self.0.header().vtable.deferred.map(|deferred| unsafe { deferred(&self.0) })
    }

    /// Whether the task has finished with a value.
    #[inline]
    pub(crate) fn has_value(&self) -> bool {
        self.0.state().load().phase() == Phase::Returned
    }

    /// Cancels a deferred task, and all that it waits for. The task finishes last, so whoever joins
    /// it finds its inputs cancelled. Running tasks are asked to stop if `sets_flags`.
    pub(super) fn cancel_deferred(&self, sets_flags: bool) -> bool {
        let mut inputs = Vec::new();
        let is_claimed = self.claim_deferred(&mut inputs, sets_flags);
        while let Some(input) = inputs.pop() {
            if input.deferred().is_none() {
                _ = if sets_flags { input.cancel() } else { input.cancel_if_unstarted() };
            } else if input.claim_deferred(&mut inputs, sets_flags) {
                // SAFETY: this thread has just claimed the task, which has not run.
                unsafe { input.0.abandon_claimed(Abandoned::Cancelled) };
            }
        }
        if is_claimed {
            // SAFETY: this thread has claimed the task, which has not run.
            unsafe { self.0.abandon_claimed(Abandoned::Cancelled) };
        }
        is_claimed
    }

    fn claim_deferred(&self, inputs: &mut Vec<Self>, sets_flag: bool) -> bool {
        let is_claimed = self.0.state().claim();
        if is_claimed {
            self.report_empty_job();
            self.deferred().inspect(|deferred| deferred.detach(self, inputs));
        } else if sets_flag && !self.is_finished() {
            self.0.notify(self.0.state().request_cancel());
        }
        is_claimed
    }

    /// Runs `sleep`. If the task finishes meanwhile, that unparks the calling thread.
    pub(crate) fn while_listening(&self, sleep: &mut dyn FnMut()) {
        self.0.subscribe().while_listening(sleep);
    }
}

/// The extension of a deferred task's cell: that of a task or a timer, and then what it waits for.
#[repr(C)]
pub(super) struct DeferredFields<X, D> {
    pub(super) base: X,
    pub(super) deferred: D,
}

impl<P: Platform, X: Extension<P>, D: 'static> Extension<P> for DeferredFields<X, D> {
    fn waiters(&self) -> &dyn Waiters<P> {
        self.base.waiters()
    }

    fn remove_entry(&self) -> Option<TaskRef<P>> {
        self.base.remove_entry()
    }

    fn nanos_left(&self) -> u64 {
        self.base.nanos_left()
    }

    fn take_due_job(&self) -> Option<Job<P>> {
        self.base.take_due_job()
    }

    fn alarm(&self) -> Option<Instant> {
        self.base.alarm()
    }
}

impl<P: Platform, F, T, X, D: Deferred<P>> TaskCell<P, F, T, DeferredFields<X, D>> {
    /// # Safety
    ///
    /// `task` refers to a cell of this type.
    pub(super) unsafe fn deferred(task: &TaskRef<P>) -> &dyn Deferred<P> {
        // SAFETY: the caller guarantees the type, and `task` keeps the cell alive.
        unsafe { &(*task.0.cast::<Self>().as_ptr()).extension.deferred }
    }
}

/// Creates a task whose job waits in `deferred`, and not in the queue of its pool.
#[inline]
pub(crate) fn new_deferred<P, D, F, T>(deferred: D, task: F, pool_id: PoolId) -> NewTask<T, P>
where
    P: Platform,
    D: Deferred<P>,
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    type Cell<P, F, T, D> = TaskCell<P, F, T, DeferredFields<TaskWaiters<P>, D>>;
    let vtable = &const {
        let plain =
            Cell::<P, F, T, D>::vtable::<BoxAlloc>(Cell::<P, F, T, D>::run, Timing::Immediate);
        TaskVTable { deferred: Some(Cell::<P, F, T, D>::deferred), ..plain }
    };
    let (fields, pool_id) =
        (DeferredFields { base: TaskWaiters::new(), deferred }, PoolId { pool: 0, ..pool_id });
    // SAFETY: the vtable is for this cell and for `BoxAlloc`. The closure and its result are `'static`.
    unsafe {
        let (task, handle) = Cell::create(BoxAlloc, vtable, fields, task, pool_id);
        (Job::from_small(TaskJob::<P, false>(task)), handle)
    }
}
