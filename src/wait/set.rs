//! [`WaitSet`]: the protocol by which threads and futures sleep on a condition and are woken.
//!
//! It is an event count (Reed and Kanodia, 1979). It adds a rule from the schedulers of Go and
//! tokio: no sleeper is woken while another waiter is searching.
//!
//! - A *notifier* changes the condition, and then calls `wake_one` or `wake_all`.
//! - A *searcher* is a waiting thread that is awake, and is certain to test the condition again.
//! - A *sleeper* is a waiter that has stored its [`WakeHandle`] in a [`WaitSlot`].
//!
//! The word `counts` holds the number of sleepers in its low half, and of searchers in its high
//! half. On a 32-bit chip, a set therefore holds at most 65,535 waiters.
//!
//! # Why no wake-up is lost
//!
//! 1. A notifier changes the condition, and then loads `counts` and the slots' states.
//! 2. A searcher that stops searching, to sleep or to return, updates `counts` and its slot. It
//!    then issues a fence and tests the condition.
//! 3. All of these steps are in the `SeqCst` order, so at least one side sees the other.
//!
//! If the notifier sees a searcher, that searcher will see the change when it stops searching. If
//! the notifier sees only sleepers, it wakes one, which becomes a searcher. If it sees neither,
//! later waiters see the change. Many notifiers may rely on one searcher. So if the condition still
//! holds when the last searcher returns, that searcher wakes a sleeper. This repeats until the
//! condition is false or no sleeper is left.
//!
//! # The states of a slot
//!
//! ```text
//!          waiter           waiter              notifier           notifier
//!   FREE ─────────▶ OWNED ─────────▶ WAITING ────────────▶ WAKING ──────────▶ WOKEN
//!    ▲                ▲                 │ waiter              │ a future        │
//!    │                └─────────────────┘ deregisters         ▼ is dropped      │ waiter
//!    ├──────────────────────────────────────────────────── ORPHANED             │
//!    └──────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! Waking and deregistering both begin with a CAS out of `WAITING`, so exactly one of them
//! succeeds. The slot's `handle` belongs to the waiter in `OWNED`. In `WAKING` and `ORPHANED` it
//! belongs to the notifier that won the CAS. That notifier moves the handle out before its last
//! store to `state`, so it may unpark a thread that has already returned. Slots live as long as the
//! set, and need no ABA tag: a notifier that wins the CAS on a reused slot wakes the new waiter,
//! which serves equally well.
//!
//! Waiters take the lowest free slot, and notifiers wake the lowest waiting one. The same few
//! threads therefore do the work, and the others can time out. Waking is wait-free, and its time is
//! linear in the number of slots.

use core::mem::{self, MaybeUninit};
use core::task::Waker;

use super::limit::{Wait, WaitError};
use super::spin::Spin;
use crate::lockfree::{Table, Vacant};
use crate::platform::{self, Platform, Unparker};
use crate::sync::{
    Acquire, AtomicUsize, Relaxed, Release, SeqCst, SpinPolicy, UnsafeCell, between_seq_cst, fence,
};

const SLEEPER: usize = 1;
const SEARCHER: usize = 1 << (usize::BITS / 2);

const FREE: usize = 0;
const OWNED: usize = 1;
const WAITING: usize = 2;
const WAKING: usize = 3;
const WOKEN: usize = 4;
const ORPHANED: usize = 5;

/// Whether `counts` shows a sleeper and no searcher.
#[inline]
fn needs_waking(counts: usize) -> bool {
    (SLEEPER..SEARCHER).contains(&counts)
}

/// What a notifier needs to wake one waiter.
pub(super) enum WakeHandle<P: Platform> {
    /// A thread that counts as a searcher from the moment it is woken.
    Searcher(Unparker<P>),
    /// A thread that never counts as a searcher.
    Thread(Unparker<P>),
    /// A future. It may never be polled again, so it never counts as a searcher.
    Future(Waker),
}

impl<P: Platform> WakeHandle<P> {
    /// What this waiter adds to `counts` while it is awake.
    #[inline]
    fn count_when_awake(&self) -> usize {
        if matches!(self, Self::Searcher(_)) { SEARCHER } else { 0 }
    }

    #[inline]
    pub(super) fn wake(self) {
        match self {
            Self::Searcher(thread) | Self::Thread(thread) => platform::unpark::<P>(thread),
            Self::Future(waker) => platform::contain::<P>(|| waker.wake()),
        }
    }
}

