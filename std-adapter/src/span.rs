//! [`TaskSpan`]: the `tracing` span that follows a task to its worker.

use std::mem;

use tracing::{Dispatch, Span, dispatcher};

/// A span and its subscriber. A worker knows only the global subscriber, so one that the submitter
/// has set for a scope must travel with the span.
pub(crate) struct TaskSpan {
    span: Span,
    subscriber: Dispatch,
}

impl TaskSpan {
    pub(crate) fn current() -> Self {
        Self { span: Span::current(), subscriber: dispatcher::get_default(Dispatch::clone) }
    }

    pub(crate) fn in_scope<T>(mut self, task: impl FnOnce() -> T) -> T {
        let _default = dispatcher::set_default(&self.subscriber);
        let _entered = mem::replace(&mut self.span, Span::none()).entered();
        task()
    }
}

impl Drop for TaskSpan {
    /// Closes the span of a task that never ran. A subscriber may close the span's parent through the
    /// thread's default subscriber, so we set that here too.
    fn drop(&mut self) {
        if !self.span.is_none() {
            dispatcher::with_default(&self.subscriber, || self.span = Span::none());
        }
    }
}
