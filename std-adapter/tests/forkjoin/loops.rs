//! Loops that choose their own grain, and pieces that know their offset.

use corepool::forkjoin::StaticForkJoinPool;
use corepool_std::{ForkContext, Splittable, Std};

use crate::support::{Gate, watchdog};
use crate::{meet, pool};

fn check_order_and_offsets(cx: &ForkContext, length: usize) {
    let items = Vec::from_iter(0..length);
    let copy = |_: &ForkContext, piece: corepool_std::WithOffset<&[usize]>| {
        assert!(piece.items.first().is_none_or(|&first| first == piece.offset));
        piece.items.to_vec()
    };
    for grain in [None, None, Some(7)] {
        let copied = cx.split_reduce(items[..].with_offsets(), grain, copy, |a, b| [a, b].concat());
        assert_eq!(copied, items);
    }
}

#[test]
fn every_item_is_mapped_once_and_in_order_whatever_the_grain() {
    let _watchdog = watchdog();
    let pools = [pool(1), pool(3)];
    for length in [0, 1, 2, 3, 100, 50_001, 5] {
        pools.iter().for_each(|pool| pool.invoke_here(|cx| check_order_and_offsets(cx, length)));
        StaticForkJoinPool::<Std, 2>::new().invoke(|cx| check_order_and_offsets(cx, length));
    }
}

#[test]
fn a_new_loop_of_few_slow_items_runs_them_all_at_once() {
    let _watchdog = watchdog();
    let all = Gate::default();
    pool(4).invoke_here(|cx| {
        cx.split_for_each(0..4, None, |_, piece| piece.for_each(|_| meet(&all, 4)))
    });
}
