//! An [`IndexQueue`] is a lock-free FIFO of cell numbers. It has an entry for every cell, so it is
//! never too full for a number. A *position* is a value of its head or tail; see [`Laps`].
//!
//! An entry is `lap | CLOSED | number`, laid out as a position is. Its lap is that of the next
//! position to be *written* there, so one CAS both stores a number and shows the position as taken.
//!
//! The tail is only a hint: every position before it has been written. So a plain store updates it,
//! which saves a CAS. A late store moves it back. The next push or `len` then reads on through the entries, and
//! repairs it. An entry's lap lets that call skip whole laps, so it reads at most one, unless others keep writing.
//!
//! The number is stored XOR the entry's own offset. All-zero entries can thus be read in two ways:
//! as an empty queue, or, with a head that counts from one lap earlier, as a queue of every number.
//!
//! Outside a purge, every load and successful CAS of an entry or the head is `SeqCst`. The CAS on an
//! entry releases the cell that it names to the load in `dequeue`. The CAS on the head releases what its
//! thread has seen of the entries, so nobody who reads the head finds an older one. `Empty` rests on one load
//! of an entry. That load must follow the `SeqCst` write by which a waiter registers, or the waiter
//! could miss both the item and its notification.

use crate::lockfree::PopError;
use crate::lockfree::storage::{self, Laps};
use crate::sync::{
    Acquire, AtomicWide, Backoff, Crowd, Padded, Relaxed, Release, SeqCst, SpinPolicy, Wide, widen,
};

use super::RingSlot;

/// A ring does not know the number of cores, so this bounds the pause after a lost race.
const MOST_RIVALS: usize = 64;

/// Which of a ring's two queues this is. It indexes [`RingSlot::entries`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum QueueRole {
    /// The cells that hold items, in order. It starts empty.
    Filled,
    /// The unused cells. It starts full.
    Vacant,
}

pub(super) struct HeadAndTail {
    pub(super) head: Padded<AtomicWide>,
    tail: Padded<AtomicWide>,
    /// The threads that have lost a race at either end.
    at_head: Crowd,
    at_tail: Crowd,
}

impl HeadAndTail {
    const_fn! {
        pub(super) const fn new() -> Self {
            let (head, tail) = (Padded::new(AtomicWide::new(0)), Padded::new(AtomicWide::new(0)));
            Self { head, tail, at_head: Crowd::new(), at_tail: Crowd::new() }
        }
    }
}

/// One queue of a ring.
pub(super) struct IndexQueue<'a, T> {
    pub(super) ends: &'a HeadAndTail,
    pub(super) slots: &'a [RingSlot<T>],
    pub(super) role: QueueRole,
    pub(super) laps: Laps,
}

