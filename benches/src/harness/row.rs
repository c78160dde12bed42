//! A workload and those who compete in it.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use super::{Family, Neighbours, Round, Target};
use crate::tasks::sum_up_to;

/// What a row compares. Less is better.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    /// Wall time an item.
    Wall,
    /// The process's CPU time an item.
    Cpu,
    /// A percentile of the nanoseconds in [`Sample::readings`](super::Sample::readings).
    Latency { percentile: u8 },
    /// The median of the bytes in [`Sample::readings`](super::Sample::readings).
    Bytes,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// corepool, held to the row's targets.
    Ours,
    /// corepool in a form that is shown, but neither held to the targets nor in the mean.
    Alternative,
    Peer,
    /// Shown for scale, and never the best peer.
    Baseline,
}

/// What the reports need to know of a row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub suite: String,
    pub name: String,
    pub measure: Measure,
    pub targets: Vec<Target>,
    /// A row that names none gets that of its suite.
    pub family: Option<Family>,
    /// Whether the row counts towards its family's mean.
    pub in_mean: bool,
}

impl Spec {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.suite, self.name)
    }
}

pub struct Contestant {
    pub name: String,
    pub role: Role,
    pub(super) entry: Entry,
}

pub(super) enum Entry {
    /// Builds its pool or queue, plays one round, and drops it.
    Rust(Box<dyn Fn(&mut Round)>),
    /// The words that `java/Peer.java` turns into a workload.
    Java(String),
}

pub struct Row {
    pub spec: Spec,
    pub contestants: Vec<Contestant>,
    pub one_cpu: bool,
    pub(super) neighbours: Option<Neighbours>,
    pub(super) most_rounds: usize,
    pub(super) batch: u64,
    pub(super) checksum: Box<dyn Fn(u64) -> u64>,
}

impl Row {
    /// A row of wall time, in which a run of `n` items must return 1 + 2 + ... + `n`.
    pub fn new(name: impl Into<String>) -> Self {
        let spec = Spec {
            suite: String::new(),
            name: name.into(),
            measure: Measure::Wall,
            targets: Vec::new(),
            family: None,
            in_mean: true,
        };
        let checksum = Box::new(sum_up_to);
        Self {
            spec,
            contestants: Vec::new(),
            one_cpu: false,
            neighbours: None,
            most_rounds: usize::MAX,
            batch: 1,
            checksum,
        }
    }

    /// Sets what a run of so many items must return.
    pub fn checksum(mut self, of_items: impl Fn(u64) -> u64 + 'static) -> Self {
        self.checksum = Box::new(of_items);
        self
    }

    /// Makes every run a whole number of batches of so many items.
    pub fn batch(mut self, items: u64) -> Self {
        self.batch = items;
        self
    }

    /// For [`Round::repeat`]: each call of the job is so many items, and must return `result()`.
    pub fn each_job(self, items: u64, result: impl FnOnce() -> u64 + 'static) -> Self {
        let result = LazyCell::new(result);
        self.batch(items).checksum(move |all| result.wrapping_mul(all / items))
    }

    /// Cuts down the rounds of a row whose smallest run takes seconds.
    pub fn rounds_at_most(mut self, rounds: usize) -> Self {
        self.most_rounds = rounds;
        self
    }

    /// Compares something other than wall time, which keeps the row out of the mean.
    pub fn measure(mut self, measure: Measure) -> Self {
        self.spec.measure = measure;
        self.outside_the_mean()
    }

    /// Keeps the row out of the mean, since no library could make it much faster.
    pub fn work_dominates(self) -> Self {
        self.outside_the_mean()
    }

    pub fn outside_the_mean(mut self) -> Self {
        self.spec.in_mean = false;
        self
    }

    /// Counts the row in another family than its suite's.
    pub fn family(mut self, family: Family) -> Self {
        self.spec.family = Some(family);
        self
    }

    pub fn target(mut self, target: Target) -> Self {
        self.spec.targets.push(target);
        self
    }

    /// Runs the row in a process that is confined to one CPU.
    pub fn on_one_cpu(mut self) -> Self {
        self.spec.name.push_str(", one CPU");
        self.one_cpu = true;
        self
    }

    /// Keeps every CPU busy with `neighbours` during each contestant's turn.
    pub fn beside(mut self, neighbours: Neighbours) -> Self {
        self.spec.name = format!("{neighbours}: {}", self.spec.name);
        self.neighbours = Some(neighbours);
        self
    }

    /// Adds corepool. `variant` tells several entries apart, and may be empty.
    pub fn ours(self, variant: &str, play: impl Fn(&mut Round) + 'static) -> Self {
        self.enter(Role::Ours, &our_name(variant), Entry::Rust(Box::new(play)))
    }

    /// Adds corepool as a [`Role::Alternative`].
    pub fn alternative(self, variant: &str, play: impl Fn(&mut Round) + 'static) -> Self {
        self.enter(Role::Alternative, &our_name(variant), Entry::Rust(Box::new(play)))
    }

    pub fn peer(self, name: &str, play: impl Fn(&mut Round) + 'static) -> Self {
        self.enter(Role::Peer, name, Entry::Rust(Box::new(play)))
    }

    pub fn baseline(self, name: &str, play: impl Fn(&mut Round) + 'static) -> Self {
        self.enter(Role::Baseline, name, Entry::Rust(Box::new(play)))
    }

    /// Adds a JDK class as a peer. `workload` is the words that `java/Peer.java` reads.
    pub fn jdk(self, class: &str, workload: impl Into<String>) -> Self {
        self.enter(Role::Peer, &format!("JDK {class}"), Entry::Java(workload.into()))
    }

    fn enter(mut self, role: Role, name: &str, entry: Entry) -> Self {
        self.contestants.push(Contestant { name: name.to_owned(), role, entry });
        self
    }
}

fn our_name(variant: &str) -> String {
    format!("corepool {variant}").trim_end().to_owned()
}
