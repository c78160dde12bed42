//! The segment queue: a linked list of arrays, with one CAS a call. It is not lock-free.
//!
//! The list is that of Michael and Scott, "Simple, Fast, and Practical Non-Blocking and Blocking
//! Concurrent Queue Algorithms" (PODC 1996), with many slots in a node as in crossbeam's `SegQueue`.
//! Unlike there, a consumer claims only a slot that is known to be written, so it never waits after
//! it has claimed a slot.
//!
//! The head and the tail are each a [`QueueEnd`]: a `position`, the `segment` that holds it, and a
//! `limit` below which callers may claim slots.
//!
//! ```text
//!   head.position ≤ head.limit ≤ tail.position ≤ tail.limit
//!                └─ written ─┘└ being written ┘└─ linked ─┘
//! ```
//!
//! The producer that claims the last slot of a segment links the next and raises the tail's limit. A
//! consumer at the head's limit calls `find_written`. That moves the head to the next segment if
//! necessary, and raises the limit over the written slots. It reads a segment in which it has no
//! claim, so it holds a *hazard pointer*, which keeps that segment from being freed.
//!
//! - **Invariants.** An end's segment changes only while its position is at that segment's end, and
//!   before its limit passes there. So a caller that reads position, limit and segment in that order
//!   and then wins the CAS has the right segment. It follows the pointer only then. A limit that was
//!   once true stays true, so a late store of an old one is harmless.
//! - **Linearization.** A push or pop takes effect at its CAS, and `close` when it sets the flag.
//!   `Empty` and `Closed` hold when the tail is read, and `Full` when the head is. All of these are
//!   `SeqCst`, so if a registered waiter does not see a claim, the claiming thread sees that waiter.
//! - **Reclamation.** The consumer that moves the head out of a segment retires it. It is freed once
//!   every slot is marked as read and no hazard points to it. One is kept as a spare. A stopped
//!   consumer thus keeps one segment, or those few that it was sweeping, however many pass meanwhile.
//! - **Wrap.** Positions wrap after `2^(Wide::BITS - 1)` items. A thread must not stall within a
//!   call for half as many.
//! - **Progress.** A push or pop is one attempt, and is `Busy` if it loses the race. A producer that
//!   stops after its claim makes consumers `Busy` at its slot, and other producers too if it has a
//!   segment to link. So a caller that needs an answer is blocking. A stopped consumer holds up
//!   nobody. `close` is one atomic step.

mod segments;

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::{marker::PhantomData, ptr::NonNull};

use self::segments::{HazardGuard, RetiredSegments, STEP, Segment, SpareSegment};
use super::container::drop_items;
use super::storage::{self, Freeze, ItemCell};
use super::{Busy, CapacityError, Container, PopError, PushError};
use crate::sync::{
    Acquire, AtomicPtr, AtomicWide, Padded, Relaxed, Release, SeqCst, Wide, narrow, widen,
};

/// The low bit of a position. It means closed in the tail, and frozen by a purge in the head.
const FLAG: Wide = 1;

/// How many slots lie from `position` up to `limit`, which may be behind it.
#[inline(always)]
fn slots_between(position: Wide, limit: Wide) -> usize {
    let slots = limit.wrapping_sub(position & !FLAG).cast_signed().max(0).cast_unsigned() / STEP;
    narrow(slots.min(widen(usize::MAX)))
}

struct QueueEnd<T> {
    position: AtomicWide,
    limit: AtomicWide,
    segment: AtomicPtr<Segment<T>>,
}

/// Slots of one segment that one caller has claimed.
struct ClaimedRange<T> {
    segment: *mut Segment<T>,
    offset: usize,
    count: usize,
}

impl<T> ClaimedRange<T> {
    #[inline(always)]
    fn new(segment: *mut Segment<T>, position: Wide, count: usize) -> Self {
        Self { segment, offset: Segment::<T>::offset(position), count }
    }
}

