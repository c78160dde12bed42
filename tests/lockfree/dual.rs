//! The dual stack and queue alone. Reservations need no threads, so these tests are exact.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use corepool::lockfree::{Dual, DualQueue, DualStack, Fairness, Refusal, Wake};

use crate::support::{Counter, DropCounter, PanicOnDrop};

fn both<T, W: Wake>() -> [Dual<T, Fairness, 2, W>; 2] {
    [Fairness::Unfair, Fairness::Fair].map(Dual::with_order)
}

/// Counts its wake-ups, and its drops whether it was woken or not.
struct CountingWaker(Counter, #[allow(dead_code, reason = "it acts when dropped")] DropCounter);

impl Wake for CountingWaker {
    fn wake(self) {
        self.0.bump();
    }
}

#[test]
fn the_stack_matches_the_newest_waiter_and_the_queue_the_oldest() {
    let (stack, queue) = (DualStack::<u32, 2>::new(), DualQueue::<u32, 2>::new());
    let _givers: Vec<_> = (0..50).map(|item| (stack.put(item), queue.put(item))).collect();
    for turn in 0..50 {
        assert_eq!((stack.poll(), queue.poll()), (Ok(49 - turn), Ok(turn)));
    }
    assert_eq!((stack.poll(), queue.poll()), (Err(Refusal::NoPartner), Err(Refusal::NoPartner)));
}

#[test]
fn random_calls_agree_with_a_plain_list() {
    for dual in both::<u32, ()>() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut takers = Vec::new();
        let mut expected = vec![None; 20_000];
        let mut waiting = VecDeque::new();
        for step in 0..if cfg!(miri) { 200 } else { 20_000 } {
            match random.u8(..5) {
                0 | 1 => {
                    takers.push((step, dual.take()));
                    waiting.push_back(step);
                }
                2 => {
                    let taker =
                        if dual.is_fair() { waiting.pop_front() } else { waiting.pop_back() };
                    assert_eq!(dual.offer(step as u32).is_ok(), taker.is_some());
                    taker.inspect(|&taker| expected[taker] = Some(step as u32));
                }
                _ if !takers.is_empty() => {
                    let (taker, reservation) = takers.swap_remove(random.usize(..takers.len()));
                    assert_eq!(reservation.is_decided(), expected[taker].is_some());
                    assert_eq!(reservation.finish().ok(), expected[taker]);
                    waiting.retain(|&other| other != taker);
                }
                _ => assert_eq!(dual.waiters(), 0),
            }
        }
    }
}

#[test]
fn waiters_that_gave_up_do_not_pile_up_beside_a_patient_one() {
    for dual in both::<u32, ()>() {
        let patient = dual.take();
        // Each gives up under a newer one, so it is at neither end of the list.
        let mut hasty = dual.take();
        for _ in 0..if cfg!(miri) { 100 } else { 10_000 } {
            let newer = dual.take();
            assert_eq!(std::mem::replace(&mut hasty, newer).finish(), Err(Refusal::NoPartner));
        }
        assert!(dual.slots_used() <= 6, "{} slots for three waiters", dual.slots_used());
        drop(hasty);
        assert_eq!(dual.offer(1), Ok(()));
        assert_eq!(patient.finish(), Ok(1));
    }
}

/// A sweep for each of these would take 10^10 steps.
#[test]
fn a_hundred_thousand_waiters_come_and_go_in_any_order() {
    const CROWD: usize = if cfg!(miri) { 100 } else { 100_000 };
    for dual in both::<usize, ()>() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut givers: Vec<_> = (0..CROWD).map(|item| dual.put(item)).collect();
        for _ in 0..3 * CROWD / 2 {
            let item = random.usize(..CROWD);
            let leaving = std::mem::replace(&mut givers[item], dual.put(item));
            assert_eq!(leaving.finish(), Err((Refusal::NoPartner, item)));
        }
        assert!(dual.slots_used() <= 2 * CROWD + 4, "{} slots", dual.slots_used());
        let mut items: Vec<_> = std::iter::from_fn(|| dual.poll().ok()).collect();
        items.sort_unstable();
        assert!(items.into_iter().eq(0..CROWD));
    }
}

#[test]
fn close_ends_every_wait_and_returns_the_items() {
    for dual in both::<u32, CountingWaker>() {
        let (wakes, drops) = (Counter::default(), Counter::default());
        let mut givers: Vec<_> = (0..10).map(|item| dual.put(item)).collect();
        givers
            .iter_mut()
            .for_each(|giver| giver.listen(CountingWaker(wakes.clone(), drops.on_drop())));
        dual.close();
        assert_eq!((wakes.get(), drops.get()), (10, 10));
        assert_eq!(dual.poll(), Err(Refusal::Closed));
        assert_eq!(dual.take().finish(), Err(Refusal::Closed));
        assert_eq!(dual.put(99).finish(), Err((Refusal::Closed, 99)));
        for (giver, item) in givers.into_iter().zip(0..) {
            assert_eq!(giver.finish(), Err((Refusal::Closed, item)));
        }
    }
}

#[test]
fn only_the_latest_waker_is_woken_and_each_is_dropped() {
    for dual in both::<u32, CountingWaker>() {
        let (unwanted, wanted, drops) = <(Counter, Counter, Counter)>::default();
        let mut taker = dual.take();
        taker.listen(CountingWaker(unwanted.clone(), drops.on_drop()));
        taker.listen(CountingWaker(wanted.clone(), drops.on_drop()));
        assert_eq!(dual.offer(1), Ok(()));
        taker.listen(CountingWaker(unwanted.clone(), drops.on_drop()));
        dual.take().listen(CountingWaker(unwanted.clone(), drops.on_drop()));
        assert_eq!((unwanted.get(), wanted.get(), drops.get()), (0, 1, 4));
    }
}

#[test]
fn dropping_a_reservation_drops_the_item_that_it_holds_once() {
    for dual in both::<DropCounter, ()>() {
        let drops = Counter::default();
        drop(dual.put(drops.on_drop()));
        assert_eq!((drops.get(), dual.waiters()), (1, 0));

        let taker = dual.take();
        dual.offer(drops.on_drop()).unwrap();
        drop(taker);
        assert_eq!(drops.get(), 2);

        let giver = dual.put(drops.on_drop());
        let taken = dual.poll();
        drop(giver);
        assert_eq!(drops.get(), 2);
        drop((taken, dual));
        assert_eq!(drops.get(), 3);
    }
}

#[test]
fn an_item_whose_drop_panics_costs_no_slot() {
    for dual in both::<PanicOnDrop, ()>() {
        for _ in 0..10 {
            assert!(catch_unwind(AssertUnwindSafe(|| drop(dual.put(PanicOnDrop)))).is_err());
        }
        assert_eq!(dual.waiters(), 0);
        assert!(dual.slots_used() <= 2);
    }
}

#[test]
fn empty_large_and_over_aligned_items_arrive_whole() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(512))]
    struct Aligned(u8);

    fn passes<T: Copy + PartialEq + std::fmt::Debug>(item: T) {
        for dual in both::<T, ()>() {
            let takers: Vec<_> = (0..9).map(|_| dual.take()).collect();
            (0..9).for_each(|_| dual.offer(item).unwrap());
            takers.into_iter().for_each(|taker| assert_eq!(taker.finish(), Ok(item)));
        }
    }
    passes(());
    passes([7_u8; 4096]);
    passes(Aligned(3));
}
