//! A worker's share in a scope.
//!
//! Each worker that runs a scope's forks has a *share* in it: a level whose deque holds only that
//! scope's forks. It gives the share up only when that deque is empty. Any other thread that forks
//! puts the fork in the inbox of the scope's first level, under the short lock.
//!
//! # When a scope ends
//!
//! `weight` is a weighted reference count (Bevan, 1987), so most forks touch no shared counter.
//!
//! 1. Each entry in a deque carries one credit, and each share holds at least one.
//! 2. A share takes credits in batches, hands one to each entry that it pushes, and gets it back
//!    from each that it pops. A stolen entry's credit starts the thief's share.
//! 3. Only code that the scope waits for can fork in it, so a count of zero stays zero.
//!
//! Whoever returns the last credit rings the bell of the scope's owner, and touches the scope no more.

use core::cell::Cell;
use core::iter;
use core::ptr::{self, NonNull};
use core::time::Duration;

use super::arena::Arena;
use super::fork::HeapJobHeader;
use super::frame::{Frame, TaskId};
use super::join::ForkContext;
use super::scope::ScopeState;
use crate::platform::{self, Clock, Instant, Platform};
use crate::sync::{Relaxed, Release, SeqCst, between_seq_cst, fence};
use crate::wait::{Spin, SpinPolicy};

const WEIGHT_BATCH: usize = 256;
/// With one fork a thief takes one in this many of those that remain, up to `MAX_STEAL_BATCH`.
const STEAL_BATCH_DIVISOR: usize = if crate::sync::SHRUNK { 2 } else { 8 };
const MAX_STEAL_BATCH: usize = 64;
/// Fewer husks than this may stay beneath a fork that has not started.
const MIN_TOMBSTONES_TO_COMPACT: usize = if crate::sync::SHRUNK { 1 } else { 64 };
/// A fork that runs in less time than this is quicker where it was made.
const TINY_FORK: Duration = Duration::from_nanos(60);

/// One worker's part in a scope.
pub(super) struct ScopeLocal<'a, P: Platform> {
    scope: NonNull<ScopeState<P>>,
    frame: &'a Frame,
    weight: Cell<usize>,
    /// At most this many entries in the deque are of forks that this worker has joined or cancelled.
    tombstones: Cell<usize>,
    pub(super) arena: Arena,
    outer: *mut (),
}

