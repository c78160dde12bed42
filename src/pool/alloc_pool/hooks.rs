//! The user's code that a pool calls around its own work.

use alloc::sync::Arc;

use crate::platform::{Context, Panic, PanicHandler, Platform};
use crate::task::ContextHooks;

type Hook = Option<Arc<dyn Fn() + Send + Sync>>;
type AfterTask = Option<Arc<dyn Fn(Option<&Panic>) + Send + Sync>>;

/// What a pool calls around its own work. A hook's panic goes to `on_panic`, and changes nothing else.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Hooks {
    /// Runs on each new thread, a worker or a spare, before its first task.
    pub on_thread_start: Hook,
    /// Runs on each thread that ran `on_thread_start`, after its last task.
    pub on_thread_stop: Hook,
    /// Runs on the worker before each task.
    pub before_task: Hook,
    /// Runs on the worker after each task, with the panic of a task that has no handle.
    pub after_task: AfterTask,
    /// Runs once, after the last worker has left and before the pool counts as terminated.
    pub on_terminated: Hook,
    /// Gets each panic that no handle will see.
    pub on_panic: Option<Arc<dyn Fn(Panic) + Send + Sync>>,
    /// Carry state from each submitter to its task.
    pub context: ContextHooks,
}

opaque_debug!(Hooks);

impl Hooks {
    #[inline]
    pub(super) fn panic_handler(&self) -> PanicHandler {
        PanicHandler { hook: self.on_panic.clone() }
    }

    /// Whether any hook runs on the pool's threads, which then differ from other threads.
    pub fn has_thread_or_task_hooks(&self) -> bool {
        self.on_thread_start.is_some() || self.on_thread_stop.is_some() || self.has_task_hooks()
    }

    #[inline]
    pub(super) fn has_task_hooks(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }

    #[inline]
    pub(super) fn around_task<P: Platform>(&self, task: impl FnOnce()) {
        self.call::<P>(&self.before_task);
        let outcome = Context::catch_task_panic::<P, _>(task);
        if let Some(hook) = &self.after_task {
            self.report::<P>(P::catch_panic(|| hook(outcome.as_ref().err())));
        }
        self.report::<P>(outcome);
    }

    #[inline]
    pub(super) fn call<P: Platform>(&self, hook: &Hook) {
        if let Some(hook) = hook {
            self.report::<P>(P::catch_panic(&**hook));
        }
    }

    #[inline]
    fn report<P: Platform>(&self, outcome: Result<(), Panic>) {
        if let Err(panic) = outcome {
            self.panic_handler().report::<P>(panic);
        }
    }
}
