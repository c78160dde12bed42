//! The record of which job descends from which.
//!
//! A joiner runs only jobs that descend from the one that it waits for. This is the leapfrogging of
//! Wagner and Calder (1993), made transitive. The joiner must know a job's ancestors before it steals
//! the job, when it may not yet dereference it. So the ancestors are recorded with the workers, in
//! memory that lives as long as the pool.
//!
//! A worker *opens* a [`Frame`] when it starts a stolen job or a scope, and *closes* it when that ends.
//! The frame's `task` identifies that job or scope, and its `parent` is the frame that this came from.
//! Each job that the worker pushes belongs to its innermost open frame. The job descends from that
//! frame's `task`, and from the `task` of every frame in the chain of parents. A [`FrameStack`] holds
//! one worker's frames, and reuses those that are closed.
//!
//! A task waits for every job that descends from it, with one exception. The frame of a stolen fork
//! holds the further forks that it makes in the same scope, and only that scope waits for those.
//!
//! A frame also points to the [`Cancellation`] of the task that its jobs are parts of. So a worker
//! opens a frame when one of its tasks first forks, too. Every other frame copies its parent's pointer.
//!
//! # Why a thief may rely on what it reads here
//!
//! 1. A frame stays open while any of its jobs is in a deque.
//! 2. A frame's parent stays open at least as long, because it waits for the frame's task.
//! 3. A thief reads the chain between the `peek` and the `take` of its steal. If `take` succeeds, the
//!    job was in the deque all that time, so by 1 and 2 the chain did not change. If `take` fails, the
//!    thief discards what it has read.
//!
//! So a frame's fields are `Relaxed`. The push of a job publishes them, and only a thief whose `take`
//! will fail can see them change. Such a thief still finds a finite chain of valid frames, because
//! `ancestors` bounds the chain, and `parent` is stored with `Release` and loaded with `Acquire`.
//!
//! `first_index` wraps with the deque's indices. If a frame stays open for a multiple of
//! 2^`usize::BITS` joins, a few of its jobs seem to belong to the frame outside it. The frame's joiners
//! then do not help with those jobs, and a thief runs them with the outer frame's cancellation.

use core::ptr::{self, NonNull};

#[cfg(feature = "alloc")]
use crate::lockfree::chase_lev::{ChaseLev, Growing};
use crate::lockfree::{Table, Vacant};
use crate::platform::Cancellation;
use crate::sync::{Acquire, AtomicPtr, AtomicUsize, Relaxed, Release, SeqCst};

/// With `alloc` a worker can open more frames. Without it, a joiner that has this many only waits.
const INLINE_FRAMES: usize = if crate::sync::SHRUNK { 2 } else { 8 };

/// The address of a `StackJob`, a `HeapJob` or a `ScopeState`. It is compared, and never dereferenced.
pub(super) type TaskId = NonNull<()>;

pub(super) struct Frame {
    /// The [`TaskId`] of what the frame was opened for, or null.
    task: AtomicPtr<()>,
    parent: AtomicPtr<Frame>,
    /// A [`Cancellation`] that outlives this use of the frame, or null.
    cancellation: AtomicPtr<()>,
    /// The length of the chain of parents.
    ancestors: AtomicUsize,
    /// The index in the worker's `stack_jobs` at which this frame's jobs begin.
    first_index: AtomicUsize,
    /// Only a large pool fills this in.
    #[cfg(feature = "alloc")]
    pub(super) relatives: super::relatives::Relatives,
    /// The `ScopeState` of the forks in `forks` and `inbox`.
    #[cfg(feature = "alloc")]
    pub(super) scope: AtomicPtr<()>,
    /// The forks that this frame's worker has made in `scope`.
    #[cfg(feature = "alloc")]
    pub(super) forks: ChaseLev<Growing>,
    #[cfg(feature = "alloc")]
    pub(super) forks_age: super::age::Age,
    /// In a scope's root frame, the forks made by threads that have no frame in that scope.
    #[cfg(feature = "alloc")]
    pub(super) inbox: ChaseLev<Growing>,
}

impl Vacant for Frame {
    fn vacant() -> Self {
        Self::new()
    }
}

impl Frame {
    const_fn! {
        const fn new() -> Self {
            Self {
                task: AtomicPtr::new(ptr::null_mut()),
                parent: AtomicPtr::new(ptr::null_mut()),
                cancellation: AtomicPtr::new(ptr::null_mut()),
                ancestors: AtomicUsize::new(0),
                first_index: AtomicUsize::new(0),
                #[cfg(feature = "alloc")]
                relatives: super::relatives::Relatives::new(),
                #[cfg(feature = "alloc")]
                scope: AtomicPtr::new(ptr::null_mut()),
                #[cfg(feature = "alloc")]
                forks: ChaseLev::starting_at(0, Growing::new()),
                #[cfg(feature = "alloc")]
                forks_age: super::age::Age::new(),
                #[cfg(feature = "alloc")]
                inbox: ChaseLev::starting_at(0, Growing::new()),
            }
        }
    }

    /// This frame, and then its chain of parents.
    pub(super) fn with_ancestors(&self) -> impl Iterator<Item = &Self> {
        // Acquire: pairs with the store to `parent` in `with_frame`. If weaker, a late thief could
        // follow a new parent into a table segment whose initialization it has not seen.
        // SAFETY: a parent is a frame of the same pool, and frames live as long as their pool.
        core::iter::successors(Some(self), |frame| unsafe { frame.parent.load(Acquire).as_ref() })
            .take(self.ancestors.load(Relaxed).saturating_add(1))
    }

