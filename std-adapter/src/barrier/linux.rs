//! The barrier on Linux: `membarrier(2)`, and a slow substitute for when a sandbox begins to refuse it.
//!
//! ```text
//!   UNKNOWN ──▶ REGISTERING ──▶ WORKS ──▶ REFUSED
//!                    └──────────────────────▲
//! ```
//!
//! Joins skip their fences only in `WORKS`. The state is a hint, and every access to it is `Relaxed`:
//! `run` returns true only if the kernel has reported success.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{fs, thread};

use rustix::io::Errno;
use rustix::thread::{
    CpuSet, MembarrierCommand, Pid, membarrier, sched_getaffinity, sched_setaffinity,
};

use crate::fork;
use crate::placement::{cpus_in, union};

const UNKNOWN: u8 = 0;
const REGISTERING: u8 = 1;
const WORKS: u8 = 2;
const REFUSED: u8 = 3;

/// A child that is forked during `REGISTERING` has no thread to finish that, and keeps its fences.
static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);

/// The directory with an entry for each thread of this process.
const THREADS: &str = "/proc/self/task";

#[inline]
pub(crate) fn exists() -> bool {
    let state = STATE.load(Relaxed);
    state == WORKS || (state == UNKNOWN && start_registering())
}

/// Returns true if the barrier works already.
#[cold]
fn start_registering() -> bool {
    if STATE.compare_exchange(UNKNOWN, REGISTERING, Relaxed, Relaxed).is_ok() {
        // In a process with several threads the call sleeps for many milliseconds, so it gets a
        // thread of its own. The directory has two links, and one more for each thread.
        let is_alone = fs::metadata(THREADS).is_ok_and(|directory| directory.nlink() == 3);
        if is_alone
            || fork::spawn(thread::Builder::new().name("corepool-setup".into()), register).is_err()
        {
            register();
        }
    }
    STATE.load(Relaxed) == WORKS
}

/// A process must register before its first barrier. Trying one shows that both calls are allowed.
fn register() {
    let works = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
        && membarrier(MembarrierCommand::PrivateExpedited).is_ok();
    STATE.store(if works { WORKS } else { REFUSED }, Relaxed);
}

pub(crate) fn run() -> bool {
    let Err(error) = membarrier(MembarrierCommand::PrivateExpedited) else { return true };
    // Some kernels allocate a mask of CPUs for the call, so the next one may succeed.
    if error != Errno::NOMEM {
        STATE.store(REFUSED, Relaxed);
    }
    visit_cpus().is_some()
}

/// A barrier for the jobs that were pushed without a fence before `membarrier` was refused.
///
/// The calling thread runs in turn on each CPU that any thread of the process may use. So no other
/// thread can stay on one CPU throughout this call, and the kernel makes a full fence whenever it
/// switches a thread in or out. `membarrier` itself relies on that for threads that are not running.
#[cold]
fn visit_cpus() -> Option<()> {
    let (own, used) = (sched_getaffinity(None).ok()?, cpus_of_all_threads()?);
    // The call returns only once the calling thread runs on one of the CPUs that it names.
    let visited = cpus_in(&used).try_for_each(|cpu| {
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only)
    });
    // This can fail only where the calls above were refused too, or our own CPUs were taken away.
    let _ = sched_setaffinity(None, &own);
    visited.ok()
}

fn cpus_of_all_threads() -> Option<CpuSet> {
    // A listing can skip a thread if one that it has listed ends meanwhile, so we then start again.
    'listing: loop {
        let entries: Vec<_> = fs::read_dir(THREADS).ok()?.collect();
        let mut cpus = CpuSet::new();
        for entry in entries {
            let thread = Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?)?;
            match sched_getaffinity(Some(thread)) {
                Ok(allowed) => cpus = union(cpus, &allowed),
                // In a `/proc` of another PID namespace the entry is still there, and means nothing.
                Err(Errno::SRCH)
                    if !fs::exists(format!("{THREADS}/{}", thread.as_raw_nonzero())).ok()? =>
                {
                    continue 'listing;
                }
                Err(_) => return None,
            }
        }
        return Some(cpus);
    }
}