pub(super) struct WaitSlot<P: Platform> {
    state: AtomicUsize,
    handle: UnsafeCell<MaybeUninit<WakeHandle<P>>>,
}

// SAFETY: `state` gives one thread at a time access to `handle`, which is `Send`.
unsafe impl<P: Platform> Sync for WaitSlot<P> {}

impl<P: Platform> WaitSlot<P> {
    const_fn! {
        const fn new() -> Self {
            Self { state: AtomicUsize::new(FREE), handle: UnsafeCell::new(MaybeUninit::uninit()) }
        }
    }

    /// Changes `state` from `from` to `to`, and returns whether it did.
    fn try_transition(&self, from: usize, to: usize) -> bool {
        // SeqCst: a notifier's load pairs with the fence in `register`. If weaker, a notifier that
        // issues no fence could miss `WAITING` while that sleeper misses the change. Loading before
        // the CAS avoids taking the cache line of a slot that is in another state.
        // Acquire: pairs with the store of `WAITING` in `register`, or of `FREE` in `free`.
        self.state.load(SeqCst) == from
            && self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    /// # Safety
    ///
    /// The caller has moved `state` out of `WAITING`, and has not yet taken the handle.
    unsafe fn take_handle(&self) -> WakeHandle<P> {
        // SAFETY: `register` wrote the handle, and the caller's CAS gave it exclusive access.
        self.handle.with_mut(|handle| unsafe { (*handle).assume_init_read() })
    }

    pub(super) fn is_woken(&self) -> bool {
        // Acquire: pairs with the swap in `wake`, which is the notifier's last access to the slot.
        self.state.load(Acquire) == WOKEN
    }

    pub(super) fn free(&self) {
        // Release: pairs with the CAS in `try_transition`, so that the next owner writes `handle`
        // only after the last read of it.
        self.state.store(FREE, Release);
    }

    /// Gives up a slot that a notifier has claimed, without waiting for that notifier.
    pub(super) fn orphan(&self) {
        // Acquire: pairs with the swap in `wake`. The side that swaps second frees the slot.
        if self.state.swap(ORPHANED, Acquire) == WOKEN {
            self.free();
        }
    }
}

impl<P: Platform> Vacant for WaitSlot<P> {
    fn vacant() -> Self {
        Self::new()
    }
}

/// The threads and futures that wait for one condition.
///
/// `N` of them can sleep at once without allocating. With `alloc`, any number can. Waking takes no
/// lock and never waits, so an interrupt may do it.
///
/// ```
/// use corepool::wait::{Wait, WaitSet};
/// use corepool_std::Std;
/// use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
///
/// static OPEN: AtomicBool = AtomicBool::new(false);
/// static WAITERS: WaitSet<Std, 1> = WaitSet::new();
///
/// std::thread::spawn(|| {
///     OPEN.store(true, SeqCst);
///     WAITERS.wake_all();
/// });
/// WAITERS.wait_until(&Wait::forever(), || OPEN.load(SeqCst))?;
/// # Ok::<(), corepool::wait::WaitError>(())
/// ```
pub struct WaitSet<P: Platform, const N: usize> {
    counts: AtomicUsize,
    pub(super) slots: Table<WaitSlot<P>, N>,
}

opaque_debug!(WaitSet<P, N> where [P: Platform, const N: usize]);

impl<P: Platform, const N: usize> Default for WaitSet<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform, const N: usize> WaitSet<P, N> {
    const_fn! {
        /// A set with no waiters.
        pub const fn new() -> Self {
            Self { counts: AtomicUsize::new(0), slots: Table::new(array_of![WaitSlot::new(); N]) }
        }
    }

    /// Makes sure that one waiter sees what the caller has just changed.
    #[inline]
    pub fn wake_one(&self) {
        // SeqCst: orders the caller's change, whatever its ordering, before the load of `counts`.
        // Pairs with the fences in `register` and `pass_on_wake_up`.
        fence(SeqCst);
        self.wake_one_after_seq_cst();
    }

    /// [`wake_one`](Self::wake_one) without its fence, for a change that was a `SeqCst` write or
    /// was made under a lock that waiters also take.
    #[inline]
    pub(crate) fn wake_one_after_seq_cst(&self) {
        between_seq_cst();
        // SeqCst: pairs with the fences in `register` and `pass_on_wake_up`.
        if needs_waking(self.counts.load(SeqCst)) {
            self.wake_lowest();
        }
    }

