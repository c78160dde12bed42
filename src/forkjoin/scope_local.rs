//! [`ScopeLocal`], one worker's part of a scope.
//!
//! A worker has a `ScopeLocal` while it runs the scope's body or a stolen fork. The `ScopeLocal` owns
//! the `forks` deque of one frame, which holds only entries of that scope, and it ends only when that
//! deque is empty. A thread with no `ScopeLocal` pushes its forks to the `inbox` of the root frame.
//!
//! # When a scope ends
//!
//! `ScopeState::weight` is a weighted reference count (Bevan, 1987), so most forks do not touch it.
//!
//! 1. Each entry in a deque has one unit of weight, and each `ScopeLocal` has at least one. Their sum
//!    is the scope's `weight`.
//! 2. A `ScopeLocal` adds to the scope's `weight` in batches. It gives one unit to each entry that it
//!    pushes, and gets one from each that it pops. A thief's `ScopeLocal` starts with the unit of the
//!    stolen entry.
//! 3. Only code that the scope waits for can fork in it, so a `weight` of zero stays zero.
//!
//! The thread that subtracts the last unit wakes the scope's owner, and does not touch the scope again.
//!
//! # Why tombstones do not accumulate
//!
//! A worker removes the tombstones that it makes in its own deque as it goes. Other threads make some
//! too, when handles are sent to them. So every tombstone is also counted in `ScopeState::tombstones`,
//! and a worker whose deque grows compacts it if that count has risen by nearly its length.

use core::cell::Cell;
use core::iter;
use core::ptr::{self, NonNull};
use core::time::Duration;

use super::context::ForkContext;
use super::frame::{Frame, TaskId};
use super::heap_job::Entry;
use super::scope_inbox::{MIN_TOMBSTONES_TO_COMPACT, is_worth_compacting};
use super::scope_state::ScopeState;
use crate::lockfree::chase_lev::{ChaseLev, Growing, Item, OwnerRef};
use crate::platform::{self, Clock, Instant, Platform};
use crate::sync::{Relaxed, Release, SeqCst, between_seq_cst, fence};
use crate::task::arena::Arena;
use crate::wait::{Spin, SpinPolicy};

/// How much weight a `ScopeLocal` takes at once.
const WEIGHT_BATCH: usize = 256;
/// After stealing a fork, a thief also steals the victim's remaining forks divided by this.
const STEAL_BATCH_DIVISOR: usize = if crate::sync::SHRUNK { 2 } else { 8 };
const MAX_STEAL_BATCH: usize = 64;
/// A fork that takes less time than this costs more to steal than to run.
const TINY_FORK: Duration = Duration::from_nanos(60);
/// A thief of such forks pauses for this many times as long as its steals took. The victim is slowed
/// only during the steals.
const PAUSE_FOR_EACH_STEAL: u32 = 12;

pub(super) struct ScopeLocal<'a, P: Platform> {
    cx: &'a ForkContext<P>,
    scope: NonNull<ScopeState<P>>,
    frame: &'a Frame,
    /// This worker's part of the scope's `weight`.
    weight: Cell<usize>,
    /// An upper bound on the entries in the deque whose forks this worker has joined or cancelled.
    tombstones: Cell<usize>,
    /// The tombstones that this worker has made, and has not yet added to the scope's count.
    unreported: Cell<usize>,
    /// The scope's count of tombstones when the deque last held none.
    compacted_at: Cell<usize>,
    /// No entry in the deque has a higher stamp.
    pub(super) newest_stamp: Cell<u64>,
    pub(super) arena: Arena,
    /// The next `ScopeLocal` further up this thread's stack, or null.
    outer: *const (),
}

