//! Short scenarios that each rest on a few orderings.
//!
//! In a whole-pool schedule, some other lock or fence often gives an order by chance. These scenarios
//! make few calls, and their threads tell each other nothing except through the code under test.
//! They allow early loads, so a thread that relies on real time must catch up first.

#[cfg(feature = "alloc")]
mod channels;
mod deques;
#[cfg(feature = "alloc")]
mod fifos;
#[cfg(feature = "alloc")]
mod forked_child;
#[cfg(feature = "alloc")]
mod forks;
#[cfg(feature = "alloc")]
mod frames;
#[cfg(feature = "alloc")]
mod guests;
mod hand_offs;
#[cfg(feature = "alloc")]
mod large_pools;
#[cfg(feature = "alloc")]
mod places;
#[cfg(feature = "alloc")]
mod rig;
#[cfg(feature = "alloc")]
mod tasks;
mod waiting;
#[cfg(feature = "alloc")]
mod workers;

use crate::world::{self, now, random, step, yield_now};

const SCHEDULES: u64 = 2000;

/// Takes a few steps, or now and then many, so that the caller meets others at any point.
fn dawdle() {
    (0..random(0..1 << random(0..8))).for_each(|_| step());
}

fn explore(schedules: u64, scenario: impl Fn()) {
    world::explore(schedules, || {
        world::allow_early_loads();
        scenario();
    });
}

/// Fails if `work` needs the clock to move. A keep-alive would otherwise hide a lost wake-up.
#[track_caller]
fn promptly<R>(work: impl FnOnce() -> R) -> R {
    let (start, result) = (now(), work());
    assert_eq!(now(), start, "every thread slept until a timeout");
    result
}

fn spin_until(holds: impl Fn() -> bool) {
    while !holds() {
        yield_now();
    }
}
