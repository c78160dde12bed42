//! The child of a `fork()` is a thread that reads the parent's memory between Acquire fences.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use corepool::raw::ForkUses;

use super::{SCHEDULES, dawdle, explore};
use crate::world::atomics::{AtomicBool, fence};
use crate::world::{chance, spawn};

#[test]
fn a_child_that_finds_no_use_has_no_half_made_change() {
    explore(SCHEDULES, || {
        let (uses, halves) = (ForkUses::default(), <[AtomicBool; 2]>::default());
        let _parent = spawn(|| {
            let _call = if chance(2) { Some(uses.count_call()) } else { (uses.on_start(), None).1 };
            halves.iter().for_each(|half| half.store(true, Relaxed));
        });
        dawdle();
        let has_first = halves[0].load(Relaxed);
        fence(Acquire);
        let is_used = uses.any();
        fence(Acquire);
        assert!(is_used || !has_first || halves[1].load(Relaxed));
    });
}
