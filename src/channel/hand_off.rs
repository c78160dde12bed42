//! [`HandOff`]: the queue of a channel with a capacity of 0.
//!
//! It is a fair [`SynchronousQueue`]. A *listener* is a receiving future, a select or a pipeline
//! stage.
//!
//! | Waiter | Waits as |
//! |---|---|
//! | A sending thread or future | A giver's reservation, which holds its item |
//! | A receiving thread | A taker's reservation |
//! | A listener | An entry in `not_empty` |
//!
//! A thread first spins in the queue's exchanger, which a sender leaves as soon as a listener waits.
//!
//! A listener can give up at any moment, so no sender may match it. Instead, a sender that has
//! added its reservation wakes one listener, which then polls the queue. The item thus leaves its
//! sender only inside the call that returns it to the receiver.
//!
//! # Promised items
//!
//! `offer` cannot wait for a listener to poll. If a listener waits, `offer` adds a reservation that
//! the channel itself owns, and succeeds. That item is *promised*. It is matched like any other, so
//! if the listener gives up, the next receiver gets it. `offer` refuses once there are as many
//! promised items as listeners.
//!
//! Closing the queue refuses every reservation. A receiver that finds the queue closed therefore
//! ends the promised reservations, and takes the item of any that was not matched.

use alloc::collections::VecDeque;
use core::task::{Poll, Waker};

use super::ends::Ends;
use crate::lockfree::{DetachedGiver, Fifo, Refusal};
use crate::platform::{Lock, Platform, critical_section};
use crate::queue::large::{Added, Step, hand_back};
use crate::queue::synchronous::{PartnerWaker, put_error};
use crate::queue::{BlockingQueue, PutError, SynchronousQueue, TakeError};
use crate::wait::{Wait, WaitQueue};

/// How many threads can wait before the queue allocates.
const INLINE_WAITERS: usize = 4;

pub(super) struct HandOff<T, P: Platform> {
    queue: SynchronousQueue<T, P, INLINE_WAITERS, Fifo>,
    pub(super) not_empty: WaitQueue<P>,
    promised: Lock<Promised, P>,
    pub(super) ends: Ends<P>,
}

#[derive(Default)]
struct Promised {
    /// The reservations in `queue` that the channel owns, oldest first.
    givers: VecDeque<DetachedGiver>,
    /// How many calls of `offer` may still add one.
    arriving: usize,
}

impl<T, P: Platform> HandOff<T, P> {
    #[inline]
    pub(super) fn new() -> Self {
        let promised = Lock::new(Promised::default());
        Self {
            queue: SynchronousQueue::new(),
            not_empty: WaitQueue::new(),
            promised,
            ends: Ends::new(),
        }
    }

    /// Whether a receive would return at once. A sender in the exchanger does not count, because a
    /// receive could miss it on its way to the list.
    #[inline]
    pub(super) fn can_receive(&self) -> bool {
        self.queue.dual().has_giver() || self.is_closed()
    }

    /// Wakes a listener for a reservation that has just been linked, by a `SeqCst` CAS.
    #[inline]
    fn on_listed(&self) {
        self.not_empty.wake_one_after_seq_cst();
    }

    /// Begins a send for a future. `Err` holds the result of a send that is already over. As in
    /// `add_in_place`, a refused item stays in `item`.
    pub(super) fn start_send(&self, item: &mut Option<T>) -> Result<DetachedGiver, Added> {
        let giver = self.queue.meet(|| self.queue.dual().put_in_place(item));
        if !giver.is_decided() {
            self.on_listed();
        }
        giver.detach(item).map_err(|outcome| outcome.map_err(refused))
    }

