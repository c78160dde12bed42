//! `split_reduce` and `split_for_each` beside other libraries' loops. `CONTESTANT` picks one.

use std::hint::black_box;

use corepool_std::{ForkJoinPool, Splittable};
use rayon_compare::{mix, row};

type Sum<'a> = &'a mut dyn FnMut(&[u64]) -> u64;
type Map<'a> = &'a mut dyn FnMut(&mut [u64]);

fn play(sum: Sum<'_>, map: Map<'_>) {
    for length in [100, 1000, 10_000, 100_000, 3_000_000] {
        let mut items = Vec::from_iter(0..length);
        row(&format!("sum, {length}"), length <= 100_000, || sum(black_box(&items)));
        row(&format!("map in place, {length}"), length <= 100_000, || {
            map(black_box(&mut items));
            items[7]
        });
    }
}

fn serial_sum(items: &[u64]) -> u64 {
    items.iter().map(|&it| mix(it)).sum()
}

fn serial_map(offset: usize, items: &mut [u64]) {
    items.iter_mut().enumerate().for_each(|(at, it)| *it = mix((offset + at) as u64));
}

/// micropool has paralight's iterators, with a pool of its own.
macro_rules! play_paralight {
    ($sums:expr, $maps:expr) => {
        play(
            &mut |items| items.par_iter().with_thread_pool($sums).map(|&it| mix(it)).sum::<u64>(),
            &mut |items| {
                let items = items.par_iter_mut().enumerate();
                items.with_thread_pool($maps).for_each(|(at, it)| *it = mix(at as u64));
            },
        )
    };
}

fn main() {
    match std::env::var("CONTESTANT").expect("`run` names the contestant").as_str() {
        "serial" => play(&mut serial_sum, &mut |items| serial_map(0, items)),
        "corepool" => {
            let pool = ForkJoinPool::common();
            let sum = &mut |items: &[u64]| {
                pool.invoke_here(|cx| {
                    cx.split_reduce(items, None, |_, it| serial_sum(it), |a, b| a + b)
                })
            };
            play(sum, &mut |items| {
                let items = items.with_offsets();
                pool.invoke_here(|cx| {
                    cx.split_for_each(items, None, |_, it| serial_map(it.offset, it.items))
                });
            });
        }
        "micropool" => {
            use micropool::iter::*;
            play_paralight!(micropool::split_by_threads(), micropool::split_by_threads());
        }
        "paralight" => {
            use paralight::prelude::*;
            let pool = std::cell::RefCell::new(
                ThreadPoolBuilder {
                    num_threads: ThreadCount::AvailableParallelism,
                    range_strategy: RangeStrategy::Fixed,
                    cpu_pinning: CpuPinningPolicy::No,
                }
                .build(),
            );
            play_paralight!(&mut *pool.borrow_mut(), &mut *pool.borrow_mut());
        }
        "orx-parallel" => {
            use orx_parallel::*;
            play(&mut |items| items.into_par().map(|&it| mix(it)).sum(), &mut |items| {
                items.into_par().enumerate().for_each(|(at, it)| *it = mix(at as u64));
            });
        }
        other => panic!("no contestant is called {other}"),
    }
}
