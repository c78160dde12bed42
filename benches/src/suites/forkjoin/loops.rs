//! A parallel loop beside rayon's iterator. An item is one whole loop.

use std::hint::black_box;

use rayon::prelude::*;

use super::our_pool;
use crate::executors::rayon_pool;
use crate::harness::Row;
use crate::tasks::scramble;

fn sum(values: &[u64]) -> u64 {
    values.iter().map(|&value| scramble(value) >> 32).sum()
}

/// Serial code is a peer here, so that a loop which is too short to share cannot flatter the mean.
pub fn row(name: &str, workers: usize, length: u64) -> Row {
    let input = move || Vec::from_iter(1..=length);
    Row::new(name)
        .each_job(1, move || sum(&input()))
        .ours("", move |round| {
            let (pool, values) = (our_pool(workers), input());
            round.repeat(|| {
                let values = black_box(&values[..]);
                pool.invoke_here(|cx| cx.split_reduce(values, None, |_, it| sum(it), |a, b| a + b))
            });
        })
        .peer("rayon", move |round| {
            let (pool, values) = (rayon_pool(workers), input());
            let sum_all = || black_box(&values).par_iter().map(|&it| scramble(it) >> 32).sum();
            round.repeat(|| pool.install(sum_all));
        })
        .peer("serial", move |round| {
            let values = input();
            round.repeat(|| sum(black_box(&values)));
        })
}
