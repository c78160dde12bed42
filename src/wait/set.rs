//! The waiting protocol: who sleeps on a condition, and when one of them must be woken.
//!
//! It is an event count (Reed and Kanodia, 1979) with the rule of Go's and tokio's schedulers that
//! nobody is woken while somebody is already searching.
//!
//! A waiting thread is a *searcher* (awake, and sure to look at the condition again) or a *sleeper*
//! (listed in a slot). One word counts both.
//!
//! # Why no wake-up is lost
//!
//! 1. A notifier changes the condition, and then reads the counts and the slots.
//! 2. A searcher changes the counts and its slot, fences, and then reads the condition. It does so
//!    whenever it stops searching: before it sleeps, and when it leaves.
//! 3. All of these are in the `SeqCst` order, so at least one side sees the other.
//!
//! If the notifier sees a searcher, that searcher will see the change by 2. If it sees only
//! sleepers, it makes one a searcher. If it sees neither, later waiters see the change. Many
//! notifiers may count on one searcher, so the last searcher to leave takes the notifier's part if
//! the condition still holds. The wake-up thus passes along until the work or the sleepers run out.
//!
//! A wake-up takes effect at its CAS out of `WAITING`, and so does a withdrawal, so one of them wins.
//! Each count has half a word: on a 32-bit chip a set holds at most 65,535 waiters.
//!
//! # A slot
//!
//! ```text
//!          waiter           waiter              notifier           notifier
//!   FREE ─────────▶ OWNED ─────────▶ WAITING ────────────▶ WAKING ──────────▶ WOKEN
//!    ▲                ▲                 │ waiter              │ a future        │
//!    │                └─────────────────┘ withdraws           ▼ is dropped      │ waiter
//!    ├──────────────────────────────────────────────────── ORPHANED             │
//!    └──────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! The slot's `WakeHandle` belongs to the waiter in `OWNED`, and to the one notifier that won the CAS
//! in `WAKING` and `ORPHANED`. The notifier moves it out before its last store, so it may unpark a
//! thread that has already gone. Slots live as long as the set, and carry no tags: a notifier that
//! wins the CAS on a reused slot wakes its new waiter, which is as good.
//!
//! Waiters take the lowest free slot and notifiers wake the lowest waiting one. The same few threads
//! thus do the work, and the others time out. Waking is wait-free in the number of slots.

use core::mem::{self, MaybeUninit};
use core::task::Waker;

