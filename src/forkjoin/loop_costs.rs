//! [`LoopCosts`]: what one worker remembers of the parallel loops that it has started.

use core::cell::Cell;

use crate::platform::Instant;

const ENTRIES: usize = 16;

/// The last run of one loop.
#[derive(Clone, Copy)]
pub(super) struct LoopCost {
    /// The address of the loop's code.
    pub(super) site: usize,
    pub(super) nanos_per_item: f32,
    /// How many more runs may leave this entry as it is, if their first half is short.
    pub(super) untimed_runs: u8,
}

/// A direct-mapped cache. A loop that has lost its entry is treated as new.
pub(super) struct LoopCosts {
    entries: [Cell<LoopCost>; ENTRIES],
    /// When the worker's last loop ended.
    pub(super) last_end: Cell<Instant>,
}

impl LoopCosts {
    pub(super) const fn new() -> Self {
        let entries = [const { Cell::new(LoopCost { site: 0, nanos_per_item: 0.0, untimed_runs: 0 }) };
            ENTRIES];
        Self { entries, last_end: Cell::new(Instant::ZERO) }
    }

    #[inline]
    pub(super) fn entry(&self, site: usize) -> &Cell<LoopCost> {
        // Functions are aligned, so the lowest bits of their addresses are all alike.
        &self.entries[(site >> 4 ^ site >> 8 ^ site >> 12) % ENTRIES]
    }
}
