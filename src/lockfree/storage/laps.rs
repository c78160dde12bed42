//! Positions in a ring of any length, without division.

use crate::sync::{Wide, narrow, widen};

/// How a ring of one capacity divides a word: `lap | flag | offset`, from the high bits down.
///
/// The offset counts up to the capacity, and then the lap goes up by one. The lap wraps after more
/// than `2^(Wide::BITS - 2)` steps. What the flag means is up to the word's owner.
#[derive(Clone, Copy)]
pub(crate) struct Laps {
    capacity: usize,
    flag: usize,
}

impl Laps {
    #[inline]
    pub(crate) const fn new(capacity: usize) -> Self {
        Self { capacity, flag: capacity.next_power_of_two() }
    }

    #[inline]
    pub(crate) fn flag(self) -> Wide {
        widen(self.flag)
    }

    #[inline]
    pub(crate) fn one_lap(self) -> Wide {
        self.flag() << 1
    }

    /// The first position of the lap after which the count wraps to zero.
    pub(crate) fn last_lap(self) -> Wide {
        self.one_lap().wrapping_neg()
    }

    #[inline]
    pub(crate) fn lap(self, word: Wide) -> Wide {
        word & self.one_lap().wrapping_neg()
    }

    #[inline]
    pub(crate) fn next_lap(self, word: Wide) -> Wide {
        self.lap(word).wrapping_add(self.one_lap())
    }

    #[inline]
    pub(crate) fn offset(self, word: Wide) -> usize {
        narrow(word) & (self.flag - 1)
    }

    /// The position `steps` further on, at most to the end of the lap, with the same flag.
    #[inline]
    pub(crate) fn advance(self, position: Wide, steps: usize) -> Wide {
        if self.offset(position) + steps < self.capacity {
            position + widen(steps)
        } else {
            self.next_lap(position) | (position & self.flag())
        }
    }

    /// The steps from `head` to `tail`, which is at most one lap ahead.
    #[inline]
    pub(crate) fn distance(self, head: Wide, tail: Wide) -> usize {
        let wrapped = if self.lap(head) == self.lap(tail) { 0 } else { self.capacity };
        (wrapped + self.offset(tail)).saturating_sub(self.offset(head)).min(self.capacity)
    }
}
