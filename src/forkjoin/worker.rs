//! [`WorkerState`], the part of a worker that other threads use.
//!
//! A worker keeps three kinds of work, each in deques of its own:
//!
//! | Work | Comes from | Deque |
//! |---|---|---|
//! | `StackJob` | `join` | `stack_jobs` |
//! | `HeapJob` | `Scope::fork` | `forks` and `inbox`, in each of `frames` |
//! | Task | `execute` or `submit`, called on this worker | `local_queue` |

use core::ptr;

use super::frame::FrameStack;
use crate::lockfree::chase_lev::FenceFreeDeque;
use crate::platform::Platform;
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
            }
        }
    }

    /// Whether a thief might find a `StackJob` or a `HeapJob` here.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        #[cfg(feature = "alloc")]
        if self.frames.iter().any(|frame| frame.has_forks()) {
            return true;
        }
        self.stack_jobs.oldest_index().is_some()
    }
}

cfg_arc! {
    pub(super) use super::local_queue::LocalQueue;
}

cfg_not_arc! {
    /// There is no allocated pool, so a worker has no tasks.
    pub(super) struct LocalQueue<P>(core::marker::PhantomData<fn() -> P>);

    impl<P> LocalQueue<P> {
        const fn new() -> Self {
            Self(core::marker::PhantomData)
        }
    }
}
