//! What one worker shows to the others.

use core::ptr;

use super::level::Levels;
use super::team::Crew;
use crate::lockfree::Vacant;
use crate::lockfree::chase_lev::LightDeque;
use crate::platform::Platform;
use crate::shim::{AtomicPtr, AtomicUsize, Padded, UnsafeCell};
use crate::wait::WaitSet;

/// How many of one worker's nested joins can be stolen. Deeper ones run both halves in place.
///
/// It is 511, and 31 on a chip with no operating system.
pub const DEQUE_CAPACITY: usize = SLOTS - 1;

const SLOTS: usize = match (crate::shim::SHRUNK, cfg!(target_os = "none")) {
    (true, _) => 8,
    (_, true) => 32,
    _ => 512,
};

/// One worker's place in a pool. A thread holds it for as long as it works there.
#[repr(C)]
pub(super) struct Seat<P: Platform> {
    /// The second halves of the worker's unfinished joins.
    pub(super) halves: LightDeque<SLOTS>,
    pub(super) levels: Levels,
    /// What the worker waits for while it may be asleep in a join, or null.
    pub(super) awaited: AtomicPtr<()>,
    /// Where it sleeps then.
    pub(super) bell: WaitSet<P, 1>,
    /// How often it has stolen. Only the holder writes it.
    pub(super) steals: AtomicUsize,
    /// The holder's pool, which no other thread reads. A caller that works alone has none.
    pub(super) crew: UnsafeCell<Option<*const dyn Crew<P>>>,
    /// The holder's innermost `Share` in a scope, which no other thread reads.
    #[cfg(feature = "alloc")]
    pub(super) share: AtomicPtr<()>,
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(super) desk: super::stealing::Desk<P>,
}

// SAFETY: `crew` is touched only by the thread that holds the seat, and the rest is atomic.
unsafe impl<P: Platform> Sync for Seat<P> {}
// SAFETY: `crew` means nothing unless a thread holds the seat, which then borrows it.
unsafe impl<P: Platform> Send for Seat<P> {}

impl<P: Platform> Seat<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                halves: LightDeque::new(),
                levels: Levels::new(),
                awaited: AtomicPtr::new(ptr::null_mut()),
                bell: WaitSet::new(),
                steals: AtomicUsize::new(0),
                crew: UnsafeCell::new(None),
                #[cfg(feature = "alloc")]
                share: AtomicPtr::new(ptr::null_mut()),
                #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
                desk: super::stealing::Desk::new(),
            }
        }
    }

    /// Whether a thief might find something here.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        #[cfg(feature = "alloc")]
        if self.levels.iter().any(|level| !level.forks.is_empty() || !level.inbox.is_empty()) {
            return true;
        }
        self.halves.oldest_index().is_some()
    }
}

impl<P: Platform> Vacant for Padded<Seat<P>> {
    fn vacant() -> Self {
        Padded::new(Seat::new())
    }
}
