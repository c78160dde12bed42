//! The waiting protocol. A lost wake-up shows as a deadlock.

use std::sync::Arc;
use std::time::Duration;

use corepool::wait::{Wait, WaitError, WaitSet};
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;

use crate::support::{Flag, Model, explore};

/// A semaphore whose own accesses order nothing.
#[derive(Default)]
struct Permits<const N: usize> {
    free: AtomicUsize,
    waiters: WaitSet<Model, N>,
}

impl<const N: usize> Permits<N> {
    fn release(&self) {
        self.free.fetch_add(1, Relaxed);
        self.waiters.wake_one();
    }

    fn acquire(&self, wait: &Wait<'_, Model>) -> Result<(), WaitError> {
        let attempt = || self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(1)).ok();
        self.waiters.wait(wait, attempt, || self.free.load(Relaxed) > 0).map(drop)
    }
}

fn spawn_acquirer<const N: usize>(permits: &Arc<Permits<N>>) -> thread::JoinHandle<()> {
    let permits = Arc::clone(permits);
    thread::spawn(move || permits.acquire(&Wait::forever()).unwrap())
}

#[test]
fn two_permits_reach_two_waiters_while_the_slots_grow() {
    explore(2, [0], || {
        let permits = Arc::new(Permits::<1>::default());
        let waiters = [spawn_acquirer(&permits), spawn_acquirer(&permits)];
        permits.release();
        permits.release();
        waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
        permits.free.load(Relaxed)
    });
}

#[test]
fn a_waiter_that_times_out_passes_its_wake_up_on() {
    explore(2, [true, false], || {
        let permits = Arc::new(Permits::<2>::default());
        let patient = spawn_acquirer(&permits);
        let hasty = thread::spawn({
            let permits = Arc::clone(&permits);
            move || permits.acquire(&Wait::timeout(Duration::from_secs(1))).is_ok()
        });
        permits.release();
        let hasty_won = hasty.join().unwrap();
        if hasty_won {
            permits.release();
        }
        patient.join().unwrap();
        hasty_won
    });
}

#[test]
fn waking_a_waiter_that_has_already_gone_is_harmless() {
    explore(4, [true, false], || {
        let shared = Arc::new((Flag::default(), WaitSet::<Model, 1>::new()));
        let waiter = thread::spawn({
            let shared = Arc::clone(&shared);
            move || {
                let (flag, set) = &*shared;
                let brief = Wait::timeout(Duration::from_secs(1));
                let first = set.wait_until(&brief, || flag.is_raised()).is_ok();
                set.wait_until(&Wait::forever(), || flag.is_raised()).unwrap();
                first
            }
        });
        shared.0.raise();
        shared.1.wake_all();
        waiter.join().unwrap()
    });
}
