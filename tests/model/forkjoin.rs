//! Joins, scopes and the fork/join pools. A lost wake-up shows as a deadlock, and a half that runs
//! twice as a wrong count or a race on its cell.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::forkjoin::{ForkContext, StaticForkJoinPool, managed_block};
use corepool::platform::{Context, Platform};
use corepool::raw::Hooks;
use corepool::raw::{ForkJoinPool, ForkJoinSettings};
use loom::sync::{Condvar, Mutex};
use loom::thread;

use crate::pool::Threads;
use crate::support::{Model, explore};

/// The model's platform with a barrier.
enum Barriered {}

// SAFETY: it forwards the context, and no model uses it beside `Model`. `model_barrier` is the barrier
// of the deque under loom.
unsafe impl Platform for Barriered {
    type Parker = Model;
    type Clock = Model;
    type Lock = <Model as Platform>::Lock;

    fn context() -> *const Context {
        Model::context()
    }

    unsafe fn set_context(context: *const Context) {
        // SAFETY: the caller's promise.
        unsafe { Model::set_context(context) }
    }

    fn has_barrier() -> bool {
        true
    }

    fn barrier() -> bool {
        corepool::raw::model_barrier()
    }
}

/// Counts that a thread can sleep on.
#[derive(Default)]
pub struct Latch(Mutex<usize>, Condvar);

impl Latch {
    pub fn arrive(&self) {
        *self.0.lock().unwrap() += 1;
        self.1.notify_all();
    }

    pub fn wait_for(&self, arrivals: usize) {
        let mut count = self.0.lock().unwrap();
        while *count < arrivals {
            count = self.1.wait(count).unwrap();
        }
    }
}

/// Invokes `work` beside one helper, and gives its result and the number of steals.
pub fn with_helper<P: Platform, R>(work: impl FnOnce(&ForkContext<P>) -> R) -> (R, usize) {
    let pool = Arc::new(StaticForkJoinPool::<P, 2>::new());
    let lent = Arc::clone(&pool);
    let helper = thread::spawn(move || lent.run_worker());
    let result = pool.invoke(work);
    pool.shutdown();
    helper.join().unwrap();
    (result, pool.steals())
}

/// Runs `leaf` beneath `depth` joins, each with `beside` as its second half.
fn beneath<P: Platform>(
    cx: &ForkContext<P>,
    depth: usize,
    beside: &(impl Fn() + Sync),
    leaf: impl FnOnce() + Send,
) {
    match depth {
        0 => leaf(),
        _ => cx.join(|cx| beneath(cx, depth - 1, beside, leaf), |_| beside()).0,
    }
}

#[test]
fn a_half_is_popped_or_stolen_and_its_joiner_is_woken() {
    explore(2, [((1, 2), 0), ((1, 2), 1)], || with_helper::<Model, _>(|cx| cx.join(|_| 1, |_| 2)));
}

#[test]
fn a_fence_free_pop_never_shares_its_half_with_a_thief() {
    explore(1, (0..=3).map(|steals| (3, steals)), || {
        // Not loom's: it must order nothing.
        let runs = AtomicUsize::new(0);
        // To keep the model small, the thief starts in the leaf and never sleeps.
        let pool = Arc::new(StaticForkJoinPool::<Barriered, 2>::new());
        pool.shutdown();
        let (lent, mut thief) = (Arc::clone(&pool), None);
        let start_thief = || thief = Some(thread::spawn(move || lent.run_worker()));
        pool.invoke(|cx| beneath(cx, 3, &|| _ = runs.fetch_add(1, Relaxed), start_thief));
        thief.unwrap().join().unwrap();
        (runs.into_inner(), pool.steals())
    });
}

fn all_halves_are_stolen_during_a_long_leaf<P: Platform>() {
    explore(1, [((), 3)], || {
        let halves = Latch::default();
        with_helper::<P, _>(|cx| beneath(cx, 3, &|| halves.arrive(), || halves.wait_for(3)))
    });
}

#[test]
fn a_fence_free_push_is_found_by_a_thief_that_would_sleep() {
    all_halves_are_stolen_during_a_long_leaf::<Barriered>();
}

#[test]
fn a_fenced_push_wakes_a_thief() {
    all_halves_are_stolen_during_a_long_leaf::<Model>();
}

#[test]
fn a_joiner_is_woken_for_a_descendant_of_its_half() {
    explore(1, [2], || {
        let (outer, inner) = (Latch::default(), Latch::default());
        let stolen = |cx: &ForkContext<Model>| {
            outer.arrive();
            cx.join(|_| inner.wait_for(1), |_| inner.arrive());
        };
        with_helper(|cx| cx.join(|_| outer.wait_for(1), stolen)).1
    });
}

#[test]
fn a_fork_is_run_once_by_its_handle_or_by_a_thief() {
    // A steal that finds the fork claimed wins only a tombstone.
    explore(2, [(true, 0), (true, 1), (false, 1)], || {
        let joiner = thread::current().id();
        let (runner, steals) = with_helper::<Model, _>(|cx| {
            cx.scope(|scope| scope.fork(|_| thread::current().id()).join())
        });
        (runner == joiner, steals)
    });
}

