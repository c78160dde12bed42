//! The [`Context`]: which pool the calling thread works for, and which task it runs.
//!
//! Each context is a value on its thread's stack. The platform stores a pointer to the innermost
//! one, and `current` has the functions that read and replace that pointer.

use core::any::Any;
use core::ptr::NonNull;

/// A pool, as the tasks on one of its threads see it.
pub(crate) trait CurrentPool {
    /// Tells this pool from every other that is alive. It is never 0.
    fn id(&self) -> usize;

    /// Whether `shutdown_now` has asked every running task to stop.
    fn cancels_tasks(&self) -> bool;

    /// The same request, as a task that other threads can observe.
    fn every_task(&self) -> &dyn RunningTask;

    /// Calls `sleep`, which blocks this thread. The pool may run another worker meanwhile.
    fn while_blocked(&self, sleep: &mut dyn FnMut());

    /// What the pool keeps for this thread.
    fn thread(&self) -> &dyn ThreadState;
}

/// What a pool keeps for one of its threads. A static pool keeps `()`.
pub(crate) trait ThreadState: Any {
    /// Makes sure that a task, given as its `Canceller`, gets a thread if it belongs to this pool.
    /// It may wait until the task has finished, or until the caller is cancelled if `is_cancellable`.
    /// Returns false in a static pool, where the caller runs the task itself.
    fn help_join(&self, _task: &dyn Any, _is_cancellable: bool) -> bool {
        false
    }

    /// Records that the thread's task sleeps, or has woken up.
    #[cfg(feature = "alloc")]
    fn set_waiting(&self, _is_waiting: bool) {}

    /// Records that a task has panicked on this thread.
    #[cfg(feature = "alloc")]
    fn count_panic(&self) {}
}

impl ThreadState for () {}

/// What the library was doing when it called user code that may hold a job.
#[derive(Clone, Copy)]
pub(crate) enum Intent<'a> {
    /// It gave the job of this task, a `Canceller`, to an executor of the user's. A closure that is
    /// submitted meanwhile may contain that job.
    Dispatching(&'a dyn Any),
    /// It drops a job that a rejection policy has discarded.
    Discarding,
    /// It drops a job of a scope, and tells the submitter that the job was refused.
    Refusing,
}

/// A task that can be cancelled, as its own code sees it.
pub(crate) trait RunningTask: Sync {
    fn is_cancelled(&self) -> bool;

    /// Calls `sleep` unless the task is cancelled. A cancel during the call unparks this thread.
    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut());

    /// The `SharedPlace` of a thread pool's task, while fork/join runs parts of it.
    #[cfg(feature = "alloc")]
    fn shared_place(&self) -> Option<&dyn Any> {
        None
    }
}

/// What a thread is doing for a pool. A [`Platform`](super::Platform) only stores a pointer to it.
#[derive(Clone, Copy, Default)]
pub struct Context {
    // These three are not really `'static`. They are reachable only during `enter`.
    pub(super) pool: Option<&'static dyn CurrentPool>,
    pub(super) task: Option<&'static dyn RunningTask>,
    pub(super) intent: Option<&'static Intent<'static>>,
    /// The thread's `ForkContext`, if it works in a fork/join pool.
    pub(super) fork_join_worker: Option<NonNull<()>>,
    /// The same, but only once the running task has opened a frame there.
    pub(super) forker: Option<NonNull<()>>,
}

opaque_debug!(Context);
