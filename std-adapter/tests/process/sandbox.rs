//! Fork/join under a seccomp filter. Each test filters only its own process.

use std::ffi::c_long;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool::platform::Platform;
use corepool_std::{ForkContext, ForkJoinPool, Std, managed_block};
use libc::{SYS_membarrier, SYS_sched_setaffinity};

use crate::isolated;
use crate::support::{Counter, Gate, eventually};

const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const DEPTH: usize = 40;

/// Answers `call` with `action` from now on, in every thread.
fn filter(call: c_long, action: u32) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, action),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    let (mode, everywhere) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_TSYNC);
    // SAFETY: the first call takes no pointer, and the second only reads the four steps.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::syscall(libc::SYS_seccomp, mode, everywhere, &program), 0);
    }
}

/// Runs `leaf` beneath `depth` joins, whose second halves each add one to `halves`.
fn beneath(
    cx: &ForkContext,
    depth: usize,
    halves: &Counter,
    leaf: impl FnOnce(&ForkContext) + Send,
) {
    match depth {
        0 => leaf(cx),
        _ => cx.join(|cx| beneath(cx, depth - 1, halves, leaf), |_| halves.bump()).0,
    }
}

/// Pushes [`DEPTH`] halves while the only thief is held, so that most are pushed without a fence.
/// It then refuses `calls`, lets the thief go, and runs `leaf`.
fn refuse_in_mid_run(calls: &[c_long], leaf: impl FnOnce(&ForkContext, &Counter) + Send) {
    let (pool, thief, halves) =
        (ForkJoinPool::new(2).unwrap(), Gate::default(), Counter::default());
    eventually(Std::has_barrier);
    pool.execute(thief.task()).unwrap();
    thief.await_arrivals(1);
    pool.invoke(|cx| {
        beneath(cx, DEPTH, &halves, |cx| {
            calls.iter().for_each(|&call| filter(call, REFUSE));
            thief.open();
            eventually(|| !Std::has_barrier());
            leaf(cx, &halves);
        });
    });
    assert_eq!(halves.get(), DEPTH);
    steal_everything(&pool);
}

fn steal_everything(pool: &ForkJoinPool) {
    let halves = Counter::default();
    pool.invoke(|cx| beneath(cx, DEPTH, &halves, |_| eventually(|| halves.get() == DEPTH)));
    assert_eq!(halves.get(), DEPTH);
}

#[test]
fn a_pool_works_where_the_barrier_is_refused_from_the_start() {
    isolated(|| {
        filter(SYS_membarrier, REFUSE);
        steal_everything(&ForkJoinPool::new(2).unwrap());
        assert!(!Std::has_barrier());
    });
}

#[test]
fn a_pool_without_the_barrier_never_calls_it() {
    isolated(|| {
        filter(SYS_membarrier, libc::SECCOMP_RET_KILL_PROCESS);
        let builder = || ForkJoinPool::builder().parallelism(2).process_barrier(false);
        steal_everything(builder().build_common().unwrap());
        let pool = builder().build().unwrap();
        steal_everything(&pool);
        pool.shutdown();
        assert_eq!(pool.invoke(|cx| cx.join(|_| 1, |_| 2)), (1, 2));
    });
}

#[test]
fn jobs_from_before_the_refusal_are_stolen_from_a_busy_owner() {
    isolated(|| {
        refuse_in_mid_run(&[SYS_membarrier], |_, halves| eventually(|| halves.get() == DEPTH));
    });
}

#[test]
fn with_no_substitute_the_jobs_wait_for_their_owner_to_join() {
    isolated(|| {
        refuse_in_mid_run(&[SYS_membarrier, SYS_sched_setaffinity], |cx, halves| {
            assert!(halves.get() < DEPTH / 2, "a job was stolen without a barrier");
            cx.join(|_| eventually(|| halves.get() == DEPTH), |_| ());
        });
    });
}

#[test]
fn with_no_substitute_the_jobs_wait_for_their_owner_to_block() {
    isolated(|| {
        refuse_in_mid_run(&[SYS_membarrier, SYS_sched_setaffinity], |_, halves| {
            managed_block(|| eventually(|| halves.get() == DEPTH));
        });
    });
}

/// The filter stops the thread that registers, so the test goes on only if that is not the caller.
#[test]
fn the_first_call_does_not_wait_for_the_registration() {
    isolated(|| {
        extern "C" fn stop(_signal: libc::c_int) {
            loop {
                thread::sleep(Duration::MAX);
            }
        }

        // SAFETY: the handler only sleeps, which a signal handler may do.
        unsafe { libc::signal(libc::SIGSYS, stop as *const () as libc::sighandler_t) };
        filter(SYS_membarrier, libc::SECCOMP_RET_TRAP);
        static HAS_RETURNED: AtomicBool = AtomicBool::new(false);
        thread::spawn(|| {
            steal_everything(&ForkJoinPool::new(2).unwrap());
            HAS_RETURNED.store(true, SeqCst);
        });
        eventually(|| HAS_RETURNED.load(SeqCst));
    });
}
