//! The ordered `map`.

use std::cell::Cell;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use corepool_std::{ExecutorExt, Queue, Rejection, executors};

use crate::allocator::bytes_held;
use crate::pools::{BOUNDED, counting_panics, every_kind, one_thread, until_cancelled};
use crate::support::{Counter, Gate, LONG, eventually, watchdog};

#[test]
fn results_keep_their_order_and_reading_stays_within_the_window() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        for (items, in_flight) in [(0, 1), (300, 1), (300, 3), (9000, 100), (9000, usize::MAX)] {
            let read = Cell::new(0);
            let source = (0..items).inspect(|_| read.set(read.get() + 1));
            let mut yielded = 0;
            for result in pool.map(source, in_flight, |n| n * 2) {
                assert_eq!(result.unwrap(), yielded * 2);
                assert!(read.get() - yielded <= in_flight);
                yielded += 1;
            }
            assert_eq!(yielded, items);
        }
    }
}

#[test]
fn a_panic_costs_one_item() {
    let _watchdog = watchdog();
    let (pool, panics) = counting_panics(2);
    let fails = |n: usize| n % 1000 == 999;
    let results = pool.map(0..5000, 512, move |n| if fails(n) { panic!("item") } else { n });
    let seen: Vec<_> = results.map(|result| result.map_err(|error| error.is_panic())).collect();
    assert!(seen.into_iter().eq((0..5000).map(|n| if fails(n) { Err(true) } else { Ok(n) })));
    assert_eq!(panics.get(), 0);
}

#[test]
fn as_many_items_run_at_once_as_there_are_workers() {
    let _watchdog = watchdog();
    let (pool, all_four) = (executors::fixed(4).unwrap(), Barrier::new(4));
    let leaders = pool.map(0..4, 1024, move |_| all_four.wait().is_leader());
    assert_eq!(leaders.flatten().filter(|&is_leader| is_leader).count(), 1);
}

#[test]
fn slow_items_after_quick_ones_are_spread_over_the_workers() {
    let _watchdog = watchdog();
    let (pool, together) = (executors::fixed(2).unwrap(), Arc::new(Counter::default()));
    let running = Counter::default();
    let overlaps = Arc::clone(&together);
    // Each slow item lingers until two have overlapped, or for long enough to be recalled.
    let slow_at_the_end = move |n| {
        if n >= 20_000 && overlaps.get() == 0 {
            let before = running.bump();
            std::thread::sleep(Duration::from_millis(20));
            if running.get() > before + 1 {
                overlaps.bump();
            }
        }
    };
    assert_eq!(pool.map(0..20_032, 4096, slow_at_the_end).flatten().count(), 20_032);
    assert!(together.get() > 0);
}

#[test]
fn a_full_pool_is_waited_for_whatever_its_policy() {
    let _watchdog = watchdog();
    for (queue, policy) in
        BOUNDED.into_iter().zip([Rejection::Abort, Rejection::Discard].iter().cycle())
    {
        let pool = one_thread(queue, policy.clone()).build().unwrap();
        assert!(pool.map(0..2000, 64, |n| n).map(Result::unwrap).eq(0..2000));
        assert_eq!(pool.stats().rejected, 0);
    }
}

#[test]
fn a_worker_whose_own_pool_is_full_maps_the_items_itself() {
    let _watchdog = watchdog();
    let pool = one_thread(Queue::Synchronous, Rejection::Abort).build().unwrap();
    let own = pool.handle();
    let nested = pool.submit(move || own.map(0..100, 8, |n| n).map(Result::unwrap).eq(0..100));
    assert!(nested.unwrap().join().unwrap());
}

#[test]
fn after_shutdown_each_item_still_has_a_result() {
    let _watchdog = watchdog();
    let pool = executors::fixed(2).unwrap();
    let mut results = pool.map(0..9000, 256, |n| n);
    assert!(results.by_ref().take(4000).flatten().eq(0..4000));
    drop(pool.shutdown_now());
    let rest: Vec<_> = results.collect();
    assert_eq!(rest.len(), 5000);
    assert!(rest[256..].iter().all(|result| result.as_ref().is_err_and(|why| why.is_cancelled())));
}

