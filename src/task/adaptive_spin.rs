//! Whether an `.await` should spin for its task before it lets its thread sleep.
//!
//! Waking a runtime's thread costs many times what a tiny task does, and the worker falls asleep
//! meanwhile too. But a spinning thread runs no other future. So an await spins only while spins on
//! that pool have been ending at once, and tries ever more rarely while they have not.

use core::time::Duration;

use portable_atomic::{AtomicU32, Ordering::Relaxed};

use crate::platform::{self, Clock, Platform};
use crate::sync::spin_loop;

/// A spin no longer than this costs less than the wake-up that it saves.
const QUICK: Duration = Duration::from_micros(2);
/// Long enough for a sleeping worker to wake, after which the next spin can be quick.
const LONGEST: Duration = Duration::from_micros(40);
/// After so many misses in a row, spins are as rare as they get: two in 2¹⁰ awaits.
const MOST_MISSES: u32 = 10;
/// A record holds the misses in a row below this, and the awaits left to skip above.
const SKIP: u32 = 1 << 8;

/// The record of a group of pools. It is a hint and orders nothing, so it bypasses the sync.
fn record_of(pool: usize) -> &'static AtomicU32 {
    static RECORDS: [AtomicU32; 61] = [const { AtomicU32::new(0) }; 61];
    &RECORDS[pool % RECORDS.len()]
}

/// Spins for a task of `pool` if that is likely to pay, and says whether the task has finished.
pub(super) fn spin_for<P: Platform>(pool: usize, is_finished: impl Fn() -> bool) -> bool {
    if !(P::YIELDS_BEFORE_SLEEP && P::Clock::EXISTS && platform::cores::<P>() > 1) {
        return false;
    }
    let record = record_of(pool);
    let before = record.load(Relaxed);
    if before >= SKIP {
        record.store(before - SKIP, Relaxed);
        return false;
    }
    let start = platform::now::<P>();
    let mut spent = Duration::ZERO;
    // The count bounds the spin even on a clock that stands still.
    for _ in 0..LONGEST.as_nanos() / 20 {
        if is_finished() || spent >= LONGEST {
            break;
        }
        spin_loop();
        spent = platform::now::<P>().saturating_duration_since(start);
    }
    let has_finished = is_finished();
    let after = next_record(before, has_finished.then_some(spent));
    if after != before {
        record.store(after, Relaxed);
    }
    has_finished
}

/// The record after a spin that ended with its task after `time`, or that gave up.
fn next_record(misses: u32, time: Option<Duration>) -> u32 {
    let backed_off = |misses: u32| misses + (SKIP << misses);
    match time {
        Some(time) if time <= QUICK => 0,
        // Perhaps the worker was asleep. The next await will tell.
        Some(_) if misses.is_multiple_of(2) => misses + 1,
        _ => backed_off(MOST_MISSES.min((misses | 1) + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spins_in_many_awaits(time: Option<Duration>) -> usize {
        let mut record = 0;
        let mut awaits = || {
            let spins = record < SKIP;
            record = if spins { next_record(record, time) } else { record - SKIP };
            spins
        };
        (0..100_000).filter(|_| awaits()).count()
    }

    #[test]
    fn only_quick_tasks_are_spun_for_often() {
        assert_eq!(spins_in_many_awaits(Some(QUICK)), 100_000);
        assert!((100..250).contains(&spins_in_many_awaits(Some(QUICK * 5))));
        assert!((50..125).contains(&spins_in_many_awaits(None)));
    }
}
