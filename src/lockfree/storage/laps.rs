//! Positions in a ring of any length, without division.

/// How a ring of one capacity divides a word: `lap | flag | offset`, from the high bits down.
///
/// The offset counts up to the capacity, and then the lap goes up by one. The lap wraps after more
/// than `2^(usize::BITS - 2)` steps. What the flag means is up to the word's owner.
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
    pub(crate) fn flag(self) -> usize {
        self.flag
    }

    #[inline]
    pub(crate) fn one_lap(self) -> usize {
        self.flag << 1
    }

    /// The first position of the lap after which the count wraps to zero.
    pub(crate) fn last_lap(self) -> usize {
        self.one_lap().wrapping_neg()
    }

    #[inline]
    pub(crate) fn lap(self, word: usize) -> usize {
        word & self.one_lap().wrapping_neg()
    }

    #[inline]
    pub(crate) fn next_lap(self, word: usize) -> usize {
        self.lap(word).wrapping_add(self.one_lap())
    }

    #[inline]
    pub(crate) fn offset(self, word: usize) -> usize {
        word & (self.flag - 1)
    }

    /// The position `steps` further on, at most to the end of the lap, with the same flag.
    #[inline]
    pub(crate) fn advance(self, position: usize, steps: usize) -> usize {
        if self.offset(position) + steps < self.capacity {
            position + steps
        } else {
            self.next_lap(position) | (position & self.flag)
        }
    }

    /// The steps from `head` to `tail`, which is at most one lap ahead.
    #[inline]
    pub(crate) fn distance(self, head: usize, tail: usize) -> usize {
        let wrapped = if self.lap(head) == self.lap(tail) { 0 } else { self.capacity };
        (wrapped + self.offset(tail)).saturating_sub(self.offset(head)).min(self.capacity)
    }
}
