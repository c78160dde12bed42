//! Scopes and their forks.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, thread};

use corepool_std::{ForkScope, scope};

use crate::allocator::bytes_held;
use crate::support::{Counter, Gate, PanicOnDrop, watchdog};
use crate::{fail, meet, panic_of, pool, stolen_join};

#[test]
fn any_number_of_forks_can_be_joined_in_any_order() {
    let _watchdog = watchdog();
    for parallelism in [1, 4] {
        pool(parallelism).invoke(|cx| {
            cx.scope(|scope| {
                let mut forks: Vec<_> =
                    (0..20_000).map(|n| (n, scope.fork(move |_| n * 2))).collect();
                fastrand::Rng::with_seed(7).shuffle(&mut forks);
                forks.into_iter().for_each(|(n, fork)| assert_eq!(fork.join(), n * 2));
            });
        });
    }
}

#[test]
fn forks_of_any_size_and_alignment_keep_their_captures() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Aligned(usize);

    scope(|scope| {
        for n in 0..200 {
            let (aligned, large, wide) = (Aligned(n), [n; 700], n as u128);
            scope.fork(move |_| assert_eq!((&raw const aligned).addr() % 256 + { aligned }.0, n));
            scope.fork(move |_| assert_eq!(large, [n; 700]));
            scope.fork(move |_| assert_eq!(wide, n as u128));
        }
    });
}

#[test]
fn a_scope_waits_for_forks_whose_handles_are_dropped_or_forgotten() {
    let _watchdog = watchdog();
    static FORGOTTEN: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
    let (runs, results) = (Counter::default(), Counter::default());
    pool(3).invoke(|cx| {
        cx.scope(|scope| {
            for _ in 0..1000 {
                scope.fork(|_| (runs.bump(), results.on_drop()));
            }
            // The handle stays reachable, so that a leak checker does not report it.
            let forgotten = Box::leak(Box::new(scope.fork(|_| runs.bump())));
            FORGOTTEN.store(ptr::from_mut(forgotten).cast(), Relaxed);
        });
        assert_eq!((runs.get(), results.get()), (1001, 1000));
    });
}

#[test]
fn a_chain_of_forks_does_not_grow_the_stack() {
    let _watchdog = watchdog();
    fn link<'scope>(scope: &'scope ForkScope<'scope, '_>, left: u32, runs: &'scope Counter) {
        runs.bump();
        if left > 1 {
            scope.fork(move |_| link(scope, left - 1, runs));
        }
    }
    let runs = Counter::default();
    pool(2).invoke(|cx| cx.scope(|scope| link(scope, 100_000, &runs)));
    assert_eq!(runs.get(), 100_000);
}

#[test]
fn recursion_through_one_scope_gives_the_serial_answer() {
    let _watchdog = watchdog();
    fn fib<'scope>(scope: &'scope ForkScope<'scope, '_>, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let (older, newer) =
            (scope.fork(move |_| fib(scope, n - 1)), scope.fork(move |_| fib(scope, n - 2)));
        older.join() + newer.join()
    }
    for parallelism in [1, 2, 5] {
        assert_eq!(pool(parallelism).invoke(|cx| cx.scope(|scope| fib(scope, 20))), 6765);
    }
}

#[test]
fn forks_that_are_joined_oldest_first_leave_no_memory_behind() {
    pool(1).invoke(|cx| {
        cx.scope(|scope| {
            let round = || [(); 3].map(|()| scope.fork(|_| ())).map(|fork| fork.join());
            let before = bytes_held();
            (0..10_000).for_each(|_| _ = round());
            assert!(bytes_held() - before < 16 << 10);
        });
    });
}

