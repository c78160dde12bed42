//! Plain rayon code, which `run` builds once on rayon-core and once on the adapter.

use std::hint::black_box;

use rayon::prelude::*;
use rayon_compare::{mix, row};

fn work(rounds: u64, item: u64) -> u64 {
    (0..rounds).fold(item, |item, round| mix(item + round))
}

fn main() {
    for length in [100, 10_000, 300_000, 10_000_000] {
        let items = Vec::from_iter((0..length).map(mix));
        let (items, mut output) = (black_box(&items), vec![0; items.len()]);
        let time = |name: &str, call: &mut dyn FnMut() -> u64| {
            row(&format!("{name}, {length}"), length <= 300_000, call);
        };
        time("sum", &mut || items.par_iter().map(|&it| mix(it)).sum());
        time("map in place", &mut || {
            output.par_iter_mut().zip(items).for_each(|(to, &from)| *to = mix(from));
            output[7]
        });
        time("map and collect", &mut || items.par_iter().map(|&it| mix(it)).collect::<Vec<_>>()[7]);
        time("filter and collect", &mut || {
            items.par_iter().filter(|&&it| it % 3 == 0).copied().collect::<Vec<_>>().len() as u64
        });
        time("sort", &mut || {
            output.copy_from_slice(items);
            output.par_sort_unstable();
            output[7]
        });
        time("nested", &mut || {
            let rows = items.par_chunks(items.len().isqrt());
            rows.map(|row| row.par_iter().map(|&it| mix(it)).sum::<u64>()).sum()
        });
        time("uneven", &mut || {
            // The last sixteenth of the items has most of the work.
            let rounds = |at: usize| if at >= items.len() / 16 * 15 { 32 } else { 1 };
            items.par_iter().enumerate().map(|(at, &it)| work(rounds(at), it)).sum()
        });
        if length <= 300_000 {
            time("par_bridge", &mut || items.iter().par_bridge().map(|&it| work(32, it)).sum());
        }
    }
}
