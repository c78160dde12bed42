//! Random programs that mix every way to fork, checked for lost work and for unrelated work on a
//! joiner's stack.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use corepool_std::{ForkContext, managed_block};
use fastrand::Rng;

use crate::pool;
use crate::support::watchdog;

thread_local! {
    /// The paths of the nodes that are running on this thread, outermost first.
    static RUNNING: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Runs a subtree with `size` nodes. A node's path begins with that of each of its ancestors.
fn node(cx: &ForkContext, path: Vec<u8>, seed: u64, size: usize, visited: &AtomicUsize) {
    if size == 0 {
        return;
    }
    visited.fetch_add(1, Relaxed);
    RUNNING.with_borrow_mut(|running| {
        assert!(
            running.last().is_none_or(|outer| path.starts_with(outer)),
            "{path:?} on {running:?}"
        );
        running.push(path.clone());
    });
    let mut random = Rng::with_seed(seed);
    let mut child = |number: u8, size| {
        let (path, seed) = ([&path[..], &[number]].concat(), random.u64(..));
        move |cx: &ForkContext| node(cx, path, seed, size, visited)
    };
    let (rest, choice) = (size - 1, seed % 16);
    let part = (seed >> 8) as usize % size;
    match choice {
        0 => managed_block(thread::yield_now),
        1..4 => thread::yield_now(),
        _ => {}
    }
    if choice % 3 > 0 {
        cx.join(child(0, part), child(1, rest - part));
    } else {
        let width = 1 + (seed >> 32) as usize % 40;
        cx.scope(|scope| {
            let mut forks: Vec<_> =
                (0..width).map(|at| scope.fork(child(at as u8, (rest + at) / width))).collect();
            let mut order = Rng::with_seed(seed);
            order.shuffle(&mut forks);
            forks.into_iter().filter(|_| order.bool()).for_each(|fork| fork.join());
        });
    }
    RUNNING.with_borrow_mut(Vec::pop);
}

#[test]
fn every_node_runs_once_and_only_on_top_of_its_ancestors() {
    let _watchdog = watchdog();
    let rounds = std::env::var("COREPOOL_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    for parallelism in [1, 2, 3, 8] {
        let pool = &pool(parallelism);
        thread::scope(|threads| {
            for caller in 0..3 {
                threads.spawn(move || {
                    for seed in (0..rounds).map(|round| Rng::with_seed(round * 3 + caller).u64(..))
                    {
                        let visited = AtomicUsize::new(0);
                        pool.invoke(|cx| node(cx, vec![caller as u8], seed, 1000, &visited));
                        assert_eq!(visited.into_inner(), 1000, "seed {seed}");
                    }
                });
            }
        });
    }
}
