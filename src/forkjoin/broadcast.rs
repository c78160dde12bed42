//! Running a closure once on each of the allocated pool's threads.
//!
//! # Why every share is run
//!
//! The sender first fills the mailboxes. It then wakes every thread, and starts one in each slot that
//! is vacant or parked. A thread checks its mailbox between two jobs, while it waits in a join, and
//! after it has parked or retired. If the thread of a slot fails to start, the thread that notices this
//! runs the slot's shares.

use super::context::ForkContext;
use super::mailboxes::Share;
use super::pool_state::ForkJoinKind;
use super::relatives::Workers;
use crate::platform::{Context, Platform, contain};
use crate::pool::Growth;
use crate::sync::{SeqCst, fence};

impl<P: Platform> ForkJoinKind<P> {
    pub(super) fn broadcast(&self, share: &Share) {
        self.mailboxes.send(self.parallelism, share);
        // SeqCst: pairs with the fence with which a joiner registers on its `latch`.
        fence(SeqCst);
        self.shared.registry.wake_joiners(Workers::ALL, |_| true);
        self.engine.interrupt_idle_workers();
        (0..self.parallelism).for_each(|slot| self.start_thread_for_shares(slot));
    }

    /// Makes sure that `slot` has a thread, if its mailbox holds a share.
    pub(super) fn start_thread_for_shares(&self, slot: usize) {
        if self.mailboxes.has_share(Some(slot))
            && self.engine.start_worker(Growth::Slot(slot), &mut None).is_err()
            && self.engine.is_stopping()
            && !self.engine.cancels_tasks()
        {
            // The pool has terminated.
            self.run_shares_here(slot);
        }
    }

    pub(super) fn run_shares_here(&self, slot: usize) {
        while let Some(share) = self.mailboxes.take(slot) {
            contain::<P>(move || share(slot));
        }
    }

    #[inline]
    pub(super) fn has_share(&self, cx: &ForkContext<P>) -> bool {
        self.mailboxes.has_share(cx.occupant.slot.get())
    }

    /// Runs the oldest share in the mailbox of `cx`, and says whether there was one.
    #[inline]
    pub(super) fn run_share(&self, cx: &ForkContext<P>) -> bool {
        let slot = cx.occupant.slot.get().filter(|_| self.has_share(cx));
        let Some((slot, share)) = slot.and_then(|it| Some((it, self.mailboxes.take(it)?))) else {
            return false;
        };
        if cx.occupant.index.get() != Some(slot) {
            self.indexes.release(cx);
        }
        let outer = cx.occupant.is_broadcasting.replace(true);
        P::with_stack(|| Context::as_task::<P, _>(None, || contain::<P>(move || share(slot))));
        cx.occupant.is_broadcasting.set(outer);
        true
    }
}
