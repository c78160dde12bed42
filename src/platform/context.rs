//! The [`Context`]: which pool the calling thread works for, and which task it runs.
//!
//! Each context is a value on its thread's stack. The platform stores a pointer to the innermost
//! one, and `current` has the functions that read and replace that pointer.

use core::ptr::NonNull;

/// A pool, as the tasks on one of its threads see it.
pub(crate) trait CurrentPool {
    /// Tells this pool from every other that is alive. It is never 0.
    fn id(&self) -> usize;

    /// Whether `shutdown_now` has asked every running task to stop.
    fn cancels_tasks(&self) -> bool;

    /// Calls `sleep`, which blocks this thread. The pool may run another worker meanwhile.
    fn while_blocked(&self, sleep: &mut dyn FnMut());

    /// The pool itself, for a task that asks for a handle to it.
    #[cfg(feature = "alloc")]
    fn as_any(&self) -> &dyn core::any::Any;
}

/// A task that can be cancelled, as its own code sees it.
pub(crate) trait RunningTask {
    fn is_cancelled(&self) -> bool;

    /// Calls `sleep` unless the task is cancelled. A cancel during the call unparks this thread.
    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut());
}

/// What a thread is doing for a pool. A [`Platform`](super::Platform) only stores a pointer to it.
#[derive(Clone, Copy, Default)]
pub struct Context {
    // These two are not really `'static`. They are reachable only during `enter`.
    pub(super) pool: Option<&'static dyn CurrentPool>,
    pub(super) task: Option<&'static dyn RunningTask>,
    /// The thread's `ForkContext`, if it works in a fork/join pool.
    pub(super) forker: Option<NonNull<()>>,
}

opaque_debug!(Context);
