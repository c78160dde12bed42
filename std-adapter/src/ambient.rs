//! The state that the platform keeps for each thread and for the process. The handlers of `fork()`
//! need it too.

use std::cell::Cell;
use std::ptr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use corepool::platform::Context;

thread_local! {
    pub(crate) static CONTEXT: Cell<*const Context> = const { Cell::new(ptr::null()) };
    /// A copy of that context's `forker`.
    pub(crate) static FORKER: Cell<Option<ptr::NonNull<()>>> = const { Cell::new(None) };
}

/// More than a year before first use, so that past deadlines keep their order. On Windows no `Instant`
/// is earlier than the machine's start, so we go back in ever smaller steps, as far as we can.
pub(crate) static CLOCK_START: LazyLock<Instant> = LazyLock::new(|| {
    let steps = (0..55).rev().map(|bit| Duration::from_nanos(1 << bit));
    steps.fold(Instant::now(), |start, step| start.checked_sub(step).unwrap_or(start))
});
