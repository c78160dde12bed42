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

use crate::harness::Row;

type Suite = fn(workers: usize) -> Vec<Row>;

const SUITES: &[(&str, Suite)] = &[
    #[cfg(feature = "pool")]
    ("pool", pool::rows),
    #[cfg(feature = "queues")]
    ("queues", queues::rows),
    #[cfg(feature = "channel")]
    ("channel", channel::rows),
    #[cfg(feature = "forkjoin")]
    ("forkjoin", forkjoin::rows),
    #[cfg(feature = "timers")]
    ("timers", timers::rows),
    #[cfg(feature = "service")]
    ("service", service::rows),
    #[cfg(feature = "stages")]
    ("stages", stages::rows),
    #[cfg(feature = "wide")]
    ("wide", wide::rows),
    #[cfg(feature = "busy")]
    ("busy", busy::rows),
];

pub fn rows(workers: usize) -> Vec<Row> {
    let mut all = Vec::new();
    for (suite, rows) in SUITES {
        for mut row in rows(workers) {
            row.spec.suite = (*suite).to_owned();
            all.push(row);
        }
    }
    all
}
