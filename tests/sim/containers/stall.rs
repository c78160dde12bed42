//! The stall test, on which every "lock-free" and "an interrupt may" in the docs rests.
//!
//! A victim's call is frozen before each of its steps in turn. An intruder must then finish its own
//! calls within a budget of steps, as an interrupt would have to. The victim then goes on, and the
//! outcome must still be right. Under strict priorities every sleeper must also wake while the victim
//! is frozen; `preemption` checks that for each pool and queue.

use std::cell::Cell;
use std::time::Duration;

use corepool::platform::Platform;
use corepool::queue::{PutError, StaticFairSynchronousQueue, StaticSynchronousQueue, TakeError};
use corepool::wait::{Wait, WaitSet};

use super::history::Call;
use super::linearizable::Session;
use super::subjects::{self, CAPACITY, Kind, Maker};
use crate::world::{
    Rtos, Sim, chance, each_stall, is_partial, lock_by_masking_interrupts, pick, random, settle,
    spawn,
};

const SITUATIONS: u64 = 600;

/// Calls that the docs say can wait.
fn may_block(kind: Kind) -> bool {
    matches!(kind(0), Call::TimedPush(_) | Call::TimedPop | Call::Purge)
}

/// Whether an intruder ever had to wait, over random contents and every kind of victim.
fn can_be_stalled(make: Maker) -> bool {
    let was_stalled = Cell::new(false);
    each_stall(SITUATIONS, |stall| {
        make(&|specimen| {
            let session = &Session::new(specimen);
            let prompt_kinds = |thread| {
                Vec::from_iter(session.kinds(thread).into_iter().filter(|&kind| !may_block(kind)))
            };
            let mut prelude = prompt_kinds(0);
            prelude.retain(|kind| kind(0) != Call::Close);
            session.improvise(0, &prelude, random(0..12));

            let (victim, intruder) = if chance(2) { (0, 1) } else { (1, 0) };
            let mut kinds = session.kinds(victim);
            kinds.retain(|kind| kind(0) != Call::Purge);
            let kind = pick(&kinds);
            // Enough calls to go round a ring and meet the victim's slot again.
            let calls = 4 * CAPACITY as u64;
            let finished = stall.intrude(
                || _ = session.call(victim, kind),
                || session.improvise(intruder, &prompt_kinds(intruder), calls),
                || {},
            );
            was_stalled.set(was_stalled.get() || !finished);
            session.conclude();
        });
    });
    was_stalled.get()
}

macro_rules! never_stalled {
    ($($subject:ident)*) => {$(
        #[test]
        fn $subject() {
            assert!(!can_be_stalled(subjects::$subject), "a frozen call made another wait");
        }
    )*};
}

never_stalled!(static_ring static_array_queue static_deque dual_stack dual_queue);
#[cfg(feature = "alloc")]
never_stalled!(heap_ring lock_free_queue growing_deque);

#[test]
fn a_queue_under_a_lock_is_found_to_block() {
    assert!(can_be_stalled(subjects::static_priority_queue));
}

#[test]
fn the_priority_and_delay_queues_under_a_critical_section() {
    assert!(!can_be_stalled(|test| {
        lock_by_masking_interrupts();
        pick(&[subjects::static_priority_queue as Maker, subjects::static_delay_queue])(test);
    }));
}

#[cfg(feature = "alloc")]
#[test]
fn the_stamped_ring_and_the_segment_queue_are_found_to_block() {
    for make in [subjects::stamped_ring as Maker, subjects::array_queue, subjects::segment_queue] {
        assert!(can_be_stalled(make));
    }
}

/// Whether a frozen call ever kept a sleeper from its permit. Waking itself must never wait.
fn can_hold_a_sleeper<P: Platform>() -> bool {
    let was_held = Cell::new(false);
    each_stall(100, |stall| {
        let (set, permits) = (&WaitSet::<P, 3>::new(), &Cell::new(0_u32));
        let acquire = |wait: Wait<'_, P>| {
            let attempt = || permits.get().checked_sub(1).map(|left| permits.set(left));
            set.wait(&wait, attempt, || permits.get() > 0).is_ok()
        };
        let release = |count| {
            permits.set(permits.get() + count);
            if chance(2) { set.wake_one() } else { set.wake_all() }
        };
        let sleepers = [(); 2].map(|()| spawn(|| assert!(acquire(Wait::forever()))));
        settle();
        let victim = || match random(0..3) {
            0 => release(1),
            1 => assert!(acquire(Wait::forever())),
            _ => _ = acquire(Wait::timeout(Duration::from_millis(1))),
        };
        let has_returned = Cell::new(false);
        let intruder = || {
            release(3);
            has_returned.set(true);
        };
        let inspect = || {
            assert!(has_returned.get(), "a frozen call made a notifier wait");
            was_held.set(was_held.get() || !sleepers.iter().all(|sleeper| sleeper.is_finished()));
        };
        stall.intrude_and_inspect(victim, intruder, inspect, || {});
    });
    was_held.get()
}

#[test]
fn under_strict_priorities_every_sleeper_wakes() {
    assert!(!can_hold_a_sleeper::<Rtos>());
}

#[test]
fn otherwise_a_frozen_call_is_found_to_hold_a_sleeper() {
    assert!(can_hold_a_sleeper::<Sim>() || is_partial());
}

macro_rules! hand_off {
    ($($test:ident: $queue:ident,)*) => {$(
        #[test]
        fn $test() {
            each_stall(100, |stall| {
                let queue = $queue::<u32, Sim, 3>::new();
                let (given, taken) = (Cell::new(0), Cell::new(0));
                let give = |outcome: Result<(), PutError<u32>>, item| {
                    given.set(given.get() + outcome.map_or(0, |()| item));
                };
                let take = |outcome: Result<u32, TakeError>| {
                    taken.set(taken.get() + outcome.unwrap_or(0));
                };
                let wait = |item| match random(0..4) {
                    0 => give(queue.put(item), item),
                    1 => give(queue.offer_timeout(item, Duration::from_millis(1)), item),
                    2 => take(queue.take()),
                    _ => take(queue.poll_timeout(Duration::from_millis(1))),
                };
                let sleeper = spawn(|| wait(1));
                settle();
                stall.assert_prompt(
                    || wait(2),
                    || {
                        give(queue.offer(4), 4);
                        take(queue.poll());
                        queue.close();
                    },
                    || {},
                );
                sleeper.join();
                assert_eq!(given.get(), taken.get());
            });
        }
    )*};
}

hand_off! {
    unfair_hand_off_queue: StaticSynchronousQueue,
    fair_hand_off_queue: StaticFairSynchronousQueue,
}
