//! What tasks do, and how those that return nothing are counted. `java/Tasks.java` is the twin.

use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// A fixed amount of arithmetic. Unlike watching the clock, it takes longer when it is interrupted.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub steps: u64,
}

impl Work {
    /// As much as takes this machine about `time`.
    pub fn lasting(time: Duration) -> Self {
        const PROBE: Work = Work { steps: 100_000 };
        static PROBE_TIME: LazyLock<Duration> = LazyLock::new(|| {
            let timings = (0..10).map(|_| {
                let start = Instant::now();
                PROBE.run();
                start.elapsed()
            });
            timings.min().expect("there are timings")
        });
        Self { steps: (PROBE.steps as f64 * time.div_duration_f64(*PROBE_TIME)) as u64 }
    }

    // Out of line, so that every contestant runs the same machine code.
    #[inline(never)]
    pub fn run(self) {
        black_box((0..self.steps).fold(black_box(1), |state, _| scramble(state)));
    }
}

/// One step of Marsaglia's xorshift generator.
#[inline]
pub fn scramble(mut state: u64) -> u64 {
    state ^= state << 13;
    state ^= state >> 7;
    state ^ state << 17
}

/// One thread's share of the tally. A counter shared by all would cost more than most tasks here.
#[derive(Default)]
struct Share {
    tasks: AtomicU64,
    sum: AtomicU64,
}

static SHARES: Mutex<Vec<Arc<CachePadded<Share>>>> = Mutex::new(Vec::new());

thread_local! {
    static SHARE: Arc<CachePadded<Share>> = {
        let share = Arc::default();
        SHARES.lock().unwrap().push(Arc::clone(&share));
        share
    };
}

/// Counts the calling task, and adds `value` to the checksum.
#[inline]
pub fn tally(value: u64) {
    SHARE.with(|share| {
        share.sum.store(share.sum.load(Relaxed) + value, Relaxed);
        // Release pairs with the Acquire in `await_tally`, and publishes the sum.
        share.tasks.store(share.tasks.load(Relaxed) + 1, Release);
    });
}

/// Waits for the stragglers among so many tasks, clears the tally, and returns its sum.
pub fn await_tally(tasks: u64) -> u64 {
    const PAUSE: Duration = Duration::from_micros(100);
    let start = Instant::now();
    loop {
        let mut shares = SHARES.lock().unwrap();
        let ran: u64 = shares.iter().map(|share| share.tasks.load(Acquire)).sum();
        if ran >= tasks {
            let sum = shares.iter().map(|share| share.sum.swap(0, Relaxed)).sum();
            shares.iter().for_each(|share| share.tasks.store(0, Relaxed));
            shares.retain(|share| Arc::strong_count(share) > 1);
            return sum;
        }
        drop(shares);
        assert!(start.elapsed() < Duration::from_secs(20), "only {ran} of {tasks} tasks ran");
        if start.elapsed() < PAUSE {
            thread::yield_now();
        } else {
            thread::sleep(PAUSE);
        }
    }
}

/// The checksum of the values 1 to `items`.
pub fn sum_up_to(items: u64) -> u64 {
    items * (items + 1) / 2
}

/// The values 1 to `items`, cut into equal parts: part number `index` of `parts`.
pub fn part(items: u64, index: u64, parts: u64) -> Range<u64> {
    items * index / parts + 1..items * (index + 1) / parts + 1
}

/// `values`, in consecutive runs of at most `size`.
pub fn batches(values: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = values.end;
    values.step_by(size as usize).map(move |start| start..end.min(start + size))
}