#[test]
fn a_scope_outlasts_its_forks_and_their_results() {
    explore(2, [0, 1, 2], || {
        let result = Arc::new(());
        let in_scope = |cx: &ForkContext<Model>| {
            cx.scope(|scope| (0..2).for_each(|_| drop(scope.fork(|_| Arc::clone(&result)))));
            assert_eq!(Arc::strong_count(&result), 1);
        };
        with_helper(in_scope).1
    });
}

pub fn heap_pool(parallelism: usize) -> Arc<ForkJoinPool<Model>> {
    let mut settings = ForkJoinSettings::new(parallelism);
    settings.keep_alive = Duration::MAX;
    Arc::new(ForkJoinPool::new(settings, Hooks::default(), Threads::new(|_| true)).unwrap())
}

#[test]
fn an_invoke_that_meets_shutdown_now_runs_on_a_worker_or_on_its_caller() {
    explore(1, [true, false], || {
        let pool = heap_pool(1);
        let shared = Arc::clone(&pool);
        let stopper = thread::spawn(move || shared.shutdown_now().len());
        let runner = pool.invoke(|_| thread::current().id());
        assert_eq!(stopper.join().unwrap(), 0);
        runner == thread::current().id()
    });
}

#[test]
fn a_blocked_worker_gets_a_spare_and_both_leave_at_shutdown() {
    explore(1, [2], || {
        let (pool, latch) = (heap_pool(1), Latch::default());
        pool.invoke(|cx| {
            cx.join(|_| managed_block::<Model, _>(|| latch.wait_for(1)), |_| latch.arrive())
        });
        pool.stats().largest_threads
    });
}

#[test]
fn a_blocked_worker_gets_a_spare_after_shutdown_now_too() {
    explore(1, [2], || {
        let (pool, latch) = (heap_pool(1), Latch::default());
        pool.invoke(|cx| {
            assert!(pool.shutdown_now().is_empty());
            cx.join(|_| managed_block::<Model, _>(|| latch.wait_for(1)), |_| latch.arrive())
        });
        pool.stats().largest_threads
    });
}

#[test]
fn a_purge_of_a_workers_queue_hides_no_task_from_it() {
    explore(1, [1], || {
        let (pool, runs) = (heap_pool(1), Arc::new(Latch::default()));
        let (shared, arrives) = (Arc::clone(&pool), Arc::clone(&runs));
        let spent = pool.invoke(move |_| {
            shared.execute(move || arrives.arrive()).unwrap();
            [(); 2].map(|()| shared.submit(|| ()).unwrap())
        });
        // The second cancel starts the purge, while the worker pops.
        spent.iter().for_each(|task| _ = task.cancel());
        runs.wait_for(1);
        *runs.0.lock().unwrap()
    });
}

#[test]
fn a_workers_newest_task_is_popped_by_its_joiner_or_stolen() {
    explore(1, [false, true], || {
        let pool = heap_pool(2);
        let (ran_here, newest) = pool.invoke(|_| {
            let [older, newest] =
                [1, 2].map(|n| pool.submit(move || (thread::current().id(), n)).unwrap());
            let (_, number) = newest.join().unwrap();
            (older.join().unwrap().0 == thread::current().id(), number)
        });
        assert_eq!(newest, 2);
        ran_here
    });
}

#[test]
fn a_guest_and_a_worker_never_share_one_place() {
    explore(1, [true, false], || {
        let (pool, runs) = (heap_pool(1), Arc::new(Latch::default()));
        let inside = Arc::new(loom::sync::atomic::AtomicBool::new(false));
        let occupy = move || {
            assert!(!inside.swap(true, Relaxed), "two threads run in a pool of one");
            inside.store(false, Relaxed);
        };
        let (occupy_too, arrives) = (occupy.clone(), Arc::clone(&runs));
        pool.prestart();
        pool.execute(move || (occupy_too(), arrives.arrive()).0).unwrap();
        let runner = pool.invoke_here_if_idle(|_| (occupy(), thread::current().id()).1);
        runs.wait_for(1);
        runner == thread::current().id()
    });
}

#[test]
fn a_task_that_a_guest_leaves_behind_is_run() {
    explore(1, [()], || {
        let (pool, runs) = (heap_pool(1), Arc::new(Latch::default()));
        let arrives = Arc::clone(&runs);
        pool.prestart();
        pool.invoke_here(|_| pool.execute(move || arrives.arrive()).unwrap());
        runs.wait_for(1);
    });
}

#[test]
fn a_broadcast_reaches_a_worker_that_is_idle_or_is_its_sender() {
    explore(1, [(vec![0], vec![0])], || {
        let pool = heap_pool(1);
        (pool.invoke(|_| pool.broadcast(|slot| slot)), pool.broadcast(|slot| slot))
    });
}
