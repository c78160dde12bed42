//! Freezing one call at each of its steps in turn.

use std::cell::Cell;

use super::{advance_clock, run_or_panic, seeds, settle, spawn};

/// Far more steps than any intruder needs if it never waits.
const BUDGET: u64 = 3000;

/// One point at which to freeze a victim.
pub struct Stall {
    pub(super) steps: u64,
    pub(super) froze: Cell<bool>,
}

/// For each of `situations` seeds, runs `scenario` with its victim frozen after 0 steps, after 1,
/// and so on until it has none left.
pub fn each_stall(situations: u64, scenario: impl Fn(&Stall)) {
    for seed in seeds(situations) {
        for steps in 0.. {
            let stall = Stall { steps, froze: Cell::new(false) };
            run_or_panic(seed, || scenario(&stall));
            if !stall.froze.get() {
                break;
            }
        }
    }
}

impl Stall {
    /// Runs `intruder` while `victim` is frozen, and says whether it finished by itself. It then
    /// calls `release`, which lets go of a victim that waits, and joins both.
    pub fn intrude(
        &self,
        victim: impl FnOnce(),
        intruder: impl FnOnce(),
        release: impl FnOnce(),
    ) -> bool {
        self.intrude_and_inspect(victim, intruder, || {}, release)
    }

    /// Like [`intrude`](Self::intrude), and calls `inspect` just before the victim goes on.
    pub fn intrude_and_inspect(
        &self,
        victim: impl FnOnce(),
        intruder: impl FnOnce(),
        inspect: impl FnOnce(),
        release: impl FnOnce(),
    ) -> bool {
        let victim = spawn(victim).freeze_after(self.steps);
        // A victim that sleeps has more steps to take when its time is up.
        while !victim.is_frozen() && !victim.is_finished() && advance_clock() {
            settle();
        }
        self.froze.set(victim.is_frozen());
        let intruder = spawn(intruder).freeze_after(BUDGET);
        let finished = intruder.is_finished();
        inspect();
        victim.thaw();
        intruder.join();
        release();
        victim.join();
        finished
    }

    /// Like [`intrude`](Self::intrude), but the intruder must finish by itself.
    pub fn assert_prompt(
        &self,
        victim: impl FnOnce(),
        intruder: impl FnOnce(),
        release: impl FnOnce(),
    ) {
        let finished = self.intrude(victim, intruder, release);
        assert!(finished, "a call that was frozen after {} steps made another wait", self.steps);
    }
}
