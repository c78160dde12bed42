//! [`Handlers`]: the user's code that a pool calls when a thread starts or exits, or a job panics.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::process;

pub(crate) type Payload = Box<dyn Any + Send>;
type ThreadHandler = Option<Box<dyn Fn(usize) + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Handlers {
    pub(crate) start: ThreadHandler,
    pub(crate) exit: ThreadHandler,
    pub(crate) panic: Option<Box<dyn Fn(Payload) + Send + Sync>>,
}

pub(crate) fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Payload> {
    panic::catch_unwind(AssertUnwindSafe(work))
}

impl Handlers {
    /// Runs `work`, whose panic has no caller to go to.
    pub(crate) fn guard(&self, work: impl FnOnce()) {
        catch(work).unwrap_or_else(|payload| self.report(payload));
    }

    /// Gives a panic to the panic handler. The process aborts if there is none, or if that panics too.
    pub(crate) fn report(&self, payload: Payload) {
        if !matches!(self.panic.as_ref().map(|handler| catch(|| handler(payload))), Some(Ok(()))) {
            eprintln!(
                "a job of a rayon pool panicked, and no panic handler dealt with it; aborting"
            );
            process::abort();
        }
    }
}
