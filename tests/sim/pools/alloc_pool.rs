//! The thread pool on the heap, with every queue and every policy.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use corepool::pool::{PoolHandle, Reason, Rejection, Settings};
use corepool::queue::{
    ArrayBlockingQueue, LinkedBlockingDeque, LinkedBlockingQueue, LockFreeBlockingQueue,
    PriorityWorkQueue, SynchronousQueue, WorkQueue,
};
use corepool::raw::{Hooks, PoolQueue, ThreadPool};
use corepool::wait::Wait;

use super::client::{Client, block_on};
use super::director::{perform, with_ledger};
use super::ledger::{Entry, Ledger, Script, Task};
use super::threads::Flaky;
use super::{Executor, some_time};
use crate::world::{
    Coverage, Sim, Thread, chance, explore, now, pick, planned_panic, random, settle, spawn, step,
    survive,
};

const SCHEDULES_A_QUEUE: u64 = 12_000;

/// An allocated pool of any kind. A task that uses it while its owner lets go will be the one to drop it.
pub struct Owned<T> {
    pool: RefCell<Option<Rc<T>>>,
    pub handle: PoolHandle<Sim>,
}

impl<T> Owned<T> {
    pub fn new(handle: PoolHandle<Sim>, pool: T) -> Self {
        Self { pool: RefCell::new(Some(Rc::new(pool))), handle }
    }

    pub fn get(&self) -> Option<Rc<T>> {
        self.pool.borrow().clone()
    }

    pub fn idle_limits(&self, settings: fn(&T) -> Settings) -> (usize, usize) {
        let Some(settings) = self.get().as_deref().map(settings) else { return (usize::MAX, 0) };
        (settings.max_threads, if settings.core_timeout { 0 } else { settings.core_threads })
    }

    pub fn let_go(&self) -> bool {
        self.pool.take().and_then(Rc::into_inner).is_some()
    }
}

/// The methods of [`Executor`] that are the same for every [`Owned`] pool in the field `owned`.
macro_rules! common_calls {
    () => {
        fn execute(&self, task: Task) -> Result<(), corepool::pool::Rejected<Sim>> {
            self.owned.handle.execute(task.into_job())
        }

        fn execute_job(
            &self,
            job: corepool::task::Job<Sim>,
        ) -> Result<(), corepool::pool::Rejected<Sim>> {
            self.owned.handle.execute_job(job)
        }

        fn submit(&self, task: Task) -> super::Submitted {
            self.owned.handle.submit(task.into_call()).map_err(Some)
        }

        fn shutdown(&self) {
            match self.owned.get() {
                Some(pool) => pool.shutdown(),
                None => {
                    while !self.is_shutdown() {
                        crate::world::yield_now();
                    }
                }
            }
        }

        fn shutdown_now(&self) -> Vec<corepool::task::Job<Sim>> {
            self.owned.get().unwrap().shutdown_now()
        }

        fn is_shutdown(&self) -> bool {
            self.owned.handle.is_shutdown()
        }

        fn await_termination(&self, timeout: Duration) -> bool {
            self.owned.get().unwrap().await_termination(timeout)
        }

        fn stats(&self) -> corepool::pool::Stats {
            self.owned.handle.stats()
        }

        fn close(&self) -> bool {
            self.owned.let_go()
        }

        fn lend_to_tasks(&self, client: &Client) {
            super::alloc_pool::play_scope(&self.owned.handle, client);
        }
    };
}

pub(super) use common_calls;

/// Hooks that sometimes panic, and that check their own order.
pub fn hooks(ledger: &'static Ledger) -> Hooks {
    let mut hooks = Hooks::default();
    ledger.has_panic_handler.set(true);
    hooks.on_panic = Some(Arc::new(move |_| {
        ledger.receive_panic();
        if chance(8) {
            planned_panic();
        }
    }));
    if chance(2) {
        let misbehave = move || {
            assert!(!ledger.has_terminated.get(), "a hook ran after termination");
            ledger.pool().stats();
            ledger.misbehave();
        };
        hooks.on_thread_start = Some(Arc::new(misbehave));
        hooks.on_thread_stop = Some(Arc::new(misbehave));
        hooks.before_task = Some(Arc::new(misbehave));
        hooks.after_task = Some(Arc::new(move |_| misbehave()));
        hooks.on_terminated = Some(Arc::new(misbehave));
    }
    hooks
}

