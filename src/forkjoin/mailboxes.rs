//! [`Mailboxes`]: the broadcasts that each of a pool's threads has yet to run.
//!
//! A broadcast puts one *share* in the mailbox of each of the first `parallelism` slots. All mailboxes
//! are under one lock, so every thread runs the broadcasts in the same order.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::platform::{Lock, Platform};
use crate::sync::{AtomicUsize, Relaxed};

/// A broadcast's closure. It takes the number of the slot.
pub type Share = Arc<dyn Fn(usize) + Send + Sync>;

pub(super) struct Mailboxes<P: Platform> {
    /// How many shares all mailboxes hold. It changes only under the lock. Relaxed, each access: a
    /// worker reads it after the fence with which it registers to sleep, and the sender wakes the
    /// workers after a fence that follows its addition. A worker that leaves its slot reads it after a
    /// turn of the lock under which the sender looks at that slot.
    total: AtomicUsize,
    by_slot: Lock<Vec<VecDeque<Share>>, P>,
}

impl<P: Platform> Mailboxes<P> {
    pub(super) fn new() -> Self {
        Self { total: AtomicUsize::new(0), by_slot: Lock::new(Vec::new()) }
    }

    pub(super) fn send(&self, slots: usize, share: &Share) {
        self.by_slot.with(|mailboxes| {
            mailboxes.resize_with(slots, VecDeque::new);
            mailboxes.iter_mut().for_each(|mailbox| mailbox.push_back(Arc::clone(share)));
            self.total.fetch_add(slots, Relaxed);
        });
    }

    #[inline]
    pub(super) fn has_share(&self, slot: Option<usize>) -> bool {
        let has_share = |slot| {
            self.by_slot.with(|it| it.get(slot).is_some_and(|it: &VecDeque<_>| !it.is_empty()))
        };
        self.total.load(Relaxed) > 0 && slot.is_some_and(has_share)
    }

    pub(super) fn take(&self, slot: usize) -> Option<Share> {
        self.by_slot.with(|mailboxes| {
            mailboxes.get_mut(slot)?.pop_front().inspect(|_| _ = self.total.fetch_sub(1, Relaxed))
        })
    }
}