    /// Returns `Ready` once `giver` is decided, and otherwise arranges for `waker` to be woken then.
    ///
    /// # Safety
    ///
    /// `giver` came from [`start_send`](Self::start_send) on this queue.
    pub(super) unsafe fn poll_send(&self, giver: &mut DetachedGiver, waker: &Waker) -> Poll<()> {
        let dual = self.queue.dual();
        if !dual.is_decided(giver) {
            // SAFETY: the caller's promise.
            unsafe { dual.listen(giver, PartnerWaker::Future(waker.clone())) };
        }
        if dual.is_decided(giver) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Ends a send, and withdraws it if it is undecided. A refused item goes to `item`.
    ///
    /// # Safety
    ///
    /// `giver` is a reservation in this queue.
    pub(super) unsafe fn finish_send(&self, giver: DetachedGiver, item: &mut Option<T>) -> Added {
        // SAFETY: the caller's promise.
        let mut giver = unsafe { self.queue.dual().attach(giver) };
        critical_section::<P, _>(|| giver.finish_in_place(item)).map_err(refused)
    }

    /// Leaves `item` in the queue for a listener, if one waits that has no item coming.
    #[cold]
    fn promise(&self, item: &mut Option<T>) -> Added {
        let dual = self.queue.dual();
        let pop_decided = |promised: &mut Promised| {
            dual.is_decided(promised.givers.front()?).then(|| promised.givers.pop_front())?
        };
        while let Some(giver) = self.promised.with(pop_decided) {
            // An item comes back only if every receiver is gone, and it is then dropped.
            // SAFETY: `promised` holds only this queue's reservations.
            let _ = unsafe { self.finish_send(giver, &mut None) };
        }
        let has_free_listener = self.promised.with(|promised| {
            let is_free = match promised.givers.len() + promised.arriving {
                // Any giver is a sender that waits, and the listeners serve it first.
                0 => self.not_empty.has_waiters() && !dual.has_giver(),
                count => count < self.not_empty.waiters(),
            };
            promised.arriving += usize::from(is_free);
            is_free
        });
        if !has_free_listener {
            return Err(PutError::Full(()));
        }
        let (giver, outcome) = match self.start_send(item) {
            Ok(giver) => (Some(giver), Ok(())),
            Err(outcome) => (None, outcome),
        };
        self.promised.with(|promised| {
            promised.arriving -= 1;
            promised.givers.extend(giver);
        });
        // The last receiver closes the queue and then empties `promised`. If it took the lock
        // before this call did, this call sees the queue closed and drops the item in its place.
        while self.is_closed() && self.take_promised().is_ok() {}
        outcome
    }

    /// Returns a promised item of a closed queue, or `Closed` if none is left.
    #[cold]
    fn take_promised(&self) -> Result<T, TakeError> {
        while let Some(giver) = self.promised.with(|promised| promised.givers.pop_front()) {
            let mut item = None;
            // SAFETY: `promised` holds only this queue's reservations.
            let _ = unsafe { self.finish_send(giver, &mut item) };
            if let Some(item) = item {
                return Ok(item);
            }
        }
        Err(TakeError::Closed)
    }

    #[inline]
    fn or_promised(&self, outcome: Result<T, TakeError>) -> Result<T, TakeError> {
        match outcome {
            Err(TakeError::Closed) => self.take_promised(),
            outcome => outcome,
        }
    }
}

fn refused(refusal: Refusal) -> PutError<()> {
    put_error((refusal, ()), Ok(()))
}

// None of these is inlined, because each caller also holds the code for the other two queues.
impl<T, P: Platform> BlockingQueue for HandOff<T, P> {
    type Item = T;
    type Platform = P;

    #[inline(never)]
    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        hand_back(self.add_in_place(item, Step::Offer), item)
    }

    /// A call that may wait promises no item, so it succeeds only once a receiver has the item.
    #[inline(never)]
    fn offer_before_waiting(&self, item: T) -> Result<(), PutError<T>> {
        self.queue.offer(item)
    }

    /// Promises no item either, because its callers go on to wait.
    fn offer_batch(&self, _items: &mut VecDeque<T>) {}

    #[inline(never)]
    fn poll(&self) -> Result<T, TakeError> {
        self.or_promised(self.queue.poll())
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        hand_back(self.add_in_place(item, Step::WaitToPut(wait)), item)
    }

    #[inline(never)]
    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        let Step::WaitToPut(wait) = step else {
            let may_promise = matches!(step, Step::Offer) && self.not_empty.has_waiters();
            return match self.queue.add_in_place(item, step) {
                Err(PutError::Full(())) if may_promise => self.promise(item),
                added => added,
            };
        };
        self.queue.wait_to_give(item, wait, || self.not_empty.has_waiters(), || self.on_listed())
    }

    #[inline(never)]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        self.or_promised(self.queue.wait_to_take(wait))
    }

    fn close(&self) {
        self.queue.close();
        self.not_empty.wake_all_after_seq_cst();
    }

    fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    fn len(&self) -> usize {
        0
    }

    fn capacity(&self) -> Option<usize> {
        Some(0)
    }
}