/// However a scope ends, none of its closures is left.
pub fn play_scope(pool: &PoolHandle<Sim>, client: &Client) {
    let (ledger, mut entries) = (client.ledger, Vec::new());
    let waits_for_room = ledger.blocks_when_full.get();
    let outcome = survive(|| {
        pool.scope(|scope| {
            for _ in 0..random(1..4) {
                let sleep = Script::Sleep(some_time());
                let (task, entry) = ledger.task(pick(&[Script::Work, Script::Panic, sleep]));
                if chance(2) {
                    entry.must_run.set(true);
                    client.give(Some(&entry), waits_for_room, || scope.execute(task.into_job()));
                } else if let Some(Ok(handle)) =
                    client.give(Some(&entry), waits_for_room, || scope.submit(task.into_call()))
                {
                    entry.is_excused.set(chance(3) && handle.cancel());
                    if chance(2) && handle.join().is_err_and(|error| error.is_panic()) {
                        ledger.receive_panic();
                    }
                }
                entries.push(entry);
            }
            ledger.misbehave();
        });
    });
    let is_unrun = |entry: &&Rc<Entry>| entry.is_accepted.get() && entry.starts.get() == 0;
    let unrun = entries
        .iter()
        .filter(|entry| entry.must_run.get())
        .find(is_unrun)
        .filter(|_| outcome.is_ok());
    assert!(unrun.is_none(), "a scope returned with a task unrun: {unrun:?}");
    outcome.unwrap_or_else(|_| ledger.receive_panic());
    ledger.coverage.note("a scope ended");
    for entry in entries {
        assert!(entry.is_dropped.get(), "a closure outlived its scope: {entry:?}");
        // `shutdown_now` cancels it in place.
        if ledger.has_stopped.get() || ledger.jobs_outside.get() > 0 {
            entry.is_excused.set(true);
        }
    }
}

/// If `await_idle` says so, no task that was ready before the call may run any more.
pub fn check_idle(ledger: &Ledger, await_idle: impl FnOnce(Duration) -> bool) {
    let (start, timeout) = (now(), some_time());
    let mut earlier = ledger.entries.borrow().clone();
    earlier.retain(|entry| {
        entry.is_accepted.get() && entry.due_by.get() <= start && !entry.is_periodic.get()
    });
    earlier.retain(|entry| !ledger.may_have_returned(entry));
    if !await_idle(timeout) {
        assert!(now() >= start.saturating_add(timeout), "a wait ended early");
    } else if !ledger.pool().is_shutdown() {
        ledger.coverage.note("idle");
        for entry in earlier {
            assert_eq!(entry.runner.get(), None, "an idle pool runs {entry:?}");
            entry.barred_by.set(Some("await_idle"));
        }
    }
}

struct Plain {
    owned: Owned<ThreadPool<Sim>>,
}

fn some_sizes() -> (usize, usize) {
    let core = random(0..=3) as usize;
    (core, core.max(1) + pick(&[0, 0, 1, 2]))
}

impl Executor for Plain {
    common_calls!();

    fn improvise(&self, client: &mut Client) {
        let (pool, script, time) = (self.owned.get().unwrap(), Script::any(), some_time());
        match random(0..15) {
            0..3 => {
                let (core, max) = some_sizes();
                client.ledger.max_threads.update(|ceiling| ceiling.max(max));
                _ = pool.resize(core, max);
            }
            3 => _ = pool.set_keep_alive(time),
            4 => _ = pool.set_core_timeout(chance(2)),
            5 => _ = pool.prestart(2),
            6 => _ = pool.purge(),
            7 => check_idle(client.ledger, |timeout| pool.await_idle(timeout)),
            8 => client.execute_by(script, false, |task| pool.try_execute(task.into_job())),
            9 => {
                client.execute_by(script, true, |task| pool.execute_timeout(task.into_job(), time))
            }
            10 => client.submit_by(script, true, |task| {
                pool.submit_timeout(task.into_call(), Duration::MAX).map_err(Some)
            }),
            11..13 => client.submit_by(script, true, |task| {
                block_on(pool.submit_async(task.into_call())).map_err(Some)
            }),
            _ => client.submit_by(script, false, |task| {
                pool.submit_with_priority(pick(&[-1, 0, 1]), task.into_call()).map_err(Some)
            }),
        }
        assert!(pool.stats().largest_threads <= client.ledger.max_threads.get());
    }

    fn make_room(&self) -> usize {
        let settings = self.owned.get().unwrap().settings();
        if settings.grow_first { settings.max_threads } else { settings.core_threads.max(1) }
    }

    fn insist(&self, task: Task) {
        self.owned.get().unwrap().execute_timeout(task.into_job(), Duration::MAX).unwrap();
    }

    fn idle_limits(&self) -> (usize, usize) {
        self.owned.idle_limits(ThreadPool::settings)
    }
}

fn some_policy(ledger: &'static Ledger) -> Rejection<Sim> {
    let handler = Rejection::handler(move |job, reason, pool| {
        step();
        match random(0..3) {
            0 if reason == Reason::Saturated => pool.offer(job, some_time()),
            1 if reason == Reason::Saturated => {
                pool.discard(job);
                Ok(())
            }
            _ => Err(job),
        }
    });
    let policy = match random(0..6) {
        0 => Rejection::Abort,
        1 => Rejection::CallerRuns,
        2 => Rejection::Block,
        3 => Rejection::Discard,
        4 => Rejection::DiscardOldest,
        _ => handler,
    };
    ledger.blocks_when_full.set(matches!(policy, Rejection::Block));
    ledger
        .may_discard
        .set(!matches!(policy, Rejection::Abort | Rejection::CallerRuns | Rejection::Block));
    policy
}

