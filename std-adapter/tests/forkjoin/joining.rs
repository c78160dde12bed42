//! `join` and `invoke`.

use std::thread;

use corepool_std::{DEQUE_CAPACITY, ForkContext, ForkJoinPool, join};

use crate::allocator::allocations;
use crate::support::{Counter, Gate, PanicOnDrop, watchdog};
use crate::{fail, fib, meet, panic_of, pool, stolen_join};

#[test]
fn recursion_gives_the_serial_answer_at_any_parallelism() {
    let _watchdog = watchdog();
    for parallelism in [1, 2, 3, 16] {
        let pool = pool(parallelism);
        assert_eq!(pool.invoke(|cx| fib(cx, 22)), 17_711);
        assert!(pool.stats().largest_threads <= parallelism);
    }
}

#[test]
fn a_join_allocates_nothing() {
    let made = pool(1).invoke(|cx| {
        let before = allocations();
        fib(cx, 15);
        allocations() - before
    });
    assert_eq!(made, 0);
}

/// Runs `leaf` beneath `depth` joins, each with `beside` as its second half.
fn beneath(
    cx: &ForkContext,
    depth: usize,
    beside: &(impl Fn() + Sync),
    leaf: impl FnOnce(&ForkContext) + Send,
) {
    match depth {
        0 => leaf(cx),
        _ => cx.join(|cx| beneath(cx, depth - 1, beside, leaf), |_| beside()).0,
    }
}

#[test]
fn recursion_deeper_than_the_deque_runs_every_half_once() {
    let _watchdog = watchdog();
    for parallelism in [1, 3] {
        let pool =
            ForkJoinPool::builder().parallelism(parallelism).stack_size(64 << 20).build().unwrap();
        let runs = Counter::default();
        pool.invoke(|cx| {
            beneath(cx, 10 * DEQUE_CAPACITY, &runs.task(), |cx| assert_eq!(fib(cx, 10), 55))
        });
        assert_eq!(runs.get(), 10 * DEQUE_CAPACITY);
    }
}

#[test]
fn every_half_in_a_full_deque_is_stolen_while_its_owner_is_in_a_leaf() {
    let _watchdog = watchdog();
    const { assert!(DEQUE_CAPACITY >= 256) };
    let pool = ForkJoinPool::builder().parallelism(2).stack_size(16 << 20).build().unwrap();
    let (thief, halves) = (Gate::default(), Gate::default());
    halves.open();
    pool.execute(thief.task()).unwrap();
    thief.await_arrivals(1);
    pool.invoke(|cx| {
        beneath(cx, DEQUE_CAPACITY, &|| halves.pass(), |_| {
            thief.open();
            halves.await_arrivals(DEQUE_CAPACITY);
        });
    });
    assert_eq!(pool.stats().steals, DEQUE_CAPACITY as u64);
}

#[test]
fn as_many_leaves_as_workers_all_run_at_once_at_any_depth() {
    let _watchdog = watchdog();
    for parallelism in [2, 3, 8] {
        let pool = pool(parallelism);
        for depth in (0..24).cycle().take(72) {
            let gate = Gate::default();
            let leaves = |cx: &ForkContext| {
                cx.split_for_each(0..parallelism, 1, |_, _| meet(&gate, parallelism))
            };
            pool.invoke(|cx| beneath(cx, depth, &|| (), leaves));
        }
    }
}

#[test]
fn a_panic_reaches_the_joiner_after_the_other_half_has_ended() {
    let _watchdog = watchdog();
    let (alone, shared) = (pool(1), pool(2));
    let ended = Counter::default();
    let slow = |_: &ForkContext| {
        (0..100).for_each(|_| thread::yield_now());
        ended.on_drop()
    };
    let fails = |_: &ForkContext| fail("half");
    assert_eq!(panic_of(|| alone.invoke(|cx| cx.join(fails, slow))), "half");
    assert_eq!(panic_of(|| alone.invoke(|cx| cx.join(slow, fails))), "half");
    assert_eq!(ended.get(), 2);
    assert_eq!(panic_of(|| shared.invoke(|cx| stolen_join(cx, fails, slow))), "half");
    assert_eq!(ended.get(), 3);
    assert_eq!(panic_of(|| shared.invoke(|cx| stolen_join(cx, slow, fails))), "half");
    assert_eq!(ended.get(), 4);
    assert_eq!(shared.invoke(|cx| fib(cx, 15)), 610);
}