impl<T> QueueEnd<T> {
    fn new(position: Wide, limit: Wide, segment: *mut Segment<T>) -> Self {
        let [position, limit] = [position, limit].map(AtomicWide::new);
        Self { position, limit, segment: AtomicPtr::new(segment) }
    }

    /// The position, and how many slots may be claimed there.
    #[inline(always)]
    fn available(&self) -> (Wide, usize) {
        // SeqCst: pairs with the CAS in `claim` and with `close`, before the other end is read. At the
        // head it also acquires every earlier slot, for `segment_at`.
        let position = self.position.load(SeqCst);
        // Acquire: pairs with the store in `link` or `find_written`, for the segment and the items.
        (position, slots_between(position, self.limit.load(Acquire)))
    }

    /// Claims `count` of the slots that `available` found, unless somebody else was first.
    #[inline(always)]
    fn claim(&self, position: Wide, count: usize) -> Option<ClaimedRange<T>> {
        // Relaxed: `available` or `find_written` has acquired the segment of `position`. If the CAS below
        // succeeds, this is no later one: the CAS in `link`, or the load in `available` before
        // `segment_at`, acquires ours before the segment changes.
        let segment = self.segment.load(Relaxed);
        let next = position.wrapping_add(widen(count) * STEP);
        // SeqCst: pairs with the other side's load of this position, and comes before the caller's
        // check for waiters. It also pairs with the release in `FreezeGuard::drop`, after a purge
        // has moved items.
        self.position.compare_exchange(position, next, SeqCst, Relaxed).ok()?;
        Some(ClaimedRange::new(segment, position, count))
    }
}

struct Consumers<T> {
    end: QueueEnd<T>,
    retired: RetiredSegments<T>,
}

struct Producers<T> {
    end: QueueEnd<T>,
    /// A position that the head has reached, so that producers rarely read the head itself.
    seen_head: AtomicWide,
    /// Relaxed, and hidden from the models: whoever changes it then wakes the producers, with a fence.
    capacity: Option<core::sync::atomic::AtomicUsize>,
}

/// A FIFO [`Container`] that allocates as it fills and frees as it drains, with or without a bound.
///
/// It reports `Busy` when a producer is half-way, or after a lost race.
///
/// ```
/// use corepool::lockfree::{Container, SegmentQueue};
///
/// let queue = SegmentQueue::new();
/// (0..1000).try_for_each(|number| queue.push(number))?;
/// assert_eq!(queue.pop()?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SegmentQueue<T> {
    head: Padded<Consumers<T>>,
    tail: Padded<Producers<T>>,
    spare: Padded<SpareSegment<T>>,
    items: PhantomData<ItemCell<T>>,
}

opaque_debug!(SegmentQueue<T> where [T]);

impl<T> Default for SegmentQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> SegmentQueue<T> {
    const FIRST_POSITION: Wide = widen(Segment::<T>::LEN - Segment::<T>::SHORT_LEN) * STEP;

    /// An empty queue with no bound.
    pub fn new() -> Self {
        Self::starting_at(Self::FIRST_POSITION, None)
    }

