//! [`WaitSet`]: the protocol by which threads and futures sleep on a condition and are woken.
//!
//! It is an event count (Reed and Kanodia, 1979). It adds a rule from the schedulers of Go and
//! tokio: no sleeper is woken while another waiter is searching. That rule relies on every thread
//! getting its turn. So under [`Platform::STRICT_PRIORITIES`] each method forwards to [`Broadcast`],
//! and nothing else in this file applies.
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
//! # On many cores
//!
//! Two rules are added there. They only wake more threads or test less often, so the argument holds.
//!
//! - A searcher that was woken *fans out* as it returns: it wakes up to two sleepers while the
//!   condition holds for them, even if there are other searchers. So `n` sleepers are awake after
//!   about `2 log2 n` wake-ups in a row, instead of `n`.
//! - The more searchers there are, the more pauses each makes between two tests. Each test takes
//!   cache lines from the threads that are at work.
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
//! threads therefore do the work, and the others can time out. On many cores both first try a guess,
//! which can be a little higher. Waking is wait-free, and its time is linear in the number of slots.

use core::mem;

use super::broadcast::Broadcast;
use super::limit::{Wait, WaitError};
use super::slot::{FREE, ORPHANED, OWNED, WAITING, WAKING, WOKEN, WaitSlot, WakeHandle};
use super::spin::Spin;
use crate::lockfree::Table;
use crate::platform::{self, Platform};
use crate::sync::{AtomicUsize, Relaxed, Release, SeqCst, SpinPolicy, between_seq_cst, fence};

const SLEEPER: usize = 1;
const SEARCHER: usize = 1 << (usize::BITS / 2);

/// How many sleepers a thread wakes when it fans out.
const FAN_OUT: usize = 2;

/// For this many other searchers, a searcher makes one more pause between two attempts.
const SEARCHERS_PER_PAUSE: usize = if crate::sync::SHRUNK { 2 } else { 8 };

/// Whether `counts` shows a sleeper and no searcher.
#[inline]
fn needs_waking(counts: usize) -> bool {
    (SLEEPER..SEARCHER).contains(&counts)
}

/// What the waiter with this handle adds to `counts` while it is awake.
#[inline]
fn count_when_awake<P: Platform>(handle: &WakeHandle<P>) -> usize {
    if matches!(handle, WakeHandle::Searcher(_)) { SEARCHER } else { 0 }
}

