//! The cores' caches, which are coherent and never run out of room.
//!
//! Any number of cores may hold a line for reading, or one for writing. A *transfer* is an access by a
//! core that does not hold the line as it needs to, unless no core has used that line before.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub const LINE: usize = 64;

#[derive(Default)]
pub struct Line {
    /// One bit for each core that holds the line.
    holders: u128,
    /// When the transfers that have been asked for will be over.
    free_at: u64,
}

impl Line {
    pub fn needs_transfer(&self, core: usize, is_write: bool) -> bool {
        let others = self.holders & !(1 << core);
        others != 0 && (is_write || others == self.holders)
    }

    /// Queues a transfer that is asked for at `now` and takes `time`, and returns when it ends. The
    /// line serves one write at a time, and reads overlap with each other.
    pub fn queue_transfer(&mut self, now: u64, time: u64, is_write: bool) -> u64 {
        let end = self.free_at.max(now) + time;
        if is_write {
            self.free_at = end;
        }
        end
    }

    pub fn give_to(&mut self, core: usize, is_write: bool) {
        self.holders = if is_write { 0 } else { self.holders } | 1 << core;
    }
}

/// The lines, by their address divided by [`LINE`].
pub type Lines = HashMap<usize, Line, BuildHasherDefault<LineHasher>>;

/// The default hasher would take most of a simulation's time.
#[derive(Default)]
pub struct LineHasher(u64);

impl Hasher for LineHasher {
    fn write(&mut self, _bytes: &[u8]) {
        unreachable!("a key is a `usize`");
    }

    fn write_usize(&mut self, line: usize) {
        self.0 = (line as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
