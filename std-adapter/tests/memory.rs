//! Memory follows the unfinished tasks: each way to run one needs as much for 10 N as for N.
//!
//! Tasks are freed on other threads than they were made on, so the whole process is measured. That
//! is why this file has one test.

#[path = "support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corepool_std::{
    ExecutorExt, ForkJoinPool, PoolHandle, Queue, Rejection, ThreadPoolExecutor, executors,
};
use support::{Gate, LONG, watchdog};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const N: usize = if cfg!(miri) { 20 } else { 300 };

/// Runs a number of tasks on a pool, of which only a few are unfinished at any time.
type Way = fn(&PoolHandle, usize);

const WAYS: [(&str, Way); 9] = [
    ("join", |pool, n| (0..n).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap())),
    ("cancel", cancel),
    ("invoke_all", |pool, n| (0..n).for_each(|_| drop(pool.invoke_all([|| ()]).unwrap()))),
    ("invoke_any", |pool, n| (0..n).for_each(|_| pool.invoke_any([|| (); 2]).unwrap())),
    ("map", |pool, n| assert_eq!(pool.map(0..n, 8, |_| ()).flatten().count(), n)),
    ("many maps", |pool, n| (0..n).for_each(|_| drop(pool.map(0..2, 2, |_| ()).next()))),
    ("many scopes", |pool, n| (0..n).for_each(|_| pool.scope(|s| s.execute(|| ()).unwrap()))),
    ("one scope", |pool, n| {
        pool.scope(|s| (0..n).for_each(|_| s.submit(|| ()).unwrap().join().unwrap()));
    }),
    ("completion", |pool, n| {
        let service = pool.completion_service();
        (0..n).for_each(|_| drop((service.submit(|| ()).unwrap(), service.take().unwrap())));
    }),
];

fn cancel(pool: &PoolHandle, tasks: usize) {
    for _ in 0..tasks {
        pool.submit(|| ()).unwrap().cancel();
    }
}

/// Twenty bytes left behind by each task would fail this.
fn assert_flat(what: &str, run: impl Fn(usize)) {
    let [few, many] = [N, 10 * N].map(|tasks| {
        PEAK_BYTES.store(0, Relaxed);
        run(tasks);
        PEAK_BYTES.load(Relaxed)
    });
    assert!(many < few + (48 << 10), "{what}: {few} bytes, and then {many}");
}

fn check_pool(name: &str, pool: &PoolHandle) {
    for (way, run) in WAYS {
        let _watchdog = watchdog();
        assert_flat(&format!("{way} on {name}"), |tasks| run(pool, tasks));
        assert_flat(&format!("{way} inside {name}"), |tasks| {
            let own = pool.clone();
            pool.submit(move || run(&own, tasks)).unwrap().join().unwrap();
        });
    }
    let _watchdog = watchdog();
    let stuck = Gate::default();
    let blocker = pool.submit(stuck.task()).unwrap();
    stuck.await_arrivals(1);
    assert_flat(&format!("cancel behind the stuck worker of {name}"), |tasks| cancel(pool, tasks));
    stuck.open();
    blocker.join().unwrap();
}

#[test]
fn ten_times_the_tasks_need_no_more_memory() {
    for (name, queue) in [("a linked queue", Queue::Linked), ("a priority queue", Queue::Priority)]
    {
        let pool = ThreadPoolExecutor::builder().core_threads(1).queue(queue).build().unwrap();
        check_pool(name, &pool.handle());
    }
    let scheduler = executors::scheduled(1).unwrap();
    check_pool("a scheduler", &scheduler.handle());
    assert_flat("cancelled timers", |timers| {
        (0..timers).for_each(|_| assert!(scheduler.schedule(LONG, || ()).unwrap().cancel()));
    });
    let fork_join = ForkJoinPool::builder().parallelism(1).build().unwrap();
    check_pool("a fork/join pool", &fork_join.handle());

    let _watchdog = watchdog();
    let full = ThreadPoolExecutor::builder().core_threads(1).queue(Queue::Array(4));
    let full = full.rejection(Rejection::CallerRuns).build().unwrap();
    assert_flat("tasks that a worker runs as their caller", |tasks| {
        let own = full.handle();
        let flood = move || (0..tasks).for_each(|_| own.execute(|| ()).unwrap());
        full.submit_timeout(flood, LONG).unwrap().join().unwrap();
    });

    let (pool, long) = (executors::fixed(2).unwrap(), Gate::default());
    pool.scope(|s| {
        s.execute(long.task()).unwrap();
        assert_flat("a scope behind one long task", |tasks| {
            (0..tasks).for_each(|_| s.submit(|| ()).unwrap().join().unwrap());
        });
        long.open();
    });
}
