//! Items pass through the reused slots of a dual container and of an exchanger.

use std::cell::{Cell, RefCell};

use corepool::lockfree::{Dual, Fairness};
use corepool::raw::Exchanger;

use super::{SCHEDULES, dawdle, explore, spin_until};
use crate::world::{block_until, chance, moment, pick, random, spawn};

#[test]
fn each_item_passes_once_through_reused_slots() {
    explore(2 * SCHEDULES, || {
        let dual = Dual::<u32, Fairness, 3>::with_order(pick(&[Fairness::Fair, Fairness::Unfair]));
        let (given, taken) = (Cell::new(0), Cell::new(0));
        let give = |is_given| given.update(|count| count + u32::from(is_given));
        let take = |item: Result<u32, _>| taken.update(|count| count + item.unwrap_or(0));
        let call = |_| match random(0..6) {
            0 => give(dual.offer(1).is_ok()),
            1 => take(dual.poll()),
            2 => _ = dual.waiters(),
            3 => {
                let reservation = dual.take();
                chance(2).then(dawdle);
                take(reservation.finish());
            }
            _ => {
                let reservation = dual.put(1);
                chance(2).then(dawdle);
                give(reservation.finish().is_ok());
            }
        };
        drop([(); 3].map(|()| spawn(|| (0..random(1..6)).for_each(call))));
        assert_eq!((given.get(), dual.waiters()), (taken.get(), 0));
    });
}

/// The first waiter stays, so every call must find one, whatever happens to those in front of it.
#[test]
fn a_waiter_that_stays_is_always_found() {
    explore(SCHEDULES, || {
        let dual = Dual::<u32, Fairness, 3>::with_order(Fairness::Unfair);
        let _stays = dual.put(1);
        let come_and_go = || (0..random(1..4)).for_each(|_| drop((dual.put(2), dawdle())));
        let _others = [spawn(come_and_go), spawn(come_and_go)];
        dawdle();
        assert!(dual.poll().is_ok());
    });
}

/// Both sides of a match return after what the other did before its call.
#[test]
fn an_exchanger_orders_both_sides_of_a_match() {
    explore(2 * SCHEDULES, || {
        let (exchanger, items) = (Exchanger::<u32>::new(), Cell::new(0));
        let (gifts, receipts) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        let patience = || {
            let mut left = 0..random(0..8);
            move || left.next().inspect(|_| crate::world::step()).is_some()
        };
        let give = |_| {
            let (number, began) = (items.replace(items.get() + 1), moment());
            let item = &mut Some(number);
            let is_given =
                if chance(2) { exchanger.offer(item) } else { exchanger.put(item, patience()) };
            if is_given {
                gifts.borrow_mut().push((number, began, moment()));
            }
        };
        let take = |_| {
            let began = moment();
            let item = if chance(2) { exchanger.poll() } else { exchanger.take(patience()) };
            receipts.borrow_mut().extend(item.map(|number| (number, began, moment())));
        };
        let givers = [(); 2].map(|()| spawn(|| (0..random(1..5)).for_each(give)));
        let takers = [(); 2].map(|()| spawn(|| (0..random(1..5)).for_each(take)));
        drop((givers, takers));
        let (mut gifts, mut receipts) = (gifts.take(), receipts.take());
        gifts.sort_by_key(|gift| gift.0);
        receipts.sort_by_key(|receipt| receipt.0);
        assert!(gifts.iter().map(|it| it.0).eq(receipts.iter().map(|it| it.0)));
        for (gift, receipt) in gifts.iter().zip(&receipts) {
            assert!(gift.1.happens_before(&receipt.2) && receipt.1.happens_before(&gift.2));
        }
    });
}

/// The first giver stalls for a whole wrap of the count, and then takes the second's post for its own.
#[test]
fn a_giver_that_stalls_for_a_wrap_withdraws_the_item_of_another_intact() {
    explore(SCHEDULES / 10, || {
        let (exchanger, stage) = (Exchanger::<u32>::new(), Cell::new(0));
        let give = |number, resumes_at| {
            let mut item = Some(number);
            exchanger.put(&mut item, || {
                stage.update(|stage| stage + 1);
                block_until(|| stage.get() == resumes_at);
                false
            });
            item
        };
        let first = spawn(|| (give(1, 2), stage.set(3)).0);
        block_until(|| stage.get() == 1);
        spin_until(|| exchanger.poll() == Some(1));
        exchanger.complete_wrap();
        assert_eq!((give(2, 3), first.join()), (None, Some(2)));
    });
}
