//! A pool that is offered more than it can run, under each policy. An item is one offer.
//!
//! `java/Saturated.java` is the twin.

use std::time::Duration;

use corepool_std::{Queue, Rejection};
use crossbeam_channel::TrySendError;

use crate::executors::{Crossbeam, our_pool};
use crate::harness::{Round, Row};
use crate::tasks::{Work, await_tally, tally};

const CAPACITY: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Policy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
}

impl Policy {
    fn ours(self) -> Rejection {
        match self {
            Self::Abort => Rejection::Abort,
            Self::CallerRuns => Rejection::CallerRuns,
            Self::Discard => Rejection::Discard,
            Self::DiscardOldest => Rejection::DiscardOldest,
        }
    }
}

/// A task that counts itself when it is dropped, whether or not it ran.
struct Offer {
    value: u64,
    work: Work,
}

impl Offer {
    fn run(self) {
        self.work.run();
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        tally(self.value);
    }
}

pub fn rows(workers: usize) -> [Row; 4] {
    let work = Work::lasting(Duration::from_micros(2));
    [Policy::Abort, Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest].map(|policy| {
        let in_java = format!("saturated {policy:?} {workers} {CAPACITY} {}", work.steps);
        let row = Row::new(format!("saturated, {policy:?}"))
            .ours("", move |round| {
                let pool = our_pool(workers, Queue::Array(CAPACITY), policy.ours());
                play(round, work, |offer| drop(pool.execute(|| offer.run())));
            })
            .peer("crossbeam bounded", move |round| {
                let pool = Crossbeam::bounded(workers, CAPACITY);
                play(round, work, |offer| offer_to_channel(&pool, policy, offer));
            })
            .jdk("ThreadPoolExecutor", in_java);
        if matches!(policy, Policy::CallerRuns) { row.work_dominates() } else { row }
    })
}

fn play(round: &mut Round, work: Work, execute: impl Fn(Offer)) {
    round.run(|offers| {
        (1..=offers).for_each(|value| execute(Offer { value, work }));
        await_tally(offers)
    });
}

fn offer_to_channel(pool: &Crossbeam, policy: Policy, offer: Offer) {
    let mut sent = pool.tasks.try_send(Box::new(|| offer.run()));
    while let Err(TrySendError::Full(task)) = sent {
        match policy {
            Policy::Abort | Policy::Discard => return,
            Policy::CallerRuns => return task(),
            Policy::DiscardOldest => drop(pool.oldest.try_recv()),
        }
        sent = pool.tasks.try_send(task);
    }
}
