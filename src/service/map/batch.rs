//! A batch of items that one thread still fills while another already takes from it.
//!
//! Reading the next item can block for any time, so the items before it must be within a worker's
//! reach. The [`Writer`] therefore publishes each item at once, and *seals* the batch when it is full
//! or the consumer turns to something else. The [`Reader`] takes the items in order. If the writer
//! pauses, the reader *closes* the batch, so that its worker is free again.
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
const PAUSE: Duration = Duration::from_micros(100);

struct Batch<A, P: Platform> {
    slots: Box<[UnsafeCell<MaybeUninit<A>>]>,
    is_sealed: AtomicBool,
    is_closed: AtomicBool,
    /// Where the reader waits for the seal.
    sealing: WaitSet<P, 1>,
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

/// The end that fills a batch. Dropping it seals the batch.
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
        is_sealed: AtomicBool::new(false),
        is_closed: AtomicBool::new(false),
        sealing: WaitSet::new(),
        taken: AtomicUsize::new(0),
        published: Padded::new(AtomicUsize::new(0)),
    });
    (Writer { batch: Arc::clone(&batch), len: 0 }, Reader { batch, next: 0, end: 0 })
}

impl<A, P: Platform> Writer<A, P> {
    /// Publishes items for as long as there is room, the batch is open and `next` gives one.
    #[inline]
    pub(super) fn fill(&mut self, mut next: impl FnMut() -> Option<A>) {
        let batch = &*self.batch;
        for slot in &batch.slots[self.len..] {
            let Some(item) = next() else { return };
            // SAFETY: no reader touches a slot before it is published.
            slot.with_mut(|place| _ = unsafe { (*place).write(item) });
            self.len += 1;
            // Release: pairs with the load in `refresh`, and publishes the item.
            batch.published.store(self.len, Release);
            // The compiler must not check the flag before it has published the item.
            core::sync::atomic::compiler_fence(crate::sync::SeqCst);
            // Relaxed: the flag publishes nothing.
            if batch.is_closed.load(Relaxed) {
                return;
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether the reader has stopped taking items.
    pub(super) fn is_closed(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.batch.is_closed.load(Relaxed)
    }
}

impl<A, P: Platform> Drop for Writer<A, P> {
    fn drop(&mut self) {
        // Release: pairs with the load in `wait_for_more`, which then sees every item.
        self.batch.is_sealed.store(true, Release);
        self.batch.sealing.wake_one();
    }
}

impl<A, P: Platform> Reader<A, P> {
    /// Lets the iterator give all that is published by now. Returns false if that is nothing.
    pub(super) fn refresh(&mut self) -> bool {
        // Acquire: pairs with the store in `fill`.
        self.end = self.batch.published.load(Acquire);
        self.next < self.end
    }

    /// Waits until the batch is sealed or the writer has paused. Returns false if no item has come.
    pub(super) fn wait_for_more(&mut self) -> bool {
        while self.next < self.batch.slots.len() {
            let batch = &*self.batch;
            // Acquire: pairs with the store in the writer's `drop`.
            let sealed = || batch.is_sealed.load(Acquire).then_some(());
            let wait = || Wait::until(platform::now::<P>().saturating_add(PAUSE)).uncancellable();
            let sleep =
                || batch.sealing.wait_with(SpinPolicy::STREAM, &wait(), sealed, || false).ok();
            let is_sealed = sealed().or_else(sleep).is_some();
            if self.refresh() || is_sealed || self.close() {
                break;
            }
        }
        self.next < self.end
    }

    /// Tells the writer to stop, and says whether it had been told before.
    pub(super) fn close(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.batch.is_closed.swap(true, Relaxed)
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
