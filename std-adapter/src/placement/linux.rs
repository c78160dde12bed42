//! Reading and changing a thread's [`Placement`] on Linux.
//!
//! The placement *of the process* is that of its main thread, as for `taskset -p` and `renice`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{panic, thread};

use rustix::process::{getpid, getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

/// A part is `None` if a sandbox does not let us read it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placement {
    cpus: Option<CpuSet>,
    niceness: Option<i32>,
    policy: Option<Policy>,
}

impl Placement {
    pub(crate) fn of_this_thread() -> Self {
        Self::of(None)
    }

    pub(crate) fn of_process() -> Self {
        Self::of(Some(getpid()))
    }

    /// The placement that a new thread would inherit from `thread`.
    fn of(thread: Option<Pid>) -> Self {
        let (mut niceness, mut policy) = (getpriority_process(thread).ok(), Policy::of(thread));
        if let Some(policy) = policy.as_mut().filter(|it| it.kind & libc::SCHED_RESET_ON_FORK != 0)
        {
            // With this flag a thread passes on nothing that is more urgent than the default.
            policy.kind &= !libc::SCHED_RESET_ON_FORK;
            if policy.priority > 0 {
                (*policy, niceness) = (Policy { kind: libc::SCHED_OTHER, priority: 0 }, Some(0));
            }
            niceness = niceness.map(|niceness| niceness.max(0));
        }
        Self { cpus: sched_getaffinity(thread).ok(), niceness, policy }
    }

    /// Gives the calling thread this placement, as far as the system allows. A process without
    /// privileges cannot make a thread more urgent.
    ///
    /// It sets only what differs, because a sandbox may kill a process for these calls.
    pub(crate) fn apply(&self) {
        let now = Self::of_this_thread();
        if let Some(cpus) = self.cpus.filter(|_| self.cpus != now.cpus) {
            let _ = sched_setaffinity(None, &cpus);
        }
        if let Some(niceness) = self.niceness.filter(|_| self.niceness != now.niceness) {
            let _ = setpriority_process(None, niceness);
        }
        if let Some(policy) = self.policy.filter(|_| self.policy != now.policy) {
            policy.apply();
        }
    }

    /// Runs `work` with this placement. If the caller has another, that takes a short-lived thread.
    pub(crate) fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let mut work = Some(work);
        let mut run_once = || work.take().map(|work| work());
        let mut result = None;
        if *self != Self::of_this_thread() {
            result = thread::scope(|scope| {
                let placed = || {
                    self.apply();
                    run_once()
                };
                let thread = thread::Builder::new().spawn_scoped(scope, placed).ok()?;
                thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
            });
        }
        result.or_else(run_once).expect("`work` has run on one of the two threads")
    }
}

/// A scheduling policy, and the real-time priority within it.
///
/// We make the system calls ourselves, because musl's wrappers always fail.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Policy {
    kind: c_int,
    priority: c_int,
}

impl Policy {
    fn of(thread: Option<Pid>) -> Option<Self> {
        let (thread, mut priority) = (Pid::as_raw(thread), 0);
        // SAFETY: the kernel's `sched_param` is one `int`, and the first call takes no pointer.
        let (kind, status) = unsafe {
            let kind = libc::syscall(libc::SYS_sched_getscheduler, thread);
            (kind, libc::syscall(libc::SYS_sched_getparam, thread, &raw mut priority))
        };
        (kind >= 0 && status == 0).then_some(Self { kind: kind as c_int, priority })
    }

    fn apply(self) {
        // SAFETY: the kernel's `sched_param` is one `int`, which this call only reads.
        unsafe {
            libc::syscall(libc::SYS_sched_setscheduler, 0, self.kind, &raw const self.priority)
        };
    }
}

pub(crate) fn cpus_in(set: &CpuSet) -> impl Iterator<Item = usize> {
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu))
}

pub(crate) fn union(mut set: CpuSet, other: &CpuSet) -> CpuSet {
    if set != *other {
        cpus_in(other).for_each(|cpu| set.set(cpu));
    }
    set
}

/// What `available` says on a thread that may use the CPUs of both the caller and the process.
///
/// `available` also heeds the quota of the control group. It reads files for that, so we keep its
/// answer for as long as the number of CPUs stays the same.
pub(crate) fn count_cpus(available: fn() -> usize) -> usize {
    /// The number of CPUs in the high half, and the answer in the low half. Relaxed: it is a cache.
    static KNOWN: AtomicU32 = AtomicU32::new(0);

    let (Ok(own), Ok(process)) = (sched_getaffinity(None), sched_getaffinity(Some(getpid())))
    else {
        return available();
    };
    let (cpus, known) = (union(own, &process), KNOWN.load(Relaxed));
    if cpus.count() == known >> 16 {
        return usize::from(known as u16).max(1);
    }
    let answer = match cpus.count() {
        1 => 1,
        _ => Placement { cpus: Some(cpus), ..Placement::of_this_thread() }.run(available),
    };
    KNOWN.store(cpus.count() << 16 | u32::from(answer as u16), Relaxed);
    answer
}