/// Sometimes allows few spares, and tells the ledger the limits.
pub fn limit_threads(ledger: &Ledger, settings: &mut Settings) {
    ledger.max_threads.set(settings.max_threads);
    ledger.may_nest_tasks.set(chance(4));
    if ledger.may_nest_tasks.get() {
        settings.max_spare_threads = random(0..2) as usize;
    }
}

fn play(ledger: &'static Ledger, queue: impl WorkQueue<corepool::task::Job<Sim>, Sim> + 'static) {
    let (core, max) = some_sizes();
    let mut settings = Settings::new(core, max);
    settings.keep_alive = some_time();
    settings.core_timeout = !settings.keep_alive.is_zero() && chance(3);
    settings.grow_first = chance(4) || max > core.max(1) && !queue.is_bounded();
    let policy = some_policy(ledger);
    limit_threads(ledger, &mut settings);
    // A scope runs a task that the policy has discarded on its owner's thread.
    if matches!(policy, Rejection::CallerRuns) || ledger.may_discard.get() {
        ledger.may_nest_tasks.set(true);
    }
    let queue = PoolQueue::new(queue);
    let pool = ThreadPool::new(settings, queue, policy, hooks(ledger), Flaky(ledger)).unwrap();
    perform(ledger, Plain { owned: Owned::new(pool.handle(), pool) });
}

macro_rules! with_queue {
    ($($test:ident: $queue:expr => $outcomes:expr;)*) => {$(
        #[test]
        fn $test() {
            static COVERAGE: Coverage = Coverage::new();
            explore(SCHEDULES_A_QUEUE, || {
                with_ledger(&COVERAGE, |ledger| play(ledger, $queue));
            });
            COVERAGE.assert_reached(&ALWAYS);
            $outcomes.iter().for_each(|outcomes| COVERAGE.assert_reached(outcomes));
        }
    )*};
}

const ALWAYS: [&str; 12] = [
    "a spare started",
    "a scope ended",
    "joined",
    "joined a panic",
    "joined a cancelled task",
    "cancelled",
    "a sleep was cancelled",
    "a spawn failed",
    "no thread",
    "refused after shutdown",
    "idle",
    "tasks met",
];
const HOLDS_JOBS: &[&str] = &["jobs came back", "one thread kept the order"];
const BOUNDED: &[&str] = &["saturated", "joined a discarded task"];

fn capacity() -> usize {
    random(1..=3) as usize
}

with_queue! {
    linked: LinkedBlockingQueue::new() => [HOLDS_JOBS];
    linked_bounded: LinkedBlockingQueue::bounded(capacity()).unwrap() => [HOLDS_JOBS, BOUNDED];
    array: ArrayBlockingQueue::new(capacity()).unwrap() => [HOLDS_JOBS, BOUNDED];
    lock_free: LockFreeBlockingQueue::new(capacity()).unwrap() => [HOLDS_JOBS, BOUNDED];
    synchronous: SynchronousQueue::<_, Sim>::new() => [BOUNDED];
    synchronous_fair: SynchronousQueue::<_, Sim>::fair() => [BOUNDED];
    priority: PriorityWorkQueue::<_, Sim>::new() => [HOLDS_JOBS];
    priority_bounded: PriorityWorkQueue::bounded(capacity()).unwrap() => [HOLDS_JOBS, BOUNDED];
    deque: LinkedBlockingDeque::bounded(capacity()).unwrap() => [HOLDS_JOBS, BOUNDED];
}

#[test]
fn every_thread_in_await_idle_sees_an_idle_moment() {
    static COVERAGE: Coverage = Coverage::new();
    explore(3000, || {
        with_ledger(&COVERAGE, |ledger| {
            ledger.threads.failure_odds.set(None);
            let threads = random(1..=2) as usize;
            let (settings, queue) = (Settings::new(threads, threads), LinkedBlockingQueue::new());
            let (queue, hooks) = (PoolQueue::<Sim>::new(queue), Hooks::default());
            let pool = ThreadPool::new(settings, queue, Rejection::Abort, hooks, Flaky(ledger));
            let pool = Rc::new(pool.unwrap());
            let until_cancelled = || _ = Wait::<Sim>::forever().sleep();
            let first = pool.submit(until_cancelled).unwrap();
            // The first waiter to return makes the pool busy for good.
            let waiters = [(); 3].map(|()| {
                let pool = Rc::clone(&pool);
                spawn(move || {
                    assert!(pool.await_idle(Duration::MAX));
                    pool.execute(until_cancelled).unwrap();
                })
            });
            settle();
            first.cancel();
            settle();
            assert!(waiters.iter().all(Thread::is_finished), "a waiter missed the idle moment");
            drop(pool.shutdown_now());
        });
    });
}
