//! The schedulers behind one interface.

use std::cell::Cell;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use corepool_std::{ScheduledThreadPoolExecutor, TaskHandle};
use scheduled_thread_pool::{JobHandle, OnPoolDropBehavior, ScheduledThreadPool};

pub trait Scheduler: 'static {
    type Handle;

    /// Dropping the handle must leave the timer running.
    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle;

    /// Cancels the timers in order, and returns how many will never run.
    fn cancel(&self, timers: Vec<Self::Handle>) -> usize;
}

pub fn corepool(workers: usize) -> ScheduledThreadPoolExecutor {
    let scheduler = ScheduledThreadPoolExecutor::new(workers).expect("the size is valid");
    scheduler.prestart();
    scheduler
}

impl Scheduler for ScheduledThreadPoolExecutor {
    type Handle = TaskHandle<()>;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> TaskHandle<()> {
        self.schedule(delay, task).expect("the scheduler is running")
    }

    fn cancel(&self, timers: Vec<TaskHandle<()>>) -> usize {
        timers.into_iter().filter(TaskHandle::cancel).count()
    }
}

/// A `ScheduledThreadPool` whose drop waits for its threads. The last of them frees the timers, which
/// would otherwise count in the next contestant's memory.
pub struct Joined {
    pool: ScheduledThreadPool,
    _exits: Exits,
}

/// Each thread holds a sender until it exits.
struct Exits(mpsc::Receiver<()>);

impl Drop for Exits {
    fn drop(&mut self) {
        self.0.recv().expect_err("nothing is sent");
    }
}

pub fn scheduled_thread_pool(workers: usize) -> Joined {
    thread_local!(static ALIVE: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    let pool = ScheduledThreadPool::builder()
        .num_threads(workers)
        .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
        .build();
    let ((alive, exits), all) = (mpsc::channel(), Arc::new(Barrier::new(workers + 1)));
    for _ in 0..workers {
        let (alive, all) = (alive.clone(), Arc::clone(&all));
        pool.execute(move || {
            ALIVE.set(Some(alive));
            all.wait();
        });
    }
    all.wait();
    Joined { pool, _exits: Exits(exits) }
}

impl Scheduler for Joined {
    type Handle = JobHandle;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> JobHandle {
        self.pool.execute_after(delay, task)
    }

    // This only sets flags: the timers stay in the heap until they are due.
    fn cancel(&self, timers: Vec<JobHandle>) -> usize {
        timers.into_iter().inspect(JobHandle::cancel).count()
    }
}

/// A task for each timer, which sleeps and then calls the closure.
pub struct Tokio(tokio::runtime::Runtime);

impl Tokio {
    pub fn new(workers: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Self(builder.worker_threads(workers).enable_time().build().expect("tokio starts"))
    }
}

impl Scheduler for Tokio {
    type Handle = tokio::task::JoinHandle<()>;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        let due = tokio::time::Instant::now() + delay;
        self.0.spawn(async move {
            tokio::time::sleep_until(due).await;
            task();
        })
    }

    // The workers carry out an abort, so it is over only when the handle says so.
    fn cancel(&self, timers: Vec<Self::Handle>) -> usize {
        timers.iter().for_each(Self::Handle::abort);
        self.0.block_on(async {
            let mut cancelled = 0;
            for timer in timers {
                cancelled += usize::from(timer.await.is_err_and(|why| why.is_cancelled()));
            }
            cancelled
        })
    }
}