#[test]
fn of_two_panics_the_first_goes_on_whatever_is_dropped_meanwhile() {
    let _watchdog = watchdog();
    let pool = pool(2);
    let bad_payload = |_: &ForkContext| -> () { std::panic::resume_unwind(Box::new(PanicOnDrop)) };
    assert_eq!(
        panic_of(|| pool.invoke(|cx| stolen_join(cx, |_| fail("first"), bad_payload))),
        "first"
    );
    assert_eq!(panic_of(|| pool.invoke(|cx| cx.join(|_| fail("first"), |_| PanicOnDrop))), "first");
    assert_eq!(
        panic_of(|| pool.invoke(|cx| cx.join(|_| PanicOnDrop, |_| fail("second")))),
        "second"
    );
}

#[test]
fn the_free_join_uses_the_current_pool_or_else_the_common_one() {
    let _watchdog = watchdog();
    let name = || thread::current().name().unwrap().to_owned();
    let named = ForkJoinPool::builder().thread_name("mine").build().unwrap();
    // The second closure is stolen, since the first one waits for it.
    let both = Gate::default();
    let (_, thief) =
        join(|| corepool_std::managed_block(|| meet(&both, 2)), || (meet(&both, 2), name()).1);
    assert!(thief.starts_with("common-pool-"), "{thief}");
    let (invoked, submitted) =
        (named.invoke(|_| join(name, name)), named.submit(move || join(name, name)));
    for (expected, (first, second)) in
        [("mine-", invoked), ("mine-", submitted.unwrap().join().unwrap())]
    {
        assert!(first.starts_with(expected) && second.starts_with(expected), "{first} {second}");
    }
}

#[test]
fn the_common_pool_ignores_shutdown() {
    let _watchdog = watchdog();
    let common = ForkJoinPool::common();
    common.shutdown();
    assert!(common.shutdown_now().is_empty());
    assert!(!common.is_shutdown() && !common.await_termination(crate::support::LONG));
    assert_eq!(common.submit(|| 7).unwrap().join().unwrap(), 7);
    assert_eq!(common.parallelism(), thread::available_parallelism().unwrap().get());
}

#[test]
fn invoke_runs_on_the_caller_without_a_thread_or_after_shutdown() {
    let _watchdog = watchdog();
    let refusing = ForkJoinPool::builder().thread_factory(|_| Err(std::io::Error::other("none")));
    let (threadless, closed) = (refusing.build().unwrap(), pool(2));
    closed.shutdown();
    for pool in [threadless, closed] {
        let outcome = pool.invoke(|cx| {
            let in_scope = cx.scope(|scope| scope.fork(|cx| fib(cx, 10)).join());
            (in_scope, join(fib_again, || thread::current().id()))
        });
        assert_eq!(outcome, (55, (610, thread::current().id())));
        assert_eq!(pool.stats().rejected, 0);
    }
}

fn fib_again() -> u64 {
    ForkContext::with_current(|cx| fib(cx.unwrap(), 15))
}

#[test]
fn invoke_on_a_worker_of_the_same_pool_runs_in_place() {
    let pool = pool(1);
    let id = |_: &ForkContext| thread::current().id();
    let (outer, inner) = pool.invoke(|cx| (id(cx), pool.invoke(id)));
    assert_eq!(outer, inner);
    assert_ne!(outer, thread::current().id());
}

#[test]
fn reductions_keep_the_order_and_reach_the_ends_of_a_type() {
    let concatenate = |mut left: Vec<i8>, right: Vec<i8>| {
        left.extend(right);
        left
    };
    pool(3).invoke(|cx| {
        for grain in [0, 1, 7, usize::MAX] {
            let all =
                cx.split_reduce(i8::MIN..i8::MAX, grain, |_, piece| piece.collect(), concatenate);
            assert!(all.iter().copied().eq(i8::MIN..i8::MAX));
            assert_eq!(
                cx.split_reduce(&all[..], grain, |_, piece| piece.to_vec(), concatenate),
                all
            );
        }
        let (start, end) = (5, 2);
        assert_eq!(cx.split_reduce(start..end, 1, |_, piece| piece.collect(), concatenate), []);
        let halves = cx.split_reduce(
            0..usize::MAX,
            usize::MAX / 4,
            |_, piece| piece.end - piece.start,
            |a, b| a + b,
        );
        assert_eq!(halves, usize::MAX);
    });
}
