//! The state that the platform keeps for each thread and for the process. The handlers of `fork()`
//! need it too.

use std::cell::Cell;
use std::ptr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use corepool::platform::Context;

thread_local! {
    pub(crate) static CONTEXT: Cell<*const Context> = const { Cell::new(ptr::null()) };
}

/// A year before first use where `Instant` reaches that far, so that past deadlines keep their order.
pub(crate) static CLOCK_START: LazyLock<Instant> = LazyLock::new(|| {
    let now = Instant::now();
    now.checked_sub(Duration::from_secs(365 * 24 * 3600)).unwrap_or(now)
});
