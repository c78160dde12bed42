//! [`Batched`]: storage for many timers, in which adding, cancelling and firing one touch little
//! memory.
//!
//! One large heap is slow here. Each timer that the heap moves must record its new position in its
//! task, which is usually not in the cache. So most timers are in a [`Batch`], in which they rarely
//! move. A heap holds one [`Head`] for each batch, with the key of that batch's first timer. This is a
//! sequence heap (Sanders, 2000) of one level. Most timeouts are cancelled, so all ordering waits until
//! the first timer is needed:
//!
//! - New timers are appended to the *open* batch, which has no head. It is closed when it is full, or
//!   when the first timer is needed. If it then has only a few timers, they go to the small heap
//!   `recent` instead.
//! - A cancelled timer leaves a *hole*. A closed batch that is mostly holes is compacted, and an empty
//!   one is freed.
//! - A head is *stale* if its timer has been removed, so that its key is too early.
//! - A batch is sorted only when its first timer is due.
//!
//! The timer of a timeout is in [`Staging`] before it comes here.
//!
//! Plain jobs are due when they arrive. They are therefore already in order, and need only a FIFO.

use alloc::vec::Vec;
use core::cell::Cell;
use core::cmp::Reverse;
use core::mem;

use super::clock::ManualClock;
use super::timers::{ByKey, TimerKey, TimerStorage, into_due_job};
use crate::platform::{Instant, Platform};
use crate::queue::heap::{Growable, Heap, HeapOrder};
use crate::queue::shrinking_deque::ShrinkingDeque;
use crate::task::Job;
use crate::task::timer::{SlotAddress, Staging, Timer};

/// The most timers in a batch. A batch and its tasks fit in the first-level cache, and sorting one
/// takes microseconds.
const BATCH: usize = 256;
/// A batch is compacted when its capacity is more than this many times its length.
const SPARSE: usize = 8;
/// So many timers are too few for a batch of their own.
const FEW: usize = 32;

/// A position below [`BATCH`] is an index in `recent`. Index `i` of batch number `n` has the
/// position `(n + 1) * BATCH + i`.
pub(super) struct Batched<P: Platform> {
    jobs: ShrinkingDeque<(TimerKey, Job<P>)>,
    staging: Staging<P>,
    recent: Heap<Timer<P>, Growable>,
    batches: Vec<Batch<P>>,
    /// The numbers of the batches that are empty.
    unused: Vec<usize>,
    heads: Heap<Head, Growable>,
    in_batches: usize,
    /// The number of the open batch.
    open: Option<usize>,
}

struct Batch<P: Platform> {
    /// `None` is a hole, and the last element is never one. After sorting, the last timer is due
    /// first.
    timers: Vec<Option<Timer<P>>>,
    len: usize,
    is_sorted: bool,
    /// The key in this batch's head, or `None` if that is stale or the batch is open.
    first: Option<TimerKey>,
    /// The index of this batch's head in `heads`.
    head: Cell<usize>,
}

struct Head {
    key: TimerKey,
    batch: usize,
}

impl<P: Platform> HeapOrder<Head> for Vec<Batch<P>> {
    #[inline]
    fn precedes(&self, a: &Head, b: &Head) -> bool {
        a.key.as_u128() < b.key.as_u128()
    }

    #[inline]
    fn on_move(&self, head: &Head, index: usize) {
        self[head.batch].head.set(index);
    }
}

impl<P: Platform> Batch<P> {
    fn store_positions(&self, number: usize) {
        for (position, timer) in ((number + 1) * BATCH..).zip(self.timers.iter().flatten()) {
            timer.entry_index().set(Some(position));
        }
    }

    #[inline]
    fn take(&mut self, index: usize) -> Option<Timer<P>> {
        let timer = self.timers.get_mut(index)?.take()?;
        self.len -= 1;
        while self.timers.pop_if(|last| last.is_none()).is_some() {}
        self.first.take_if(|first| first.rank == timer.rank);
        Some(timer)
    }

    /// Finds the first key of a batch that is not empty, and records it.
    #[inline]
    fn find_first(&mut self) -> TimerKey {
        let first = match self.is_sorted {
            // The processor cannot predict which task is needed next, so it is prefetched here.
            true => self.timers.last().and_then(Option::as_ref).inspect(|it| it.prefetch()),
            false => self.timers.iter().flatten().min_by_key(|it| TimerKey::of(it).as_u128()),
        };
        *self.first.insert(TimerKey::of(first.expect("the batch has a timer")))
    }

