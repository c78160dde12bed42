//! [`Batched`]: storage for many timers, in which adding, cancelling and firing one touch little
//! memory.
//!
//! One large heap is slow here. Each timer that the heap moves must record its new position in its
//! task, which is usually not in the cache. So the heap `recent` stays small. When it is full, its
//! timers become one [`Batch`], in which they rarely move. A second heap holds one [`Head`] for
//! each batch, with the key of that batch's first timer. This is a sequence heap (Sanders, 2000) of
//! one level, sorted lazily:
//!
//! - The newest batch is *open* until a timer leaves it. New timers are appended to it directly.
//! - A batch is sorted only when its first timer is needed. Most timeouts are cancelled before
//!   that.
//! - A cancelled timer leaves a *hole*. A batch that is mostly holes is compacted, and an empty one
//!   is freed.
//! - A head is *stale* if its timer has been removed, so that its key is too early. The first head
//!   is never stale, so the first deadline is exact.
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
use crate::task::timer::Timer;

/// The most timers in a batch. A batch and its tasks fit in the first-level cache, and sorting one
/// takes microseconds.
const BATCH: usize = 256;
/// A batch is compacted when its capacity is more than this many times its length.
const SPARSE: usize = 8;

/// A position below [`BATCH`] is an index in `recent`. Index `i` of batch number `n` has the
/// position `(n + 1) * BATCH + i`.
pub(super) struct Batched<P: Platform> {
    jobs: ShrinkingDeque<(TimerKey, Job<P>)>,
    recent: Heap<Timer<P>, Growable>,
    batches: Vec<Batch<P>>,
    /// The numbers of the batches that are empty.
    unused: Vec<usize>,
    heads: Heap<Head, Growable>,
    in_batches: usize,
    /// The number of the open batch. That batch has no holes, and is neither sorted nor stale.
    open: Option<usize>,
}

struct Batch<P: Platform> {
    /// `None` is a hole, and the last element is never one. After sorting, the last timer is due
    /// first.
    timers: Vec<Option<Timer<P>>>,
    len: usize,
    is_sorted: bool,
    is_stale: bool,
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
    fn take(&mut self, index: usize, number: usize) -> Option<Timer<P>> {
        let timer = self.timers.get_mut(index)?.take()?;
        self.len -= 1;
        while self.timers.pop_if(|last| last.is_none()).is_some() {}
        if self.len * SPARSE < self.timers.capacity() {
            self.compact(number);
        }
        Some(timer)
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
    #[cold]
    fn open_batch(&mut self, first: TimerKey, timers: Vec<Option<Timer<P>>>) {
        let len = timers.len();
        let batch = Batch { timers, len, is_sorted: false, is_stale: false, head: Cell::new(0) };
        let number = self.unused.pop().unwrap_or(self.batches.len());
        batch.store_positions(number);
        match self.batches.get_mut(number) {
            Some(unused) => *unused = batch,
            None => self.batches.push(batch),
        }
        self.heads.push(Head { key: first, batch: number }, &self.batches);
        self.in_batches += len;
        self.open = Some(number);
    }

    #[inline]
    fn append(&mut self, number: usize, timer: Timer<P>) {
        let (batch, key) = (&mut self.batches[number], TimerKey::of(&timer));
        if batch.len == BATCH {
            let mut timers = Vec::with_capacity(BATCH);
            timers.push(Some(timer));
            return self.open_batch(key, timers);
        }
        timer.entry_index().set(Some((number + 1) * BATCH + batch.len));
        batch.timers.push(Some(timer));
        batch.len += 1;
        self.in_batches += 1;
        let head = batch.head.get();
        if TimerKey::is_before(Some(key), self.heads.get(head).map(|head| head.key)) {
            self.heads.remove(head, &self.batches);
            self.heads.push(Head { key, batch: number }, &self.batches);
        }
    }

    #[inline]
    fn take(&mut self, number: usize, index: usize) -> Option<Timer<P>> {
        let batch = self.batches.get_mut(number)?;
        let timer = batch.take(index, number)?;
        self.in_batches -= 1;
        self.open.take_if(|open| *open == number);
        let head = batch.head.get();
        if batch.len == 0 {
            self.heads.remove(head, &self.batches);
            self.unused.push(number);
        } else if self.heads.get(head).is_some_and(|head| head.key == TimerKey::of(&timer)) {
            batch.is_stale = true;
        } else {
            return Some(timer);
        }
        self.refresh_first_head();
        Some(timer)
    }

    #[inline]
    fn refresh_first_head(&mut self) {
        while let Some(&Head { batch: number, .. }) = self.heads.get(0) {
            let batch = &mut self.batches[number];
            if !mem::take(&mut batch.is_stale) {
                return;
            }
            if !batch.is_sorted {
                batch.sort(number);
            }
            if let Some(Some(first)) = batch.timers.last() {
                // The processor cannot predict which task is needed next, so it is prefetched here.
                first.prefetch();
                let head = Head { key: TimerKey::of(first), batch: number };
                self.heads.replace_first(head, &self.batches);
            }
        }
        (self.batches, self.unused, self.heads) = (Vec::new(), Vec::new(), Heap::new());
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
        recent: Heap::new(),
        batches: Vec::new(),
        unused: Vec::new(),
        heads: Heap::new(),
        in_batches: 0,
        open: None,
    };

    #[inline]
    fn len(&self) -> usize {
        self.jobs.0.len() + self.recent.len() + self.in_batches
    }

    #[inline]
    fn first_deadline(&self) -> Option<Instant> {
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
        if self.recent.len() == BATCH
            && let Some(first) = self.first_recent()
        {
            let timers = self.recent.take_all().map(Some).collect();
            self.open_batch(first, timers);
        }
        match self.open {
            Some(number) => self.append(number, timer),
            None => self.recent.push(timer, &ByKey),
        }
    }

    #[inline]
    fn pop_first(&mut self) -> Option<Job<P>> {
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
        let Self { jobs, mut recent, batches, .. } = mem::replace(self, Self::EMPTY);
        self.jobs = jobs;
        let batched = batches.into_iter().flat_map(|batch| batch.timers).flatten();
        for timer in batched.chain(recent.take_all()) {
            if is_unwanted(&timer) { sink(timer) } else { self.add_timer(timer) }
        }
    }
}