#[test]
fn dropping_the_iterator_cancels_what_is_in_flight_and_drops_every_item() {
    let _watchdog = watchdog();
    let ((pool, panics), started, drops) =
        (counting_panics(1), Counter::default(), Counter::default());
    // `map` reads no input while it has a result, so the first item waits until the window is full.
    let (is_full, start) = (Gate::default(), started.task());
    let source =
        (0..).inspect(|&n| _ = (n == 9).then(|| is_full.open())).map(|n| (n, drops.on_drop()));
    let await_full_window = is_full.clone();
    let mut results = pool.map(source, 10, move |(n, _item)| {
        await_full_window.pass();
        start();
        assert!(n != 1, "unseen");
        if n > 1 {
            until_cancelled();
        }
    });
    results.next().unwrap().unwrap();
    eventually(|| started.get() == 3);
    drop(results);
    drop(pool);
    assert_eq!((started.get(), drops.get(), panics.get()), (3, 10, 1));
}

#[test]
#[should_panic = "in_flight: 0 would map nothing"]
fn an_empty_window_is_refused() {
    executors::single().unwrap().map(0..1, 0, |n| n).for_each(drop);
}

#[test]
fn an_item_starts_before_the_next_one_is_read() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let started = Counter::default();
        // By item 2,000 the batches have grown, as the items are quick.
        let source = (0..2100).inspect(|&n| eventually(|| n < 2000 || started.get() == n));
        let start = started.task();
        assert_eq!(pool.map(source, 4096, move |_| start()).flatten().count(), 2100);
    }
}

#[test]
fn a_finished_result_is_yielded_before_more_input_is_read() {
    let _watchdog = watchdog();
    let (pool, read) = (executors::fixed(2).unwrap(), Cell::new(0));
    // Each read lasts until every earlier item has finished.
    let source = (0..100).inspect(|_| (assert!(pool.await_idle(LONG)), read.set(read.get() + 1)).1);
    for (yielded, result) in pool.map(source, 64, |n| n).enumerate() {
        assert_eq!(result.unwrap(), yielded);
        assert!(read.get() <= yielded + 2, "{} were read for result {yielded}", read.get());
    }
}

#[test]
fn an_item_that_comes_after_a_pause_does_not_wait_behind_a_slow_one() {
    const SLOW: usize = 5000;
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    // The input pauses until the slow item has started, and again until the next one has run.
    let source = (0..SLOW + 3).inspect(|&n| match n.checked_sub(SLOW) {
        Some(1) => gate.await_arrivals(1),
        Some(2) => gate.pass(),
        _ => {}
    });
    let shared = gate.clone();
    let results = pool.map(source, 4096, move |n| match n.checked_sub(SLOW) {
        Some(0) => shared.pass(),
        Some(1) => shared.open(),
        _ => {}
    });
    assert_eq!(results.flatten().count(), SLOW + 3);
}

#[test]
#[cfg_attr(miri, ignore = "batches need many items to grow")]
fn an_input_that_slows_down_leaves_no_large_empty_batches() {
    const QUICK: usize = 50_000;
    const SLOW: usize = 300;
    let _watchdog = watchdog();
    let (pool, gate, mapped) = (executors::fixed(2).unwrap(), Gate::default(), Counter::default());
    let (held, growth) = (Cell::new(0), Cell::new(0));
    // The last quick item holds the window, and each later one comes only after the one before is done.
    let source = (0..=QUICK + SLOW).map(|n| {
        if n == QUICK + 1 {
            gate.await_arrivals(1);
            held.set(bytes_held());
        } else if n > QUICK {
            eventually(|| mapped.get() == n - QUICK - 1);
        }
        if n == QUICK + SLOW {
            growth.set(bytes_held() - held.get());
            gate.open();
        }
        [n; 32]
    });
    let (own_gate, count) = (gate.clone(), mapped.task());
    let map = move |item: [usize; 32]| match item[0] {
        QUICK => own_gate.pass(),
        n if n > QUICK => count(),
        _ => {}
    };
    assert_eq!(pool.map(source, 10_000, map).flatten().count(), QUICK + SLOW + 1);
    assert!(growth.get() < SLOW as isize * 8_000, "{} bytes", growth.get());
}