    #[inline]
    fn compact_if_sparse(&mut self, number: usize) {
        if self.len * SPARSE < self.timers.capacity() {
            self.compact(number);
        }
    }

    #[cold]
    fn compact(&mut self, number: usize) {
        // Copy to a new vector instead of shrinking, so that the next batch can reuse the whole old
        // buffer.
        let mut compacted = Vec::with_capacity(self.len);
        compacted.extend(self.timers.drain(..).filter(Option::is_some));
        self.timers = compacted;
        self.store_positions(number);
    }

    #[cold]
    fn sort(&mut self, number: usize) {
        self.timers.retain(Option::is_some);
        self.timers.sort_unstable_by_key(|it| {
            Reverse(it.as_ref().map_or(0, |it| TimerKey::of(it).as_u128()))
        });
        self.is_sorted = true;
        self.store_positions(number);
    }
}

impl<P: Platform> Batched<P> {
    /// Adds the timer of a timeout, which came with `slot`.
    #[inline]
    pub(super) fn stage_timer(&mut self, timer: Timer<P>, slot: &SlotAddress<P>) {
        if self.staging.is_full() {
            self.gather_oldest();
        }
        self.staging.push(timer, slot);
    }

    #[inline(never)]
    fn gather_oldest(&mut self) {
        if let Some(timer) = self.staging.gather_oldest() {
            self.add_timer(timer);
        }
    }

    /// Makes a batch without a head, and returns its number.
    fn new_batch(&mut self, timers: Vec<Option<Timer<P>>>) -> usize {
        let len = timers.len();
        let batch = Batch { timers, len, is_sorted: false, first: None, head: Cell::new(0) };
        let number = self.unused.pop().unwrap_or(self.batches.len());
        batch.store_positions(number);
        match self.batches.get_mut(number) {
            Some(unused) => *unused = batch,
            None => self.batches.push(batch),
        }
        self.in_batches += len;
        number
    }

    /// Gives a batch that is not empty its head.
    fn close(&mut self, number: usize) {
        self.batches[number].compact_if_sparse(number);
        let key = self.batches[number].find_first();
        self.heads.push(Head { key, batch: number }, &self.batches);
    }

    #[cold]
    fn open_next_batch(&mut self) -> usize {
        let capacity = self.open.take().inspect(|&full| self.close(full)).map_or(0, |_| BATCH);
        let number = self.new_batch(Vec::with_capacity(capacity));
        *self.open.insert(number)
    }

    #[inline]
    fn take(&mut self, number: usize, index: usize) -> Option<Timer<P>> {
        let batch = self.batches.get_mut(number)?;
        let timer = batch.take(index)?;
        self.in_batches -= 1;
        if self.open != Some(number) {
            batch.compact_if_sparse(number);
            if batch.len == 0 {
                self.free_batch(number);
            }
        }
        Some(timer)
    }

    #[cold]
    fn free_batch(&mut self, number: usize) {
        self.heads.remove(self.batches[number].head.get(), &self.batches);
        self.unused.push(number);
        if self.heads.len() == 0 {
            // Only the open batch is left, so it becomes number 0 of a list that is no longer.
            let open = self.open.map(|open| mem::take(&mut self.batches[open].timers));
            (self.batches, self.unused, self.heads) = (Vec::new(), Vec::new(), Heap::new());
            self.in_batches = 0;
            self.open = open.map(|mut timers| {
                timers.retain(Option::is_some);
                self.new_batch(timers)
            });
        }
    }

    /// Makes the first of `heads` and the first of `recent` exact for all timers.
    #[inline]
    fn put_in_order(&mut self) {
        self.gather();
        if let Some(open) = self.open.filter(|&open| self.batches[open].len > 0) {
            self.empty_open_batch(open);
        }
        while let Some(&Head { batch: number, .. }) = self.heads.get(0)
            && self.batches[number].first.is_none()
        {
            let head = Head { key: self.batches[number].find_first(), batch: number };
            self.heads.replace_first(head, &self.batches);
        }
    }

    #[inline(never)]
    fn empty_open_batch(&mut self, open: usize) {
        let len = self.batches[open].len;
        if len > FEW {
            self.open = None;
            return self.close(open);
        }
        if self.recent.len() + len > BATCH {
            let timers = self.recent.take_all().map(Some).collect();
            let number = self.new_batch(timers);
            self.close(number);
        }
        self.in_batches -= mem::take(&mut self.batches[open].len);
        for timer in self.batches[open].timers.drain(..).flatten() {
            self.recent.push(timer, &ByKey);
        }
    }

