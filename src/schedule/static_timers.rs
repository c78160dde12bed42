//! [`StaticTimers`]: the storage of a static scheduler.
//!
//! It has a heap of timers, the scheduler's work items, and the list of free timer slots. A task from
//! `execute` or `submit` is a timer that is due at once.
//!
//! # Extracting in steps
//!
//! The lock may mask interrupts, so a shutdown tests one timer in each section, from the last index
//! of the heap down to the first. The timers at `untested` and above have been tested and kept.
//!
//! - Removing the first timer moves the others only towards the front, except the last one, which
//!   has been tested.
//! - Removing the timer at `untested - 1` can move only its parent as far back as that index, so the
//!   same index is tested again.
//! - Any other change can move an untested timer further back, so the tests start again.

use super::timers::{ByKey, TimerStorage};
use super::work_set::WorkSet;
use crate::platform::{Instant, Platform};
use crate::queue::Fixed;
use crate::queue::delay::PlatformTime;
use crate::queue::heap::BinaryHeap;
use crate::task::Job;
use crate::task::timer::{FreeSlots, Timer};

// On a microcontroller the heap comes last, so that short load instructions can reach the rest.
#[cfg_attr(target_os = "none", repr(C))]
pub(super) struct StaticTimers<P: Platform, const N: usize> {
    pub(super) work: WorkSet<P>,
    pub(super) free_slots: FreeSlots,
    /// How many timers, from the front of the heap, an extraction has yet to test.
    untested: usize,
    /// It is never full, because it has room for a timer from each slot.
    heap: BinaryHeap<Timer<P>, N>,
}

impl<P: Platform, const N: usize> StaticTimers<P, N> {
    fn restart_extraction(&mut self) {
        if self.untested > 0 {
            self.untested = N;
        }
    }

    /// Removes the first work item or timer. `into_job` converts a timer.
    #[inline(always)]
    fn pop_with(&mut self, into_job: impl FnOnce(Timer<P>) -> Job<P>) -> Option<Job<P>> {
        if let Some(work) = self.work.hooks()
            && let Some(job) = (work.start_first)(&mut self.work, self.heap.as_slice().first())
        {
            return Some(job);
        }
        let timer = self.heap.remove(0, &ByKey)?;
        timer.entry_index().set(None);
        Some(into_job(timer))
    }
}

impl<P: Platform, const N: usize> TimerStorage<P> for StaticTimers<P, N> {
    type Extracted = Fixed<1>;
    type Clock = PlatformTime<P>;

    const EMPTY: Self = Self {
        work: WorkSet::EMPTY,
        free_slots: FreeSlots::NEW,
        untested: 0,
        heap: BinaryHeap::new(),
    };

    fn into_job(timer: Timer<P>) -> Job<P> {
        timer.into_slot_job()
    }

    fn len(&self) -> usize {
        self.heap.as_slice().len() + self.work.len()
    }

    fn first_deadline(&mut self) -> Option<Instant> {
        let timer = self.heap.as_slice().first();
        match self.work.hooks() {
            Some(work) => Some((work.first_deadline)(&self.work, timer)),
            None => timer.map(|timer| timer.deadline),
        }
    }

    fn pop_first(&mut self) -> Option<Job<P>> {
        self.pop_with(Timer::into_claimed_slot_job)
    }

    fn drain_first(&mut self) -> Option<Job<P>> {
        self.pop_with(Timer::into_slot_job)
    }

    fn timer_at(&self, position: usize) -> Option<&Timer<P>> {
        self.heap.as_slice().get(position)
    }

    fn add_timer(&mut self, timer: Timer<P>) {
        self.restart_extraction();
        self.heap.push(timer, &ByKey);
    }

    fn remove_timer(&mut self, position: usize) -> Option<Timer<P>> {
        self.restart_extraction();
        self.heap.remove(position, &ByKey)
    }

    fn begin_extraction(&mut self) {
        self.untested = N;
    }

    fn is_extracting(&self) -> bool {
        self.untested > 0
    }

    fn extract_timers(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        sink: impl FnMut(Timer<P>),
    ) {
        self.untested = self.untested.min(self.heap.as_slice().len());
        let Some(index) = self.untested.checked_sub(1) else { return };
        if self.heap.as_slice().get(index).is_some_and(is_unwanted) {
            self.heap.remove(index, &ByKey).into_iter().for_each(sink);
        } else {
            self.untested = index;
        }
    }
}
