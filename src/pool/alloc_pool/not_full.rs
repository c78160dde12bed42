//! Futures that wait for a pool, in the order of their arrival.
//!
//! A [`WaitSet`] scans its slots and favours the lowest, which suits a few threads. Futures come by
//! the thousand, so here each holds a ticket, and a step costs the logarithm of their number.
//!
//! # Why no wake-up is lost
//!
//! A future lists itself, fences, and makes an attempt. A notifier changes the condition with a
//! `SeqCst` write and reads `sleepers`. So one sees the other. A newcomer that finds a sleeper ahead
//! of it makes no attempt: that sleeper is woken first, and whoever leaves the line wakes the next.
//!
//! Each change wakes one more sleeper, whether or not the last has been polled since. A future that
//! is woken and then neglected thus costs the others one wake-up, and does not stop the line.

use alloc::collections::BTreeMap;
use core::future::poll_fn;
use core::mem;
use core::task::{Poll, Waker};

use crate::platform::{self, Lock, Platform};
use crate::sync::{AtomicUsize, Relaxed, SeqCst, between_seq_cst, fence};
use crate::wait::{Wait, WaitError, WaitSet};

#[derive(Default)]
struct List {
    asleep: BTreeMap<u64, Waker>,
    tickets: u64,
}

pub(crate) struct WaitQueue<P: Platform> {
    /// The length of `asleep`, for those who would rather not take the lock.
    sleepers: AtomicUsize,
    /// Those with a ticket, asleep or woken. Relaxed throughout: it only serves fairness.
    members: AtomicUsize,
    /// A waker is user code, so none is cloned, woken or dropped under this lock.
    list: Lock<List, P>,
}

impl<P: Platform> WaitQueue<P> {
    pub(super) fn new() -> Self {
        let list = Lock::new(List::default());
        Self { sleepers: AtomicUsize::new(0), members: AtomicUsize::new(0), list }
    }

    /// Waits for its turn, and then until `attempt` gives a value.
    pub(super) async fn wait<R>(&self, mut attempt: impl FnMut() -> Option<R>) -> R {
        let mut entry = WaitEntry { queue: self, ticket: None };
        poll_fn(|cx| entry.poll(cx.waker(), &mut attempt)).await
    }

    #[inline]
    fn wake_one_after_seq_cst(&self) {
        // If weaker, we could miss a future that is listing itself while it misses the room, and it
        // would sleep on.
        between_seq_cst();
        // SeqCst: pairs with the fence in `WaitEntry::poll`. If weaker, the same.
        if self.sleepers.load(SeqCst) > 0 {
            self.wake_first();
        }
    }

    #[cold]
    fn wake_first(&self) {
        if let Some((_, waker)) = self.edit(|list| list.asleep.pop_first()) {
            platform::contain::<P>(|| waker.wake());
        }
    }

    /// Announces a condition that now holds for good.
    pub(super) fn wake_all(&self) {
        for waker in self.edit(|list| mem::take(&mut list.asleep)).into_values() {
            platform::contain::<P>(|| waker.wake());
        }
    }

    fn edit<R>(&self, change: impl FnOnce(&mut List) -> R) -> R {
        self.list.with(|list| {
            let result = change(list);
            // Relaxed: the fence in `WaitEntry::poll` orders a rise, and a late fall only costs a look.
            self.sleepers.store(list.asleep.len(), Relaxed);
            result
        })
    }
}

/// One future's place in a line. It keeps its ticket, and so its rank, until it is dropped.
struct WaitEntry<'a, P: Platform> {
    queue: &'a WaitQueue<P>,
    ticket: Option<u64>,
}

impl<P: Platform> WaitEntry<'_, P> {
    fn poll<R>(&mut self, waker: &Waker, attempt: &mut impl FnMut() -> Option<R>) -> Poll<R> {
        let queue = self.queue;
        let is_newcomer = self.ticket.is_none();
        let is_alone = is_newcomer && queue.members.load(Relaxed) == 0;
        if is_alone && let Some(found) = attempt() {
            return Poll::Ready(found);
        }
        let registered = waker.clone();
        let (earlier_waker, is_first) = queue.edit(|list| {
            let ticket = *self.ticket.get_or_insert_with(|| {
                queue.members.fetch_add(1, Relaxed);
                list.tickets += 1;
                list.tickets
            });
            (list.asleep.insert(ticket, registered), list.asleep.len() == 1)
        });
        if earlier_waker.is_some() {
            // Polled without having been woken.
            return Poll::Pending;
        }
        if is_newcomer && !is_alone {
            if is_first {
                // Those ahead have all been woken. Let them go first, but do not depend on them.
                queue.wake_first();
            }
            return Poll::Pending;
        }
        // SeqCst: pairs with the load in `wake_one_after_seq_cst`. If weaker, we could miss the
        // room while its maker misses us, and sleep on.
        fence(SeqCst);
        attempt().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<P: Platform> Drop for WaitEntry<'_, P> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.queue.members.fetch_sub(1, Relaxed);
            let _waker = self.queue.edit(|list| list.asleep.remove(&ticket));
            // A queue cannot say whether it has room for more.
            self.queue.wake_one_after_seq_cst();
        }
    }
}

/// The threads and futures that wait for room in a pool.
pub(crate) struct NotFull<P: Platform> {
    threads: WaitSet<P, 1>,
    pub(super) futures: WaitQueue<P>,
}

impl<P: Platform> NotFull<P> {
    pub(super) fn new() -> Self {
        Self { threads: WaitSet::new(), futures: WaitQueue::new() }
    }

    /// The same as [`WaitSet::wait`].
    #[inline]
    pub(super) fn wait<R>(
        &self,
        wait: &Wait<'_, P>,
        attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
    ) -> Result<R, WaitError> {
        self.threads.wait(wait, attempt, is_ready)
    }

    /// Announces room for one task, which a `SeqCst` write has made.
    #[inline]
    pub(super) fn wake_one_after_seq_cst(&self) {
        self.threads.wake_one_after_seq_cst();
        self.futures.wake_one_after_seq_cst();
    }

    /// Announces any amount of room. Futures wake each other for as long as it lasts.
    pub(super) fn wake_all(&self) {
        self.threads.wake_all();
        // That call began with a fence.
        self.futures.wake_one_after_seq_cst();
    }
}
