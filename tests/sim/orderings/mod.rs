//! Short scenarios that each rest on a few orderings.
//!
//! In a whole-pool schedule, some other lock or fence often gives an order by chance. These scenarios
//! make few calls, and their threads tell each other nothing except through the code under test.

mod deques;
#[cfg(feature = "alloc")]
mod forks;
#[cfg(feature = "alloc")]
mod large_pools;
#[cfg(feature = "alloc")]
mod rig;
#[cfg(feature = "alloc")]
mod tasks;
mod waiting;
#[cfg(feature = "alloc")]
mod workers;

use crate::world::{random, step};

const SCHEDULES: u64 = 2000;

/// Takes a few steps, or now and then many, so that the caller meets others at any point.
fn dawdle() {
    (0..random(0..1 << random(0..8))).for_each(|_| step());
}
