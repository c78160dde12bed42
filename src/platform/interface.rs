//! [`Platform`], which names all the parts of a port, and [`RawLock`], which is one of them.

use super::{Clock, Context, Panic, Parker, abort_on_panic};
use crate::sync::{AwaitHistory, YieldHistory};

/// The unparker type of a platform.
pub type Unparker<P> = <<P as Platform>::Parker as Parker>::Unparker;

/// Everything that pools and queues need from their surroundings, except a
/// [`Spawner`](super::Spawner).
///
/// # Safety
///
/// - [`context`](Self::context) returns null, or the pointer that the calling thread last gave to
///   [`set_context`](Self::set_context) of this very type. A context belongs to one platform. So
///   two platforms must not share a thread-local, as they would in a generic `impl` or by forwarding.
/// - [`forker`](Self::forker) returns the [`Context::forker`] of what `context` returns, or `None` if
///   that is null.
/// - [`catch_panic`](Self::catch_panic) calls its closure once, and never unwinds.
/// - [`barrier`](Self::barrier) returns true only if it has done what it says.
/// - If [`STRICT_PRIORITIES`](Self::STRICT_PRIORITIES) is true,
///   [`critical_section`](Self::critical_section) calls its closure once, never at the same time as
///   that of another thread or interrupt, and after everything that earlier ones wrote.
pub unsafe trait Platform: Sized + 'static {
    /// How threads sleep and wake.
    type Parker: Parker;
    /// The monotonic clock, or [`NoClock`](super::NoClock).
    type Clock: Clock;
    /// The short lock that guards priority queues, timers and the set of workers.
    type Lock: RawLock;

    /// Whether a waiter gives its time slice away a few times before it sleeps. This pays where
    /// threads share cores and waking one is a system call. Beside busy threads it does harm, so a
    /// platform that sets it should also have a [`yield_history`](Self::yield_history).
    const YIELDS_BEFORE_SLEEP: bool = false;

    /// The one history that all threads share, with which waiters stop yielding while yields are
    /// slow. With `None`, or without a clock, yields are not timed.
    #[inline]
    fn yield_history() -> Option<&'static YieldHistory> {
        None
    }

    /// Whether a preempted thread can be kept from running for any length of time, as under an RTOS.
    /// Each change then wakes every waiter, and no thread relies on another to pass a wake-up on.
    /// A platform that sets it must supply [`critical_section`](Self::critical_section).
    const STRICT_PRIORITIES: bool = false;

    /// Runs `section`, which is short and does not wait, so that nothing preempts it. Sections nest.
    /// It is called only under [`STRICT_PRIORITIES`](Self::STRICT_PRIORITIES).
    fn critical_section<R>(_section: impl FnOnce() -> R) -> R {
        unreachable!("a platform with `STRICT_PRIORITIES` must supply `critical_section`")
    }

    /// The calling thread's context. Without one, a task cannot see its cancellation flag, and a
    /// worker that joins a task of its own pool only waits, which can deadlock.
    #[inline]
    fn context() -> *const Context {
        core::ptr::null()
    }

    /// Stores the calling thread's context.
    ///
    /// # Safety
    ///
    /// The pointer is null, or stays valid until this thread's next call.
    #[inline]
    unsafe fn set_context(_context: *const Context) {}

    /// The [`Context::forker`] of the calling thread's context. A platform may keep a copy from
    /// `set_context`, which saves each free `join` a load and a branch.
    #[inline(always)]
    fn forker() -> Option<core::ptr::NonNull<()>> {
        // SAFETY: the pointer is null, or valid until this thread's next `set_context`.
        unsafe { Self::context().as_ref() }?.forker()
    }

    /// The value that the calling thread last gave to [`set_await_history`](Self::set_await_history),
    /// or the default value if there is none yet. With `None`, an `.await` of a task never spins,
    /// and a blocking call always does. If the platform yields before sleep, a call that wakes a thread
    /// uses the history too.
    #[inline]
    fn await_history() -> Option<AwaitHistory> {
        None
    }

    /// Stores the calling thread's await history.
    #[inline]
    fn set_await_history(_history: AwaitHistory) {}

    /// Runs `work`, and catches its panic. The default, for targets that do not unwind, aborts.
    #[inline]
    fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
        Ok(abort_on_panic(work))
    }

    /// Runs `work`, on a new stack segment if little of the current stack is left. A waiter calls
    /// this around a task that it runs itself, since a chain of such tasks can be of any length.
    #[inline]
    fn with_stack<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Whether the calling thread is unwinding. A destructor that reports a misuse then keeps quiet.
    #[inline]
    fn is_panicking() -> bool {
        false
    }

    /// Resumes a panic that [`catch_panic`](Self::catch_panic) caught.
    fn resume_panic(_panic: Panic) -> ! {
        panic!("a task panicked")
    }

    /// Whether [`barrier`](Self::barrier) is expected to work. The answer may change. Fork/join asks
    /// often, and skips most of its fences while this is true.
    #[inline]
    fn has_barrier() -> bool {
        false
    }

    /// Makes every other thread of the program pass a `SeqCst` fence before this returns. Returns
    /// false if that cannot be done, and [`has_barrier`](Self::has_barrier) should then be false too.
    fn barrier() -> bool {
        false
    }
}

/// Mutual exclusion for a few instructions.
///
/// # Safety
///
/// [`with`](Self::with) runs its closure once, never at the same time as another closure on the
/// same lock, and after everything that earlier ones wrote. It releases the lock if the closure
/// panics. If the holder asks for the lock again, that call panics.
pub unsafe trait RawLock: Send + Sync + 'static {
    /// A lock that nobody holds. All-zero bytes keep a `static` pool out of flash.
    const UNLOCKED: Self;

    /// Runs `section` while holding the lock.
    fn with<R>(&self, section: impl FnOnce() -> R) -> R;
}