use super::{Spin, SpinPolicy, Wait, WaitError};
use crate::lockfree::{Table, Vacant};
use crate::platform::{self, Platform, Unparker};
use crate::sync::{
    Acquire, AtomicUsize, Relaxed, Release, SeqCst, UnsafeCell, between_seq_cst, fence,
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

pub(super) enum WakeHandle<P: Platform> {
    /// A thread that counts as a searcher from the moment it is woken.
    Searcher(Unparker<P>),
    /// A thread that only listens.
    Thread(Unparker<P>),
    /// A future. It may never be polled again, so nobody may count on it to search.
    Future(Waker),
}

pub(super) struct WaitSlot<P: Platform> {
    state: AtomicUsize,
    handle: UnsafeCell<MaybeUninit<WakeHandle<P>>>,
}

// SAFETY: `state` gives the sleeper, which is `Send`, to one thread at a time.
unsafe impl<P: Platform> Sync for WaitSlot<P> {}

impl<P: Platform> WaitSlot<P> {
    const_fn! {
        const fn new() -> Self {
            Self { state: AtomicUsize::new(FREE), handle: UnsafeCell::new(MaybeUninit::uninit()) }
        }
    }

    /// Moves from one state to another, and takes what was written in the first.
    fn try_transition(&self, from: usize, to: usize) -> bool {
        // SeqCst: a notifier's read of rule 1; loading first spares a busy slot's cache line. If weaker,
        // a notifier with no fence could miss `WAITING` while that sleeper misses the change.
        // Acquire: pairs with the store of `from`, in `register` (WAITING) or `free` (FREE).
        self.state.load(SeqCst) == from
            && self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    /// # Safety
    ///
    /// The caller moved the slot out of `WAITING`, and has not yet taken the sleeper.
    unsafe fn take_handle(&self) -> WakeHandle<P> {
        // SAFETY: `register` wrote it, and leaving `WAITING` made it the caller's.
        self.handle.with_mut(|handle| unsafe { (*handle).assume_init_read() })
    }

    pub(super) fn is_woken(&self) -> bool {
        // Acquire: pairs with the swap in `wake`, after which the notifier leaves the slot alone.
        self.state.load(Acquire) == WOKEN
    }

    pub(super) fn free(&self) {
        // Release: pairs with `try_transition`, so the next owner writes the sleeper after we have read it.
        self.state.store(FREE, Release);
    }

    /// Gives up a slot that a notifier has claimed, without waiting for that notifier.
    pub(super) fn orphan(&self) {
        // Acquire: pairs with the swap in `wake`. Whoever swaps second frees the slot.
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
        // SeqCst: rule 1, for a change of any ordering. Pairs with the fences in `register` and `pass_on_wake_up`.
        fence(SeqCst);
        self.wake_one_after_seq_cst();
    }

    /// [`wake_one`](Self::wake_one) without its fence, for a change that was a `SeqCst` write or
    /// was made under a lock that waiters also take.
    #[inline]
    pub(crate) fn wake_one_after_seq_cst(&self) {
        between_seq_cst();
        // SeqCst: rule 1. Pairs with the fences in `register` and `pass_on_wake_up`.
        if needs_waking(self.counts.load(SeqCst)) {
            self.wake_lowest();
        }
    }

    /// Makes sure that every waiter sees what the caller has just changed.
    pub fn wake_all(&self) {
        // SeqCst: rule 1. Pairs with the fence in `register`. Relaxed: the fence orders the load.
        fence(SeqCst);
        if self.counts.load(Relaxed) & (SEARCHER - 1) != 0 {
            for slot in self.slots.iter() {
                self.wake(slot);
            }
        }
    }

    /// Whether anybody searches or sleeps here, in the order of rule 1.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        // SeqCst: pairs with the fences in `register` and `pass_on_wake_up`. If weaker, the caller could miss a
        // waiter that misses its change.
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
        // SAFETY: we moved the slot out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        let searchers = if matches!(handle, WakeHandle::Searcher(_)) { SEARCHER } else { 0 };
        // Relaxed: the waiter uncounts itself only after it has seen `WOKEN`.
        self.counts.fetch_add(searchers.wrapping_sub(SLEEPER), Relaxed);
        // Release: pairs with `is_woken` and `orphan`, so the slot is reused after we have read it.
        if slot.state.swap(WOKEN, Release) == ORPHANED {
            slot.free();
        }
        match handle {
            WakeHandle::Searcher(thread) | WakeHandle::Thread(thread) => {
                platform::unpark::<P>(thread)
            }
            WakeHandle::Future(waker) => platform::contain::<P>(|| waker.wake()),
        }
        true
    }

    /// Waits until `attempt` gives a value.
    ///
    /// `is_ready` says whether another waiter's attempt might succeed too. It may err towards true.
    /// The caller has usually just made an attempt of its own, so this begins with a pause.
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

    /// Waits, without spinning, for a condition that is announced with [`wake_all`](Self::wake_all).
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

    /// [`wait_until`](Self::wait_until) for a call that has no error to report. A waiter too many
    /// yields until a slot is free. Says whether the condition came true.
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

    /// [`wait`](Self::wait) with a chosen patience.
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

    /// Lists a sleeper, which stops being one of `searchers`. The caller must then look at the
    /// condition again.
    pub(super) fn register(&self, handle: WakeHandle<P>) -> Option<(usize, &WaitSlot<P>)> {
        let (index, slot) = self.slots.claim(|slot| slot.try_transition(FREE, OWNED))?;
        let searchers = if matches!(handle, WakeHandle::Searcher(_)) { SEARCHER } else { 0 };
        // SAFETY: the slot is `OWNED` by us.
        slot.handle.with_mut(|cell| unsafe {
            (*cell).write(handle);
        });
        // Relaxed: ordered by the store and the fence below. Counting first keeps the count above 0.
        self.counts.fetch_add(SLEEPER.wrapping_sub(searchers), Relaxed);
        // Release: publishes the sleeper and the count to `try_transition`.
        slot.state.store(WAITING, Release);
        // SeqCst: rule 2. Pairs with the notifier's reads in `wake_one` and `wake_all`.
        fence(SeqCst);
        Some((index, slot))
    }

    /// Takes a sleeper off the list and frees its slot, unless a notifier has claimed it.
    pub(super) fn deregister(&self, slot: &WaitSlot<P>) -> bool {
        if !slot.try_transition(WAITING, OWNED) {
            return false;
        }
        // SAFETY: we moved the slot out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        // Relaxed: a notifier that reads the old count only scans in vain.
        self.counts.fetch_sub(SLEEPER, Relaxed);
        slot.free();
        drop(handle);
        true
    }

    /// Passes the wake-up on, if the caller was the last searcher and there is more to find.
    pub(super) fn pass_on_wake_up(&self, is_ready: impl FnOnce() -> bool) {
        // SeqCst: rule 2. Pairs with the notifier's read in `wake_one`. If weaker, a notifier could
        // count on us while we miss its change, and the sleepers would sleep on.
        fence(SeqCst);
        // Relaxed: the fence orders it. Whoever changes the counts later looks for itself.
        if needs_waking(self.counts.load(Relaxed)) && is_ready() {
            self.wake_lowest();
        }
    }
}

/// One thread's stay in a set. Dropping it leaves properly, also when an attempt panics.
struct SearchGuard<'a, P: Platform, const N: usize, F: Fn() -> bool> {
    set: &'a WaitSet<P, N>,
    /// The thread's slot while it is a sleeper.
    slot: Option<&'a WaitSlot<P>>,
    is_ready: F,
}

impl<'a, P: Platform, const N: usize, F: Fn() -> bool> SearchGuard<'a, P, N, F> {
    fn begin(set: &'a WaitSet<P, N>, is_ready: F) -> Self {
        // Relaxed: a notifier that misses this only wakes one thread more.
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

impl<P: Platform, const N: usize> WaitSet<P, N> {
    /// Frees the calling thread's slot, and says whether it had been woken.
    ///
    /// If a notifier is half-way, this sleeps until it is done, so that `N` threads never need more
    /// than `N` slots.
    pub(super) fn release_slot(&self, slot: &WaitSlot<P>) -> bool {
        if self.deregister(slot) {
            return false;
        }
        while !slot.is_woken() {
            platform::park_until::<P>(platform::Instant::NEVER);
        }
        slot.free();
        true
    }
}