    /// An empty queue for at most `capacity` items.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn bounded(capacity: usize) -> Result<Self, CapacityError> {
        Ok(Self::starting_at(Self::FIRST_POSITION, Some(CapacityError::check(capacity)?)))
    }

    /// An empty queue whose first segment and counters both end after `items` items. For tests.
    #[doc(hidden)]
    pub fn near_wrap(capacity: Option<usize>, items: usize) -> Result<Self, CapacityError> {
        let capacity = capacity.map(CapacityError::check).transpose()?;
        let start = (widen(items.clamp(1, Segment::<T>::LEN)) * STEP).wrapping_neg();
        Ok(Self::starting_at(start, capacity))
    }

    #[inline]
    fn starting_at(position: Wide, capacity: Option<usize>) -> Self {
        let skipped = Segment::<T>::offset(position);
        let start = position - widen(skipped) * STEP;
        let segment = Segment::new(Segment::<T>::LEN - skipped).starting_at(start);
        let head = QueueEnd::new(position, position, segment);
        let tail = QueueEnd::new(position, start.wrapping_add(Segment::<T>::SPAN), segment);
        Self {
            head: Padded::new(Consumers { end: head, retired: RetiredSegments::none() }),
            tail: Padded::new(Producers {
                end: tail,
                seen_head: AtomicWide::new(position),
                capacity: capacity.map(<_>::from),
            }),
            spare: Padded::new(SpareSegment::none()),
            items: PhantomData,
        }
    }

    /// Changes the bound, if the queue has one. Items above a smaller one stay.
    pub(crate) fn set_capacity(&self, capacity: usize) -> Result<(), CapacityError> {
        let capacity = CapacityError::check(capacity)?;
        self.tail.capacity.iter().for_each(|bound| bound.store(capacity, Relaxed));
        Ok(())
    }

    /// How many items the capacity lets in at `tail`.
    #[inline(always)]
    fn free_slots_at(&self, tail: Wide) -> usize {
        let Some(capacity) = &self.tail.capacity else { return usize::MAX };
        let span = widen(capacity.load(Relaxed)) * STEP;
        // Relaxed: `seen_head` guards no memory, and an old value only costs a load of the head.
        let known = slots_between(tail, self.tail.seen_head.load(Relaxed).wrapping_add(span));
        if known > 0 {
            return known;
        }
        // SeqCst: pairs with a consumer's CAS in `claim`. If weaker, a push could report `Full`
        // after a pop that came first in the `SeqCst` order.
        let head = self.head.end.position.load(SeqCst) & !FLAG;
        self.tail.seen_head.store(head, Relaxed);
        slots_between(tail, head.wrapping_add(span))
    }

    #[inline(always)]
    fn claim_vacant(&self, most: usize) -> Result<ClaimedRange<T>, PushError<()>> {
        let (tail, linked) = self.tail.end.available();
        if tail & FLAG != 0 {
            return Err(PushError::Closed(()));
        }
        let count = most.min(self.free_slots_at(tail));
        if count == 0 {
            return Err(PushError::Full(()));
        }
        let run = if count < linked {
            self.tail.end.claim(tail, count)
        } else {
            let segment = self.link(tail, linked);
            segment.map(|segment| ClaimedRange::new(segment.as_ptr(), tail, most.min(linked)))
        };
        run.ok_or(PushError::Busy(()))
    }

    /// Claims the last `count` slots of the tail's segment, which it returns, and links the next.
    #[cold]
    fn link(&self, tail: Wide, count: usize) -> Option<NonNull<Segment<T>>> {
        if count == 0 {
            return None;
        }
        // Allocating after the claim would keep the other producers waiting.
        let next = self.spare.take_or_allocate();
        let Some(run) = self.tail.end.claim(tail, count) else {
            self.spare.keep(next);
            return None;
        };
        let start = tail.wrapping_add(widen(count) * STEP);
        let next = next.starting_at(start);
        // SAFETY: our slots are unread, so their segment is alive.
        // Relaxed: nobody follows this before it has acquired the write of our last slot.
        unsafe { &(*run.segment).next }.store(next, Relaxed);
        // Relaxed: our CAS has acquired every earlier claim, so none of their callers reads this.
        self.tail.end.segment.store(next, Relaxed);
        // Release: publishes the segment to the load of `limit` in `available`.
        self.tail.end.limit.store(start.wrapping_add(Segment::<T>::SPAN), Release);
        NonNull::new(run.segment)
    }

    /// Claims up to `most` written slots, if the head's flag equals `flag`.
    #[inline(always)]
    fn claim_written(&self, flag: Wide, most: usize) -> Result<ClaimedRange<T>, PopError> {
        let (head, mut written) = self.head.end.available();
        if written == 0 {
            written = self.find_written(head & !FLAG)?;
        }
        if head & FLAG != flag {
            return Err(PopError::Busy);
        }
        self.head.end.claim(head, most.min(written)).ok_or(PopError::Busy)
    }

    /// Counts the written slots at `head`, if there are any, and raises the limit over them.
    #[cold]
    fn find_written(&self, head: Wide) -> Result<usize, PopError> {
        let Consumers { end, retired } = &*self.head;
        let written = self.segment_at(head).map_or(0, |guard| {
            // SAFETY: the guard keeps the segment alive.
            unsafe { &*guard.segment }.written_from(Segment::<T>::offset(head))
        });
        retired.sweep_if_any(&self.spare);
        if written > 0 {
            // Release: passes the segment and the items on to the load of `limit` in `available`.
            end.limit.store(head.wrapping_add(widen(written) * STEP), Release);
            return Ok(written);
        }
        // SeqCst: pairs with a producer's CAS in `claim`, and with `close`.
        match self.tail.end.position.load(SeqCst) ^ head {
            0 => Err(PopError::Empty),
            FLAG => Err(PopError::Closed),
            _ => Err(PopError::Busy),
        }
    }

    /// Guards the segment that holds `head`, unless it is not yet linked or the head has left it. The
    /// caller has read `head` from `head.position`.
    fn segment_at(&self, head: Wide) -> Option<HazardGuard<'_, T>> {
        let Consumers { end, retired } = &*self.head;
        loop {
            let guard = retired.protect(&end.segment);
            // SAFETY: the guard keeps the segment alive.
            let segment = unsafe { &*guard.segment };
            if segment.end() != head {
                let left = slots_between(head, segment.end());
                return (1..=Segment::<T>::LEN).contains(&left).then_some(guard);
            }
            // Relaxed: the caller's load of `head` has acquired the write of this segment's last slot,
            // which follows the link.
            let next = segment.next.load(Relaxed);
            if next.is_null() {
                return None;
            }
            // Release: passes the next segment on to the load in `protect`. If weaker, a reader with
            // an old `head` could read a newer segment before its initialization.
            if end.segment.compare_exchange(guard.segment, next, Release, Relaxed).is_ok() {
                // SAFETY: our CAS moved the head out of it.
                unsafe { retired.push(guard.segment) };
            }
        }
    }

    #[inline(always)]
    fn pop_if(&self, flag: Wide) -> Result<T, PopError> {
        // SAFETY: the run was claimed at the head, and has one slot.
        let take = |run: ClaimedRange<T>| unsafe {
            Segment::take(run.segment, run.offset, |it| it.take())
        };
        self.claim_written(flag, 1).map(take)
    }
}