    #[inline]
    fn first_in_batches(&self) -> Option<TimerKey> {
        self.heads.get(0).map(|head| head.key)
    }

    #[inline]
    fn first_recent(&self) -> Option<TimerKey> {
        self.recent.get(0).map(TimerKey::of)
    }

    #[inline]
    fn first_timer(&self) -> Option<TimerKey> {
        TimerKey::earlier(self.first_in_batches(), self.first_recent())
    }

    #[inline]
    fn first_job(&self) -> Option<TimerKey> {
        self.jobs.0.front().map(|(key, _)| *key)
    }
}

impl<P: Platform> TimerStorage<P> for Batched<P> {
    type Extracted = Growable;
    type Clock = Option<ManualClock<P>>;

    const EMPTY: Self = Self {
        jobs: ShrinkingDeque::new(),
        staging: Staging::new(),
        recent: Heap::new(),
        batches: Vec::new(),
        unused: Vec::new(),
        heads: Heap::new(),
        in_batches: 0,
        open: None,
    };
    const IS_LAZY: bool = true;

    #[inline]
    fn gather(&mut self) -> usize {
        while !self.staging.is_empty() {
            self.gather_oldest();
        }
        self.staging.removed
    }

    #[inline]
    fn len(&self) -> usize {
        self.jobs.0.len() + self.recent.len() + self.in_batches
    }

    #[inline]
    fn first_deadline(&mut self) -> Option<Instant> {
        self.put_in_order();
        TimerKey::earlier(self.first_job(), self.first_timer()).map(|key| key.deadline)
    }

    #[inline]
    fn add_job(&mut self, key: TimerKey, job: Job<P>) -> Result<(), Job<P>> {
        self.jobs.0.push_back((key, job));
        Ok(())
    }

    fn purge_jobs(&mut self, is_spent: &dyn Fn(&Job<P>) -> bool) -> Vec<Job<P>> {
        let mut spent = Vec::new();
        self.jobs.extract(|(_, job)| is_spent(job), |(_, job)| spent.push(job));
        spent
    }

    fn timer_at(&self, position: usize) -> Option<&Timer<P>> {
        match (position / BATCH).checked_sub(1) {
            None => self.recent.get(position),
            Some(number) => self.batches.get(number)?.timers.get(position % BATCH)?.as_ref(),
        }
    }

    #[inline]
    fn add_timer(&mut self, timer: Timer<P>) {
        let number = match self.open {
            Some(open) if self.batches[open].timers.len() < BATCH => open,
            _ => self.open_next_batch(),
        };
        let batch = &mut self.batches[number];
        timer.entry_index().set(Some((number + 1) * BATCH + batch.timers.len()));
        batch.timers.push(Some(timer));
        batch.len += 1;
        self.in_batches += 1;
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
        self.put_in_order();
        if TimerKey::is_before(self.first_job(), self.first_timer()) {
            return self.jobs.pop(true).map(|(_, job)| job);
        }
        if !TimerKey::is_before(self.first_in_batches(), self.first_recent()) {
            return self.recent.remove(0, &ByKey).map(into_due_job);
        }
        let number = self.heads.get(0)?.batch;
        let batch = &mut self.batches[number];
        if !batch.is_sorted {
            batch.sort(number);
        }
        let last = batch.timers.len() - 1;
        self.take(number, last).map(into_due_job)
    }

    #[inline]
    fn remove_timer(&mut self, position: usize) -> Option<Timer<P>> {
        match (position / BATCH).checked_sub(1) {
            None => self.recent.remove(position, &ByKey),
            Some(number) => self.take(number, position % BATCH),
        }
    }

    fn extract_timers(
        &mut self,
        is_unwanted: impl Fn(&Timer<P>) -> bool,
        mut sink: impl FnMut(Timer<P>),
    ) {
        self.gather();
        let Self { jobs, staging, mut recent, batches, .. } = mem::replace(self, Self::EMPTY);
        (self.jobs, self.staging) = (jobs, staging);
        let batched = batches.into_iter().flat_map(|batch| batch.timers).flatten();
        for timer in batched.chain(recent.take_all()) {
            if is_unwanted(&timer) { sink(timer) } else { self.add_timer(timer) }
        }
    }
}
