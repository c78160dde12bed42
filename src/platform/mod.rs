//! What the core asks of the outside.
//!
//! A firmware port writes a [`Parker`], a [`Spawner`] if the pool starts its own workers, and a
//! [`Clock`] if anything times out. [`Bare`] fills in the rest. A port to an operating system
//! implements [`Platform`] itself, as `corepool-std` does.

mod bare;
mod context;
mod lock;
mod panic;
mod parkers;
mod spawner;
mod time;

pub use bare::{Bare, CriticalSectionLock};
pub use context::Context;
pub(crate) use context::{CurrentPool, RunningTask};
pub(crate) use lock::Lock;
pub use lock::RawLock;
pub use panic::Panic;
pub(crate) use panic::{PanicHandler, abort_on_panic, contain};
pub use parkers::*;
pub(crate) use spawner::{Launch, TokenFate};
pub use spawner::{NoSpawner, SpawnError, Spawner, Token, WorkerSource};
pub use time::{Clock, Instant, NoClock};

/// Puts a thread or a core to sleep, and wakes it.
///
/// Each thread has one sticky token. [`unpark`](Self::unpark) sets it, and [`park`](Self::park)
/// sleeps until it is set, clears it, and then sees what was written before the `unpark`. A wrong `Parker` can hang a pool but cannot corrupt
/// memory. A panic in one aborts.
#[doc(alias = "LockSupport")]
pub trait Parker: 'static {
    /// Names one thread to [`unpark`](Self::unpark).
    type Unparker: Clone + Send + 'static;

    /// The unparker of the calling thread.
    fn unparker() -> Self::Unparker;

    /// Sleeps until the calling thread's token is set. It may also return for no reason.
    fn park();

    /// Sets a thread's token. It must work from an interrupt, and after that thread has gone.
    fn unpark(unparker: Self::Unparker);

    /// Lets another thread finish a step that the caller needs. The default suits a core that runs
    /// one thread.
    fn yield_now() {
        crate::sync::spin_loop();
    }

    /// How many threads can run at once. With the default of 1, nothing spins before it sleeps.
    fn cores() -> usize {
        1
    }
}

/// The unparker type of a platform.
pub type Unparker<P> = <<P as Platform>::Parker as Parker>::Unparker;

/// Everything that pools and queues need from their surroundings, except a [`Spawner`].
///
/// # Safety
///
/// - [`context`](Self::context) returns null, or the pointer that the calling thread last gave to
///   [`set_context`](Self::set_context) of this very type. A context is of one platform, so two
///   must not meet in one thread-local, as they would in a generic `impl` or by forwarding.
/// - [`catch_panic`](Self::catch_panic) calls its closure once, and never unwinds.
/// - [`barrier`](Self::barrier) does what it says whenever [`has_barrier`](Self::has_barrier) is
///   true, and that answer never changes.
pub unsafe trait Platform: Sized + 'static {
    /// How threads sleep and wake.
    type Parker: Parker;
    /// The monotonic clock, or [`NoClock`].
    type Clock: Clock;
    /// The short lock around heaps and the list of workers.
    type Lock: RawLock;

    /// Whether a waiter gives its time slice away a few times before it sleeps. This pays where
    /// threads share cores and waking one is a system call.
    const YIELDS_BEFORE_SLEEP: bool = false;

    /// The calling thread's context. Without one, a task cannot see its cancellation flag, and a
    /// worker that joins a task of its own pool waits for it instead of running it.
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

    /// Runs `work`, and catches its panic. The default, for targets that do not unwind, aborts.
    #[inline]
    fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
        Ok(abort_on_panic(work))
    }

    /// Goes on with a panic that [`catch_panic`](Self::catch_panic) caught.
    fn resume_panic(_panic: Panic) -> ! {
        panic!("a task panicked")
    }

    /// Whether [`barrier`](Self::barrier) works here.
    #[inline]
    fn has_barrier() -> bool {
        false
    }

    /// Makes every other thread of the program pass a `SeqCst` fence before this returns.
    fn barrier() {}

    /// Whether the calling thread has something that should follow its tasks, such as a tracing span.
    #[inline]
    fn has_task_context() -> bool {
        false
    }

    /// Wraps a task so that it runs with the calling thread's baggage.
    #[inline]
    fn with_task_context<T>(task: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
        task
    }
}

pub(crate) fn unparker<P: Platform>() -> Unparker<P> {
    abort_on_panic(P::Parker::unparker)
}

pub(crate) fn unpark<P: Platform>(unparker: Unparker<P>) {
    abort_on_panic(|| P::Parker::unpark(unparker));
}

pub(crate) fn park_until<P: Platform>(deadline: Instant) {
    abort_on_panic(|| {
        if P::Clock::EXISTS && deadline != Instant::NEVER {
            P::Clock::park_until(deadline);
        } else {
            P::Parker::park();
        }
    });
}

pub(crate) fn yield_now<P: Platform>() {
    abort_on_panic(P::Parker::yield_now);
}

#[inline]
pub(crate) fn cores<P: Platform>() -> usize {
    abort_on_panic(P::Parker::cores)
}

#[inline]
pub(crate) fn now<P: Platform>() -> Instant {
    abort_on_panic(P::Clock::now)
}
