//! The fork/join pools, with random trees of joins and forks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use corepool::forkjoin::{ForkContext, StaticForkJoinPool, managed_block};
use corepool::platform::{Context, Parker};
use corepool::pool::PoolHandle;
use corepool::raw::Hooks;
use corepool::raw::{ForkJoinPool, ForkJoinSettings};
use corepool::wait::{Wait, WaitError};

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
#[derive(Default)]
struct Tree {
    may_panic: bool,
    leaves: AtomicU32,
    /// The closures that have been made and not yet dropped.
    borrowers: AtomicU32,
    /// Each thread that is joining a fork, with the number of that fork.
    joiners: std::sync::Mutex<Vec<(usize, u32)>>,
    forks: AtomicU32,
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
            let fork = |_| {
                let (number, branch) = (self.forks.fetch_add(1, Relaxed), self.branch(depth / 2));
                let work = move |cx: &ForkContext<Sim>| {
                    if chance(3) {
                        scope.fork(move |_| self.run_behind(number));
                    }
                    branch(cx)
                };
                (number, scope.fork(work))
            };
            let mut forks = Vec::from_iter((0..random(0..5)).map(fork));
            let mut leaves = 0;
            while !forks.is_empty() {
                let (number, fork) = forks.swap_remove(random(0..forks.len() as u64) as usize);
                match random(0..8) {
                    0 if self.may_panic => _ = fork.cancel(),
                    1 if self.may_panic => drop(fork),
                    _ => {
                        let joiner = (Sim::unparker(), number);
                        self.joiners.lock().unwrap().push(joiner);
                        let joined = survive(|| fork.join());
                        self.joiners.lock().unwrap().retain(|it| *it != joiner);
                        leaves += joined.unwrap_or_else(|_| planned_panic());
                    }
                }
            }
            leaves
        })
    }

    /// A fork that the fork `maker` has made, and does not wait for.
    fn run_behind(&self, maker: u32) {
        let is_joining = self.joiners.lock().unwrap().contains(&(Sim::unparker(), maker));
        assert!(!is_joining, "a joiner ran a fork that its own fork does not wait for");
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
        let tree = Self { may_panic: chance(3), ..Self::default() };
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
        match random(0..8) {
            0 | 1 => Tree::check(|tree, depth| pool.invoke_here(tree.branch(depth))),
            2 | 3 => Tree::check(|tree, depth| pool.invoke_here_if_idle(tree.branch(depth))),
            4 => assert!(pool.broadcast(|slot| slot).into_iter().eq(0..pool.parallelism())),
            _ => Tree::check(|tree, depth| pool.invoke(tree.branch(depth))),
        }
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

/// A tree of joins and forks whose leaves sleep until their task is cancelled.
fn sleep_in_every_part(cx: &ForkContext<Sim>, depth: u32) {
    let Some(depth) = depth.checked_sub(1) else {
        assert_eq!(Wait::<Sim>::forever().sleep(), WaitError::Cancelled);
        return assert!(Context::is_cancelled::<Sim>());
    };
    let part = |cx: &ForkContext<Sim>| sleep_in_every_part(cx, depth);
    match chance(2) {
        true => cx.join(part, part).0,
        false => cx.scope(|scope| {
            [scope.fork(part), scope.fork(part)].into_iter().take(1).for_each(|it| it.join())
        }),
    }
}

#[test]
fn cancelling_a_task_ends_the_waits_in_all_of_its_parts() {
    explore(3000, || {
        with_ledger(&COVERAGE, |ledger| {
            ledger.threads.failure_odds.set(None);
            let pool = || {
                let settings = ForkJoinSettings::new(random(1..=2) as usize);
                Arc::new(
                    ForkJoinPool::<Sim>::new(settings, Hooks::default(), Flaky(ledger)).unwrap(),
                )
            };
            let own = pool();
            let forking = if chance(2) { Arc::clone(&own) } else { pool() };
            let shared = Arc::clone(&forking);
            let task = own.submit(move || shared.invoke(|cx| sleep_in_every_part(cx, 2))).unwrap();
            match chance(3) {
                true => settle(),
                false => (0..random(0..300)).for_each(|_| step()),
            }
            match chance(2) {
                true => _ = task.cancel(),
                false => drop(own.shutdown_now()),
            }
            if task.join().is_ok() && forking.stats().steals > 0 {
                COVERAGE.note("a stolen part was cancelled");
            }
        });
    });
    COVERAGE.assert_reached(&["a stolen part was cancelled"]);
}

/// Purges race with the worker, with thieves and with each other, while a task resubmits itself.
#[test]
fn a_workers_tasks_survive_purges_and_a_task_that_resubmits_itself() {
    fn again(is_over: Arc<AtomicBool>, runs: u32) {
        assert!(runs < 10_000, "an older task starves");
        if !is_over.load(Relaxed) {
            let pool = PoolHandle::<Sim>::current().unwrap();
            pool.submit(|| ()).unwrap().cancel();
            pool.execute(move || again(is_over, runs + 1)).unwrap();
            yield_now();
        }
    }
    explore(3000, || {
        with_ledger(&COVERAGE, |ledger| {
            ledger.threads.failure_odds.set(None);
            let settings = ForkJoinSettings::new(random(1..=2) as usize);
            let pool = ForkJoinPool::<Sim>::new(settings, Hooks::default(), Flaky(ledger)).unwrap();
            let is_over = Arc::new(AtomicBool::new(false));
            let (flag, polled) = (Arc::clone(&is_over), Arc::clone(&is_over));
            let start = move || {
                let pool = PoolHandle::<Sim>::current().unwrap();
                pool.execute(move || flag.store(true, Relaxed)).unwrap();
                again(polled, 0);
            };
            pool.execute(start).unwrap();
            (0..random(0..6)).for_each(|_| _ = pool.submit(|| ()).unwrap().cancel());
            drop(pool);
            assert!(is_over.load(Relaxed), "a task was lost");
        });
    });
}

/// Callers that take only idle places never raise the parallelism, and no two workers share an index.
#[test]
fn guests_keep_to_the_parallelism_and_to_their_own_indexes() {
    explore(4000, || {
        with_ledger(&COVERAGE, |ledger| {
            ledger.threads.failure_odds.set(None);
            let (parallelism, is_strict) = (random(1..=3) as usize, chance(2));
            let settings = ForkJoinSettings::new(parallelism);
            let pool = ForkJoinPool::<Sim>::new(settings, Hooks::default(), Flaky(ledger)).unwrap();
            pool.prestart();
            let (running, is_taken) = (AtomicU32::new(0), [(); 3].map(|()| AtomicBool::new(false)));
            let leaf = |cx: &ForkContext<Sim>, _| {
                let others = running.fetch_add(1, Relaxed) as usize;
                assert!(!is_strict || others < parallelism, "too many workers run");
                if !is_strict && chance(4) {
                    managed_block::<Sim, _>(yield_now);
                }
                let is_taken = &is_taken[..parallelism][cx.index()];
                assert!(!is_taken.swap(true, Relaxed), "two workers share an index");
                (0..random(0..40)).for_each(|_| step());
                is_taken.store(false, Relaxed);
                running.fetch_sub(1, Relaxed);
            };
            let work = |cx: &ForkContext<Sim>| cx.split_for_each(0..random(1..5), 1, leaf);
            let call = |_| match random(0..4) {
                0 => pool.invoke(work),
                1 if !is_strict => pool.invoke_here(work),
                _ => pool.invoke_here_if_idle(work),
            };
            drop(Vec::from_iter((0..random(1..4)).map(|_| spawn(|| (0..2).for_each(call)))));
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
