//! Loads for the pools on the heap.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use corepool_std::{
    ForkContext, ForkJoinPool, Job, PoolHandle, Queue, Rejection, ScheduledThreadPoolExecutor,
    ThreadPoolBuilder, ThreadPoolExecutor, Worker,
};

use crate::ledger::Ticket;
use crate::{THREADS, Workload, in_parallel};

pub const SUBMITTERS: usize = 8;
/// Short, so that workers keep leaving and being replaced.
pub const KEEP_ALIVE: Duration = Duration::from_millis(2);
/// How many handles a submitter holds before it joins them.
const BATCH: usize = 64;

static REFUSED_THREADS: AtomicU64 = AtomicU64::new(0);

pub fn refused_threads() -> u64 {
    REFUSED_THREADS.load(Relaxed)
}

fn start(worker: Worker) -> io::Result<JoinHandle<()>> {
    worker.builder().spawn(|| worker.run()).inspect_err(|_| {
        REFUSED_THREADS.fetch_add(1, Relaxed);
    })
}

/// Calls `work` with the tickets, a few at a time.
pub fn in_batches(mut tickets: Vec<Ticket>, mut work: impl FnMut(Vec<Ticket>)) {
    while !tickets.is_empty() {
        work(tickets.split_off(tickets.len().saturating_sub(BATCH)));
    }
}

/// Gives half of the tickets to `execute`, unless the pool may discard them unseen, and submits
/// the rest.
fn feed(pool: &PoolHandle, may_discard: bool, tickets: Vec<Ticket>) {
    in_batches(tickets, |batch| {
        let mut handles = Vec::new();
        for ticket in batch {
            let (stub, needs_handle) = (ticket.stub(), may_discard || ticket.number() % 2 == 0);
            let task = ticket.into_task();
            if needs_handle {
                match pool.submit(task) {
                    Ok(handle) => handles.push((stub, handle)),
                    Err(_) => stub.settle(false),
                }
            } else {
                // A task that runs on its submitter panics there.
                let accepted = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    pool.execute(|| _ = task()).is_ok()
                }));
                stub.settle(accepted.unwrap_or(true));
            }
        }
        handles.into_iter().for_each(|(stub, handle)| stub.settle_by(handle));
    });
}

pub fn builder(queue: Queue) -> ThreadPoolBuilder {
    let builder = ThreadPoolExecutor::builder().queue(queue).thread_factory(start);
    builder.core_threads(THREADS).keep_alive(KEEP_ALIVE).core_timeout(true)
}

/// A pool that its submitters resize as they go.
fn thread_pool(queue: Queue, rejection: Rejection, tasks: usize) -> Workload {
    let name = format!("thread pool, {queue:?}, {rejection:?}");
    let may_discard = matches!(rejection, Rejection::Discard | Rejection::DiscardOldest);
    let is_bounded = !matches!(queue, Queue::Linked | Queue::Priority);
    let pool = builder(queue).rejection(rejection).grow_first(!is_bounded).build().unwrap();
    Workload::new(&name, tasks, move |tickets| {
        in_parallel(SUBMITTERS, tickets, |share| {
            let max = fastrand::choice([1, 4, THREADS, THREADS]).unwrap();
            pool.resize(fastrand::usize(..=max), max).unwrap();
            feed(&pool.handle(), may_discard, share);
            pool.purge();
        });
    })
}

/// Scoped tasks, a completion service and `async` submission, on one small queue.
fn services() -> Workload {
    let pool = builder(Queue::Array(16)).rejection(Rejection::Block).build().unwrap();
    Workload::new("scopes and services", 20_000, move |tickets| {
        in_parallel(SUBMITTERS, tickets, |share| {
            in_batches(share, |batch| match fastrand::u8(..3) {
                0 => run_in_scope(&pool, batch),
                1 => run_to_completion(&pool, batch),
                _ => futures_executor::block_on(await_each(&pool, batch)),
            });
        });
    })
}

fn run_in_scope(pool: &ThreadPoolExecutor, batch: Vec<Ticket>) {
    let (ran, mut accepted) = (&AtomicU64::new(0), 0);
    pool.scope(|scope| {
        for ticket in batch {
            let stub = ticket.stub();
            let outcome = scope.execute(move || _ = (ticket.run(), ran.fetch_add(1, Relaxed)));
            accepted += u64::from(outcome.is_ok());
            stub.settle(outcome.is_ok());
        }
    });
    assert_eq!(ran.load(Relaxed), accepted, "a scope ended before its tasks");
}

fn run_to_completion(pool: &ThreadPoolExecutor, batch: Vec<Ticket>) {
    let (service, mut accepted) = (pool.completion_service(), 0);
    for ticket in batch {
        let stub = ticket.stub();
        let is_accepted = service.submit(ticket.into_task()).is_ok();
        accepted += usize::from(is_accepted);
        stub.settle(is_accepted);
    }
    assert_eq!(service.iter().count(), accepted, "a completion was lost or repeated");
}

async fn await_each(pool: &ThreadPoolExecutor, batch: Vec<Ticket>) {
    let mut handles = Vec::new();
    for ticket in batch {
        handles.push((ticket.stub(), pool.submit_async(|| ticket.run()).await.ok()));
    }
    for (stub, handle) in handles {
        stub.settle(handle.is_some());
        if let Some(handle) = handle {
            handle.await.unwrap();
        }
    }
}

