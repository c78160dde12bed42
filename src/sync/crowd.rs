//! [`Crowd`]: proportional back-off, after Anderson (1990).
//!
//! With a fixed pause after each lost race, the retries grow with the number of cores, and each takes
//! the cache line from a thread that is about to win. Here a thread pauses longer for each other thread
//! that is pausing. So the rate at which all of them retry has a bound.

use super::{AtomicUsize, Backoff, Padded, Relaxed, SpinPolicy};

/// A microcontroller has no cache line to compete for, and a model need not see the count.
const COUNTS: usize = if cfg!(any(target_os = "none", corepool_loom)) { 0 } else { 1 };

/// Counts the threads that pause after they have lost a race for one end of a queue.
pub(crate) struct Crowd([Padded<AtomicUsize>; COUNTS]);

impl Crowd {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self(array_of![Padded::new(AtomicUsize::new(0)); COUNTS])
        }
    }

    /// Pauses once for each other thread that is in this call, but at most `most` times. It then makes
    /// the caller's own `pause`.
    #[inline(always)]
    pub(crate) fn pause(&self, most: usize, pause: impl FnOnce()) {
        // Relaxed, both: the count only decides the length of a pause.
        let others = self.0.first().map_or(0, |count| count.fetch_add(1, Relaxed));
        for _ in 0..others.min(most) {
            Backoff::new(SpinPolicy::CROWD_BACKOFF).spin();
        }
        pause();
        self.0.first().map(|count| count.fetch_sub(1, Relaxed));
    }
}
