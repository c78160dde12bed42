//! [`WaitQueue`]: waiters in the order of their arrival.
//!
//! Each waiter has a [`WaitEntry`], which holds a *ticket*: a number that gives its position until
//! the entry is dropped. An entry is *asleep* while its ticket is in `asleep`. Waking removes the
//! lowest ticket, and that entry is then *woken*. Each step takes a lock and logarithmic time, so
//! this suits thousands of waiters. A [`WaitSet`](super::WaitSet) takes no lock, but scans its
//! slots and keeps no order.
//!
//! One queue holds either threads or futures:
//!
//! - Threads take turns. Exactly one entry is woken at a time, and dropping it wakes the next. The
//!   thread whose turn it is waits for the condition itself, in a `WaitSet`.
//! - Futures are woken by notifiers, one for each change. A future that is woken and never polled
//!   therefore costs the others one wake-up, and does not block them.
//!
//! A [`QueueListener`] is a future's entry that does not wait for those ahead of it. It tests the
//! condition first, and sleeps only if that fails. The channels use it.
//!
//! # Why no future misses a wake-up
//!
//! A future adds itself to `asleep`, issues a `SeqCst` fence, and then tests the condition. A
//! notifier changes the condition with a `SeqCst` write, and then loads `sleepers`. So at least one
//! of them sees the other. A new future that finds a sleeper ahead of it does not test the
//! condition. That sleeper is woken first, and each future that leaves wakes the next.

use core::future::poll_fn;
use core::num::NonZero;
use core::task::{Poll, Waker};
use core::{iter, mem};

use super::limit::{Wait, WaitError};
use super::sleepers::Sleepers;
use super::slot::WakeHandle;
use crate::platform::{self, Lock, Platform};
use crate::sync::{
    AtomicUsize, Backoff, Relaxed, SeqCst, SharedSkips, SpinPolicy, between_seq_cst, fence,
};

/// Threads or futures that wait in first-in, first-out order.
pub(crate) struct WaitQueue<P: Platform> {
    /// A copy of `asleep.len()`, which a notifier reads without the lock.
    sleepers: AtomicUsize,
    /// The number of entries with a ticket, asleep or woken. It grows only under the lock. A load
    /// outside the lock is `Relaxed`: it affects only the order of callers that arrive together.
    entries: AtomicUsize,
    /// Which listeners spin before they register.
    spins: SharedSkips,
    list: Lock<WaitList<P>, P>,
}

/// A handle can run user code, so none is cloned, woken or dropped under the lock.
struct WaitList<P: Platform> {
    asleep: Sleepers<WakeHandle<P>>,
    last_ticket: u64,
}

impl<P: Platform> WaitQueue<P> {
    pub(crate) fn new() -> Self {
        let list = Lock::new(WaitList { asleep: Sleepers::default(), last_ticket: 0 });
        Self {
            sleepers: AtomicUsize::new(0),
            entries: AtomicUsize::new(0),
            // The first waits do not spin, so a channel that carries only a few items never does.
            spins: SharedSkips::new(4),
            list,
        }
    }