impl<T> IndexQueue<'_, T> {
    #[inline(always)]
    fn entry(&self, position: Wide) -> &AtomicWide {
        // SAFETY: `Laps::advance` keeps the offset of every position below the capacity.
        let slot = unsafe { self.slots.get_unchecked(self.laps.offset(position)) };
        &slot.entries[self.role as usize]
    }

    /// The first position that has not been written, and its entry.
    #[inline(always)]
    fn end(&self) -> (Wide, Wide) {
        let laps = self.laps;
        // Acquire: pairs with the store in `set_tail`, so that our write follows those of earlier positions.
        let mut tail = self.ends.tail.load(Acquire);
        loop {
            let entry = self.entry(tail).load(SeqCst);
            if laps.lap(entry) == laps.lap(tail) {
                return (tail, entry);
            }
            let last_written =
                laps.lap(entry).wrapping_sub(laps.one_lap()) | widen(laps.offset(tail));
            tail = laps.advance(last_written, 1);
        }
    }

    /// [`end`](Self::end) for a call that adds nothing, and so would leave a late tail to the next one.
    #[inline]
    fn repaired_end(&self) -> (Wide, Wide) {
        // Relaxed: this only saves a store.
        let (hint, end) = (self.ends.tail.load(Relaxed), self.end());
        if hint != end.0 {
            self.set_tail(end.0);
        }
        end
    }

    #[inline(always)]
    fn set_tail(&self, tail: Wide) {
        // Release: pairs with the load in `end`.
        self.ends.tail.store(tail, Release);
    }

    /// Appends a number that is in neither queue. Returns false if this queue is closed.
    #[inline(always)]
    pub(super) fn enqueue(&self, number: usize) -> bool {
        let laps = self.laps;
        let mut backoff = Backoff::new(SpinPolicy::CAS_BACKOFF);
        loop {
            let (tail, entry) = self.end();
            if entry & laps.flag() != 0 {
                self.set_tail(tail);
                return false;
            }
            let written = laps.next_lap(tail) | widen(number ^ laps.offset(tail));
            if self.entry(tail).compare_exchange(entry, written, SeqCst, Relaxed).is_ok() {
                self.set_tail(laps.advance(tail, 1));
                return true;
            }
            self.ends.at_tail.pause(MOST_RIVALS, || _ = backoff.spin());
        }
    }

    /// Removes the oldest number, if the head's flag equals `flag`. A purge sets that flag.
    #[inline(always)]
    pub(super) fn dequeue(&self, flag: Wide) -> Result<usize, PopError> {
        let laps = self.laps;
        let mut backoff = Backoff::new(SpinPolicy::CAS_BACKOFF);
        loop {
            let head = self.ends.head.load(SeqCst);
            let entry = self.entry(head).load(SeqCst);
            let lead = if self.role == QueueRole::Vacant { laps.one_lap() } else { 0 };
            if laps.lap(entry).wrapping_add(lead) == laps.lap(head) {
                let is_closed = entry & laps.flag() != 0;
                return Err(if is_closed { PopError::Closed } else { PopError::Empty });
            }
            if cfg!(feature = "alloc") && head & laps.flag() != flag {
                return Err(PopError::Busy);
            }
            // An entry from a later lap means that the head has moved, and then this fails.
            let next = laps.advance(head, 1);
            if self.ends.head.compare_exchange(head, next, SeqCst, Relaxed).is_ok() {
                return Ok(laps.offset(entry ^ head));
            }
            self.ends.at_head.pause(MOST_RIVALS, || _ = backoff.spin());
        }
    }

    /// Sets `CLOSED` in the entry at the tail. The entry keeps its number, because in a full queue
    /// that number has not been dequeued yet.
    #[inline]
    pub(super) fn close(&self) {
        loop {
            let (tail, entry) = self.end();
            let closed = entry | self.laps.flag();
            if self.entry(tail).compare_exchange(entry, closed, SeqCst, Relaxed).is_ok() {
                return;
            }
        }
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.repaired_end().1 & self.laps.flag() != 0
    }

    /// The length of the `Filled` queue.
    #[inline]
    pub(super) fn len(&self) -> usize {
        let (head, tail) = storage::snapshot(&self.ends.head, || self.repaired_end().0);
        self.laps.distance(head, tail)
    }

    /// The numbers in the `Filled` queue, from a frozen `head`.
    #[cfg(feature = "alloc")]
    pub(super) fn numbers(&self, head: Wide) -> impl Iterator<Item = usize> {
        core::iter::successors(Some(head), |&position| Some(self.laps.advance(position, 1)))
            .take(self.len())
            // Relaxed: `len` has acquired these entries.
            .map(|position| self.laps.offset(self.entry(position).load(Relaxed) ^ position))
    }

    /// Moves a new queue to the last lap before its counters wrap.
    pub(super) fn start_near_wrap(&self) {
        let entries = (0..self.slots.len()).map(|position| self.entry(widen(position)));
        for word in entries.chain([&*self.ends.head, &*self.ends.tail]) {
            // Relaxed: the ring is not yet shared.
            word.store(self.laps.last_lap(), Relaxed);
        }
    }
}
