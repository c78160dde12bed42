//! No wake-up is lost, even if the condition is written and read with `Relaxed`.

use std::sync::atomic::Ordering::Relaxed;

use corepool::platform::Platform;
use corepool::queue::StaticArrayQueue;
use corepool::wait::{Wait, WaitSet};

use super::{SCHEDULES, dawdle};
use crate::world::atomics::AtomicUsize;
use crate::world::{Noise, Rtos, Sim, add_noise, chance, explore, random, spawn};

/// As many threads release a permit as acquire one. A lost wake-up is a deadlock.
fn permits<P: Platform>() {
    add_noise(Noise { spurious_wakes: chance(4), clock_jumps: false });
    let (set, permits) = (WaitSet::<P, 3>::new(), AtomicUsize::new(0));
    let acquire = || {
        let attempt = || permits.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok();
        set.wait(&Wait::forever(), attempt, || permits.load(Relaxed) > 0).unwrap();
    };
    let release = || {
        dawdle();
        permits.fetch_add(1, Relaxed);
        if chance(4) { set.wake_all() } else { set.wake_one() }
    };
    drop(Vec::from_iter((0..random(1..4)).map(|_| (spawn(acquire), spawn(release)))));
}

/// A queue notifies with no fence of its own.
fn items<P: Platform>() {
    let queue = StaticArrayQueue::<(), P, 1, 3>::new();
    let put = || {
        dawdle();
        queue.put(()).unwrap();
    };
    let take = || {
        dawdle();
        queue.take().unwrap();
    };
    drop(Vec::from_iter((0..random(1..4)).map(|_| (spawn(take), spawn(put)))));
}

#[test]
fn one_waiter_at_a_time() {
    explore(SCHEDULES, || if chance(2) { permits::<Sim>() } else { items::<Sim>() });
}

#[test]
fn every_waiter_under_strict_priorities() {
    explore(SCHEDULES, || if chance(2) { permits::<Rtos>() } else { items::<Rtos>() });
}
