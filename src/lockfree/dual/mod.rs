//! The dual stack and the dual queue: containers that hold waiters instead of items.
//!
//! They follow Scherer and Scott, "Nonblocking Concurrent Data Structures with Condition
//! Synchronization" (2004), and Scherer, Lea and Scott, "Scalable Synchronous Queues" (2006). A
//! caller matches the first waiter if that is of the other kind, and otherwise joins the list. The
//! two differ only in the end at which it joins. `list.rs` has the list, and `slot.rs` the match.
//! A *giver* waits with an item, and a *taker* waits for one. A *fulfiller* is the caller that ends
//! another's wait, by matching it or by closing the container.
//!
//! # Invariants
//!
//! 1. The waiters are all givers or all takers.
//! 2. One CAS on a waiter's state word decides between a match, a withdrawal and a close.
//! 3. Until that CAS an item is its giver's, so an exchange happens for both sides or for neither.
//! 4. Nobody still waits when `close` returns. `close` sets `is_closed` and then reads the list. A
//!    new waiter links itself and then reads `is_closed`. So at least one of them sees the other,
//!    and ends that wait.
//!
//! # Linearization points
//!
//! | Call | Takes effect |
//! |---|---|
//! | A match | At the last read that showed its partner to be first |
//! | A refusal | At the read that showed no partner, or of `is_closed` |
//! | A reservation | At the CAS that links it |
//! | A withdrawal | At the CAS on its state word |
//! | `close` | When it sets `is_closed` |
//!
//! A giver claims a taker's slot, writes the item, and then decides the match. Between the claim
//! and the match, other givers skip that taker. The taker can still withdraw, and the giver then
//! takes its item back and tries again.
//!
//! # Reclamation and tags
//!
//! Slots live as long as the container and are named by index, so a late reader sees a reused slot
//! and never freed memory. A tag in each word lets the reader detect the reuse. That fails only if
//! the thread stalls while one word changes an exact multiple of this many times:
//!
//! | Target | A link | A slot's owner | Most slots |
//! |---|---|---|---|
//! | With 64-bit atomics | 2^40 | 2^56, or 2^24 with 32-bit pointers | 8,388,607 |
//! | Without, with `alloc` | 2^20 | 2^24 | 2,047 |
//! | Without either | 2^24 | 2^24 | 127 |
//!
//! That could strand or reorder waiters. It cannot corrupt memory, or duplicate an item.
//!
//! # Progress
//!
//! Every call is lock-free: it retries only because another has changed a link or decided a slot.
//! Only `put` and `take` allocate, when more than `N` callers wait.

mod link;
mod list;
mod order;
mod refusal;
mod reservation;
mod slot;

use list::WaiterList;
pub use order::{Fairness, Fifo, Lifo, Order};
pub use refusal::Refusal;
pub(crate) use reservation::DetachedGiver;
use reservation::ReservationState;
pub use reservation::{Reservation, Wake};
use slot::{Fulfillment, Holder, WaiterSlot};

use crate::sync::{AtomicBool, SeqCst, between_seq_cst};

/// A lock-free meeting point that matches its newest waiter first.
///
/// ```
/// use corepool::lockfree::{DualStack, Refusal};
///
/// static STACK: DualStack<char, 2> = DualStack::new();
///
/// let (older, newer) = (STACK.take(), STACK.take());
/// assert_eq!(STACK.offer('a'), Ok(()));
/// assert_eq!(newer.finish(), Ok('a'));
/// assert_eq!(older.finish(), Err(Refusal::NoPartner));
/// ```
#[doc(alias = "TransferStack")]
pub type DualStack<T, const N: usize, W = ()> = Dual<T, Lifo, N, W>;

/// A lock-free meeting point that matches its oldest waiter first.
///
/// ```
/// use corepool::lockfree::{DualQueue, Refusal};
///
/// static QUEUE: DualQueue<char, 2> = DualQueue::new();
///
/// let (older, newer) = (QUEUE.put('a'), QUEUE.put('b'));
/// assert_eq!(QUEUE.poll(), Ok('a'));
/// assert_eq!(older.finish(), Ok(()));
/// assert_eq!(newer.finish(), Err((Refusal::NoPartner, 'b')));
/// ```
#[doc(alias = "TransferQueue")]
pub type DualQueue<T, const N: usize, W = ()> = Dual<T, Fifo, N, W>;