/// Pools that are stopped and dropped while their submitters carry on.
fn short_lived_pools(tickets: Vec<Ticket>) {
    macro_rules! stop_under_load {
        ($pool:expr) => {{
            let pool = $pool.thread_factory(start).build().unwrap();
            let stopper = tickets[fastrand::usize(..tickets.len())].number();
            in_parallel(SUBMITTERS, tickets, |share| {
                in_batches(share, |batch| {
                    if batch.iter().any(|ticket| ticket.number() == stopper) {
                        match fastrand::bool() {
                            true => pool.shutdown(),
                            false => pool.shutdown_now().into_iter().for_each(run_contained),
                        }
                    }
                    feed(&pool.handle(), false, batch);
                });
            });
        }};
    }
    match fastrand::u8(..4) {
        0 => stop_under_load!(builder(Queue::Linked)),
        1 => stop_under_load!(builder(Queue::Array(8)).rejection(Rejection::Block)),
        2 => stop_under_load!(ForkJoinPool::builder().parallelism(THREADS)),
        _ => stop_under_load!(ScheduledThreadPoolExecutor::builder().core_threads(THREADS)),
    }
}

fn run_contained(job: Job) {
    let _on_purpose = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run()));
}

/// Timers that fire, series that end themselves, and timers that are cancelled long before.
fn set_timers(pool: &ScheduledThreadPoolExecutor, batch: Vec<Ticket>) {
    let mut handles = Vec::new();
    for ticket in batch {
        let (stub, kind) = (ticket.stub(), ticket.number() % 8);
        let soon = Duration::from_micros(fastrand::u64(1..300));
        let mut task = Some(ticket.into_task());
        let mut once = move || task.take().unwrap()();
        let mut runs = 0..2;
        let scheduled = match kind {
            0 => pool.schedule_at_fixed_rate(soon, soon, move || match runs.next() {
                Some(_) => ControlFlow::Continue(()),
                None => ControlFlow::Break(once()),
            }),
            1 | 2 => {
                pool.schedule(Duration::from_secs(3600), once).inspect(|far| assert!(far.cancel()))
            }
            _ => pool.schedule(soon, once),
        };
        match scheduled {
            // Cancelling a series returns true during its last run, so that one is only joined.
            Ok(series) if kind == 0 => handles.push((stub, series, false)),
            Ok(handle) => handles.push((stub, handle, true)),
            Err(_) => stub.settle(false),
        }
    }
    for (stub, handle, may_cancel) in handles {
        if !may_cancel {
            handle.wait_timeout(Duration::MAX);
        }
        stub.settle_by(handle);
    }
}

fn scheduler() -> Workload {
    let builder = ScheduledThreadPoolExecutor::builder().core_threads(0).keep_alive(KEEP_ALIVE);
    let pool = builder.thread_factory(start).build().unwrap();
    Workload::new("scheduler", 20_000, move |tickets| {
        pool.resize(fastrand::choice([0, 2, THREADS]).unwrap()).unwrap();
        in_parallel(SUBMITTERS, tickets, |share| {
            in_batches(share, |batch| set_timers(&pool, batch))
        });
        pool.resize(0).unwrap();
    })
}

/// Runs each ticket at a leaf of a tree of joins and scopes, and returns how many there were.
pub fn divide(cx: &ForkContext, tickets: &mut [Option<Ticket>]) -> usize {
    match tickets {
        [] => 0,
        [ticket] => {
            if ticket.take().unwrap().promised().run() % 4001 == 0 {
                corepool_std::managed_block(|| thread::sleep(Duration::from_micros(50)));
            }
            1
        }
        _ if fastrand::u8(..8) == 0 => cx.scope(|scope| {
            let parts = tickets.chunks_mut(tickets.len().div_ceil(5));
            let forks = Vec::from_iter(parts.map(|part| scope.fork(|cx| divide(cx, part))));
            forks.into_iter().map(|fork| fork.join()).sum()
        }),
        _ => {
            let (left, right) = tickets.split_at_mut(fastrand::usize(1..tickets.len()));
            let (left, right) = cx.join(|cx| divide(cx, left), |cx| divide(cx, right));
            left + right
        }
    }
}

/// Trees of joins, tasks from outside, and tasks that a worker submits and joins, all at once.
fn fork_join_pool(fifo: bool) -> Workload {
    const SPARES: usize = 8;
    let builder = ForkJoinPool::builder().parallelism(THREADS - SPARES).max_spare_threads(SPARES);
    let pool = builder.keep_alive(KEEP_ALIVE).fifo(fifo).thread_factory(start).build().unwrap();
    Workload::new(&format!("fork/join pool, fifo {fifo}"), 200_000, move |tickets| {
        in_parallel(SUBMITTERS, tickets, |mut share| {
            let (outer, inner) =
                (share.split_off(share.len() - 2000), share.split_off(share.len() - 200));
            let mut leaves = Vec::from_iter(share.into_iter().map(Some));
            assert_eq!(pool.invoke(|cx| divide(cx, &mut leaves)), leaves.len());
            feed(&pool.handle(), false, outer);
            pool.invoke(|_| feed(&pool.handle(), false, inner));
        });
    })
}

pub fn workloads() -> Vec<Workload> {
    vec![
        thread_pool(Queue::Linked, Rejection::Abort, 50_000),
        thread_pool(Queue::LinkedBounded(100), Rejection::DiscardOldest, 50_000),
        thread_pool(Queue::Array(100), Rejection::Block, 50_000),
        thread_pool(Queue::Array(7), Rejection::CallerRuns, 50_000),
        thread_pool(Queue::LockFree(100), Rejection::Abort, 50_000),
        thread_pool(Queue::Synchronous, Rejection::Block, 5_000),
        thread_pool(Queue::SynchronousFair, Rejection::CallerRuns, 5_000),
        thread_pool(Queue::Priority, Rejection::Abort, 20_000),
        thread_pool(Queue::PriorityBounded(100), Rejection::Discard, 20_000),
        Workload::new("short-lived pools", 10_000, short_lived_pools),
        services(),
        scheduler(),
        fork_join_pool(false),
        fork_join_pool(true),
    ]
}
