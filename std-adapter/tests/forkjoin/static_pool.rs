//! The static pool, on a platform with no thread-locals and no barrier.

use std::thread;

use corepool::forkjoin::{ForkContext, StaticForkJoinPool};
use corepool::platform::{NoClock, Platform, SpawnError, Spawner, Token};
use corepool_std::Std;

use crate::allocator::allocations;
use crate::meet;
use crate::support::{Counter, Gate, watchdog};

enum Chip {}

// SAFETY: it keeps every default.
unsafe impl Platform for Chip {
    type Parker = Std;
    type Clock = NoClock;
    type Lock = <Std as Platform>::Lock;
}

fn sum(cx: &ForkContext<Chip>, end: u64) -> u64 {
    cx.split_reduce(0..end, 1, |_, piece| piece.sum(), |a: u64, b| a + b)
}

#[test]
fn lent_cores_steal_from_several_callers_and_leave_at_shutdown() {
    let _watchdog = watchdog();
    let (pool, gate) = (StaticForkJoinPool::<Chip, 4>::new(), Gate::default());
    thread::scope(|threads| {
        let cores = [(); 2].map(|()| threads.spawn(|| pool.run_worker()));
        pool.invoke(|cx| cx.split_for_each(0..3, 1, |_, _| meet(&gate, 3)));
        assert_eq!(pool.steals(), 2);
        // One caller more than there are free worker slots.
        let callers = [(); 3].map(|()| threads.spawn(|| pool.invoke(|cx| sum(cx, 20_000))));
        assert_eq!(callers.map(|caller| caller.join().unwrap()), [199_990_000; 3]);
        pool.shutdown();
        assert_eq!(cores.map(|core| core.join().unwrap()), [true; 2]);
    });
}

#[test]
fn spawned_cores_run_halves_and_forks() {
    let _watchdog = watchdog();
    static POOL: StaticForkJoinPool<Chip, 3> = StaticForkJoinPool::new();
    struct Cores(Counter);

    impl Spawner for Cores {
        fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
            assert_eq!(slot, self.0.bump());
            thread::spawn(|| token.run());
            Ok(())
        }
    }

    POOL.prestart(&Cores(Counter::default())).unwrap();
    let (halves, forks) = (Gate::default(), Gate::default());
    POOL.invoke(|cx| {
        cx.split_for_each(0..3, 1, |_, _| meet(&halves, 3));
        cx.scope(|scope| (0..3).for_each(|_| drop(scope.fork(|_| meet(&forks, 3)))));
    });
    POOL.shutdown();
}

#[test]
fn a_pool_with_no_helper_works_without_allocating_and_a_full_one_lends_nothing() {
    let before = allocations();
    let pool = StaticForkJoinPool::<Chip, 1>::new();
    let outcome =
        pool.invoke(|cx| (sum(cx, 100), pool.run_worker(), pool.invoke(|cx| sum(cx, 100))));
    assert_eq!((outcome, allocations()), ((4950, false, 4950), before));
}
