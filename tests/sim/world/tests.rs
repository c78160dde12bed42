//! The simulator finds each kind of fault that it claims to.

use std::cell::Cell;

use corepool::platform::Parker;

use super::{Sim, simulate, spawn, step, yield_now};

#[test]
fn a_race_is_found_and_its_seed_replays_it() {
    let has_lost_an_update = Cell::new(false);
    let race = || {
        let count = Cell::new(0);
        let add_one = || {
            let seen = count.get();
            step();
            count.set(seen + 1);
        };
        drop([spawn(add_one), spawn(add_one)]);
        has_lost_an_update.set(count.get() == 1);
    };
    let outcomes = || -> Vec<_> {
        (0..200).map(|seed| (simulate(seed, race).unwrap(), has_lost_an_update.get())).collect()
    };
    let first = outcomes();
    assert!(first.iter().any(|outcome| outcome.1) && first.iter().any(|outcome| !outcome.1));
    assert_eq!(first, outcomes());
}

#[test]
fn a_deadlock_a_livelock_and_a_leak_each_fail_their_schedule() {
    let spin = || loop {
        yield_now();
    };
    let leak = || std::mem::forget(std::hint::black_box(Box::new(1)));
    assert!(simulate(1, Sim::park).unwrap_err().starts_with("deadlock"));
    assert!(simulate(1, spin).unwrap_err().starts_with("livelock"));
    assert!(simulate(1, leak).unwrap_err().ends_with("leaked"));
}
