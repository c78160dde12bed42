//! A spawner that fails in every way that a spawner may.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use corepool::platform::{Parker, SpawnError, Spawner, Token};

use super::ledger::{CAN_PANIC, Ledger};
use crate::world::{Sim, block_until, chance, detach, pick, random, step};

pub struct Threads {
    /// One spawn in this many fails.
    pub failure_odds: Cell<Option<u64>>,
    pub has_failed: Cell<bool>,
    alive: Cell<usize>,
    workers: RefCell<BTreeSet<usize>>,
}

impl Threads {
    pub fn new() -> Self {
        let failure_odds = Cell::new(pick(&[None, None, None, Some(1), Some(2), Some(5)]));
        let (has_failed, alive, workers) = Default::default();
        Self { failure_odds, has_failed, alive, workers }
    }

    pub fn is_worker(&self, thread: usize) -> bool {
        self.workers.borrow().contains(&thread)
    }

    pub fn alive(&self) -> usize {
        self.alive.get()
    }

    pub fn start(&'static self, work: impl FnOnce() + 'static) {
        self.alive.update(|alive| alive + 1);
        detach(move || {
            self.workers.borrow_mut().insert(Sim::unparker());
            work();
            self.alive.update(|alive| alive - 1);
        });
    }
}

pub struct Flaky(pub &'static Ledger);

impl Spawner for Flaky {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        let threads = &self.0.threads;
        step();
        if !threads.failure_odds.get().is_some_and(chance) {
            threads.start(|| token.run());
            step();
            return Ok(());
        }
        threads.has_failed.set(true);
        self.0.coverage.note("a spawn failed");
        match random(0..8) {
            0 if CAN_PANIC => self.0.panic(),
            // The thread dies before it runs its token.
            1 => {
                if self.0.has_timers.get() {
                    // Nobody could wait for a timer if its replacement failed too.
                    threads.failure_odds.set(None);
                }
                threads.start(|| drop(token));
                Ok(())
            }
            _ => Err(SpawnError),
        }
    }

    fn join_all(&self) {
        block_until(|| self.0.threads.alive() == 0);
    }
}