#[test]
fn a_sliding_window_of_forks_and_cancelled_forks_leave_no_memory_behind() {
    pool(1).invoke(|cx| {
        cx.scope(|scope| {
            let oldest = scope.fork(|_| "untouched");
            let mut window: VecDeque<_> = (0..4).map(|n| scope.fork(move |_| n)).collect();
            let before = bytes_held();
            for n in 4..10_000 {
                window.push_back(scope.fork(move |_| n));
                assert_eq!(window.pop_front().unwrap().join(), n - 4);
            }
            assert!(bytes_held() - before < 64 << 10, "after joins");
            (0..10_000).for_each(|_| assert!(scope.fork(|_| ()).cancel()));
            assert!(bytes_held() - before < 64 << 10, "after cancels");
            assert_eq!(oldest.join(), "untouched");
        });
    });
}

#[test]
fn a_stolen_half_an_inner_scope_and_a_plain_thread_can_fork() {
    let _watchdog = watchdog();
    let runs = Counter::default();
    let (open, closed) = (pool(2), pool(1));
    closed.shutdown();
    open.invoke(|cx| {
        cx.scope(|scope| stolen_join(cx, |_| (), |_| drop(scope.fork(|_| runs.bump()))));
        assert_eq!(runs.get(), 1);
    });
    for pool in [open, pool(1), closed] {
        pool.invoke(|cx| {
            let before = runs.get();
            cx.scope(|outer| {
                cx.scope(|_| drop(outer.fork(|_| runs.bump())));
                thread::scope(|threads| {
                    threads.spawn(|| drop(outer.fork(|_| runs.bump())));
                    threads.spawn(|| outer.fork(|_| runs.bump()).join());
                });
            });
            assert_eq!(runs.get(), before + 3);
        });
    }
}

#[test]
fn a_fork_that_is_running_elsewhere_is_waited_for() {
    let _watchdog = watchdog();
    pool(3).invoke(|cx| {
        cx.scope(|scope| {
            let started = || {
                let gate = Gate::default();
                let inside = gate.clone();
                let fork = scope.fork(move |_| {
                    meet(&inside, 2);
                    (0..500).map(|_| thread::yield_now()).count()
                });
                meet(&gate, 2);
                fork
            };
            assert_eq!(started().join(), 500);
            assert_eq!(
                thread::scope(|threads| threads.spawn(|| started().join()).join().unwrap()),
                500
            );
            assert!(!started().cancel());
        });
    });
}

#[test]
fn cancelling_an_unstarted_fork_drops_its_closure_at_once() {
    let (drops, runs) = (Counter::default(), Counter::default());
    pool(1).invoke(|cx| {
        cx.scope(|scope| {
            let (capture, runs) = (drops.on_drop(), &runs);
            let fork = scope.fork(move |_| (capture, runs.bump()));
            assert!(!fork.is_finished() && fork.cancel());
            assert_eq!(drops.get(), 1);
        });
    });
    assert_eq!((drops.get(), runs.get()), (1, 0));
}

#[test]
fn a_panic_goes_to_the_handle_or_else_to_the_scope_once_all_forks_have_ended() {
    let _watchdog = watchdog();
    for pool in [pool(1), pool(3)] {
        let runs = Counter::default();
        let with_others = |body: for<'scope> fn(&'scope ForkScope<'scope, '_>)| {
            pool.invoke(|cx| {
                cx.scope(|scope| {
                    (0..50).for_each(|_| drop(scope.fork(|_| runs.bump())));
                    body(scope);
                });
            });
        };
        with_others(|scope| {
            assert_eq!(panic_of(|| scope.fork(|_| fail("joined")).join()), "joined")
        });
        assert_eq!(
            panic_of(|| with_others(|scope| drop(scope.fork(|_| fail("unjoined"))))),
            "unjoined"
        );
        assert_eq!(panic_of(|| with_others(|_| fail("body"))), "body");
        let of_result = panic_of(|| with_others(|scope| drop(scope.fork(|_| PanicOnDrop))));
        assert_eq!((of_result, runs.get()), ("a destructor panicked on purpose", 200));
    }
}