    /// Whether any entry has a ticket.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        self.entries.load(Relaxed) != 0
    }

    /// How many entries have a ticket.
    #[inline]
    pub(crate) fn waiters(&self) -> usize {
        self.entries.load(Relaxed)
    }

    /// Blocks until every thread that called this earlier has dropped its entry or given up.
    pub(crate) fn wait_for_turn(&self, wait: &Wait<'_, P>) -> Result<WaitEntry<'_, P>, WaitError> {
        wait.check()?;
        let mut entry = WaitEntry { queue: self, ticket: None };
        let mut handle = Some(WakeHandle::Thread(platform::unparker::<P>()));
        let ticket = self.edit(|list| {
            let must_sleep = self.has_waiters();
            let ticket = entry.ticket(list);
            handle.take_if(|_| must_sleep).and_then(|handle| list.asleep.insert(ticket, handle));
            ticket
        });
        let is_woken = || self.list.with(|list| !list.asleep.contains(ticket));
        while handle.is_none() && !is_woken() {
            wait.check()?;
            wait.park_unless(is_woken);
        }
        Ok(entry)
    }

    /// Waits behind the futures that came earlier, and then until `attempt` returns a value.
    pub(crate) async fn wait<R>(&self, mut attempt: impl FnMut() -> Option<R>) -> R {
        let mut entry = WaitEntry { queue: self, ticket: None };
        poll_fn(|cx| entry.poll(cx.waker(), &mut attempt)).await
    }

    /// Wakes the first sleeping future. The caller has changed the condition with a `SeqCst` write.
    #[inline]
    pub(crate) fn wake_one_after_seq_cst(&self) {
        // This orders the caller's write before the load of `sleepers`. If weaker, the load could
        // miss a future that is registering while that future misses the write and stays asleep.
        between_seq_cst();
        // SeqCst: pairs with the fence in `WaitEntry::poll`. If weaker, this load could miss a
        // future that misses the caller's write.
        if self.sleepers.load(SeqCst) > 0 {
            self.wake_first();
        }
    }

    /// Wakes the first future, unless one is awake and so will test the condition. The caller has fenced.
    pub(crate) fn wake_one_if_all_sleep(&self) {
        let all_sleep = |list: &WaitList<P>| list.asleep.len() == self.waiters();
        // Relaxed: the caller's fence pairs with the one in `WaitEntry::poll`.
        if self.sleepers.load(Relaxed) > 0
            && let Some(handle) =
                self.edit(|list| all_sleep(list).then(|| list.asleep.pop_first())?)
        {
            handle.wake();
        }
    }

    #[cold]
    fn wake_first(&self) {
        if let Some(handle) = self.edit(|list| list.asleep.pop_first()) {
            handle.wake();
        }
    }

    /// Wakes every future, for a condition that will never become false again.
    pub(crate) fn wake_all(&self) {
        self.edit(|list| mem::take(&mut list.asleep)).into_handles().for_each(WakeHandle::wake);
    }

    /// [`wake_all`](Self::wake_all), which takes no lock if no future sleeps. The caller has changed
    /// the condition with a `SeqCst` write, or under a lock that the futures also take.
    #[inline]
    pub(crate) fn wake_all_after_seq_cst(&self) {
        between_seq_cst();
        // SeqCst: pairs with the fence in `QueueListener::register`.
        if self.sleepers.load(SeqCst) > 0 {
            self.wake_all();
        }
    }

    /// Counts a new entry, and returns its ticket, which is never 0. The caller holds the lock.
    fn add_entry(&self, list: &mut WaitList<P>) -> u64 {
        self.entries.fetch_add(1, Relaxed);
        list.last_ticket += 1;
        list.last_ticket
    }

    /// Runs `change` under the lock, and then updates `sleepers`.
    fn edit<R>(&self, change: impl FnOnce(&mut WaitList<P>) -> R) -> R {
        self.list.with(|list| {
            let result = change(list);
            // Relaxed: the fence after a registration orders an increase. A notifier that misses a
            // decrease only takes the lock for nothing.
            self.sleepers.store(list.asleep.len(), Relaxed);
            result
        })
    }
}

/// One waiter's position in a [`WaitQueue`]. Dropping it leaves the queue and wakes the next waiter.
pub(crate) struct WaitEntry<'a, P: Platform> {
    queue: &'a WaitQueue<P>,
    ticket: Option<u64>,
}

impl<P: Platform> WaitEntry<'_, P> {
    /// Returns this entry's ticket. The first call assigns it.
    fn ticket(&mut self, list: &mut WaitList<P>) -> u64 {
        *self.ticket.get_or_insert_with(|| self.queue.add_entry(list))
    }

    fn poll<R>(&mut self, waker: &Waker, attempt: &mut impl FnMut() -> Option<R>) -> Poll<R> {
        let queue = self.queue;
        let is_new = self.ticket.is_none();
        let is_alone = is_new && !queue.has_waiters();
        if is_alone && let Some(found) = attempt() {
            return Poll::Ready(found);
        }
        let handle = WakeHandle::Future(waker.clone());
        let (old_handle, is_only_sleeper) = queue.edit(|list| {
            let ticket = self.ticket(list);
            (list.asleep.insert(ticket, handle), list.asleep.len() == 1)
        });
        if old_handle.is_some() {
            // The future was polled although this queue had not woken it.
            return Poll::Pending;
        }
        if is_new && !is_alone {
            if is_only_sleeper {
                // Every earlier future has been woken, but may never be polled again. This future
                // wakes itself, so that it runs after them and does not depend on them.
                queue.wake_first();
            }
            return Poll::Pending;
        }
        // SeqCst: pairs with the load of `sleepers` in `wake_one_after_seq_cst`. If weaker, `attempt`
        // could miss a change while the notifier misses this future, which would stay asleep.
        fence(SeqCst);
        attempt().map_or(Poll::Pending, Poll::Ready)
    }

    fn leave(&self, ticket: u64) {
        let (_own_handle, next) = self.queue.edit(|list| {
            self.queue.entries.fetch_sub(1, Relaxed);
            let own_handle = list.asleep.remove(ticket);
            // A thread that gives up while it is asleep has no turn to pass on. A future always
            // wakes the next one, because it cannot tell whether the condition still holds.
            let wakes_next = !matches!(own_handle, Some(WakeHandle::Thread(_)));
            (own_handle, if wakes_next { list.asleep.pop_first() } else { None })
        });
        if let Some(handle) = next {
            handle.wake();
        }
    }
}

