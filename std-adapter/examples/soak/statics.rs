//! Loads for the pools that live in a `static`, on OS threads.

use std::thread;
use std::time::Duration;

use corepool::forkjoin::StaticForkJoinPool;
use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{StaticConfig, StaticPool};
use corepool::schedule::StaticScheduler;
use corepool_std::{Std, TaskHandle};

use crate::ledger::Ticket;
use crate::pools::{KEEP_ALIVE, SUBMITTERS, divide, in_batches};
use crate::{THREADS, Workload, in_parallel};

struct Detached;

impl Spawner for Detached {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        thread::Builder::new().spawn(|| token.run()).map(drop).map_err(|_| SpawnError)
    }
}

enum Elastic {}

impl StaticConfig for Elastic {
    const KEEP_ALIVE: Duration = KEEP_ALIVE;
    const CORE_TIMEOUT: bool = true;
}

// There are too few slots for all the submitters, so some tasks are refused.
static POOL: StaticPool<Std, Detached, THREADS, 300, 16, 400, Elastic> = StaticPool::new(Detached);
static TIMERS: StaticScheduler<Std, Detached, 2, 400> = StaticScheduler::new(Detached);
static FORK_JOIN: StaticForkJoinPool<Std, 6> = StaticForkJoinPool::new();

fn with_handles(tickets: Vec<Ticket>, submit: fn(Ticket) -> Option<TaskHandle<usize>>) {
    in_parallel(SUBMITTERS, tickets, |share| {
        in_batches(share, |batch| {
            let submitted = batch.into_iter().map(|ticket| (ticket.stub(), submit(ticket)));
            for (stub, handle) in Vec::from_iter(submitted) {
                match handle {
                    Some(handle) => stub.settle_by(handle),
                    None => stub.settle(false),
                }
            }
        });
    });
}

pub fn workloads() -> Vec<Workload> {
    FORK_JOIN.prestart(&Detached).unwrap();
    vec![
        Workload::new("static pool", 20_000, |tickets| {
            with_handles(tickets, |ticket| POOL.submit(ticket.into_task()).ok());
        }),
        Workload::new("static scheduler", 10_000, |tickets| {
            with_handles(tickets, |ticket| {
                TIMERS
                    .schedule(Duration::from_micros(fastrand::u64(..300)), ticket.into_task())
                    .ok()
            });
        }),
        Workload::new("static fork/join pool", 100_000, |tickets| {
            in_parallel(3, tickets, |share| {
                let mut leaves = Vec::from_iter(share.into_iter().map(Some));
                assert_eq!(FORK_JOIN.invoke(|cx| divide(cx, &mut leaves)), leaves.len());
            });
        }),
    ]
}
