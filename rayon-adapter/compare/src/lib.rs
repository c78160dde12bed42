//! Times one row, and prints it for `run` to collect.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, thread};

use cpu_time::ProcessTime;

const ROUND: Duration = Duration::from_millis(25);
/// Long enough for idle threads to fall asleep.
const PAUSE: Duration = Duration::from_micros(200);

/// An item's work: a few nanoseconds that the compiler cannot remove.
#[inline]
pub fn mix(item: u64) -> u64 {
    let mixed = (item ^ item >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29) & 0xffff_ffff
}

/// Prints the name, the median time of a call, the CPU time for each call, and the result, for calls
/// back to back. If `also_paused`, it does so for calls after pauses too. The program's argument, if
/// there is one, picks the rows whose names contain it.
pub fn row(name: &str, also_paused: bool, mut call: impl FnMut() -> u64) {
    for is_paused in [false, true].into_iter().filter(|&it| also_paused || !it) {
        let name = format!("{name}{}", if is_paused { ", after a pause" } else { "" });
        if env::args().nth(1).is_some_and(|filter| !name.contains(&filter)) {
            continue;
        }
        let (result, warm_up) = (call(), Instant::now());
        black_box(call());
        // Short calls are timed in batches, since reading the clock would outweigh them.
        let batch = if is_paused || warm_up.elapsed() > PAUSE { 1 } else { 16 };
        let (mut times, start, cpu) = (Vec::new(), Instant::now(), ProcessTime::now());
        while start.elapsed() < ROUND || times.len() < 3 {
            if is_paused {
                thread::sleep(PAUSE);
            }
            let before = Instant::now();
            (0..batch).for_each(|_| assert_eq!(black_box(call()), result));
            times.push(before.elapsed() / batch);
        }
        let cpu = cpu.elapsed().as_nanos() / (times.len() as u128 * u128::from(batch));
        times.sort();
        println!("{name}\t{}\t{cpu}\t{result}", times[times.len() / 2].as_nanos());
    }
}
