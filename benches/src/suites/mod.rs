//! The rows, a module and a Cargo feature for each suite.

#[cfg(feature = "busy")]
mod busy;
#[cfg(feature = "channel")]
mod channel;
#[cfg(feature = "forkjoin")]
mod forkjoin;
#[cfg(feature = "pool")]
mod pool;
#[cfg(feature = "queues")]
mod queues;
#[cfg(feature = "service")]
mod service;
#[cfg(feature = "stages")]
mod stages;
#[cfg(feature = "timers")]
mod timers;
#[cfg(feature = "wide")]
mod wide;

use crate::harness::{Family, Row};

type Suite = fn(workers: usize) -> Vec<Row>;

const SUITES: &[(&str, Family, Suite)] = &[
    #[cfg(feature = "pool")]
    ("pool", Family::Pools, pool::rows),
    #[cfg(feature = "queues")]
    ("queues", Family::Queues, queues::rows),
    #[cfg(feature = "channel")]
    ("channel", Family::Queues, channel::rows),
    #[cfg(feature = "forkjoin")]
    ("forkjoin", Family::ForkJoin, forkjoin::rows),
    #[cfg(feature = "timers")]
    ("timers", Family::Timers, timers::rows),
    #[cfg(feature = "service")]
    ("service", Family::Services, service::rows),
    #[cfg(feature = "stages")]
    ("stages", Family::Services, stages::rows),
    #[cfg(feature = "wide")]
    ("wide", Family::Pools, wide::rows),
    #[cfg(feature = "busy")]
    ("busy", Family::BusyMachine, busy::rows),
];

pub fn rows(workers: usize) -> Vec<Row> {
    let mut all = Vec::new();
    for (suite, family, rows) in SUITES {
        for mut row in rows(workers) {
            row.spec.suite = (*suite).to_owned();
            row.spec.family.get_or_insert(*family);
            all.push(row);
        }
    }
    all
}
