//! What one worker shows to the others.

use core::ptr;

use super::frame::Frames;
use super::registry::DynRegistry;
use crate::lockfree::Vacant;
use crate::lockfree::chase_lev::FenceFreeDeque;
use crate::platform::Platform;
use crate::sync::{AtomicPtr, AtomicUsize, Padded, UnsafeCell};
use crate::wait::WaitSet;

/// How many of one worker's nested joins can be stolen. Deeper ones run both halves in place.
///
/// It is 511, and 31 on a chip with no operating system.
pub const DEQUE_CAPACITY: usize = SLOTS - 1;

const SLOTS: usize = match (crate::sync::SHRUNK, cfg!(target_os = "none")) {
    (true, _) => 8,
    (_, true) => 32,
    _ => 512,
};

/// One worker's place in a pool. A thread holds it for as long as it works there.
#[repr(C)]
pub(super) struct WorkerState<P: Platform> {
    /// The second halves of the worker's unfinished joins.
    pub(super) stack_jobs: FenceFreeDeque<SLOTS>,
    pub(super) frames: Frames,
    /// What the worker waits for while it may be asleep in a join, or null.
    pub(super) awaited: AtomicPtr<()>,
    /// Where it sleeps then.
    pub(super) latch: WaitSet<P, 1>,
    /// How often it has stolen. Only the holder writes it.
    pub(super) steals: AtomicUsize,
    /// The holder's pool, which no other thread reads. A caller that works alone has none.
    pub(super) registry: UnsafeCell<Option<*const dyn DynRegistry<P>>>,
    /// The holder's innermost `ScopeLocal` in a scope, which no other thread reads.
    #[cfg(feature = "alloc")]
    pub(super) scope_local: AtomicPtr<()>,
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(super) local_queue: crate::lockfree::deque::BoxDeque<crate::task::Job<P>>,
}

// SAFETY: `registry` is touched only by the thread that holds the seat, and the rest is atomic.
unsafe impl<P: Platform> Sync for WorkerState<P> {}
// SAFETY: `registry` means nothing unless a thread holds the seat, which then borrows it.
unsafe impl<P: Platform> Send for WorkerState<P> {}

impl<P: Platform> WorkerState<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                stack_jobs: FenceFreeDeque::new(),
                frames: Frames::new(),
                awaited: AtomicPtr::new(ptr::null_mut()),
                latch: WaitSet::new(),
                steals: AtomicUsize::new(0),
                registry: UnsafeCell::new(None),
                #[cfg(feature = "alloc")]
                scope_local: AtomicPtr::new(ptr::null_mut()),
                #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
                local_queue: crate::lockfree::deque::BoxDeque::new(),
            }
        }
    }

    /// Whether a thief might find something here.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        #[cfg(feature = "alloc")]
        if self.frames.iter().any(|frame| !frame.forks.is_empty() || !frame.inbox.is_empty()) {
            return true;
        }
        self.stack_jobs.oldest_index().is_some()
    }
}

impl<P: Platform> Vacant for Padded<WorkerState<P>> {
    fn vacant() -> Self {
        Padded::new(WorkerState::new())
    }
}
