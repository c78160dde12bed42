//! No allocation, and no bytes of flash for the initial state.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use corepool::platform::NoSpawner;
use corepool::pool::StaticPool;
use corepool::schedule::StaticScheduler;

use crate::allocator::allocations;
use crate::port::{Host, Threads};
use crate::support::watchdog;

#[test]
fn the_whole_life_of_a_pool_allocates_nothing() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, NoSpawner, 1, 4, 16, 2> = StaticPool::new(NoSpawner);
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let core = thread::spawn(|| allocations_in(|| POOL.lend().unwrap()));

    let by_submitter = allocations_in(|| {
        let submitter = POOL.interrupt_submitter().unwrap();
        for number in 0..500 {
            POOL.execute(|| _ = RUNS.fetch_add(1, SeqCst)).unwrap();
            submitter.execute(|| _ = RUNS.fetch_add(1, SeqCst)).unwrap();
            let handle = POOL.submit(move || number).unwrap();
            assert_eq!(handle.join().unwrap(), number);
        }
        POOL.close();
        POOL.execute(|| ()).unwrap_err();
    });
    assert_eq!((by_submitter, core.join().unwrap(), RUNS.load(SeqCst)), (0, 0, 1_000));
    assert_eq!(allocations_in(|| drop(std::hint::black_box(Box::new(1)))), 1, "the count works");
}

fn allocations_in(work: impl FnOnce()) -> usize {
    // The parker's handle to this thread may be made on first use.
    drop(thread::current());
    let before = allocations();
    work();
    allocations() - before
}

#[cfg_attr(miri, ignore = "it reads padding")]
#[test]
fn a_new_pool_is_all_zero_bytes() {
    type Urgent = corepool::static_pool! { platform: Host, priorities: true };

    static POOL: StaticPool<Host, Threads, 3, 5, 24, 2> = StaticPool::new(Threads);
    static URGENT: Urgent = StaticPool::new(NoSpawner);
    static SCHEDULER: StaticScheduler<Host, Threads, 2, 3> = StaticScheduler::new(Threads);
    assert_all_zero(&POOL);
    assert_all_zero(&URGENT);
    assert_all_zero(&SCHEDULER);
}

fn assert_all_zero<Pool>(pool: &'static Pool) {
    let bytes = std::ptr::from_ref(pool).cast::<MaybeUninit<u8>>();
    // SAFETY: the bytes are the static's, which nothing else uses, and the loader wrote them all.
    let byte = |offset| unsafe { bytes.add(offset).read_volatile().assume_init() };
    assert_eq!((0..size_of::<Pool>()).find(|&offset| byte(offset) != 0), None);
}