impl<'a, P: Platform> ScopeLocal<'a, P> {
    /// Runs `work` with a new `ScopeLocal`, then runs the forks that are left in its deque. It
    /// also returns the weight that it has left, for [`release_weight`]. `work` must not unwind.
    ///
    /// # Safety
    ///
    /// `cx` works in the pool of `scope`, and has just opened `frame`. The caller gives us one unit of
    /// the scope's `weight`.
    pub(super) unsafe fn enter<R>(
        cx: &'a ForkContext<P>,
        scope: NonNull<ScopeState<P>>,
        frame: &'a Frame,
        work: impl FnOnce(&Self) -> R,
    ) -> (R, usize) {
        let outer = cx.scope_local.get();
        let [weight, tombstones, unreported, compacted_at] = [1, 0, 0, 0].map(Cell::new);
        let (newest_stamp, arena) = (Cell::new(0), Arena::default());
        let local = Self {
            cx,
            scope,
            frame,
            weight,
            tombstones,
            unreported,
            compacted_at,
            newest_stamp,
            arena,
            outer,
        };
        cx.scope_local.set(ptr::from_ref(&local).cast());
        // Relaxed: the push of a fork publishes it, like the frame's other fields.
        frame.scope.store(scope.as_ptr().cast(), Relaxed);
        let result = work(&local);
        while let Some(entry) = local.pop() {
            entry.run(cx, || ());
        }
        cx.scope_local.set(outer);
        local.report_tombstones(1);
        (result, local.weight.get())
    }

