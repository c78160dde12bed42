//! The control word and the worker's state machine. A stranded task shows as a deadlock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{Reason, Rejection, Settings};
use corepool::queue::{LockFreeBlockingQueue, SynchronousQueue};
use corepool::raw::{Hooks, PoolQueue, ThreadPool};
use loom::thread;

use crate::support::{Flag, Model, explore};

/// Starts loom threads, on the calls that `succeeds` names.
pub struct Threads {
    succeeds: fn(usize) -> bool,
    calls: AtomicUsize,
    started: Mutex<Vec<thread::JoinHandle<()>>>,
}

impl Threads {
    pub fn new(succeeds: fn(usize) -> bool) -> Self {
        Self { succeeds, calls: AtomicUsize::new(0), started: Mutex::default() }
    }
}

// SAFETY: loom runs all of a model's threads on one OS thread.
unsafe impl Send for Threads {}
// SAFETY: as for `Send`.
unsafe impl Sync for Threads {}

impl Spawner for Threads {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        if !(self.succeeds)(self.calls.fetch_add(1, Relaxed)) {
            return Err(SpawnError);
        }
        let worker = thread::spawn(|| token.run());
        self.started.lock().unwrap().push(worker);
        Ok(())
    }

    fn join_all(&self) {
        let started = std::mem::take(&mut *self.started.lock().unwrap());
        started.into_iter().for_each(|worker| worker.join().unwrap());
    }
}

pub fn pool(
    settings: Settings,
    rejection: Rejection<Model>,
    succeeds: fn(usize) -> bool,
) -> Arc<ThreadPool<Model>> {
    pool_over(PoolQueue::new(LockFreeBlockingQueue::new(1).unwrap()), settings, rejection, succeeds)
}

fn pool_over(
    queue: PoolQueue<Model>,
    settings: Settings,
    rejection: Rejection<Model>,
    succeeds: fn(usize) -> bool,
) -> Arc<ThreadPool<Model>> {
    let threads = Threads::new(succeeds);
    Arc::new(ThreadPool::new(settings, queue, rejection, Hooks::default(), threads).unwrap())
}

/// A pool that hands every task back.
pub fn stopped_pool() -> Arc<ThreadPool<Model>> {
    pool(Settings::new(1, 1), Rejection::Abort, |_| false)
}

/// Submits a task, and waits for it.
fn round_trip(pool: &ThreadPool<Model>) -> Result<(), &'static str> {
    match pool.submit(|| ()) {
        Ok(handle) => handle.join().map_err(|_| "cancelled"),
        Err(refused) if refused.reason() == Reason::Shutdown => Err("shut down"),
        Err(refused) if refused.reason() == Reason::NoThread => Err("no thread"),
        Err(refused) => panic!("{refused}"),
    }
}

/// Runs `other` on a second thread, while this one makes a round trip.
fn round_trip_against<T: Send + 'static>(
    pool: &Arc<ThreadPool<Model>>,
    other: fn(&ThreadPool<Model>) -> T,
) -> (Result<(), &'static str>, T) {
    let shared = Arc::clone(pool);
    let other = thread::spawn(move || other(&shared));
    (round_trip(pool), other.join().unwrap())
}

#[test]
fn submit_against_shutdown() {
    for prestarted in [0, 1] {
        explore(2, [Ok(()), Err("shut down")], move || {
            let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
            pool.prestart(prestarted);
            round_trip_against(&pool, |pool| pool.shutdown()).0
        });
    }
}

#[test]
fn submit_against_shutdown_now() {
    explore(2, [(Ok(()), 0), (Err("shut down"), 0), (Err("cancelled"), 1)], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        pool.prestart(1);
        round_trip_against(&pool, |pool| pool.shutdown_now().len())
    });
}

#[test]
fn submit_against_the_last_worker_leaving() {
    explore(3, [Ok(()), Err("no thread")], || {
        let pool = pool(Settings::new(0, 1), Rejection::Abort, |call| call == 0);
        pool.execute(|| ()).unwrap();
        let submitter = thread::current().id();
        let handle = pool.submit(move || assert_ne!(thread::current().id(), submitter));
        handle.map(|handle| handle.join().unwrap()).map_err(|_| "no thread")
    });
}

#[test]
fn submit_against_a_resize_that_lets_the_last_worker_go() {
    explore(2, [Ok(()), Err("no thread")], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |call| call == 0);
        pool.prestart(1);
        round_trip_against(&pool, |pool| pool.resize(0, 1).unwrap()).0
    });
}

#[test]
fn two_submitters_against_a_failing_first_start() {
    explore(2, [(Ok(()), Ok(())), (Ok(()), Err("no thread")), (Err("no thread"), Ok(()))], || {
        round_trip_against(
            &pool(Settings::new(1, 1), Rejection::Abort, |call| call > 0),
            round_trip,
        )
    });
}

#[test]
fn a_blocked_submitter_hears_of_room() {
    explore(2, [3], || {
        let pool = pool(Settings::new(1, 1), Rejection::Block, |_| true);
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        round_trip(&pool).unwrap();
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
        pool.stats().completed
    });
}

#[test]
fn two_submitters_share_the_memory_for_large_closures() {
    fn refused_sum(pool: &ThreadPool<Model>) -> bool {
        let words = [1_u64; 8];
        let task = move || assert_eq!(words.iter().sum::<u64>(), 8);
        (0..2).all(|_| pool.execute(task).map_err(|refused| refused.into_job().run()).is_err())
    }

    explore(3, [true], || {
        let pool = stopped_pool();
        pool.shutdown();
        let shared = Arc::clone(&pool);
        let other = thread::spawn(move || refused_sum(&shared));
        refused_sum(&pool) && other.join().unwrap()
    });
}

#[test]
fn a_blocked_submitter_hears_of_a_seat_that_was_given_up() {
    explore(2, [Ok(())], || {
        let queue = PoolQueue::new(SynchronousQueue::<_, Model>::new());
        let mut settings = Settings::new(0, 1);
        settings.keep_alive = Duration::ZERO;
        let pool = pool_over(queue, settings, Rejection::Block, |call| call < 2);
        pool.execute(|| ()).unwrap();
        round_trip(&pool)
    });
}

#[test]
fn a_core_worker_does_not_time_out_on_a_task_that_counts_on_it() {
    explore(1, [Ok(())], || {
        let mut settings = Settings::new(2, 2);
        settings.core_timeout = true;
        let pool = pool(settings, Rejection::Abort, |_| true);
        let (release, released) = loom::sync::mpsc::channel();
        pool.execute(move || released.recv().unwrap()).unwrap();
        pool.prestart(1);
        let outcome = round_trip(&pool);
        release.send(()).unwrap();
        outcome
    });
}

#[test]
fn idle_means_that_earlier_tasks_and_their_children_are_done() {
    explore(2, [true], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let (done, handle) = (Arc::new(Flag::default()), pool.handle());
        let child = Arc::clone(&done);
        pool.prestart(1);
        pool.execute(move || handle.execute(move || child.raise()).unwrap()).unwrap();
        pool.await_idle(Duration::MAX) && done.is_raised()
    });
}
