//! A parallel sort on four harts, and the stack that one level of `join` takes.

use core::hint::black_box;

use corepool::forkjoin::{ForkContext, StaticForkJoinPool};
use semihosting::println;

use crate::port::{Chip, HARTS, Harts};

const LENGTH: usize = 8_000;

static POOL: StaticForkJoinPool<Chip, HARTS> = StaticForkJoinPool::new();

pub fn check() {
    POOL.prestart(&Harts).unwrap();
    // An emulated hart may not be given the processor at all during one short sort.
    let mut sorts = 0;
    while POOL.steals() < 10 {
        assert!(sorts < 2_000, "the other harts do not steal");
        // 7919 is prime, so this is a permutation.
        let mut numbers: [u16; LENGTH] = core::array::from_fn(|n| (n * 7919 % LENGTH) as u16);
        POOL.invoke(|cx| sort(cx, &mut numbers));
        assert!(numbers.iter().copied().eq(0..LENGTH as u16));
        sorts += 1;
    }
    println!("fork/join: {} steals in {sorts} sorts of {LENGTH} numbers", POOL.steals());

    let bytes = POOL.invoke(|cx| (deepest_address(cx, 4) - deepest_address(cx, 12)) / 8);
    println!("fork/join: {bytes} bytes of stack a level");
    POOL.shutdown();
}

fn sort(cx: &ForkContext<Chip>, numbers: &mut [u16]) {
    if numbers.len() <= 64 {
        return numbers.sort_unstable();
    }
    let (lower, _median, upper) = numbers.select_nth_unstable(numbers.len() / 2);
    cx.join(|cx| sort(cx, lower), |cx| sort(cx, upper));
}

/// The first half of a `join` is never stolen, so all these levels are on one stack.
#[inline(never)]
fn deepest_address(cx: &ForkContext<Chip>, levels: u32) -> usize {
    if levels == 0 {
        let local = 0u8;
        return black_box(&raw const local).addr();
    }
    cx.join(|cx| deepest_address(cx, levels - 1), |_| black_box(())).0
}
