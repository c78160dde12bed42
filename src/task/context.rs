//! State that follows a task from its submitter to its worker, such as a request id.
//!
//! [`ContextHooks`] are a pool's ways to capture such state. A [`TaskContext`] is what they captured
//! for one task.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::marker::PhantomData;

use super::job::{Job, Runnable, Wrappers};
use crate::platform::{PanicHandler, Platform};

/// Calls its argument inside the captured state.
type Enter = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// The hooks that carry state from a submitter to its task.
#[derive(Clone, Default)]
pub struct ContextHooks(Vec<Arc<dyn Fn() -> Option<Enter> + Send + Sync>>);

opaque_debug!(ContextHooks);

impl ContextHooks {
    /// Adds a hook. `capture` runs on the submitter. If it gives a value, `enter` gets that value on
    /// the task's thread, with a closure that runs the task. Later hooks are entered inside earlier ones.
    pub fn push<C: Send + 'static>(
        &mut self,
        capture: impl Fn() -> Option<C> + Send + Sync + 'static,
        enter: impl Fn(C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) {
        let enter = Arc::new(enter);
        self.0.push(Arc::new(move || {
            let (value, enter) = (capture()?, Arc::clone(&enter));
            Some(Box::new(move |task| enter(value, task)))
        }));
    }

    /// Captures the calling thread's state. A panic while it is entered goes to `panic_handler`.
    #[inline]
    pub(crate) fn capture(
        &self,
        panic_handler: impl FnOnce() -> PanicHandler,
    ) -> Option<TaskContext> {
        let enter = if self.0.is_empty() { None } else { self.capture_all() };
        enter.map(|enter| TaskContext { enter, panic_handler: panic_handler() })
    }

    #[inline(never)]
    fn capture_all(&self) -> Option<Enter> {
        let nest = |outer: Enter, inner: Enter| -> Enter {
            let mut inner = Some(inner);
            Box::new(move |task| outer(&mut || inner.take().into_iter().for_each(|it| it(task))))
        };
        self.0.iter().filter_map(|capture| capture()).reduce(nest)
    }
}

pub(crate) struct TaskContext {
    enter: Enter,
    panic_handler: PanicHandler,
}

/// A task without a handle, which runs in its context.
struct InContext<F, P>(TaskContext, F, PhantomData<fn() -> P>);

impl<F: FnOnce() + Send, P: Platform> Runnable for InContext<F, P> {
    fn run(self) {
        self.0.run::<P, _>(self.1);
    }

    fn wrappers(&self) -> Wrappers {
        Wrappers { has_context: true, ..Wrappers::default() }
    }
}

impl TaskContext {
    /// A job that runs `task` in this context.
    pub(crate) fn job<P: Platform>(self, task: impl FnOnce() + Send + 'static) -> Job<P> {
        // SAFETY: the closure is `'static`.
        unsafe { Job::from_runnable(InContext::<_, P>(self, task, PhantomData)) }
    }

    /// Runs `task` exactly once, whatever the hooks do. Its panic does not unwind through them.
    pub(crate) fn run<P: Platform, T>(self, task: impl FnOnce() -> T) -> T {
        let (mut task, mut outcome) = (Some(task), None);
        let mut run = || {
            if let Some(task) = task.take() {
                outcome = Some(P::catch_panic(task));
            }
        };
        if let Err(panic) = P::catch_panic(|| (self.enter)(&mut run)) {
            self.panic_handler.report::<P>(panic);
        }
        run();
        outcome.expect("the task has just run").unwrap_or_else(|panic| P::resume_panic(panic))
    }
}