/// A [`DualStack`] or a [`DualQueue`]. Every call is lock-free, and none sleeps.
///
/// `N` callers can wait without allocating, less one for each other call in flight. With `alloc`,
/// any number can. An interrupt may call anything that does not allocate, if it may wake a `W`.
#[repr(C)]
pub struct Dual<T, O, const N: usize, W = ()> {
    is_closed: AtomicBool,
    list: WaiterList<T, O, N, W>,
}

opaque_debug!(Dual<T, O, N, W> where [T, O, const N: usize, W]);

impl<T, O: Order, const N: usize, W: Wake> Default for Dual<T, O, N, W> {
    fn default() -> Self {
        Self::new()
    }
}

/// The slot in which a caller now waits, or else the result of a wait that is already over.
type Listed<'a, T, W> = Result<WaiterSlot<'a, T, W>, Result<(), Refusal>>;

impl<T, O: Order, const N: usize, W: Wake> Dual<T, O, N, W> {
    const_fn! {
        /// A container with no waiters, as all-zero bytes.
        pub const fn new() -> Self {
            Self::with_order(O::DEFAULT)
        }
    }

    const_fn! {
        /// A container with no waiters, in the given order.
        pub const fn with_order(order: O) -> Self {
            Self { is_closed: AtomicBool::new(false), list: WaiterList::new(order) }
        }
    }

    /// Hands `item` to a taker that is already waiting.
    ///
    /// # Errors
    ///
    /// `NoPartner` or `Closed`, and the item.
    #[inline]
    pub fn offer(&self, item: T) -> Result<(), (Refusal, T)> {
        let item = &mut Some(item);
        self.offer_in_place(item)
            .map_err(|reason| (reason, item.take().expect("a refused item stays")))
    }

    /// [`offer`](Self::offer) for an item that stays in `item` unless it is taken.
    #[inline]
    pub(crate) fn offer_in_place(&self, item: &mut Option<T>) -> Result<(), Refusal> {
        while item.is_some() {
            let taker = self.partner(true)?;
            self.end_fulfillment(taker.slot, taker.slot.give(taker.state, item));
        }
        Ok(())
    }

    /// Takes the item of a giver that is already waiting.
    ///
    /// # Errors
    ///
    /// `NoPartner` or `Closed`.
    #[inline]
    pub fn poll(&self) -> Result<T, Refusal> {
        loop {
            let giver = self.partner(false)?;
            if let Some(fulfillment) = giver.slot.take(giver.state) {
                return Ok(self.end_fulfillment(giver.slot, fulfillment));
            }
        }
    }