    /// Whether this frame's jobs descend from `task`.
    pub(super) fn descends_from(&self, task: TaskId) -> bool {
        self.with_ancestors().any(|frame| frame.task.load(Relaxed) == task.as_ptr())
    }

    /// Whether `task` waits for the forks in this frame's `forks` and `inbox`.
    #[cfg(feature = "alloc")]
    pub(super) fn has_forks_awaited_by(&self, task: TaskId) -> bool {
        // The order matters, because `clear_task` may come between two loads of `task`.
        match self.is_for(task) {
            true => self.scope.load(Relaxed) == task.as_ptr(),
            false => self.descends_from(task),
        }
    }

    /// Whether this frame was opened for `task`.
    #[cfg(feature = "alloc")]
    pub(super) fn is_for(&self, task: TaskId) -> bool {
        self.task.load(Relaxed) == task.as_ptr()
    }

    /// The cancellation of the task that this frame's jobs are parts of.
    ///
    /// # Safety
    ///
    /// The frame stays open while the result is in use.
    #[inline]
    pub(super) unsafe fn cancellation(&self) -> Option<&Cancellation<'_>> {
        // SAFETY: `with_frame` borrows the value for as long as the frame is open.
        unsafe { self.cancellation.load(Relaxed).cast::<Cancellation<'_>>().as_ref() }
    }

    /// Says that this frame's jobs no longer descend from its `task`.
    #[cfg(feature = "alloc")]
    pub(super) fn clear_task(&self) {
        self.task.store(ptr::null_mut(), Relaxed);
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn has_forks(&self) -> bool {
        !self.forks.is_empty() || !self.inbox.is_empty()
    }
}

/// The frames of a worker whose deque has `SLOTS` slots. Only that worker opens and closes them.
pub(super) struct FrameStack<const SLOTS: usize> {
    /// How many frames are open. They are the first ones in `table`, outermost first.
    open: AtomicUsize,
    table: Table<Frame, INLINE_FRAMES>,
}

impl<const SLOTS: usize> FrameStack<SLOTS> {
    const_fn! {
        pub(super) const fn new() -> Self {
            let table = Table::new(array_of![Frame::new(); INLINE_FRAMES]);
            Self { open: AtomicUsize::new(0), table }
        }
    }

    /// Whether the worker can open another frame.
    pub(super) fn has_room(&self) -> bool {
        // Relaxed: the worker reads its own store.
        cfg!(feature = "alloc") || self.open.load(Relaxed) < INLINE_FRAMES
    }

    /// Runs `work` in a new frame. `parent` is a frame of the same pool. If `work` unwinds, it must
    /// leave no job behind.
    #[inline]
    pub(super) fn with_frame<R>(
        &self,
        task: TaskId,
        parent: Option<&Frame>,
        cancellation: Option<&Cancellation<'_>>,
        first_index: usize,
        work: impl FnOnce(&Frame) -> R,
    ) -> R {
        let outer = self.open.load(Relaxed);
        let frame = self.table.get_or_grow(outer).expect("the worker checked `has_room`");
        frame.task.store(task.as_ptr(), Relaxed);
        // Release: pairs with the load of `parent` in `with_ancestors`. If weaker, a late thief could
        // read uninitialized memory.
        frame.parent.store(parent.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
        let cancellation = cancellation.map_or(ptr::null(), ptr::from_ref);
        frame.cancellation.store(cancellation.cast_mut().cast(), Relaxed);
        let ancestors = parent.map_or(0, |parent| parent.ancestors.load(Relaxed) + 1);
        frame.ancestors.store(ancestors, Relaxed);
        frame.first_index.store(first_index, Relaxed);
        // Release: pairs with the loads of `open` in `frame_of` and `iter`. A thief can count a frame
        // that was opened after its job was pushed. If weaker, it could read that frame's fields from
        // an earlier use, and a joiner could then run a job that does not descend from what it awaits.
        self.open.store(outer + 1, Release);
        // Release: pairs with the loads of `open` in `frame_of` and `iter`. If weaker, a thief could
        // read this count, and then an outer frame's fields from an earlier use.
        let _close = crate::queue::OnDrop(|| self.open.store(outer, Release));
        work(frame)
    }

    /// The frame that the job at `index` belongs to. On a platform without thread-locals, the jobs
    /// of the outermost task have none.
    #[inline]
    pub(super) fn frame_of(&self, index: usize) -> Option<&Frame> {
        // Acquire: pairs with the stores to `open` in `with_frame`. If weaker, a thief could count a
        // new frame, read its `first_index` from an earlier use, and assign the job to that frame.
        let open = self.open.load(Acquire);
        let is_later = |frame: &Frame| {
            (1..=SLOTS).contains(&frame.first_index.load(Relaxed).wrapping_sub(index))
        };
        (0..open).rev().filter_map(|at| self.table.get(at)).find(|frame| !is_later(frame))
    }

    /// The open frames. The outermost come first, because their forks are usually the largest.
    #[cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "only forks are found by frame"))]
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Frame> {
        // SeqCst: pairs with the fence in `ScopeLocal::push`, so a worker that is about to sleep finds
        // every frame that holds a fork. It also acquires the stores to `open` in `with_frame`. If
        // weaker, a thief could count a frame whose table segment it does not see, and miss its forks.
        self.table.iter().take(self.open.load(SeqCst))
    }
}