    /// Makes sure that every waiter sees what the caller has just changed.
    pub fn wake_all(&self) {
        // SeqCst: pairs with the fence in `register`.
        // Relaxed: this fence orders the load of `counts`.
        fence(SeqCst);
        if self.counts.load(Relaxed) & (SEARCHER - 1) != 0 {
            for slot in self.slots.iter() {
                self.wake(slot);
            }
        }
    }

    /// Whether the set has a searcher or a sleeper. A notifier may rely on the answer.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        // SeqCst: pairs with the fences in `register` and `pass_on_wake_up`. If weaker, the caller
        // could miss a waiter that misses the caller's change.
        self.counts.load(SeqCst) != 0
    }

    #[cold]
    fn wake_lowest(&self) {
        let _found = self.slots.iter().any(|slot| self.wake(slot));
    }

    fn wake(&self, slot: &WaitSlot<P>) -> bool {
        if !slot.try_transition(WAITING, WAKING) {
            return false;
        }
        // SAFETY: the CAS above moved `state` out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        let searchers = handle.count_when_awake();
        // Relaxed: the swap below publishes this, and the waiter changes `counts` again only after
        // it has seen `WOKEN`.
        self.counts.fetch_add(searchers.wrapping_sub(SLEEPER), Relaxed);
        // Release: pairs with `is_woken` and `orphan`, so that the slot is reused only after
        // `handle` has been read.
        if slot.state.swap(WOKEN, Release) == ORPHANED {
            slot.free();
        }
        handle.wake();
        true
    }

    /// Waits until `attempt` gives a value.
    ///
    /// `is_ready` says whether another waiter's attempt might also succeed. A wrong `true` costs
    /// only a wake-up. The caller has usually just made an attempt, so this begins with a pause.
    ///
    /// # Errors
    ///
    /// If `wait` ends first, or no waiter slot is free.
    #[inline]
    pub fn wait<R>(
        &self,
        wait: &Wait<'_, P>,
        attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
    ) -> Result<R, WaitError> {
        self.wait_with(SpinPolicy::STREAM, wait, attempt, is_ready)
    }

    /// Waits, without spinning, for a condition whose notifier calls [`wake_all`](Self::wake_all).
    ///
    /// # Errors
    ///
    /// If `wait` ends first, or no waiter slot is free.
    pub fn wait_until(
        &self,
        wait: &Wait<'_, P>,
        mut holds: impl FnMut() -> bool,
    ) -> Result<(), WaitError> {
        if holds() {
            return Ok(());
        }
        self.wait_with(SpinPolicy::NONE, wait, || holds().then_some(()), || false)
    }

    /// [`wait_until`](Self::wait_until) for a caller that cannot report an error. If no slot is
    /// free, the thread yields and tries again. Returns whether the condition became true.
    pub(crate) fn wait_until_even_if_full(
        &self,
        wait: &Wait<'_, P>,
        mut holds: impl FnMut() -> bool,
    ) -> bool {
        loop {
            match self.wait_until(wait, &mut holds) {
                Ok(()) => return true,
                Err(WaitError::TooManyWaiters) => platform::yield_now::<P>(),
                Err(_) => return holds(),
            }
        }
    }

    /// [`wait`](Self::wait), which spins as `spin_policy` says before it sleeps.
    pub(crate) fn wait_with<R>(
        &self,
        spin_policy: SpinPolicy,
        wait: &Wait<'_, P>,
        mut attempt: impl FnMut() -> Option<R>,
        is_ready: impl Fn() -> bool,
    ) -> Result<R, WaitError> {
        wait.check()?;
        let mut search = SearchGuard::begin(self, is_ready);
        let mut spin = Spin::<P>::new(spin_policy);
        let mut was_woken = false;
        loop {
            if !was_woken && !spin.pause() {
                search.register()?;
            }
            if let Some(found) = attempt() {
                return Ok(found);
            }
            if mem::take(&mut was_woken) {
                wait.check()?;
                spin = Spin::new(spin_policy);
            } else if let Some(slot) = search.slot {
                while !slot.is_woken() {
                    wait.check()?;
                    wait.park_unless(|| slot.is_woken());
                }
                slot.free();
                (search.slot, was_woken) = (None, true);
            }
        }
    }