impl<T> Container for SegmentQueue<T> {
    type Item = T;

    const IS_SEQ_CST: bool = true;

    #[inline(always)]
    fn push(&self, item: T) -> Result<(), PushError<T>> {
        match self.claim_vacant(1) {
            // SAFETY: the run was claimed at the tail, and has one slot.
            Ok(run) => unsafe { Segment::put(run.segment, run.offset, |cell| cell.put(item)) },
            Err(refusal) => return Err(refusal.map(|()| item)),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_in_place(&self, item: &mut Option<T>) -> Result<(), PushError<()>> {
        // A slot that is claimed must be filled.
        assert!(item.is_some(), "there is no item to push");
        let run = self.claim_vacant(1)?;
        // SAFETY: the run was claimed at the tail, and has one slot.
        unsafe { Segment::put(run.segment, run.offset, |cell| cell.put_from(item)) };
        Ok(())
    }

    #[inline(always)]
    fn pop(&self) -> Result<T, PopError> {
        self.pop_if(0)
    }

    #[inline(always)]
    fn pop_into(&self, place: &mut Option<T>) -> Result<(), PopError> {
        let run = self.claim_written(0, 1)?;
        // SAFETY: the run was claimed at the head, and has one slot.
        unsafe { Segment::take(run.segment, run.offset, |cell| cell.take_into(place)) };
        Ok(())
    }

    fn close(&self) {
        // SeqCst: pairs with the loads of the tail in `available` and `find_written`.
        self.tail.end.position.fetch_or(FLAG, SeqCst);
    }

    fn is_closed(&self) -> bool {
        // SeqCst: pairs with `close`.
        self.tail.end.position.load(SeqCst) & FLAG != 0
    }

    fn len(&self) -> usize {
        // SeqCst: pairs with a producer's CAS in `claim`.
        let tail = || self.tail.end.position.load(SeqCst);
        let (head, tail) = storage::snapshot(&self.head.end.position, tail);
        slots_between(head, tail)
    }

    fn capacity(&self) -> Option<usize> {
        self.tail.capacity.as_ref().map(|capacity| capacity.load(Relaxed))
    }

    fn purge(&self, is_spent: &dyn Fn(&T) -> bool) -> Result<usize, Busy> {
        storage::purge(self, is_spent)
    }

    #[inline]
    fn push_some(&self, items: &mut VecDeque<T>) -> Result<(), PushError<()>> {
        if !items.is_empty() {
            let run = self.claim_vacant(items.len())?;
            for (item, offset) in items.drain(..run.count).zip(run.offset..) {
                // SAFETY: the run was claimed at the tail, and each of its slots comes once.
                unsafe { Segment::put(run.segment, offset, |cell| cell.put(item)) };
            }
        }
        Ok(())
    }

    #[inline]
    fn pop_some(&self, items: &mut Vec<T>, limit: usize) -> Result<(), PopError> {
        if limit > 0 {
            // Allocating after the claim could lose the items to a panic.
            items.reserve(limit.min(Segment::<T>::LEN));
            let ClaimedRange { segment, offset, count } = self.claim_written(0, limit)?;
            // SAFETY: the run was claimed at the head, and each of its slots comes once.
            let take = |at| unsafe { Segment::take(segment, at, |cell| cell.take()) };
            items.extend((offset..offset + count).map(take));
        }
        Ok(())
    }
}

// SAFETY: a consumer claims only if the flag is as it expects, a producer leaves a written slot
// alone, and a segment with an unread slot is alive.
unsafe impl<T> Freeze for SegmentQueue<T> {
    fn head_and_flag(&self) -> (&AtomicWide, Wide) {
        (&self.head.end.position, FLAG)
    }

    fn cells(&self, head: Wide) -> Result<Vec<&ItemCell<T>>, Busy> {
        let length = self.len();
        let mut cells = Vec::with_capacity(length);
        let mut next = self.segment_at(head).map_or(core::ptr::null_mut(), |guard| guard.segment);
        let mut offset = Segment::<T>::offset(head);
        while cells.len() < length {
            // SAFETY: the head is frozen, so its segment and all later ones are alive. We follow a link
            // only after `written_from` has acquired the last slot before it, and with that the segment.
            let segment = unsafe { next.as_ref() }.ok_or(Busy)?;
            let count = (length - cells.len()).min(Segment::<T>::LEN - offset);
            if segment.written_from(offset) < count {
                return Err(Busy);
            }
            cells.extend((offset..offset + count).map(|offset| segment.cell(offset)));
            // Relaxed: see above.
            (next, offset) = (segment.next.load(Relaxed), 0);
        }
        Ok(cells)
    }

    fn pop_frozen(&self) -> Result<T, PopError> {
        self.pop_if(FLAG)
    }
}

impl<T> Drop for SegmentQueue<T> {
    fn drop(&mut self) {
        /// Frees the segments, also if an item's destructor panics.
        struct Segments<'a, T>(&'a SegmentQueue<T>);

        impl<T> Drop for Segments<'_, T> {
            fn drop(&mut self) {
                self.0.head.retired.sweep_if_any(&self.0.spare);
                // Relaxed, both: `&mut self` already follows every other access.
                let mut next = self.0.head.end.segment.load(Relaxed);
                while !next.is_null() {
                    // SAFETY: the queue owns the segments from the head on, and no call is left.
                    next = unsafe { Box::from_raw(next) }.next.load(Relaxed);
                }
            }
        }

        crate::sync::after_other_owners();
        let _segments = Segments(self);
        drop_items(self);
    }
}
