//! A [`Reservation`] is one caller's wait in a dual container.
//!
//! It is either `Listed`, and owns a slot in the list of waiters, or `Over`, and holds its result.
//! A wait is *decided* once it is matched, withdrawn, closed, or refused a slot.

use super::list::{ExchangeResult, WaiterList};
use super::slot::WaiterSlot;
use super::{Order, Refusal};

/// How a waiter is notified that its wait is decided.
pub trait Wake {
    /// Called once, by the thread or interrupt that decided the wait.
    fn wake(self);
}

/// For waiters that poll.
impl Wake for () {
    fn wake(self) {}
}

impl Wake for core::task::Waker {
    fn wake(self) {
        Self::wake(self);
    }
}

pub(super) enum ReservationState<'a, T, W> {
    /// The caller owns this opened slot.
    Listed(WaiterSlot<'a, T, W>),
    Over(ExchangeResult<T>),
}

/// A wait to give an item, or to take one. It may be decided from the start.
///
/// Dropping it withdraws it, and drops the item that `finish` would have returned. Forgetting it
/// leaves it waiting, and leaks its slot.
#[must_use = "dropping a reservation withdraws it"]
pub struct Reservation<'a, T, O: Order, const N: usize, W: Wake, const GIVES: bool> {
    pub(super) list: &'a WaiterList<T, O, N, W>,
    pub(super) state: ReservationState<'a, T, W>,
}

impl<T, O: Order, const N: usize, W: Wake, const GIVES: bool> Reservation<'_, T, O, N, W, GIVES> {
    /// Whether the wait is over: matched, closed, or refused a slot. Wait-free.
    #[inline]
    pub fn is_decided(&self) -> bool {
        match self.state {
            ReservationState::Listed(slot) => slot.state().is_decided(),
            ReservationState::Over(_) => true,
        }
    }

    /// Registers `waker`, to be woken when the wait is decided. It replaces any earlier one.
    /// Wait-free.
    ///
    /// Check [`is_decided`](Self::is_decided) afterwards: a wait that is over wakes nobody.
    pub fn listen(&mut self, waker: W) {
        if let ReservationState::Listed(slot) = self.state {
            // SAFETY: we own the opened slot.
            drop(unsafe { slot.listen(waker) });
        }
    }

    #[inline]
    fn end(&mut self) -> ExchangeResult<T> {
        let over = ReservationState::Over((Err(Refusal::NoPartner), None));
        match core::mem::replace(&mut self.state, over) {
            // SAFETY: we owned the opened slot, and have just given it up.
            ReservationState::Listed(slot) => unsafe { self.list.leave(slot) },
            ReservationState::Over(outcome) => outcome,
        }
    }
}

/// A giver's `Listed` reservation that does not borrow its container: the index of the slot that it
/// owns. Dropping it leaves it waiting, and leaks the slot.
#[must_use]
pub(crate) struct DetachedGiver(pub(super) usize);

impl<T, O: Order, const N: usize, W: Wake> Reservation<'_, T, O, N, W, true> {
    /// Ends the borrow of the container. If the wait was over from the start, the error holds the
    /// result of [`finish_in_place`](Self::finish_in_place).
    pub(crate) fn detach(
        mut self,
        item: &mut Option<T>,
    ) -> Result<DetachedGiver, Result<(), Refusal>> {
        let ReservationState::Listed(slot) = self.state else {
            return Err(self.finish_in_place(item));
        };
        core::mem::forget(self);
        Ok(DetachedGiver(slot.index))
    }

    /// Ends the wait, withdrawing it if it is undecided. Lock-free.
    ///
    /// # Errors
    ///
    /// Why nobody took the item, and the item.
    #[inline]
    pub fn finish(mut self) -> Result<(), (Refusal, T)> {
        let (result, item) = self.end();
        result.map_err(|reason| (reason, item.expect("a refused giver keeps its item")))
    }

    /// [`finish`](Self::finish), which moves a refused item to `item`.
    #[inline]
    pub(crate) fn finish_in_place(&mut self, item: &mut Option<T>) -> Result<(), Refusal> {
        let result;
        (result, *item) = self.end();
        result
    }
}

impl<T, O: Order, const N: usize, W: Wake> Reservation<'_, T, O, N, W, false> {
    /// Ends the wait, withdrawing it if it is undecided. Lock-free.
    ///
    /// # Errors
    ///
    /// Why no item came.
    #[inline]
    pub fn finish(mut self) -> Result<T, Refusal> {
        let (result, item) = self.end();
        result.map(|()| item.expect("a matched taker has an item"))
    }
}

impl<T, O: Order, const N: usize, W: Wake, const GIVES: bool> Drop
    for Reservation<'_, T, O, N, W, GIVES>
{
    #[inline]
    fn drop(&mut self) {
        if matches!(self.state, ReservationState::Listed(_)) {
            drop(self.end());
        }
    }
}

opaque_debug!(Reservation<'_, T, O, N, W, GIVES>
    where [T, O: Order, const N: usize, W: Wake, const GIVES: bool]);