impl<P: Platform> Drop for WaitEntry<'_, P> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.leave(ticket);
        }
    }
}

/// A future's entry in a [`WaitQueue`], which keeps its ticket until the future has its result.
///
/// It does not borrow the queue, so one struct can hold both it and the pointer that keeps the queue
/// alive. Every call must pass the same queue. Call [`stop`](Self::stop) before dropping it, or it
/// stays in the queue and uses up one wake-up.
#[derive(Debug, Default)]
pub(crate) struct QueueListener {
    ticket: Option<NonZero<u64>>,
}

impl QueueListener {
    #[inline]
    pub(crate) fn is_registered(&self) -> bool {
        self.ticket.is_some()
    }

    /// Calls `attempt`. If that fails, registers `waker` to be woken by a later change. `is_ready`
    /// says whether an attempt might succeed, and `capacity` is that of the channel.
    #[inline(always)]
    pub(crate) fn poll<P: Platform, R>(
        &mut self,
        queue: &WaitQueue<P>,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
        capacity: impl Fn() -> Option<usize>,
    ) -> Poll<R> {
        let mut may_spin = !self.is_registered();
        let mut has_registered = false;
        loop {
            if let Some(found) = attempt() {
                self.stop(queue, is_ready);
                return Poll::Ready(found);
            }
            if has_registered {
                return Poll::Pending;
            }
            if !(mem::take(&mut may_spin) && Self::spin(queue, capacity(), &is_ready)) {
                self.register(queue, waker);
                has_registered = true;
            }
        }
    }

    /// Spins until `is_ready`, if recent spins on `queue` have paid, and returns whether it is.
    ///
    /// They pay while the other side runs on another core. A runtime would then take far longer to
    /// put this task to sleep and wake it. They fail if both sides share a thread, or are idle.
    #[inline(never)]
    fn spin<P: Platform>(
        queue: &WaitQueue<P>,
        capacity: Option<usize>,
        is_ready: &dyn Fn() -> bool,
    ) -> bool {
        let spin = || {
            let mut pauses = Backoff::new(SpinPolicy::STREAM.for_capacity(capacity));
            iter::from_fn(|| pauses.spin().then(is_ready)).any(|is_ready| is_ready)
        };
        if platform::cores::<P>() < 2 || queue.spins.take() {
            return false;
        }
        let has_succeeded = spin();
        queue.spins.record(has_succeeded);
        has_succeeded
    }

    /// Makes this entry a sleeper with `waker`. The caller must then test the condition.
    #[inline(never)]
    pub(crate) fn register<P: Platform>(&mut self, queue: &WaitQueue<P>, waker: &Waker) {
        let handle = WakeHandle::Future(waker.clone());
        let _old_handle = queue.edit(|list| {
            let ticket = self.ticket.map_or_else(|| queue.add_entry(list), NonZero::get);
            self.ticket = NonZero::new(ticket);
            list.asleep.insert(ticket, handle)
        });
        // SeqCst: pairs with the load of `sleepers` in `wake_one_after_seq_cst` and
        // `wake_all_after_seq_cst`. If weaker, the caller could miss a change while its notifier
        // misses this entry.
        fence(SeqCst);
    }

    /// Leaves the queue. If `is_ready` says that the condition still holds, it wakes the next sleeper.
    ///
    /// It does so even if this entry is asleep. The entry may have been woken just before it
    /// registered again, for a change that it has not used up.
    #[inline]
    pub(crate) fn stop<P: Platform>(&mut self, queue: &WaitQueue<P>, is_ready: impl Fn() -> bool) {
        // The lock orders the change for which this entry was woken before `is_ready`.
        if self.is_registered() && self.leave(queue) && is_ready() {
            queue.wake_first();
        }
    }

    /// Leaves the queue, and returns whether another entry still sleeps.
    #[inline(never)]
    fn leave<P: Platform>(&mut self, queue: &WaitQueue<P>) -> bool {
        let Some(ticket) = self.ticket.take() else { return false };
        queue.entries.fetch_sub(1, Relaxed);
        // Relaxed: a 0 is newer than our own registration, so this entry has been woken. Whoever has
        // registered since took the lock later, and its own test sees the change that woke us.
        if queue.sleepers.load(Relaxed) == 0 {
            return false;
        }
        let (_own_handle, has_sleepers) =
            queue.edit(|list| (list.asleep.remove(ticket.get()), list.asleep.len() > 0));
        has_sleepers
    }
}
