//! The fork/join pools, with random trees of joins and forks.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use corepool::forkjoin::{ForkContext, StaticForkJoinPool, managed_block};
use corepool::raw::Hooks;
use corepool::raw::{ForkJoinPool, ForkJoinSettings};
use corepool::wait::Wait;

use super::alloc_pool::{Owned, check_idle, common_calls, hooks};
use super::client::Client;
use super::director::{perform, with_ledger};
use super::ledger::Task;
use super::threads::Flaky;
use super::{Executor, some_time};
use crate::world::{
    Coverage, Noise, Sim, add_noise, chance, explore, pick, planned_panic, random, settle, spawn,
    step, survive, yield_now,
};

static COVERAGE: Coverage = Coverage::new();

/// One `invoke`: a tree whose leaves count themselves.
struct Tree {
    may_panic: bool,
    leaves: AtomicU32,
    /// The closures that have been made and not yet dropped.
    borrowers: AtomicU32,
}

/// What each closure of a tree captures.
struct Branch<'a>(&'a Tree, u32);

impl Drop for Branch<'_> {
    fn drop(&mut self) {
        step();
        self.0.borrowers.fetch_sub(1, Relaxed);
    }
}

impl Tree {
    fn branch(&self, depth: u32) -> impl FnOnce(&ForkContext<Sim>) -> u32 + Send {
        self.borrowers.fetch_add(1, Relaxed);
        let branch = Branch(self, depth);
        move |cx| {
            let branch = branch;
            branch.0.grow(cx, branch.1)
        }
    }

    /// Returns how many of the leaves below were waited for one by one.
    fn grow(&self, cx: &ForkContext<Sim>, depth: u32) -> u32 {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        if !chance(3) {
            let (left, right) = cx.join(self.branch(depth), self.branch(depth));
            return left + right;
        }
        cx.scope(|scope| {
            let mut forks =
                Vec::from_iter((0..random(0..5)).map(|_| scope.fork(self.branch(depth / 2))));
            let mut leaves = 0;
            while !forks.is_empty() {
                let fork = forks.swap_remove(random(0..forks.len() as u64) as usize);
                match random(0..8) {
                    0 if self.may_panic => _ = fork.cancel(),
                    1 if self.may_panic => drop(fork),
                    _ => leaves += fork.join(),
                }
            }
            leaves
        })
    }

    fn leaf(&self) -> u32 {
        (0..random(0..12)).for_each(|_| step());
        match random(0..24) {
            0 if self.may_panic => planned_panic(),
            1 => _ = Wait::<Sim>::timeout(some_time()).sleep(),
            2 => managed_block::<Sim, _>(yield_now),
            _ => {}
        }
        self.leaves.fetch_add(1, Relaxed);
        1
    }

    fn check(invoke: impl FnOnce(&Self, u32) -> u32) {
        let tree = Self { may_panic: chance(3), leaves: 0.into(), borrowers: 0.into() };
        let outcome = survive(|| invoke(&tree, random(1..5) as u32));
        assert_eq!(tree.borrowers.load(Relaxed), 0, "a closure outlived what it borrows");
        COVERAGE.note(if outcome.is_ok() { "returned" } else { "panicked" });
        if !tree.may_panic {
            assert_eq!(outcome.ok(), Some(tree.leaves.load(Relaxed)));
        }
    }
}

struct Stealing {
    owned: Owned<ForkJoinPool<Sim>>,
    settings: ForkJoinSettings,
}

impl Executor for Stealing {
    common_calls!();

    fn improvise(&self, client: &mut Client) {
        let pool = self.owned.get().unwrap();
        if chance(8) {
            return check_idle(client.ledger, |timeout| pool.await_idle(timeout));
        }
        Tree::check(|tree, depth| pool.invoke(tree.branch(depth)));
        if pool.stats().steals > 0 {
            COVERAGE.note("stolen");
        }
    }

    fn make_room(&self) -> usize {
        self.settings.parallelism
    }

    fn idle_limits(&self) -> (usize, usize) {
        (self.settings.parallelism + self.settings.max_spare_threads, 0)
    }
}

#[test]
fn alloc_pool() {
    explore(12_000, || {
        with_ledger(&COVERAGE, |ledger| {
            let mut settings = ForkJoinSettings::new(random(1..=3) as usize);
            settings.max_spare_threads = pick(&[0, 1, 4]);
            settings.keep_alive = some_time() + Duration::from_millis(1);
            settings.fifo = chance(2);
            ledger.finishes_families.set(true);
            // An `invoke` counts as a task too.
            ledger.counts_each_task.set(false);
            let pool = ForkJoinPool::new(settings, hooks(ledger), Flaky(ledger)).unwrap();
            perform(ledger, Stealing { owned: Owned::new(pool.handle(), pool), settings });
        });
    });
    COVERAGE.assert_reached(&["returned", "panicked", "stolen", "joined", "tasks met"]);
}

/// A worker becomes a spare while another thread is being started, and must resume if that fails.
#[test]
fn a_stand_in_fails_to_start() {
    explore(3000, || {
        with_ledger(&COVERAGE, |ledger| {
            let settings = ForkJoinSettings::new(1);
            ledger.threads.failure_odds.set(None);
            let pool = ForkJoinPool::<Sim>::new(settings, Hooks::default(), Flaky(ledger)).unwrap();
            let sleeper = pool.submit(|| Wait::<Sim>::forever().sleep()).unwrap();
            settle();
            ledger.threads.failure_odds.set(Some(1));
            let submitter = spawn(|| pool.submit(|| ()).unwrap());
            sleeper.cancel();
            settle();
            assert!(submitter.join().is_finished(), "a task is stranded: {:?}", pool.stats());
        });
    });
}

#[test]
fn in_a_static() {
    explore(6000, || {
        add_noise(Noise { spurious_wakes: chance(3), clock_jumps: chance(2) });
        let pool = StaticForkJoinPool::<Sim, 3>::new();
        let invoke = || Tree::check(|tree, depth| pool.invoke(tree.branch(depth)));
        let workers = [(); 2].map(|()| spawn(|| pool.run_worker()));
        drop(Vec::from_iter((0..random(1..3)).map(|_| spawn(|| [invoke(), invoke()]))));
        pool.shutdown();
        drop(workers);
        if pool.steals() > 0 {
            COVERAGE.note("stolen in a static");
        }
    });
    COVERAGE.assert_reached(&["stolen in a static"]);
}
