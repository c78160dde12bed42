//! No wake-up is lost, even if the condition is written and read with `Relaxed`.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;

use corepool::platform::Platform;
use corepool::queue::StaticArrayQueue;
use corepool::wait::{Wait, WaitSet};

use super::{SCHEDULES, dawdle, explore};
use crate::channels::WakeFlag;
use crate::world::atomics::AtomicUsize;
use crate::world::{Noise, Rtos, Sim, add_noise, block_until, chance, random, spawn};

/// As many threads release a permit as acquire one. A lost wake-up is a deadlock.
fn permits<P: Platform, const SLOTS: usize>() {
    add_noise(Noise { spurious_wakes: chance(4), clock_jumps: false });
    let (set, permits) = (WaitSet::<P, SLOTS>::new(), AtomicUsize::new(0));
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
    explore(SCHEDULES, || if chance(2) { permits::<Sim, 3>() } else { items::<Sim>() });
}

#[test]
fn every_waiter_under_strict_priorities() {
    explore(SCHEDULES, || if chance(2) { permits::<Rtos, 3>() } else { items::<Rtos>() });
}

#[cfg(feature = "alloc")]
#[test]
fn waiters_that_grow_the_table_of_slots() {
    explore(SCHEDULES, permits::<Sim, 0>);
}

/// The changes are `SeqCst`, and the notifiers issue no fence.
fn unfenced_changes<P: Platform, const SLOTS: usize>() {
    let (set, changes, count) = (WaitSet::<P, SLOTS>::new(), AtomicUsize::new(0), random(1..3));
    let notify = || {
        dawdle();
        changes.fetch_add(1, SeqCst);
        set.model_notify(chance(3));
    };
    let _notifiers = Vec::from_iter((0..count).map(|_| spawn(notify)));
    let holds = || changes.load(SeqCst) as u64 == count;
    if chance(2) {
        return set.wait_until(&Wait::forever(), holds).unwrap();
    }
    let flag = Arc::new(WakeFlag::default());
    let sleep = || {
        block_until(|| flag.0.load(Relaxed));
        flag.0.store(false, Relaxed);
    };
    set.model_listen(&Waker::from(Arc::clone(&flag)), holds, sleep);
}

#[test]
fn a_notifier_without_a_fence() {
    let scenarios: [fn(); 3] =
        [unfenced_changes::<Sim, 3>, unfenced_changes::<Rtos, 1>, unfenced_changes::<Rtos, 3>];
    explore(2 * SCHEDULES, || scenarios[random(0..3) as usize]());
}
