//! The public deques.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{iter, panic, thread};

use corepool::lockfree::deque::{Owner, StaticDeque};

use crate::support::{Counter, PanicOnDrop, watchdog};

#[test]
fn both_deques_act_like_a_vec_deque_also_across_the_wrap() {
    for seed in 0..if cfg!(miri) { 2 } else { 50 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let static_deque = StaticDeque::<u32, 8>::starting_at(usize::MAX - random.usize(..20));
        let (static_owner, growing) = (static_deque.owner().unwrap(), Owner::new());
        let (mut short, mut long) = (VecDeque::new(), VecDeque::new());
        for item in 0..500 {
            match random.u8(..5) {
                0 => assert_eq!(
                    (static_owner.pop(), growing.pop()),
                    (short.pop_back(), long.pop_back())
                ),
                1 => assert_eq!(
                    (static_deque.thief().steal(), growing.thief().steal()),
                    (short.pop_front(), long.pop_front())
                ),
                _ => {
                    let expected = if short.len() < 8 { Ok(()) } else { Err(item) };
                    assert_eq!(static_owner.push(item), expected);
                    short.extend(expected.is_ok().then_some(item));
                    growing.push(item);
                    long.push_back(item);
                }
            }
            assert_eq!(
                (static_deque.len(), growing.len()),
                (short.len(), long.len()),
                "seed {seed}"
            );
        }
    }
}

/// Pushes and pops while two thieves steal, and checks that each item came out once.
fn race(
    push: impl Fn(u32) -> bool,
    pop: impl Fn() -> Option<u32>,
    steal: impl Fn() -> Option<u32> + Sync,
) {
    const ITEMS: u32 = if cfg!(miri) { 200 } else { 100_000 };
    let is_over = AtomicBool::new(false);
    let mut taken = Vec::new();
    thread::scope(|threads| {
        let thieves = [(); 2].map(|()| {
            threads.spawn(|| {
                iter::from_fn(|| (!is_over.load(SeqCst)).then(&steal)).flatten().collect::<Vec<_>>()
            })
        });
        let mut random = fastrand::Rng::with_seed(1);
        for item in 0..ITEMS {
            if !push(item) {
                taken.push(item);
            }
            taken.extend(random.bool().then(&pop).flatten());
        }
        taken.extend(iter::from_fn(pop));
        is_over.store(true, SeqCst);
        for stolen in thieves.map(|thief| thief.join().unwrap()) {
            assert!(stolen.is_sorted(), "a thief takes the oldest");
            taken.extend(stolen);
        }
    });
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..ITEMS));
}

#[test]
fn each_item_of_a_growing_deque_is_taken_once() {
    let _watchdog = watchdog();
    let owner = Owner::new();
    let thief = owner.thief();
    let push = |item| {
        owner.push(item);
        true
    };
    race(push, || owner.pop(), || thief.steal());
}

#[test]
fn each_item_of_a_static_deque_is_taken_once() {
    let _watchdog = watchdog();
    let deque = StaticDeque::<u32, 4>::starting_at(usize::MAX - 100);
    let owner = deque.owner().unwrap();
    race(|item| owner.push(item).is_ok(), || owner.pop(), || deque.thief().steal());
}

#[test]
fn dropping_a_deque_drops_every_item_even_if_one_panics() {
    let drops = Counter::default();
    let (static_deque, growing) = (StaticDeque::<_, 4>::new(), Owner::new());
    for panics in [false, true, false] {
        let item = || (drops.on_drop(), panics.then(|| PanicOnDrop));
        static_deque.owner().unwrap().push(item()).unwrap();
        growing.push(item());
    }
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| drop(static_deque))).is_err());
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| drop(growing))).is_err());
    assert_eq!(drops.get(), 6);
}