    /// The innermost `ScopeLocal` that `cx` has in `scope`. The caller must not return it.
    #[inline]
    pub(super) fn find(cx: Option<&'a ForkContext<P>>, scope: &ScopeState<P>) -> Option<&'a Self> {
        Self::all(cx?).find(|local| local.scope == NonNull::from(scope))
    }

    /// Each `ScopeLocal` of `cx`, innermost first. The caller must not return one.
    #[inline]
    pub(super) fn all(cx: &'a ForkContext<P>) -> impl Iterator<Item = &'a Self> {
        // SAFETY: every `ScopeLocal` in the list is further up this thread's stack.
        let local_at = |place: *const ()| unsafe { place.cast::<Self>().as_ref() };
        iter::successors(local_at(cx.scope_local.get()), move |local| local_at(local.outer))
    }

    #[inline]
    pub(super) fn has_forks(&self) -> bool {
        !self.frame.forks.is_empty()
    }

    /// Gives a new fork its stamp, and pushes it.
    #[inline]
    pub(super) fn push_new(&self, entry: Entry<P>) {
        self.newest_stamp.set(self.cx.next_stamp());
        entry.stamp().set(self.newest_stamp.get());
        if !self.has_forks() {
            self.frame.forks_age.set(self.cx.stack_jobs().next_index(), self.newest_stamp.get());
        }
        self.push(entry);
    }

    /// Runs the newest fork if its stamp is at least `lowest`, which is not 0, and says whether it did.
    /// Otherwise it makes `newest_stamp` exact.
    pub(super) fn run_newest(&self, lowest: u64) -> bool {
        let entry = self.pop();
        let stamp = entry.as_ref().map_or(0, |entry| entry.stamp().get());
        self.newest_stamp.set(stamp - u64::from(stamp >= lowest));
        match entry {
            Some(entry) if stamp >= lowest => {
                self.scope().run_as_fork(Some(self.cx), |cx| entry.run(cx, || ()));
            }
            Some(entry) => self.push(entry),
            None => {}
        }
        stamp >= lowest
    }

    #[inline]
    fn scope(&self) -> &ScopeState<P> {
        // SAFETY: our weight keeps the scope alive until `release_weight`.
        unsafe { self.scope.as_ref() }
    }

    #[inline]
    fn forks(&self) -> OwnerRef<'_, ChaseLev<Growing>> {
        // SAFETY: only the thread that opened a frame has its `ScopeLocal`, which is not `Sync`.
        unsafe { OwnerRef::new(&self.frame.forks) }
    }

    /// Pushes an entry of this scope with one unit of weight, and notifies the pool.
    #[inline(always)]
    fn push(&self, entry: Entry<P>) {
        self.push_quietly(entry);
        self.notify();
    }

    #[inline(always)]
    fn push_quietly(&self, entry: Entry<P>) {
        if self.weight.get() == 1 {
            self.grow();
        }
        self.weight.set(self.weight.get() - 1);
        self.forks().push(entry.id());
    }

    #[inline(always)]
    fn notify(&self) {
        // SeqCst: pairs with the fence with which a worker registers in a `WaitSet` before it sleeps.
        fence(SeqCst);
        self.cx.notify_work(Some(&self.cx.worker), Some(self.frame));
    }

    /// Gets more weight, from tombstones or else from the scope. The deque cannot grow by more than a
    /// batch without this call.
    #[cold]
    fn grow(&self) {
        let tombstones =
            self.scope().tombstones.load(Relaxed).wrapping_sub(self.compacted_at.get());
        if is_worth_compacting(tombstones, || self.frame.forks.len()) {
            self.compact();
        }
        if self.weight.get() == 1 {
            // Relaxed: our own unit keeps the scope's `weight` above zero.
            self.scope().weight.fetch_add(WEIGHT_BATCH, Relaxed);
            self.weight.set(1 + WEIGHT_BATCH);
        }
    }

    /// Takes over an entry and its unit of weight.
    ///
    /// # Safety
    ///
    /// The caller has removed `item` from a deque of this scope.
    #[inline]
    unsafe fn receive(&self, item: Item) -> Entry<P> {
        self.weight.set(self.weight.get() + 1);
        // SAFETY: the caller has removed the item, and we keep its weight until `enter` ends.
        unsafe { Entry::from_item(item) }
    }

    #[inline]
    fn pop(&self) -> Option<Entry<P>> {
        // SAFETY: the pop removed the item from our deque.
        self.forks().pop().map(|item| unsafe { self.receive(item) })
    }

    /// Pops the entry of a fork that is being joined, if it is the newest.
    #[inline]
    pub(super) fn unfork(&self, fork: TaskId) -> Option<Entry<P>> {
        let entry = self.forks().is_newest(fork).then(|| self.pop()).flatten();
        if entry.is_none() {
            self.count_tombstone();
        }
        entry
    }

    /// Counts a fork whose handle is used up while its entry may still be in the deque.
    #[inline]
    pub(super) fn count_tombstone(&self) {
        self.tombstones.set(self.tombstones.get() + 1);
        self.unreported.set(self.unreported.get() + 1);
        self.report_tombstones(MIN_TOMBSTONES_TO_COMPACT);
    }

    /// Adds our tombstones to the scope's count, if there are at least `minimum`.
    #[inline]
    fn report_tombstones(&self, minimum: usize) {
        if self.unreported.get() >= minimum {
            self.scope().tombstones.fetch_add(self.unreported.take(), Relaxed);
        }
    }

    /// Frees the entries of forks that were cancelled or joined out of order, so they do not
    /// accumulate.
    #[inline]
    pub(super) fn remove_tombstones(&self) {
        while self.tombstones.get() > 0 {
            let Some(entry) = self.pop() else { return self.tombstones.set(0) };
            if !self.free_or_push(entry) {
                break;
            }
            self.tombstones.set(self.tombstones.get() - 1);
        }
        if is_worth_compacting(self.tombstones.get(), || self.frame.forks.len()) {
            self.compact();
        }
    }

    /// Steals each entry from our own deque, and pushes the live ones again in the same order.
    #[cold]
    fn compact(&self) {
        self.tombstones.set(0);
        self.compacted_at.set(self.scope().tombstones.load(Relaxed));
        let forks = &self.frame.forks;
        for item in iter::from_fn(|| forks.steal()).take(forks.len()) {
            // SAFETY: the steal removed the item from our deque.
            self.free_or_push(unsafe { self.receive(item) });
        }
    }

    /// Frees `entry` and returns true if it is a tombstone. Otherwise pushes it again.
    #[inline]
    fn free_or_push(&self, entry: Entry<P>) -> bool {
        entry.unless_tombstone().map(|live| self.push(live)).is_none()
    }

    /// Moves up to `limit` forks of this scope from `victim` to our deque.
    fn steal_batch(&self, victim: &Frame, limit: usize) {
        // Relaxed: a steal that succeeds confirms what we read from its frame.
        let is_same_scope = || victim.scope.load(Relaxed) == self.scope.as_ptr().cast();
        // We steal all before we push any, so the victim's cache line moves between cores less often.
        let stolen = iter::from_fn(|| victim.forks.steal_if(is_same_scope)).take(limit);
        self.frame.forks_age.set(self.cx.stack_jobs().next_index(), self.cx.stamp.get());
        for &item in &stolen.collect::<heapless::Vec<_, MAX_STEAL_BATCH>>() {
            self.cx.count_steal();
            // SAFETY: the steal removed the item from a deque of this scope.
            let entry = unsafe { self.receive(item) };
            entry.stamp().set(0);
            self.push_quietly(entry);
        }
        self.notify();
    }
}

/// Subtracts `ours` from the `weight` of `scope`, and wakes the scope's owner if none is left.
///
/// # Safety
///
/// `cx` works in the pool of `scope`. The caller has that weight from [`ScopeLocal::enter`], and gives
/// it up.
#[inline]
pub(super) unsafe fn release_weight<P: Platform>(
    cx: &ForkContext<P>,
    scope: NonNull<ScopeState<P>>,
    ours: usize,
) {
    // SAFETY: our weight keeps the scope alive until we subtract it.
    let ScopeState { weight, owner, .. } = unsafe { scope.as_ref() };
    // SAFETY: the owner's `WorkerState` belongs to our own pool, so it outlives the scope.
    let owner = unsafe { owner.as_ref() };
    // Release: pairs with the load of `weight` in `wait_for_forks`, and publishes what the forks did.
    if weight.fetch_sub(ours, Release) == ours && !ptr::eq(owner, &cx.worker) {
        cx.wake_joiner(owner, scope.cast());
    }
}

/// Runs a fork that was stolen from `victim`, and the forks that it leaves unjoined. It never unwinds.
///
/// Each steal takes cache lines from the victim, which costs the victim more than a small fork does.
/// So the thief takes a batch from a long deque, and backs off if even that batch ended too quickly.
///
/// # Safety
///
/// The caller has removed `item` from the `forks` or `inbox` of `victim`, a frame in the pool of `cx`.
pub(super) unsafe fn run_stolen<P: Platform>(cx: &ForkContext<P>, item: Item, victim: &Frame) {
    // SAFETY: the caller has removed the item. Its weight goes to the `ScopeLocal` below.
    let entry = unsafe { Entry::<P>::from_item(item) };
    let scope = entry.scope();
    // SAFETY: the entry's weight keeps the scope alive until `release_weight`.
    let root_frame = unsafe { scope.as_ref() }.root_frame();
    // Whoever may run one fork of a scope may run them all.
    let extra = (victim.forks.len() / STEAL_BATCH_DIVISOR).min(MAX_STEAL_BATCH);
    let mut times = None;
    let run = |local: &ScopeLocal<'_, P>| {
        if extra > 0 {
            // The other forks of the batch do not descend from this one.
            local.frame.clear_task();
            let before = P::Clock::EXISTS.then(platform::now::<P>);
            local.steal_batch(victim, extra);
            times = before.map(|before| (before, platform::now::<P>()));
        }
        // This orders our steal before the check of the victim's deques, and pairs with the fence in
        // `push`. If weaker, the victim could push behind a fork that it thinks is still there, and
        // nobody would notify the pool of the new oldest fork.
        between_seq_cst();
        if victim.has_forks() {
            cx.notify_work(None, Some(victim));
        }
        // Once the job is freed, another job may get its address.
        entry.run(cx, || local.frame.clear_task());
    };
    // SAFETY: `cx` is in the scope's pool, and the frame is new. We have the entry's unit of weight,
    // which keeps the root frame open.
    let ((), weight) =
        unsafe { cx.in_frame(item, Some(root_frame), |it| ScopeLocal::enter(cx, scope, it, run)) };
    // SAFETY: `cx` is in the scope's pool, and `enter` has left us this weight.
    unsafe { release_weight(cx, scope, weight) };
    if let Some((before, start)) = times {
        back_off::<P>(extra, start, start.saturating_duration_since(before));
    }
}

/// Pauses if the batch of `count` forks that began at `start` was not worth the time `to_steal` it.
fn back_off<P: Platform>(count: usize, start: Instant, to_steal: Duration) {
    let end = platform::now::<P>();
    if end < start.saturating_add(TINY_FORK * count as u32 + to_steal) {
        let until = end.saturating_add(to_steal.saturating_mul(PAUSE_FOR_EACH_STEAL));
        let mut spin = Spin::<P>::until(SpinPolicy::SHORT_FORK_BACKOFF, until);
        while spin.pause() {}
    }
}
