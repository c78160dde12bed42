//! [`WorkList`]: a doubly linked list of work items, whose links are inside the items.
//!
//! A [`WorkNode`] is the part of a work item that does not depend on its type, and a [`NodeRef`]
//! points to one. A node belongs to one scheduler for ever. Its [`NodeState`] is accessed only under
//! that scheduler's lock.

use core::ptr::NonNull;

use super::timers::TimerKey;
use crate::platform::Instant;
use crate::sync::UnsafeCell;

/// The run that a work item has been asked for, and has not started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NextRun {
    None,
    /// It is due now.
    Ready,
    /// It is due at the node's deadline.
    Delayed,
    /// It is due now, and a `flush` waits for it. It can no longer be moved or cancelled.
    Flushed,
}

#[derive(Clone, Copy)]
pub(super) struct NodeState {
    previous: Option<NodeRef>,
    next: Option<NodeRef>,
    pub(super) key: TimerKey,
    pub(super) next_run: NextRun,
    /// Whether a thread has taken the item out of its list to run it, and has not finished.
    pub(super) is_running: bool,
    /// Whether a `cancel_and_wait` waits for the end of a run, and forbids the next.
    pub(super) is_cancelling: bool,
    /// How many runs have ended. It wraps.
    pub(super) ended_runs: usize,
}

/// Ends the run of the item at `node`. If `calls_handler` is false, the run is skipped.
pub(super) type RunFn = unsafe fn(node: NodeRef, calls_handler: bool);

pub(super) struct WorkNode {
    state: UnsafeCell<NodeState>,
    pub(super) run: RunFn,
}

impl WorkNode {
    const_fn! {
        pub(super) const fn new(run: RunFn) -> Self {
            let state = NodeState {
                previous: None,
                next: None,
                key: TimerKey { deadline: Instant::ZERO, rank: 0 },
                next_run: NextRun::None,
                is_running: false,
                is_cancelling: false,
                ended_runs: 0,
            };
            Self { state: UnsafeCell::new(state), run }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NodeRef(NonNull<WorkNode>);

// SAFETY: the node lives for ever, and its scheduler's lock guards its state.
unsafe impl Send for NodeRef {}

impl NodeRef {
    /// # Safety
    ///
    /// `node` lives for ever. [`state`](Self::state) and the methods of [`WorkList`] are called for
    /// it only under the lock of one scheduler, and that scheduler's lists are the only ones to hold it.
    #[inline(always)]
    pub(super) unsafe fn new(node: NonNull<WorkNode>) -> Self {
        Self(node)
    }

    pub(super) fn as_ptr(self) -> NonNull<WorkNode> {
        self.0
    }

    /// `access` must not call this for the same node.
    #[inline(always)]
    pub(super) fn state<R>(self, access: impl FnOnce(&mut NodeState) -> R) -> R {
        // SAFETY: the node is alive and the lock is held, as `new` requires. Calls do not nest.
        unsafe { self.0.as_ref().state.with_mut(|state| access(&mut *state)) }
    }

    #[inline(always)]
    pub(super) fn previous(self) -> Option<Self> {
        self.state(|it| it.previous)
    }
}

pub(super) struct WorkList {
    pub(super) first: Option<NodeRef>,
    pub(super) last: Option<NodeRef>,
}

impl WorkList {
    pub(super) const EMPTY: Self = Self { first: None, last: None };

    /// Adds `node`, which is in no list, at the end.
    #[inline(always)]
    pub(super) fn push_last(&mut self, node: NodeRef) {
        self.join(self.last, Some(node));
        self.join(Some(node), None);
    }

    /// Adds `node`, which is in no list, after `previous` or else at the front.
    pub(super) fn insert_after(&mut self, previous: Option<NodeRef>, node: NodeRef) {
        let next = previous.map_or(self.first, |it| it.state(|it| it.next));
        self.join(previous, Some(node));
        self.join(Some(node), next);
    }

    /// Removes `node`, which is in this list.
    pub(super) fn remove(&mut self, node: NodeRef) {
        let (previous, next) = node.state(|it| (it.previous, it.next));
        self.join(previous, next);
    }

    /// Makes two nodes neighbours. `None` stands for an end of the list.
    #[inline(always)]
    fn join(&mut self, previous: Option<NodeRef>, next: Option<NodeRef>) {
        match previous {
            Some(previous) => previous.state(|it| it.next = next),
            None => self.first = next,
        }
        match next {
            Some(next) => next.state(|it| it.previous = previous),
            None => self.last = previous,
        }
    }
}