impl<'a, P: Platform> ScopeLocal<'a, P> {
    /// Runs `work` with a share that starts with one credit, then runs the forks left in it, and
    /// returns its credits. `work` must not unwind.
    pub(super) fn hold<R>(
        cx: &ForkContext<P>,
        scope: NonNull<ScopeState<P>>,
        frame: &Frame,
        work: impl FnOnce(&ScopeLocal<'_, P>) -> R,
    ) -> R {
        // Relaxed, throughout: only the seat's holder uses this word.
        let innermost = &cx.worker().scope_local;
        let outer = innermost.load(Relaxed);
        let scope_local = ScopeLocal {
            scope,
            frame,
            weight: Cell::new(1),
            tombstones: Cell::new(0),
            arena: Arena::default(),
            outer,
        };
        innermost.store(ptr::from_ref(&scope_local).cast_mut().cast(), Relaxed);
        // Relaxed: a level's field, published by the push of a fork.
        frame.scope.store(scope.as_ptr().cast(), Relaxed);
        let result = work(&scope_local);
        while let Some(fork) = scope_local.pop() {
            // SAFETY: we popped the entry.
            unsafe { HeapJobHeader::run_entry(fork, cx, || ()) };
        }
        innermost.store(outer, Relaxed);

        // SAFETY: our credits keep the scope alive until we return them.
        let ScopeState { weight, owner, .. } = unsafe { scope.as_ref() };
        let (owner, ours) = (*owner, scope_local.weight.get());
        // Release: pairs with the owner's load in `scope`, and publishes all that the forks did.
        if weight.fetch_sub(ours, Release) == ours && owner != NonNull::from(cx.worker()) {
            // SAFETY: the seat is in our own pool.
            unsafe { owner.as_ref() }.latch.wake_one();
        }
        result
    }

    #[inline]
    pub(super) fn push(&self, cx: &ForkContext<P>, fork: NonNull<HeapJobHeader<P>>) {
        if self.weight.get() == 1 {
            // SAFETY: our credit keeps the scope alive. Relaxed: it also keeps the count above zero.
            unsafe { self.scope.as_ref() }.weight.fetch_add(WEIGHT_BATCH, Relaxed);
            self.weight.set(1 + WEIGHT_BATCH);
        }
        self.weight.set(self.weight.get() - 1);
        // SAFETY: a share stays on the thread that opened its level.
        unsafe { self.frame.forks.push(fork.cast()) };
        // SeqCst: pairs with the fence with which a worker enlists before it sleeps.
        fence(SeqCst);
        cx.announce(Some(self.frame));
    }

    #[inline]
    fn pop(&self) -> Option<NonNull<HeapJobHeader<P>>> {
        // SAFETY: as in `push`.
        let fork = unsafe { self.frame.forks.pop() }?;
        self.weight.set(self.weight.get() + 1);
        Some(fork.cast())
    }

    /// The innermost share that the thread of `cx` has in `scope`, for use in the calling frame.
    #[inline]
    pub(super) fn find(cx: &'a ForkContext<P>, scope: &ScopeState<P>) -> Option<&'a Self> {
        // SAFETY: the list holds only shares that are further up this thread's stack.
        let local_at = |place: *mut ()| unsafe { place.cast::<Self>().as_ref() };
        // Relaxed: only the seat's holder uses this word.
        let mut scope_local = local_at(cx.worker().scope_local.load(Relaxed))?;
        while scope_local.scope != NonNull::from(scope) {
            scope_local = local_at(scope_local.outer)?;
        }
        Some(scope_local)
    }

    /// Takes back the entry of a fork that is being joined, if it is the newest.
    #[inline]
    pub(super) fn unfork(&self, fork: NonNull<HeapJobHeader<P>>) -> bool {
        // SAFETY: as in `push`.
        let has_entry = unsafe { self.frame.forks.is_newest(fork.cast()) } && self.pop().is_some();
        if !has_entry {
            self.count_tombstone();
        }
        has_entry
    }

    /// Notes a fork whose handle is used up while its entry may still be in the deque.
    #[inline]
    pub(super) fn count_tombstone(&self) {
        self.tombstones.set(self.tombstones.get() + 1);
    }

    /// Frees the entries of forks that were cancelled or joined out of order, so that none pile up.
    #[inline]
    pub(super) fn remove_tombstones(&self, cx: &ForkContext<P>) {
        while self.tombstones.get() > 0 {
            let Some(fork) = self.pop() else { return self.tombstones.set(0) };
            // SAFETY: we popped the entry.
            if !unsafe { self.free_or_push(cx, fork) } {
                break;
            }
            self.tombstones.set(self.tombstones.get() - 1);
        }
        let tombstones = self.tombstones.get();
        if tombstones >= MIN_TOMBSTONES_TO_COMPACT && tombstones >= self.frame.forks.len() / 8 * 7 {
            self.compact(cx);
        }
    }

    /// Passes each entry from the old end to the new, which keeps their order. It waits until nearly
    /// all may be husks, so its time is constant for each of those.
    #[cold]
    fn compact(&self, cx: &ForkContext<P>) {
        self.tombstones.set(0);
        let forks = &self.frame.forks;
        for fork in iter::from_fn(|| forks.steal()).take(forks.len()) {
            self.weight.set(self.weight.get() + 1);
            // SAFETY: we stole the entry.
            unsafe { self.free_or_push(cx, fork.cast()) };
        }
    }

    /// Gives up an entry that is a husk, or else offers it again. Says whether it was a husk.
    ///
    /// # Safety
    ///
    /// The caller has removed the entry from this share's deque, and the share has its credit.
    #[inline]
    unsafe fn free_or_push(&self, cx: &ForkContext<P>, fork: NonNull<HeapJobHeader<P>>) -> bool {
        // SAFETY: the entry keeps the fork alive.
        let is_tombstone = unsafe { fork.as_ref() }.is_claimed();
        if is_tombstone {
            // SAFETY: the caller's promise.
            unsafe { HeapJobHeader::run_entry(fork, cx, || ()) };
        } else {
            self.push(cx, fork);
        }
        is_tombstone
    }

    /// Moves up to `limit` forks of this scope from `victim` to this share.
    fn steal_batch(&self, cx: &ForkContext<P>, victim: &Frame, limit: usize) {
        // Relaxed: a level's field, which the steal confirms.
        let is_same_scope = || victim.scope.load(Relaxed) == self.scope.as_ptr().cast();
        // All are stolen before any is pushed, so the victim's cache line changes hands less often.
        let stolen = iter::from_fn(|| victim.forks.steal_if(is_same_scope)).take(limit);
        for fork in &stolen.collect::<heapless::Vec<_, MAX_STEAL_BATCH>>() {
            cx.count_steal();
            self.weight.set(self.weight.get() + 1);
            self.push(cx, fork.cast());
        }
    }
}

/// Runs a fork that was stolen from `victim`, and the forks that it leaves behind. Never unwinds.
///
/// Each steal takes cache lines from the victim, which costs it more than a small fork does. So from
/// a long backlog the thief takes several, and it stays away a while if even those were not worth it.
///
/// # Safety
///
/// The caller has stolen the fork's entry, and works in the pool of its scope.
pub(super) unsafe fn run_stolen<P: Platform>(
    cx: &ForkContext<P>,
    fork: NonNull<HeapJobHeader<P>>,
    victim: &Frame,
    awaited: Option<TaskId>,
) {
    // SAFETY: the entry keeps the fork alive.
    let scope = unsafe { fork.as_ref() }.scope;
    // SAFETY: the entry's credit keeps the scope alive until `ScopeLocal::hold` returns it.
    let root_frame = unsafe { scope.as_ref() }.root_frame();
    let may_run_siblings = awaited.is_none_or(|awaited| root_frame.descends_from(awaited));
    let extra = if may_run_siblings {
        (victim.forks.len() / STEAL_BATCH_DIVISOR).min(MAX_STEAL_BATCH)
    } else {
        0
    };
    let mut start = None;
    cx.in_frame(fork.cast(), Some(root_frame), |frame| {
        ScopeLocal::hold(cx, scope, frame, |scope_local| {
            if extra > 0 {
                // The siblings do not descend from this fork.
                frame.clear_task();
                scope_local.steal_batch(cx, victim, extra);
                start = P::Clock::EXISTS.then(platform::now::<P>);
            }
            // The steal comes before this look. If weaker, the owner could push behind a fork that
            // it thinks is still there, and nobody would announce the new oldest one.
            between_seq_cst();
            if !victim.forks.is_empty() || !victim.inbox.is_empty() {
                cx.announce(Some(victim));
            }
            // SAFETY: the entry is ours.
            unsafe { HeapJobHeader::run_entry(fork, cx, || frame.clear_task()) };
        });
    });
    let worthwhile = |start: Instant| start.saturating_add(TINY_FORK * extra as u32);
    if start.is_some_and(|start| platform::now::<P>() < worthwhile(start)) {
        Spin::<P>::new(SpinPolicy::SHORT_FORK_BACKOFF).pause();
    }
}
