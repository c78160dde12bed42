//! The channels: beside their bare queues, under tokio, in a select, and made for one item.

mod select;
mod tasks;
mod threads;

use std::hint::black_box;

use corepool_std::channel;

use crate::harness::{Round, Row, Target};

const CAPACITY: usize = 1024;

pub fn rows(workers: usize) -> Vec<Row> {
    [threads::rows(), tasks::rows(workers), select::rows(), one_item()]
        .into_iter()
        .flatten()
        .collect()
}

/// A contestant that opens a channel for each item.
macro_rules! once {
    ($open:expr) => {
        |round: &mut Round| {
            let pass = |value: u64| {
                let (sender, receiver) = black_box($open);
                sender.send(value).unwrap();
                receiver.recv().unwrap()
            };
            round.run(|items| (1..=items).map(pass).sum());
        }
    };
}

fn one_item() -> Vec<Row> {
    let row = |kind| {
        Row::new(format!("make, use once, drop: {kind}")).target(Target::times(1.0, "crossbeam"))
    };
    vec![
        row("bounded")
            .ours("", once!(channel::bounded(1)))
            .peer("crossbeam", once!(crossbeam_channel::bounded(1)))
            .peer("flume", once!(flume::bounded(1)))
            .peer("kanal", once!(kanal::bounded(1))),
        row("unbounded")
            .ours("", once!(channel::unbounded()))
            .peer("crossbeam", once!(crossbeam_channel::unbounded()))
            .peer("flume", once!(flume::unbounded()))
            .peer("kanal", once!(kanal::unbounded())),
    ]
}
