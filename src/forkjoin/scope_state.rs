//! [`ScopeState`], the part of a scope that all threads share.
//!
//! The worker that calls `scope` is the scope's *owner*. It keeps the state on its stack, and opens the
//! scope's *root frame*. It leaves the scope only when `weight` is zero, which means that every
//! fork has ended. The module `scope_local` says how `weight` is counted.

use core::cell::Cell;
use core::ptr::NonNull;

use super::blocking::serve_shares;
use super::context::{DynRegistry, ForkContext};
use super::frame::{Frame, TaskId};
use super::worker::WorkerState;
use crate::platform::{Context, Lock, Panic, Platform, abort_on_panic};
use crate::sync::{AtomicUsize, Padded};
use crate::wait::{Wait, WaitSet};

/// A scope without its lifetimes. Everything that its pointers refer to outlives it.
pub(super) struct ScopeState<P: Platform> {
    /// It is padded because thieves write it, and the owner's stack is next to it.
    pub(super) weight: Padded<AtomicUsize>,
    pub(super) owner: NonNull<WorkerState<P>>,
    registry: Option<NonNull<dyn DynRegistry<P>>>,
    root_frame: Cell<NonNull<Frame>>,
    /// How many forks have left a tombstone. It wraps. Every access is Relaxed, because the count only
    /// decides when a deque is compacted.
    pub(super) tombstones: AtomicUsize,
    /// The value of `tombstones` at the last compaction of the root frame's `inbox`. The holder of this
    /// lock owns that deque.
    pub(super) inbox: Lock<usize, P>,
    /// The first panic that no handle took.
    pub(super) panic: Lock<Option<Panic>, P>,
    /// Where threads that do not help sleep while they join a fork.
    blocked_joiners: WaitSet<P, 0>,
}

// SAFETY: the three pointers refer to `Sync` types, and `root_frame` is set before the state is shared.
unsafe impl<P: Platform> Sync for ScopeState<P> {}

impl<P: Platform> ScopeState<P> {
    /// A state with a `weight` of 1, for the `ScopeLocal` of its owner `cx`.
    #[inline]
    pub(super) fn new(cx: &ForkContext<P>) -> Self {
        Self {
            weight: Padded::new(AtomicUsize::new(1)),
            owner: NonNull::from(&cx.worker),
            registry: cx.registry().map(NonNull::from),
            root_frame: Cell::new(NonNull::dangling()),
            tombstones: AtomicUsize::new(0),
            inbox: Lock::new(0),
            panic: Lock::new(None),
            blocked_joiners: WaitSet::new(),
        }
    }

    /// Runs `work`, which must not unwind, in the root frame. The owner calls this once, and shares
    /// the state only during `work`.
    #[inline]
    pub(super) fn open<R>(&self, cx: &ForkContext<P>, work: impl FnOnce(&Frame) -> R) -> R {
        let work = |frame: &Frame| {
            self.root_frame.set(NonNull::from(frame));
            work(frame)
        };
        // SAFETY: the parent was opened further up this stack.
        unsafe { cx.in_frame(NonNull::from(self).cast(), cx.innermost_frame(), work) }
    }

    #[inline]
    pub(super) fn registry(&self) -> Option<&dyn DynRegistry<P>> {
        // SAFETY: the scope's owner works in that pool for as long as the scope lives.
        self.registry.map(|registry| unsafe { registry.as_ref() })
    }

    #[inline]
    pub(super) fn root_frame(&self) -> &Frame {
        // SAFETY: forks exist only during `open`, which has set the pointer to an open frame.
        unsafe { self.root_frame.get().as_ref() }
    }

    /// Runs a fork for its joiner, whose context is `cx`. The fork is a part of the task that opened
    /// this scope, even if the joiner is not.
    #[inline]
    pub(super) fn run_as_fork(
        &self,
        cx: Option<&ForkContext<P>>,
        fork: impl FnOnce(&ForkContext<P>),
    ) {
        // SAFETY: the root frame is open for as long as the scope has forks.
        let cancellation = unsafe { self.root_frame().cancellation() };
        match cx {
            Some(cx) if cancellation.is_some_and(|it| Context::forks_as::<P>(it)) => fork(cx),
            Some(cx) => cx.with_cancellation(cancellation, fork),
            None => ForkContext::alone(|cx| cx.with_cancellation(cancellation, fork)),
        }
    }

    /// Waits for a fork that another thread runs. A worker of the scope's pool helps meanwhile,
    /// or blocks if a spare thread could do more.
    #[cold]
    pub(super) fn wait_for_fork(
        &self,
        cx: Option<&ForkContext<P>>,
        fork: TaskId,
        is_done: &dyn Fn() -> bool,
    ) {
        let worker = cx.zip(self.registry()).filter(|(cx, it)| cx.works_in(*it));
        if let Some((cx, registry)) = worker {
            let stop_helping = || is_done() || registry.needs_spare_for(fork);
            abort_on_panic(|| registry.help_fork_until(cx, fork, &stop_helping));
        }
        serve_shares(&Wait::forever().uncancellable(), |wait| {
            let sleep =
                |is_over: &dyn Fn() -> bool| _ = self.blocked_joiners.wait_until(wait, is_over);
            match worker {
                Some((cx, registry)) => registry.block_for_fork(cx, fork, is_done, &sleep),
                None => sleep(is_done),
            }
            is_done()
        });
    }

    /// Wakes the thread that is in [`wait_for_fork`](Self::wait_for_fork) for `fork`, which `cx` has
    /// just finished.
    #[cold]
    pub(super) fn wake_joiner_of(&self, fork: TaskId, cx: &ForkContext<P>) {
        if let Some(registry) = self.registry() {
            registry.hand_index_over(cx, fork);
            registry.wake_joiner_of(fork);
        }
        self.blocked_joiners.wake_all();
    }

    /// Stores `panic` for the owner to resume. If one is already stored, it disposes of the new one.
    #[cold]
    pub(super) fn keep_panic(&self, panic: Panic) {
        let later = self.panic.with(|first| match first {
            None => first.replace(panic),
            Some(_) => Some(panic),
        });
        if let Some(later) = later {
            later.dispose::<P>();
        }
    }
}
