//! Many timers, kept so that adding, cancelling and firing one touch little memory.
//!
//! One large heap is slow here, because each timer that it moves must be told its new place, in a
//! cell that is not in the cache. So the heap stays small. When it is full its timers are set aside
//! as one *batch*, in which they do not move, and a second heap orders the batches by their first
//! timers. It is a sequence heap (Sanders, 2000) of one level, sorted lazily:
//!
//! - While timers keep coming, they go straight to the end of an *open* batch.
//! - A batch is sorted only when it has to yield a timer. Most timeouts are cancelled before that.
//! - A cancelled timer leaves a hole. A batch that is mostly holes is packed, and an empty one freed.
//! - The head of a batch may be *stale*: earlier than its first timer, because that was cancelled.
//!   The first head never is, so the first deadline is exact.

use alloc::vec::Vec;
use core::cell::Cell;
use core::cmp::Reverse;
use core::mem;

use super::timers::{TimerHeap, TimerKey, Timers};
use crate::platform::Platform;
use crate::queue::Growable;
use crate::queue::heap::{Heap, HeapOrder};
use crate::task::timer::Timer;

/// A batch and its cells fit in the first-level cache, and sorting one takes microseconds.
const BATCH: usize = 256;
/// A batch is packed when it has this many times the room that it needs.
const SPARSE: usize = 8;

/// A place below [`BATCH`] is in the small heap. The others count through the batches.
pub struct Batched<P: Platform> {
    recent: TimerHeap<P, Growable>,
    batches: Vec<Batch<P>>,
    /// The numbers of the batches that are empty.
    unused: Vec<usize>,
    heads: Heap<Head, Growable>,
    in_batches: usize,
    /// The latest batch, until a timer leaves it. It has no holes, and is neither sorted nor stale.
    open: Option<usize>,
}

opaque_debug!(Batched<P> where [P: Platform]);

struct Batch<P: Platform> {
    /// Once they are sorted, the last is the first due. The last is never a hole.
    timers: Vec<Option<Timer<P>>>,
    len: usize,
    is_sorted: bool,
    is_stale: bool,
    /// The index of its head.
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
        for (place, timer) in ((number + 1) * BATCH..).zip(self.timers.iter().flatten()) {
            timer.entry_index().set(Some(place));
        }
    }

    #[inline]
    fn take(&mut self, index: usize, number: usize) -> Option<Timer<P>> {
        let timer = self.timers.get_mut(index)?.take()?;
        self.len -= 1;
        while self.timers.pop_if(|last| last.is_none()).is_some() {}
        if self.len * SPARSE < self.timers.capacity() {
            self.pack(number);
        }
        Some(timer)
    }

    #[cold]
    fn pack(&mut self, number: usize) {
        // A new vector, so that the next batch can have this one's memory whole.
        let mut packed = Vec::with_capacity(self.len);
        packed.extend(self.timers.drain(..).filter(Option::is_some));
        self.timers = packed;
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
                // Timers leave in no order that the processor can foresee.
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
}

impl<P: Platform> Timers<P> for Batched<P> {
    const EMPTY: Self = Self {
        recent: Heap::new(),
        batches: Vec::new(),
        unused: Vec::new(),
        heads: Heap::new(),
        in_batches: 0,
        open: None,
    };

    #[inline]
    fn len(&self) -> usize {
        self.recent.len() + self.in_batches
    }

    #[inline]
    fn first(&self) -> Option<TimerKey> {
        let (recent, batched) = (Timers::first(&self.recent), self.first_in_batches());
        if TimerKey::is_before(batched, recent) { batched } else { recent }
    }

    fn get(&self, place: usize) -> Option<&Timer<P>> {
        match (place / BATCH).checked_sub(1) {
            None => self.recent.get(place),
            Some(number) => self.batches.get(number)?.timers.get(place % BATCH)?.as_ref(),
        }
    }

    #[inline]
    fn add(&mut self, timer: Timer<P>) {
        if self.recent.len() == BATCH
            && let Some(first) = Timers::first(&self.recent)
        {
            let timers = self.recent.take_all().map(Some).collect();
            self.open_batch(first, timers);
        }
        match self.open {
            Some(number) => self.append(number, timer),
            None => self.recent.add(timer),
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<Timer<P>> {
        if !TimerKey::is_before(self.first_in_batches(), Timers::first(&self.recent)) {
            return Timers::pop(&mut self.recent);
        }
        let number = self.heads.get(0)?.batch;
        let batch = &mut self.batches[number];
        if !batch.is_sorted {
            batch.sort(number);
        }
        let last = batch.timers.len() - 1;
        self.take(number, last)
    }

    #[inline]
    fn remove(&mut self, place: usize) -> Option<Timer<P>> {
        match (place / BATCH).checked_sub(1) {
            None => Timers::remove(&mut self.recent, place),
            Some(number) => self.take(number, place % BATCH),
        }
    }

    fn extract(&mut self, is_unwanted: impl Fn(&Timer<P>) -> bool, mut sink: impl FnMut(Timer<P>)) {
        let Self { mut recent, batches, .. } = mem::replace(self, Self::EMPTY);
        let batched = batches.into_iter().flat_map(|batch| batch.timers).flatten();
        for timer in batched.chain(recent.take_all()) {
            if is_unwanted(&timer) { sink(timer) } else { self.add(timer) }
        }
    }
}
