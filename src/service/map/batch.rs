//! A batch of items that one thread still fills while a worker already has it.
//!
//! Reading the next item can block for any time, and the items before it must start all the same. The
//! [`Writer`] therefore publishes each item at once, and sets the batch's `limit` when it is done. The
//! [`Reader`] spins briefly for that. If it does not come, the reader *closes* the batch and sets the
//! limit itself. It does so before it starts an item, so that no new item lands behind a slow one.
//!
//! - **Invariant.** The slots from `taken` up to `published` hold items. Only the writer changes
//!   `published`, and never lowers it below `limit`. The reader takes no item past `limit` while the
//!   writer exists.
//! - **Linearization.** The first CAS on `limit` decides which items the worker gets. If the writer's
//!   last item is not among them, the writer takes it back.
//! - **Reclamation.** The last owner of the batch drops the items that are left.
//! - **Progress.** Both ends are wait-free. A push has no fence, which would cost more than a quick
//!   item. So a writer can miss `is_closed` while its item is still in the store buffer. The reader
//!   covers that by spinning once more after it closes. An item that it still misses is not lost: it is
//!   among the rest that the consumer submits again.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::platform::Platform;
use crate::sync::{
    Acquire, Arc, AtomicBool, AtomicUsize, Padded, Relaxed, Release, UnsafeCell, prefetch,
};
use crate::wait::{Spin, SpinPolicy};

const NO_LIMIT: usize = usize::MAX;

struct Batch<A> {
    slots: Box<[UnsafeCell<MaybeUninit<A>>]>,
    /// How many items the worker gets.
    limit: AtomicUsize,
    is_closed: AtomicBool,
    /// Where the reader stopped.
    taken: AtomicUsize,
    published: Padded<AtomicUsize>,
}

// SAFETY: `published` passes each item from the writer to one reader, and none is ever lent.
unsafe impl<A: Send> Sync for Batch<A> {}

impl<A> Batch<A> {
    /// Sets `limit` unless the other end has done so, and returns the limit.
    fn set_limit(&self, limit: usize) -> usize {
        // Release and Acquire: pair with each other and with the load in `wait_for_limit`. They give
        // the reader the items, if the writer comes first.
        self.limit.compare_exchange(NO_LIMIT, limit, Release, Acquire).err().unwrap_or(limit)
    }
}

impl<A> Drop for Batch<A> {
    fn drop(&mut self) {
        crate::sync::after_other_owners();
        // Relaxed: the `Arc` has ordered every other access before this.
        let left = &self.slots[self.taken.load(Relaxed)..self.published.load(Relaxed)];
        // SAFETY: these slots hold items. A vector drops them all, even if one of them panics.
        let items = left.iter().map(|slot| slot.with(|item| unsafe { (*item).assume_init_read() }));
        drop(items.collect::<alloc::vec::Vec<A>>());
    }
}

/// The end that fills a batch.
pub(super) struct Writer<A> {
    batch: Arc<Batch<A>>,
    len: usize,
}

/// The end that empties a batch. It is an iterator over the items.
pub(super) struct Reader<A, P> {
    batch: Arc<Batch<A>>,
    next: usize,
    /// The reader owns the items up to this one.
    end: usize,
    platform: PhantomData<fn() -> P>,
}

/// A batch that holds `first`, and has room for `capacity` items in all.
pub(super) fn batch<A, P>(first: A, capacity: usize) -> (Writer<A>, Reader<A, P>) {
    let items =
        [MaybeUninit::new(first)].into_iter().chain((1..capacity).map(|_| MaybeUninit::uninit()));
    let batch = Arc::new(Batch {
        slots: items.map(UnsafeCell::new).collect(),
        limit: AtomicUsize::new(if capacity > 1 { NO_LIMIT } else { 1 }),
        is_closed: AtomicBool::new(false),
        taken: AtomicUsize::new(0),
        published: Padded::new(AtomicUsize::new(1)),
    });
    let writer = Writer { batch: Arc::clone(&batch), len: 1 };
    (writer, Reader { batch, next: 0, end: 0, platform: PhantomData })
}

