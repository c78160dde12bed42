//! Where and how urgently a thread runs, and how many CPUs the process has.
//!
//! A [`Placement`] is a thread's CPU affinity, niceness and scheduling policy. On Linux a new thread
//! inherits them from the thread that starts it, which for a worker is any thread that submits a task.
//! So a pool records a placement when it is built, and gives that to each worker. On other systems, and
//! under Miri, a placement is empty.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

#[cfg(all(target_os = "linux", not(miri)))]
mod linux;

#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) use linux::{Placement, count_cpus, cpus_in, union};

#[cfg(any(not(target_os = "linux"), miri))]
mod elsewhere {
    #[derive(Clone, Copy)]
    pub(crate) struct Placement;

    impl Placement {
        pub(crate) fn of_this_thread() -> Self {
            Self
        }

        pub(crate) fn of_process() -> Self {
            Self
        }

        pub(crate) fn apply(&self) {}

        pub(crate) fn run<R>(&self, work: impl FnOnce() -> R) -> R {
            work()
        }
    }

    pub(crate) fn count_cpus(available: fn() -> usize) -> usize {
        available()
    }
}

#[cfg(any(not(target_os = "linux"), miri))]
pub(crate) use elsewhere::{Placement, count_cpus};

/// The largest count that any thread has found. Relaxed: it is a hint.
static MOST_CPUS: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    static HAS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

/// How many CPUs the process can use now. Pinning the calling thread does not lower it.
pub(crate) fn cpu_count() -> usize {
    let count = count_cpus(|| thread::available_parallelism().map_or(1, NonZero::get));
    MOST_CPUS.fetch_max(count, Relaxed);
    HAS_COUNTED.set(true);
    count
}

/// The count on which a waiter decides whether to spin. Until one thread has found a second CPU, each
/// thread counts once, so that a pinned thread that comes first does not decide for the others. A
/// count of one reads no file.
#[inline]
pub(crate) fn most_cpus() -> usize {
    match MOST_CPUS.load(Relaxed) {
        1 if !HAS_COUNTED.get() => cpu_count(),
        most => most,
    }
}
