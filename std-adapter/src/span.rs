//! [`TaskSpan`]: the `tracing` span that follows a task to its worker.

use std::mem;

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Span, dispatcher};

/// A span and its subscriber. A worker knows only the global subscriber, so one that the submitter
/// has set for a scope must travel with the span.
pub(crate) struct TaskSpan {
    span: Span,
    subscriber: Dispatch,
}

impl TaskSpan {
    /// The calling thread's span, if it is in one.
    pub(crate) fn current() -> Option<Self> {
        // Without a subscriber this is one load of a static.
        LevelFilter::current().into_level()?;
        let span = Some(Span::current()).filter(|span| !span.is_none())?;
        Some(Self { span, subscriber: dispatcher::get_default(Dispatch::clone) })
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