impl<A> Writer<A> {
    /// Publishes items for as long as there is room, the batch is open and `next` gives one.
    #[inline]
    pub(super) fn fill(&mut self, mut next: impl FnMut() -> Option<A>) {
        let batch = &*self.batch;
        for slot in &batch.slots[self.len..] {
            // Relaxed: the flag publishes nothing.
            let Some(item) = (!batch.is_closed.load(Relaxed)).then(&mut next).flatten() else {
                return;
            };
            // Each store would otherwise wait for its line, which a worker has read in an earlier batch.
            prefetch::ahead(&batch.slots, self.len, 1);
            // SAFETY: no reader touches a slot before it is published.
            slot.with_mut(|place| _ = unsafe { (*place).write(item) });
            self.len += 1;
            // Release: pairs with the load in `published`, and publishes the item.
            batch.published.store(self.len, Release);
        }
    }

    /// Whether the reader wants no more items.
    pub(super) fn is_closed(&self) -> bool {
        // Relaxed: the flag publishes nothing.
        self.batch.is_closed.load(Relaxed)
    }

    /// Ends the batch. Returns how many items it holds, and the item that came too late, if any.
    pub(super) fn finish(self) -> (usize, Option<A>) {
        let (batch, last) = (&*self.batch, self.len - 1);
        if batch.set_limit(self.len) > last {
            return (self.len, None);
        }
        // Relaxed: only this thread reads it again, and then the batch's `drop`.
        batch.published.store(last, Relaxed);
        // SAFETY: the slot holds an item, and is past the limit, so the reader leaves it alone.
        (last, Some(batch.slots[last].with(|item| unsafe { (*item).assume_init_read() })))
    }
}

impl<A, P: Platform> Reader<A, P> {
    /// Lets the iterator give the items that the worker gets.
    pub(super) fn wait_for_items(&mut self) {
        let close = || {
            // Relaxed: the flag publishes nothing.
            self.batch.is_closed.store(true, Relaxed);
            self.wait_for_limit(SpinPolicy::CLOSED_BATCH)
        };
        let limit = self.wait_for_limit(SpinPolicy::OPEN_BATCH).or_else(close);
        self.end = limit.unwrap_or_else(|| self.batch.set_limit(self.published()));
    }

    /// Lets the iterator give every item that is left.
    ///
    /// # Safety
    ///
    /// The writer's `finish` happens before this call.
    pub(super) unsafe fn take_rest(&mut self) {
        self.end = self.published();
    }

    fn published(&self) -> usize {
        // Acquire: pairs with the store in `fill`.
        self.batch.published.load(Acquire)
    }

    fn wait_for_limit(&self, policy: SpinPolicy) -> Option<usize> {
        // Acquire: pairs with the CAS in `set_limit`.
        let limit = || Some(self.batch.limit.load(Acquire)).filter(|&limit| limit != NO_LIMIT);
        limit().or_else(|| {
            let mut spin = Spin::<P>::for_retries(policy);
            core::iter::from_fn(|| spin.pause().then(limit)).flatten().next()
        })
    }
}

impl<A, P> Iterator for Reader<A, P> {
    type Item = A;

    #[inline]
    fn next(&mut self) -> Option<A> {
        let slot = self.batch.slots[..self.end].get(self.next)?;
        self.next += 1;
        // SAFETY: the reader owns the items up to `end`, and `next` has now passed this one.
        Some(slot.with(|item| unsafe { (*item).assume_init_read() }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.end - self.next, Some(self.end - self.next))
    }
}

impl<A, P> ExactSizeIterator for Reader<A, P> {}

impl<A, P> Drop for Reader<A, P> {
    fn drop(&mut self) {
        // Relaxed, both: the `Arc` orders `taken` before the batch's `drop`.
        self.batch.taken.store(self.next, Relaxed);
        self.batch.is_closed.store(true, Relaxed);
    }
}
