//! Telling the pools of a process that their threads are gone, as in the child of a `fork()`.
//!
//! Each pool has a [`Registration`], which keeps its [`ForkHook`] in one table. A thread that forks
//! holds the table's lock throughout, and the child then runs every hook.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use corepool::platform::ForkHook;

type Table = BTreeMap<u64, ForkHook>;

static HOOKS: Mutex<Table> = Mutex::new(Table::new());

/// No `fork()` happens while the caller has the guard.
pub(crate) fn lock() -> MutexGuard<'static, Table> {
    #[cfg(all(unix, not(miri)))]
    unix::install_handlers();
    HOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs every hook, unless a thread that is gone holds the table.
///
/// # Safety
///
/// The caller is the only thread of the process.
#[cfg(any(unix, windows))]
#[cfg_attr(miri, allow(dead_code, reason = "Miri has no `fork()`"))]
pub(crate) unsafe fn run_hooks() {
    if let Ok(hooks) = HOOKS.try_lock() {
        // SAFETY: the caller's promise.
        hooks.values().for_each(|hook| unsafe { hook.run() });
    }
}

/// A pool's place in the table.
pub(crate) struct Registration(u64);

impl Registration {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // Relaxed: the numbers only have to differ.
        Self(NEXT.fetch_add(1, Relaxed))
    }

    pub(crate) fn keep(&self, hook: ForkHook) {
        lock().insert(self.0, hook);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock().remove(&self.0);
    }
}

#[cfg(all(unix, not(miri)))]
pub(crate) use unix::spawn;

#[cfg(any(not(unix), miri))]
pub(crate) fn spawn(
    builder: std::thread::Builder,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<()>> {
    builder.spawn(work)
}

#[cfg(all(unix, not(miri)))]
mod unix {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    use std::sync::{LazyLock, MutexGuard};
    use std::thread::{self, JoinHandle};
    use std::time::Duration;
    use std::{io, ptr};

    use super::{Table, lock, run_hooks};
    use crate::ambient::{CLOCK_START, CONTEXT, FORKER};

    /// How many [`Transition`]s exist.
    static TRANSITIONS: AtomicUsize = AtomicUsize::new(0);

    thread_local! {
        /// The table's guard, while this thread forks.
        static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, Table>>>> = const { Cell::new(None) };
        static ENDING: Cell<Option<Transition>> = const { Cell::new(None) };
    }

    /// Two threads may both install the handlers, which does no harm. With a `Once`, a child could
    /// wait for ever for a thread of its parent.
    pub(super) fn install_handlers() {
        static ARE_INSTALLED: AtomicBool = AtomicBool::new(false);
        // SAFETY: the handlers are functions of this library, and none of them unwinds.
        let install = || unsafe { libc::pthread_atfork(Some(before), Some(after), Some(in_child)) };
        if !ARE_INSTALLED.load(SeqCst) && install() == 0 {
            ARE_INSTALLED.store(true, SeqCst);
        }
    }

    extern "C" fn before() {
        // The first reading of the clock takes a lock, so it must not be under way.
        LazyLock::force(&CLOCK_START);
        HELD.set(HELD.take().or_else(|| Some(ManuallyDrop::new(lock()))));
        while TRANSITIONS.load(SeqCst) != 0 {
            thread::sleep(Duration::from_micros(50));
        }
    }

    extern "C" fn after() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }

    extern "C" fn in_child() {
        after();
        // SAFETY: a child has only the thread that forked.
        unsafe { run_hooks() };
        // If that thread was a worker, it is none here, and its joins go to the child's common pool.
        CONTEXT.set(ptr::null());
        FORKER.set(None);
    }

    /// Makes `fork()` wait while a thread starts or ends. The standard library holds a lock of its own
    /// in both steps, and a child that inherits that lock can start no thread.
    struct Transition;

    impl Transition {
        fn begin() -> Self {
            let _no_fork = lock();
            TRANSITIONS.fetch_add(1, SeqCst);
            Self
        }
    }

    impl Drop for Transition {
        fn drop(&mut self) {
            TRANSITIONS.fetch_sub(1, SeqCst);
        }
    }

    /// Starts a thread that neither starts nor ends during a `fork()`.
    pub(crate) fn spawn(
        builder: thread::Builder,
        work: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        let starting = Transition::begin();
        builder.spawn(move || {
            drop(starting);
            work();
            // Thread-locals are dropped after the standard library's step, and the newest first.
            ENDING.set(Some(Transition::begin()));
        })
    }
}