/// The threads and futures that wait for one condition.
///
/// `N` of them can sleep at once without allocating. With `alloc`, any number can. Waking never
/// waits for a preempted thread, so an interrupt may do it.
///
/// Under [`Platform::STRICT_PRIORITIES`] every change wakes all waiters, so that the most urgent one
/// runs first. `N` threads and also `N` futures can then sleep.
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

    #[inline(always)]
    pub(super) fn broadcast(&self) -> Broadcast<'_, P, N> {
        Broadcast { head: &self.counts, slots: &self.slots }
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
        if P::STRICT_PRIORITIES {
            return self.broadcast().notify_quickly();
        }
        // SeqCst: pairs with the fences in `register` and `pass_on_wake_up`.
        if needs_waking(self.counts.load(SeqCst)) {
            self.wake_lowest();
        }
    }

    /// Makes sure that every waiter sees what the caller has just changed.
    pub fn wake_all(&self) {
        // SeqCst: pairs with the fence in `register`, and orders the load of `counts`.
        fence(SeqCst);
        if P::STRICT_PRIORITIES {
            self.broadcast().notify();
        } else if self.sleepers() != 0 {
            for slot in self.slots.iter() {
                self.wake(slot);
            }
        }
    }

    /// Whether the set has a searcher or a sleeper. A notifier may rely on the answer.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        if P::STRICT_PRIORITIES {
            return self.broadcast().has_waiters();
        }
        // SeqCst: pairs with the fences in `register` and `pass_on_wake_up`. If weaker, the caller
        // could miss a waiter that misses the caller's change.
        self.counts.load(SeqCst) != 0
    }

    /// How many searchers there are on a machine with many cores, and otherwise 0. An `is_ready` may
    /// leave that many items to them, because each will test the condition again.
    #[inline]
    pub(crate) fn searchers(&self) -> usize {
        // Relaxed: the fence in `pass_on_wake_up` orders this load, as it does the one there.
        match !P::STRICT_PRIORITIES && platform::has_many_cores::<P>() {
            true => self.counts.load(Relaxed) / SEARCHER,
            false => 0,
        }
    }

    #[inline]
    fn sleepers(&self) -> usize {
        // Relaxed: a caller that relies on the answer has fenced.
        self.counts.load(Relaxed) % SEARCHER
    }

    #[cold]
    fn wake_lowest(&self) {
        let _found = self.slots.iter().any(|slot| self.wake(slot));
    }

    /// Wakes up to [`FAN_OUT`] sleepers while `is_ready`. The caller was woken in slot `index`.
    ///
    /// While all sleepers are being woken, the slots form a tree in which the caller's children come
    /// next. Trying those first saves reading every lower slot.
    #[cold]
    fn fan_out(&self, index: usize, is_ready: impl Fn() -> bool) {
        let children = (1..=FAN_OUT).map(|child| FAN_OUT * index + child);
        for child in children.take_while(|_| self.sleepers() > 0 && is_ready()) {
            // A thread that has gone back to sleep takes the first slot, and is then the better choice.
            if ![0, child].into_iter().filter_map(|at| self.slots.get(at)).any(|it| self.wake(it)) {
                self.wake_lowest();
            }
        }
    }

    fn wake(&self, slot: &WaitSlot<P>) -> bool {
        if !slot.try_transition(WAITING, WAKING) {
            return false;
        }
        // SAFETY: the CAS above moved `state` out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        let searchers = count_when_awake(&handle);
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

    /// [`wait_until`](Self::wait_until) for a caller that cannot report an error. Under strict
    /// priorities the thread sleeps without a slot. Elsewhere, if no slot is free, it yields and tries
    /// again. Returns whether the condition became true.
    pub(crate) fn wait_until_even_if_full(
        &self,
        wait: &Wait<'_, P>,
        mut holds: impl FnMut() -> bool,
    ) -> bool {
        loop {
            match self.wait_until(&wait.even_if_full(), &mut holds) {
                Ok(()) => return true,
                Err(WaitError::TooManyWaiters) if !P::STRICT_PRIORITIES => {
                    platform::sleep_briefly::<P>()
                }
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
        if P::STRICT_PRIORITIES {
            return self.broadcast().wait(spin_policy, wait, attempt);
        }
        let mut search = SearchGuard::begin(self, is_ready);
        let mut spin = Spin::<P>::until(spin_policy, wait.deadline());
        let mut was_woken = false;
        loop {
            if !was_woken && !search.pause(&mut spin) {
                search.register()?;
            }
            if let Some(found) = attempt() {
                return Ok(found);
            }
            if mem::take(&mut was_woken) {
                wait.check()?;
                spin = Spin::until(spin_policy, wait.deadline());
            } else if let Some(slot) = search.slot {
                while !slot.is_woken() {
                    wait.check()?;
                    wait.park_unless(|| slot.is_woken());
                }
                slot.free();
                (search.slot, search.others, was_woken) = (None, 0, true);
            }
        }
    }

    /// Stores `handle` in a free slot and counts it as a sleeper, or returns `None` if no slot is
    /// free. The caller must then test the condition again.
    pub(super) fn register(&self, handle: WakeHandle<P>) -> Option<(usize, &WaitSlot<P>)> {
        if P::STRICT_PRIORITIES {
            return self.broadcast().register(handle);
        }
        let claim = |slot: &WaitSlot<P>| slot.try_transition(FREE, OWNED);
        // While many threads go to sleep, the lowest free slot is usually the one after the sleepers.
        // A set with inline slots makes no guess: `N` slots suffice only if all scans start at the first.
        let guess = (N == 0 && platform::has_many_cores::<P>()).then(|| self.sleepers());
        let guessed = guess.and_then(|at| Some((at, self.slots.get(at).filter(|it| claim(it))?)));
        let (index, slot) = guessed.or_else(|| self.slots.claim(claim))?;
        let searchers = count_when_awake(&handle);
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
        if P::STRICT_PRIORITIES {
            self.broadcast().deregister(slot);
            return true;
        }
        if !slot.try_transition(WAITING, OWNED) {
            return false;
        }
        // SAFETY: the CAS above moved `state` out of `WAITING`.
        let handle = unsafe { slot.take_handle() };
        // Relaxed: a notifier that loads the old `counts` only scans the slots and finds nothing.
        self.counts.fetch_sub(SLEEPER, Relaxed);
        slot.free();
        // A waker's destructor is user code, and the caller still has to pass a wake-up on.
        platform::contain::<P>(|| drop(handle));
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
        if P::STRICT_PRIORITIES {
            // Every waiter has had its own wake-up.
            return;
        }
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
    /// On many cores, the index of the slot that the thread took last.
    last_index: Option<usize>,
    /// How many other searchers there were when this one began. It is 0 once the thread has slept.
    others: usize,
}

impl<'a, P: Platform, const N: usize, F: Fn() -> bool> SearchGuard<'a, P, N, F> {
    fn begin(set: &'a WaitSet<P, N>, is_ready: F) -> Self {
        // Relaxed: a notifier that misses this increment only wakes one extra thread.
        let others = set.counts.fetch_add(SEARCHER, Relaxed) / SEARCHER;
        Self { set, slot: None, is_ready, last_index: None, others }
    }

    /// Makes the pauses between two attempts. Returns false when the thread should sleep.
    #[inline(always)]
    fn pause(&self, spin: &mut Spin<P>) -> bool {
        let more = self.others / SEARCHERS_PER_PAUSE;
        if more > 0 && platform::has_many_cores::<P>() {
            return (0..=more).all(|_| spin.pause());
        }
        spin.pause()
    }

    fn register(&mut self) -> Result<(), WaitError> {
        let registered = self.set.register(WakeHandle::Searcher(platform::unparker::<P>()));
        let (index, slot) = registered.ok_or(WaitError::TooManyWaiters)?;
        (self.slot, self.last_index) =
            (Some(slot), platform::has_many_cores::<P>().then_some(index));
        Ok(())
    }
}

impl<P: Platform, const N: usize, F: Fn() -> bool> Drop for SearchGuard<'_, P, N, F> {
    fn drop(&mut self) {
        if self.slot.is_none_or(|slot| self.set.release_slot(slot)) {
            // Relaxed: ordered by the fence in `pass_on_wake_up`.
            self.set.counts.fetch_sub(SEARCHER, Relaxed);
            if let Some(index) = self.last_index.filter(|_| platform::has_many_cores::<P>()) {
                self.set.fan_out(index, &self.is_ready);
            }
        }
        self.set.pass_on_wake_up(&self.is_ready);
        // Those that we have just woken wait for the same thing, so they will not answer us.
        Spin::<P>::set_has_woken(false);
    }
}
