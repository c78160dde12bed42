//! The affinity, niceness, policy and name of a worker, and the count of CPUs.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, thread};

use corepool::platform::Parker;
use corepool_std::{
    ForkJoinPool, LinkedBlockingQueue, PoolHandle, Std, ThreadPoolExecutor, executors,
};
use rustix::process::{getpid, getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::isolated;
use crate::support::{Gate, watchdog};

/// The calling thread's CPUs and scheduling policy.
fn placement() -> (CpuSet, i32) {
    // SAFETY: the call takes no pointer.
    (sched_getaffinity(None).unwrap(), unsafe { libc::sched_getscheduler(0) })
}

fn niceness() -> i32 {
    getpriority_process(None).unwrap()
}

fn one_cpu() -> CpuSet {
    let mut only = CpuSet::new();
    only.set(sched_getcpu());
    only
}

fn pin() {
    sched_setaffinity(None, &one_cpu()).unwrap();
}

/// Runs `work` on a new thread that is pinned, and has the policy for batch jobs.
fn on_odd_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let odd = || {
        pin();
        let priority = libc::sched_param { sched_priority: 0 };
        // SAFETY: the call only reads `priority`.
        assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &priority) }, 0);
        work()
    };
    thread::scope(|scope| scope.spawn(odd).join().unwrap())
}

fn with_every_kind(check: impl Fn(PoolHandle)) {
    let factory = ThreadPoolExecutor::builder()
        .thread_factory(|worker| worker.builder().spawn(|| worker.run()));
    check(factory.build().unwrap().handle());
    check(executors::single().unwrap().handle());
    check(executors::cached().unwrap().handle());
    check(executors::scheduled(1).unwrap().handle());
    check(ForkJoinPool::new(1).unwrap().handle());
}

fn on_worker<R: Send + 'static>(pool: &PoolHandle, ask: fn() -> R) -> R {
    pool.submit(ask).unwrap().join().unwrap()
}

#[test]
fn a_worker_is_placed_as_its_builder_is_and_not_as_its_submitter() {
    let _watchdog = watchdog();
    let wanted = placement();
    with_every_kind(|pool| assert_eq!(on_odd_thread(|| on_worker(&pool, placement)), wanted));

    let (pool, odd) = on_odd_thread(|| (executors::single().unwrap(), placement()));
    assert_eq!(on_worker(&pool.handle(), placement), odd);
}

#[test]
fn a_worker_has_the_niceness_of_its_builder_where_the_system_allows_that() {
    let _watchdog = watchdog();
    let wanted = niceness();
    with_every_kind(|pool| {
        let submit = || {
            setpriority_process(None, 19).unwrap();
            let seen = on_worker(&pool, niceness);
            let may_go_back = setpriority_process(None, wanted).is_ok();
            assert_eq!(seen, if may_go_back { wanted } else { 19 });
        };
        thread::scope(|scope| scope.spawn(submit).join().unwrap());
    });
    let build = || setpriority_process(None, 19).map(|()| executors::single().unwrap());
    let pool = thread::spawn(build).join().unwrap().unwrap();
    assert_eq!(on_worker(&pool.handle(), niceness), 19);
}

#[test]
fn a_factory_may_pin_its_thread_to_the_cpu_of_the_submitter() {
    let _watchdog = watchdog();
    let only = one_cpu();
    let builder = ThreadPoolExecutor::builder().thread_factory(move |worker| {
        worker.builder().spawn(move || {
            sched_setaffinity(None, &only).unwrap();
            worker.run();
        })
    });
    let pool = builder.build().unwrap();
    let submit = || sched_setaffinity(None, &only).map(|()| on_worker(&pool.handle(), placement));
    assert_eq!(on_odd_thread(submit).unwrap().0, only);
}

#[test]
fn a_pinned_thread_that_comes_first_decides_nothing_for_the_process() {
    isolated(|| {
        let cpus = thread::available_parallelism().unwrap().get();
        let common_worker = on_odd_thread(|| {
            let _ = LinkedBlockingQueue::<u8>::new().poll_timeout(Duration::from_millis(1));
            on_worker(&ForkJoinPool::common().handle(), placement)
        });
        assert_eq!(common_worker, placement());
        let default_size = ThreadPoolExecutor::builder().build().unwrap().settings().core_threads;
        assert_eq!([Std::cores(), default_size, ForkJoinPool::common().parallelism()], [cpus; 3]);
    });
}

#[test]
fn a_pinned_main_thread_does_not_decide_the_count_for_the_others() {
    isolated(|| {
        let cpus = thread::available_parallelism().unwrap().get();
        let only = one_cpu();
        sched_setaffinity(Some(getpid()), &only).unwrap();
        let first = || sched_setaffinity(None, &only).map(|()| Std::cores());
        assert_eq!(on_odd_thread(first), Ok(1));
        assert_eq!(
            [Std::cores(), ForkJoinPool::builder().build().unwrap().parallelism()],
            [cpus; 2]
        );
    });
}

#[test]
fn the_kernel_shows_a_different_name_for_each_worker() {
    let _watchdog = watchdog();
    let builder = || ThreadPoolExecutor::builder().core_threads(12);
    let builders = (0..11).map(|_| builder()).chain([builder().thread_name("a rather long name")]);
    let mut names = BTreeSet::new();
    for pool in builders.map(|builder| builder.build().unwrap()) {
        let gate = Gate::default();
        let name = |pass: &Gate| {
            let pass = pass.task();
            move || (pass(), fs::read_to_string("/proc/thread-self/comm").unwrap()).1
        };
        let handles: Vec<_> = (0..12).map(|_| pool.submit(name(&gate)).unwrap()).collect();
        gate.await_arrivals(12);
        gate.open();
        names.extend(handles.into_iter().map(|handle| handle.join().unwrap()));
    }
    assert_eq!(names.len(), 12 * 12);
    assert!(names.contains("a rather lon-12\n"), "{names:?}");
}