    /// Hands `item` to a waiting taker, or else leaves it for the next one.
    #[inline]
    pub fn put(&self, item: T) -> Reservation<'_, T, O, N, W, true> {
        self.put_in_place(&mut Some(item))
    }

    /// [`put`](Self::put), which takes its item out of `item`.
    #[inline]
    pub(crate) fn put_in_place(&self, item: &mut Option<T>) -> Reservation<'_, T, O, N, W, true> {
        let listed = loop {
            let Err(reason) = self.offer_in_place(item) else { break Err(Ok(())) };
            match self.register(reason, item) {
                Err(Err(Refusal::NoPartner)) => {}
                listed => break listed,
            }
        };
        self.reservation(listed, item)
    }

    /// Takes the item of a waiting giver, or else reserves the next one.
    #[inline]
    pub fn take(&self) -> Reservation<'_, T, O, N, W, false> {
        let item = &mut None;
        let listed = loop {
            let Err(reason) = self.poll().map(|taken| *item = Some(taken)) else {
                break Err(Ok(()));
            };
            match self.register(reason, item) {
                Err(Err(Refusal::NoPartner)) => {}
                listed => break listed,
            }
        };
        self.reservation(listed, item)
    }

    #[inline]
    fn reservation<'a, const GIVES: bool>(
        &'a self,
        listed: Listed<'a, T, W>,
        item: &mut Option<T>,
    ) -> Reservation<'a, T, O, N, W, GIVES> {
        let state = match listed {
            Ok(slot) => ReservationState::Listed(slot),
            Err(result) => ReservationState::Over((result, item.take())),
        };
        Reservation { list: &self.list, state }
    }

    /// Refuses every later call, and ends every wait. Givers get their items back.
    ///
    /// If a waker panics, calling this again ends the remaining waits.
    pub fn close(&self) {
        // SeqCst: invariant 4. Pairs with the load of `is_closed` in `register`, after the slot is
        // linked.
        self.is_closed.store(true, SeqCst);
        between_seq_cst();
        while let Some(waiter) = self.list.first() {
            if let Some(fulfillment) = waiter.slot.close(waiter.state) {
                self.end_fulfillment(waiter.slot, fulfillment);
            }
        }
    }

    /// Whether [`close`](Self::close) has been called. Wait-free.
    #[inline]
    pub fn is_closed(&self) -> bool {
        // SeqCst: invariant 4. Pairs with the store in `close`.
        self.is_closed.load(SeqCst)
    }

    /// Whether waiters are matched in the order in which they came.
    pub fn is_fair(&self) -> bool {
        self.list.order.is_fair()
    }

    /// Counts the waiters, in time that grows with their number. It is exact when nobody else calls.
    pub fn waiters(&self) -> usize {
        self.list.sweep().0
    }

    /// How many waiter slots have ever been needed. They are kept for reuse.
    pub fn slots_used(&self) -> usize {
        self.list.slots_used()
    }

    /// Whether the next waiter could be matched without waking it. Only a hint.
    #[inline]
    pub(crate) fn has_spinning_waiter(&self) -> bool {
        self.list.first().is_some_and(|waiter| !waiter.state.is_listening())
    }

    /// Makes `giver` a reservation again.
    ///
    /// # Safety
    ///
    /// `giver` was detached from a reservation in this container.
    pub(crate) unsafe fn attach(&self, giver: DetachedGiver) -> Reservation<'_, T, O, N, W, true> {
        Reservation { list: &self.list, state: ReservationState::Listed(self.list.slot(giver.0)) }
    }

    /// [`Reservation::is_decided`] for a giver that was detached from this container.
    pub(crate) fn is_decided(&self, giver: &DetachedGiver) -> bool {
        self.list.slot(giver.0).state().is_decided()
    }

    /// [`Reservation::listen`] for a detached giver.
    ///
    /// # Safety
    ///
    /// As for [`attach`](Self::attach).
    pub(crate) unsafe fn listen(&self, giver: &mut DetachedGiver, waker: W) {
        // SAFETY: `giver` owns the opened slot, and the caller has borrowed it exclusively.
        drop(unsafe { self.list.slot(giver.0).listen(waker) });
    }

    /// Whether the container is open, and nobody waits in it.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.list.first().is_none() && !self.is_closed()
    }

    /// Whether [`poll`](Self::poll) would find an item now.
    #[inline]
    pub(crate) fn has_giver(&self) -> bool {
        self.partner(false).is_ok()
    }

    /// The first waiter, if it is of the other kind.
    #[inline]
    fn partner(&self, gives: bool) -> Result<list::ListedWaiter<'_, T, W>, Refusal> {
        let first = self.list.first();
        // `is_closed` is read after the list, so a waiter that linked itself after `close` is never
        // matched.
        if self.is_closed() {
            return Err(Refusal::Closed);
        }
        first.filter(|waiter| waiter.state.gives() != gives).ok_or(Refusal::NoPartner)
    }

    /// Releases the fulfiller's hold on a slot. The waker runs after that, because it may panic.
    #[inline]
    fn end_fulfillment<R>(&self, slot: WaiterSlot<'_, T, W>, fulfillment: Fulfillment<R, W>) -> R {
        if fulfillment.holds_slot {
            // SAFETY: `holds_slot` means that we are the fulfiller, and we have finished with the
            // cells.
            unsafe { self.list.release(slot, Holder::Fulfiller) };
        }
        if let Some(waker) = fulfillment.waker {
            waker.wake();
        }
        fulfillment.result
    }

    /// Adds the caller to the waiters, after its attempt failed for `reason`. A result of
    /// `NoPartner` means that a partner has arrived, so the caller must try again.
    #[inline]
    fn register(&self, reason: Refusal, item: &mut Option<T>) -> Listed<'_, T, W> {
        if reason == Refusal::Closed {
            return Err(Err(reason));
        }
        let gives = item.is_some();
        let slot = match self.list.allocate(|| self.partner(gives).err() == Some(reason)) {
            Ok(slot) => slot,
            Err(refusal) => return Err(Err(refusal)),
        };
        // SAFETY: `allocate` has just acquired the slot.
        unsafe { slot.open(item) };
        if !self.list.insert(slot, gives) {
            let result;
            // SAFETY: we own the opened slot, and the list touches no cell.
            (result, *item) = unsafe {
                self.list.release(slot, Holder::List);
                self.list.leave(slot)
            };
            return Err(result);
        }
        between_seq_cst();
        if self.is_closed() {
            self.close();
        }
        Ok(slot)
    }
}
