//! [`WorkerState`], the part of a worker that other threads use.
//!
//! A worker keeps three kinds of work, each in deques of its own:
//!
//! | Work | Comes from | Deque |
//! |---|---|---|
//! | `StackJob` | `join` | `stack_jobs` |
//! | `HeapJob` | `Scope::fork` | `forks` and `inbox`, in each of `frames` |
//! | Task | `execute` or `submit`, called on this worker | `local_queue` |

#[cfg(feature = "alloc")]
use core::cell::Cell;
use core::ptr;

use super::frame::FrameStack;
use crate::lockfree::chase_lev::FenceFreeDeque;
use crate::platform::Platform;
#[cfg(feature = "alloc")]
use crate::sync::AtomicBool;
use crate::sync::{AtomicPtr, AtomicUsize};
use crate::wait::WaitSet;

/// How many of one worker's nested joins can be stolen. Deeper ones run both closures in place.
///
/// It is 511, and 31 on a chip with no operating system.
pub const DEQUE_CAPACITY: usize = SLOTS - 1;

pub(super) const SLOTS: usize = match (crate::sync::SHRUNK, cfg!(target_os = "none")) {
    (true, _) => 8,
    (_, true) => 32,
    _ => 512,
};

/// What the allocated pool keeps for the thread that is in a cell. Only that thread uses it.
#[cfg(feature = "alloc")]
pub(super) struct Occupant {
    /// The thread's slot in the engine. A guest has none.
    pub(super) slot: Cell<Option<usize>>,
    /// The index that the thread has taken since it last slept.
    pub(super) index: Cell<Option<usize>>,
    /// Whether the thread runs a broadcast, so that its index must be its slot.
    pub(super) is_broadcasting: Cell<bool>,
    /// Whether a guest has queued a task.
    pub(super) has_queued: Cell<bool>,
    /// The context from which the thread has entered the cell, or null.
    pub(super) outer: Cell<*const crate::platform::Context>,
    /// Whether the thread blocks in a join, and has told `Indexes` which.
    pub(super) is_joining: Cell<bool>,
    /// In a large pool, how many joins `fence_first_joins` covers. Elsewhere it is 0.
    pub(super) first_fences: Cell<usize>,
    /// How many of those are left.
    #[cfg_attr(target_os = "none", allow(dead_code, reason = "a chip has no large pool"))]
    pub(super) fences_left: Cell<usize>,
}

#[cfg(feature = "alloc")]
impl Occupant {
    pub(super) const fn new() -> Self {
        Self {
            slot: Cell::new(None),
            index: Cell::new(None),
            is_broadcasting: Cell::new(false),
            has_queued: Cell::new(false),
            outer: Cell::new(ptr::null()),
            is_joining: Cell::new(false),
            first_fences: Cell::new(0),
            fences_left: Cell::new(0),
        }
    }

    #[inline]
    pub(super) fn is_in_large_pool(&self) -> bool {
        !cfg!(target_os = "none") && self.first_fences.get() > 0
    }
}

#[repr(C)]
pub(super) struct WorkerState<P: Platform> {
    /// The second closures of the worker's unfinished joins. This field is first so that `join`
    /// reaches it without an offset.
    pub(super) stack_jobs: FenceFreeDeque<SLOTS>,
    pub(super) frames: FrameStack<SLOTS>,
    /// The `TaskId` that the worker waits for while it is a sleepy joiner, and otherwise null.
    pub(super) awaited: AtomicPtr<()>,
    /// Where the worker sleeps as a joiner.
    pub(super) latch: WaitSet<P, 1>,
    /// How often the worker has stolen. Only its own thread writes this.
    pub(super) steals: AtomicUsize,
    /// The tasks that this worker has submitted. Only the allocated pool uses it.
    pub(super) local_queue: LocalQueue<P>,
    /// Whether the last thread here was a guest. Every access is Relaxed: it is a hint.
    #[cfg(feature = "alloc")]
    pub(super) is_guest: AtomicBool,
    /// Whether the thread here has asked for its index. It is written under the lock of `Indexes`.
    #[cfg(feature = "alloc")]
    pub(super) uses_index: AtomicBool,
    /// The module `order` describes these two.
    #[cfg(feature = "alloc")]
    pub(super) keeps_order: AtomicBool,
    #[cfg(feature = "alloc")]
    pub(super) is_held_back: AtomicBool,
    /// The cell's position in the allocated pool. Every access is Relaxed: the first thread in the cell
    /// writes it before it pushes, and it never changes.
    #[cfg(feature = "alloc")]
    pub(super) number: AtomicUsize,
}

impl<P: Platform> WorkerState<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                stack_jobs: FenceFreeDeque::new(),
                frames: FrameStack::new(),
                awaited: AtomicPtr::new(ptr::null_mut()),
                latch: WaitSet::new(),
                steals: AtomicUsize::new(0),
                local_queue: LocalQueue::new(),
                #[cfg(feature = "alloc")]
                is_guest: AtomicBool::new(false),
                #[cfg(feature = "alloc")]
                uses_index: AtomicBool::new(false),
                #[cfg(feature = "alloc")]
                keeps_order: AtomicBool::new(false),
                #[cfg(feature = "alloc")]
                is_held_back: AtomicBool::new(false),
                #[cfg(feature = "alloc")]
                number: AtomicUsize::new(0),
            }
        }
    }

    #[inline]
    pub(super) fn is_guest(&self) -> bool {
        #[cfg(feature = "alloc")]
        return self.is_guest.load(crate::sync::Relaxed);
        #[cfg(not(feature = "alloc"))]
        false
    }

    #[inline]
    pub(super) fn number(&self) -> usize {
        #[cfg(feature = "alloc")]
        return self.number.load(crate::sync::Relaxed);
        #[cfg(not(feature = "alloc"))]
        0
    }

    /// Whether a thief might find a job of any kind here.
    #[inline]
    pub(super) fn has_work_or_task(&self) -> bool {
        self.has_work() || !self.local_queue.is_empty()
    }

    /// Whether a thief might find a `StackJob` or a `HeapJob` here.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        let has_stack_job = self.stack_jobs.oldest_index().is_some();
        #[cfg(feature = "alloc")]
        return has_stack_job || self.frames.iter().any(|frame| frame.has_forks());
        #[cfg(not(feature = "alloc"))]
        has_stack_job
    }
}

cfg_arc! {
    pub(super) use super::local_queue::LocalQueue;

    impl<P: Platform> WorkerState<P> {
        /// Whether the oldest of all this worker's jobs is a task.
        pub(super) fn is_oldest_job_a_task(&self) -> bool {
            let age = &self.local_queue.age;
            !self.local_queue.is_empty()
                && self.stack_jobs.oldest_index().is_none_or(|index| age.is_older_than_index(index))
                && self.frames.iter().all(|it| it.forks.is_empty() || age.is_older_than(&it.forks_age))
        }
    }
}

cfg_not_arc! {
    /// There is no allocated pool, so a worker has no tasks.
    pub(super) struct LocalQueue<P>(core::marker::PhantomData<fn() -> P>);

    impl<P> LocalQueue<P> {
        const fn new() -> Self {
            Self(core::marker::PhantomData)
        }

        fn is_empty(&self) -> bool {
            true
        }
    }

    impl<P: Platform> WorkerState<P> {
        /// Only the allocated pool holds a thief back.
        #[inline(always)]
        pub(super) fn may_take(
            &self,
            _victim: &Self,
            _frame: Option<&super::frame::Frame>,
            _index: Option<usize>,
            _awaited: Option<super::frame::TaskId>,
        ) -> bool {
            true
        }
    }
}