    /// Stores `handle` in a free slot and counts it as a sleeper, or returns `None` if no slot is
    /// free. The caller must then test the condition again.
    pub(super) fn register(&self, handle: WakeHandle<P>) -> Option<(usize, &WaitSlot<P>)> {
        let (index, slot) = self.slots.claim(|slot| slot.try_transition(FREE, OWNED))?;
        let searchers = handle.count_when_awake();
        // SAFETY: this thread moved `state` to `OWNED`, which gives it exclusive access to
        // `handle`.
        slot.handle.with_mut(|cell| unsafe {
            (*cell).write(handle);
        });
        // Relaxed: the store and the fence below order this. The sleeper is counted before a
        // notifier can find it, so the notifier's subtraction cannot underflow.
        self.counts.fetch_add(SLEEPER.wrapping_sub(searchers), Relaxed);
        // Release: pairs with the CAS in `try_transition`, and publishes `handle` and `counts`.
        slot.state.store(WAITING, Release);
        // SeqCst: orders the writes above before the caller's test of the condition. Pairs with the
        // notifier's loads in `wake_one_after_seq_cst`, `wake_all` and `try_transition`.
        fence(SeqCst);
        Some((index, slot))
    }

    /// Removes a sleeper and frees its slot. Returns false if a notifier has already claimed the
    /// slot.
    pub(super) fn deregister(&self, slot: &WaitSlot<P>) -> bool {
        if !slot.try_transition(WAITING, OWNED) {
            return false;
        }
        // SAFETY: the CAS above moved `state` out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        // Relaxed: a notifier that loads the old `counts` only scans the slots and finds nothing.
        self.counts.fetch_sub(SLEEPER, Relaxed);
        slot.free();
        drop(handle);
        true
    }

    /// Frees the calling thread's slot, and returns whether the thread had been woken.
    ///
    /// If the slot is `WAKING`, this parks until the notifier has finished, so that `N` threads
    /// never need more than `N` slots.
    fn release_slot(&self, slot: &WaitSlot<P>) -> bool {
        if self.deregister(slot) {
            return false;
        }
        while !slot.is_woken() {
            platform::park_until::<P>(platform::Instant::NEVER);
        }
        slot.free();
        true
    }

    /// Wakes a sleeper if no searcher is left and `is_ready` says that the condition still holds.
    pub(super) fn pass_on_wake_up(&self, is_ready: impl FnOnce() -> bool) {
        // SeqCst: pairs with the load of `counts` in `wake_one_after_seq_cst`. If weaker, a
        // notifier could rely on this searcher while `is_ready` misses its change, and no sleeper
        // would be woken.
        fence(SeqCst);
        // Relaxed: the fence orders this load. A waiter that changes `counts` later tests the
        // condition itself.
        if needs_waking(self.counts.load(Relaxed)) && is_ready() {
            self.wake_lowest();
        }
    }
}

/// Counts one thread as a waiter. Dropping it removes the thread, even if an attempt panics.
struct SearchGuard<'a, P: Platform, const N: usize, F: Fn() -> bool> {
    set: &'a WaitSet<P, N>,
    /// The thread's slot while it is a sleeper.
    slot: Option<&'a WaitSlot<P>>,
    is_ready: F,
}

impl<'a, P: Platform, const N: usize, F: Fn() -> bool> SearchGuard<'a, P, N, F> {
    fn begin(set: &'a WaitSet<P, N>, is_ready: F) -> Self {
        // Relaxed: a notifier that misses this increment only wakes one extra thread.
        set.counts.fetch_add(SEARCHER, Relaxed);
        Self { set, slot: None, is_ready }
    }

    fn register(&mut self) -> Result<(), WaitError> {
        let registered = self.set.register(WakeHandle::Searcher(platform::unparker::<P>()));
        self.slot = Some(registered.ok_or(WaitError::TooManyWaiters)?.1);
        Ok(())
    }
}

impl<P: Platform, const N: usize, F: Fn() -> bool> Drop for SearchGuard<'_, P, N, F> {
    fn drop(&mut self) {
        if self.slot.is_none_or(|slot| self.set.release_slot(slot)) {
            // Relaxed: ordered by the fence in `pass_on_wake_up`.
            self.set.counts.fetch_sub(SEARCHER, Relaxed);
        }
        self.set.pass_on_wake_up(&self.is_ready);
    }
}
