//! Which of the stores that the memory model allows an access really uses.
//!
//! A lost wake-up often needs every load of one atomic to be stale, while those of another are not.
//! Loads that each decide by chance rarely do that. So half of the schedules *delay* some stores
//! instead: many accesses in a row pass over such a store, as if it lay in a store buffer.
//!
//! Under `ci/mutate`, half of the schedules also make the mutant's own access as stale as they can.

use super::Store;

/// How an access picks among the stores from its floor up.
#[derive(Clone, Copy)]
pub enum Choice {
    Oldest,
    AnyButNewest,
    NewestUndelayed,
}

pub struct Staleness {
    random: fastrand::Rng,
    /// In how many of 8 cases an access that may use an older store does so by chance.
    stale_accesses: u8,
    /// How many of 8 stores are delayed.
    delayed_stores: u8,
    aims_at_mutant: bool,
    /// One bit for each of the first threads, which is set if its next access is the mutant's.
    at_mutant: u64,
}

impl Staleness {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(!seed);
        let mixes = [(1, 0), (4, 0), (6, 0), (7, 0), (0, 2), (0, 4), (0, 4), (0, 6)];
        let (stale_accesses, delayed_stores) = mixes[random.usize(0..mixes.len())];
        Self { aims_at_mutant: random.bool(), random, stale_accesses, delayed_stores, at_mutant: 0 }
    }

    fn bit_of(thread: usize) -> u64 {
        1_u64.unbounded_shl(thread as u32)
    }

    pub fn before_mutant(&mut self, thread: usize) {
        if self.aims_at_mutant {
            self.at_mutant |= Self::bit_of(thread);
        }
    }

    fn take_mutant(&mut self, thread: usize) -> bool {
        let was_set = self.at_mutant & Self::bit_of(thread) != 0;
        self.at_mutant &= !Self::bit_of(thread);
        was_set
    }

    pub fn delay_of_store(&mut self, thread: usize) -> u8 {
        match self.take_mutant(thread) || self.random.u8(0..8) < self.delayed_stores {
            true => u8::MAX >> self.random.u8(0..6),
            false => 0,
        }
    }

    /// `None` stands for the newest store, and saves finding the floor.
    pub fn of_access(&mut self, thread: usize, is_newest_delayed: bool) -> Option<Choice> {
        // The mutant's load is now and then fresh too, so that a loop on it ends.
        if self.take_mutant(thread) && self.random.u8(0..16) > 0 {
            Some(if self.random.u8(0..4) > 0 { Choice::Oldest } else { Choice::AnyButNewest })
        } else if self.random.u8(0..8) < self.stale_accesses {
            Some(if self.random.bool() { Choice::Oldest } else { Choice::AnyButNewest })
        } else {
            is_newest_delayed.then_some(Choice::NewestUndelayed)
        }
    }

    /// An index into `allowed`, whose first store is the floor.
    pub(super) fn choose(&mut self, choice: Choice, allowed: &mut [Store]) -> usize {
        match choice {
            Choice::Oldest => 0,
            Choice::AnyButNewest => self.random.usize(0..(allowed.len() - 1).max(1)),
            Choice::NewestUndelayed => {
                let index = allowed.iter().rposition(|store| store.delay == 0).unwrap_or(0);
                allowed[index + 1..].iter_mut().for_each(|store| store.delay -= 1);
                index
            }
        }
    }
}
