//! A batch of items that one thread still fills while a worker already has it.
//!
//! Reading the next item can block for any time, and the items before it must start all the same. The
//! [`Writer`] therefore publishes each item at once, and is *done* when it is dropped. The [`Reader`]
//! waits for that. If it takes longer than [`PAUSE`], the reader *closes* the batch and takes what is
//! there. It does so before it starts an item, so that no new item lands behind a slow one.
//!
//! - **Invariant.** The slots from `taken` up to `published` hold items. Only the writer raises
//!   `published`. Only the reader raises `taken`.
//! - **Linearization.** A push takes effect at its store to `published`.
//! - **Reclamation.** The last owner of the batch drops the items that are left.
//! - **Progress.** Pushing and popping are wait-free. A push has no fence, which would cost more than a
//!   quick item. So a writer can miss `is_closed` while its item is not yet visible. The reader covers
//!   that by waiting once more after it closes. An item that it still misses is not lost: it is among
//!   the rest that the consumer submits again.

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::time::Duration;

use crate::platform::{self, Platform};
use crate::sync::{Acquire, Arc, AtomicBool, AtomicUsize, Padded, Relaxed, Release, UnsafeCell};
use crate::wait::{SpinPolicy, Wait, WaitSet};

/// How long a reader waits for more items, before it closes the batch and once more afterwards.
const PAUSE: Duration = Duration::from_micros(50);

struct Batch<A, P: Platform> {
    slots: Box<[UnsafeCell<MaybeUninit<A>>]>,
    is_writer_done: AtomicBool,
    is_closed: AtomicBool,
    /// Where the reader waits for `is_writer_done`.
    readers: WaitSet<P, 1>,
    /// Where the reader stopped.
    taken: AtomicUsize,
    published: Padded<AtomicUsize>,
}

// SAFETY: `published` passes each item from the writer to one reader, and none is ever lent.
unsafe impl<A: Send, P: Platform> Sync for Batch<A, P> {}

impl<A, P: Platform> Drop for Batch<A, P> {
    fn drop(&mut self) {
        // Relaxed: the `Arc` has ordered every other access before this.
        let left = &self.slots[self.taken.load(Relaxed)..self.published.load(Relaxed)];
        // SAFETY: these slots hold items. A vector drops them all, even if one of them panics.
        let items = left.iter().map(|slot| slot.with(|item| unsafe { (*item).assume_init_read() }));
        drop(items.collect::<alloc::vec::Vec<A>>());
    }
}

/// The end that fills a batch. Drop it to let the reader start.
pub(super) struct Writer<A, P: Platform> {
    batch: Arc<Batch<A, P>>,
    len: usize,
}

/// The end that empties a batch. It is an iterator over the items that are published.
pub(super) struct Reader<A, P: Platform> {
    batch: Arc<Batch<A, P>>,
    next: usize,
    /// The value of `published` that this reader has seen.
    end: usize,
}

/// An empty batch with room for `capacity` items.
pub(super) fn batch<A, P: Platform>(capacity: usize) -> (Writer<A, P>, Reader<A, P>) {
    let batch = Arc::new(Batch {
        slots: (0..capacity).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect(),
        is_writer_done: AtomicBool::new(false),
        is_closed: AtomicBool::new(false),
        readers: WaitSet::new(),
        taken: AtomicUsize::new(0),
        published: Padded::new(AtomicUsize::new(0)),
    });
    (Writer { batch: Arc::clone(&batch), len: 0 }, Reader { batch, next: 0, end: 0 })
}

impl<A, P: Platform> Writer<A, P> {
    /// Publishes items for as long as there is room and `next` gives one. If the batch is closed
    /// meanwhile, it stops, and returns the item that came too late.
    #[inline]
    pub(super) fn fill(&mut self, mut next: impl FnMut() -> Option<A>) -> Option<A> {
        let batch = &*self.batch;
        for slot in &batch.slots[self.len..] {
            let item = next()?;
            // Relaxed: the flag publishes nothing.
            if batch.is_closed.load(Relaxed) {
                return Some(item);
            }
            // SAFETY: no reader touches a slot before it is published.
            slot.with_mut(|place| _ = unsafe { (*place).write(item) });
            self.len += 1;
            // Release: pairs with the load in `refresh`, and publishes the item.
            batch.published.store(self.len, Release);
        }
        None
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether the reader wants no more items.
    pub(super) fn is_closed(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.batch.is_closed.load(Relaxed)
    }
}

impl<A, P: Platform> Drop for Writer<A, P> {
    fn drop(&mut self) {
        // Release: pairs with the load in `wait_for_writer`, which then sees every item.
        self.batch.is_writer_done.store(true, Release);
        self.batch.readers.wake_one();
    }
}

impl<A, P: Platform> Reader<A, P> {
    /// Lets the iterator give all that is published by now.
    pub(super) fn refresh(&mut self) {
        // Acquire: pairs with the store in `fill`.
        self.end = self.batch.published.load(Acquire);
    }

    /// Waits until no more items will come, and then lets the iterator give them.
    pub(super) fn wait_for_items(&mut self) {
        self.refresh();
        if self.end < self.batch.slots.len() && !self.wait_for_writer() {
            // Relaxed: the flag publishes nothing.
            self.batch.is_closed.store(true, Relaxed);
            self.wait_for_writer();
        }
        self.refresh();
    }

    /// Returns false if the writer is still not done after a pause.
    fn wait_for_writer(&self) -> bool {
        // Acquire: pairs with the store in the writer's `drop`.
        let done = || self.batch.is_writer_done.load(Acquire).then_some(());
        let wait = || Wait::until(platform::now::<P>().saturating_add(PAUSE)).uncancellable();
        let sleep =
            || self.batch.readers.wait_with(SpinPolicy::STREAM, &wait(), done, || false).ok();
        done().or_else(sleep).is_some()
    }
}

impl<A, P: Platform> Iterator for Reader<A, P> {
    type Item = A;

    #[inline]
    fn next(&mut self) -> Option<A> {
        let slot = self.batch.slots[..self.end].get(self.next)?;
        self.next += 1;
        // SAFETY: `refresh` has acquired this item, and `next` has now passed it.
        Some(slot.with(|item| unsafe { (*item).assume_init_read() }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.end - self.next, Some(self.end - self.next))
    }
}

impl<A, P: Platform> ExactSizeIterator for Reader<A, P> {}

impl<A, P: Platform> Drop for Reader<A, P> {
    fn drop(&mut self) {
        // Relaxed, both: the `Arc` orders `taken` before the batch's `drop`.
        self.batch.taken.store(self.next, Relaxed);
        self.batch.is_closed.store(true, Relaxed);
    }
}
