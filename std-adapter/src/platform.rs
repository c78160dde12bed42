//! The core's platform on the standard library.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::{thread, time};

use corepool::platform::{Clock, Context, Instant, Panic, Parker, Platform};
use corepool::queue::Deadline;
use corepool::raw::{AwaitHistory, SpinPolicy, YieldHistory};

use crate::ambient::{CLOCK_START, CONTEXT, FORKER};
use crate::lock::OsLock;

/// The [`Platform`] of OS threads. Name it to use the core's own types, such as a static pool.
#[derive(Clone, Copy, Debug)]
pub enum Std {}

thread_local! {
    static AWAIT_HISTORY: Cell<AwaitHistory> = Cell::default();
}

impl Parker for Std {
    type Unparker = thread::Thread;

    fn unparker() -> thread::Thread {
        thread::current()
    }

    fn park() {
        thread::park();
    }

    fn unpark(thread: thread::Thread) {
        thread.unpark();
    }

    fn yield_now() {
        thread::yield_now();
    }

    fn sleep_briefly() {
        thread::sleep(SpinPolicy::BRIEF_SLEEP);
    }

    #[inline]
    fn cores() -> usize {
        crate::placement::most_cpus()
    }
}

impl corepool::pool::KeyHashing for Std {
    type KeyHasher = std::hash::RandomState;
}

impl Clock for Std {
    #[inline]
    fn now() -> Instant {
        Instant::ZERO.saturating_add(CLOCK_START.elapsed())
    }

    fn park_until(deadline: Instant) {
        thread::park_timeout(deadline.saturating_duration_since(Self::now()));
    }
}

/// The moment on the standard library's clock.
pub(crate) fn to_std(moment: Instant) -> time::Instant {
    *CLOCK_START + time::Duration::from_nanos(moment.as_nanos())
}

impl Deadline<Std> for time::Instant {
    #[inline]
    fn resolve(self, _now: impl FnOnce() -> Instant) -> Instant {
        Instant::ZERO.saturating_add(self.saturating_duration_since(*CLOCK_START))
    }
}

// SAFETY: the context is a thread-local, `catch_unwind` calls its closure once, and the barrier
// returns true only once every running thread of the process has passed a full fence.
unsafe impl Platform for Std {
    type Parker = Self;
    type Clock = Self;
    type Lock = OsLock<Self>;

    const YIELDS_BEFORE_SLEEP: bool = true;

    #[inline]
    fn yield_history() -> Option<&'static YieldHistory> {
        // Every wait reads it, so it shares no cache line with a static that is written often.
        #[repr(align(128))]
        struct Padded(YieldHistory);
        static HISTORY: Padded = Padded(YieldHistory::new());
        Some(&HISTORY.0)
    }

    #[inline]
    fn context() -> *const Context {
        CONTEXT.get()
    }

    #[inline]
    unsafe fn set_context(context: *const Context) {
        CONTEXT.set(context);
        // SAFETY: the caller promises that the pointer is null or valid.
        FORKER.set(unsafe { context.as_ref() }.and_then(Context::forker));
    }

    #[inline(always)]
    fn forker() -> Option<std::ptr::NonNull<()>> {
        FORKER.get()
    }

    #[inline]
    fn await_history() -> Option<AwaitHistory> {
        Some(AWAIT_HISTORY.get())
    }

    #[inline]
    fn set_await_history(history: AwaitHistory) {
        AWAIT_HISTORY.set(history);
    }

    #[inline]
    fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(Panic::new)
    }

    #[inline]
    fn with_stack<R>(work: impl FnOnce() -> R) -> R {
        // Each task gets at least this much of the stack. A segment's pages are committed on use.
        const MIN_FREE: usize = 512 << 10;
        const SEGMENT: usize = 8 << 20;
        if cfg!(miri) { work() } else { stacker::maybe_grow(MIN_FREE, SEGMENT, work) }
    }

    #[inline]
    fn is_panicking() -> bool {
        thread::panicking()
    }

    fn resume_panic(panic: Panic) -> ! {
        panic::resume_unwind(panic.into_payload())
    }

    #[inline]
    fn has_barrier() -> bool {
        crate::barrier::exists()
    }

    fn barrier() -> bool {
        crate::barrier::run()
    }
}
