//! Memory for closures that are too large to be stored inside a job.
//!
//! A [`SharedArena`] is an [`Arena`] behind a try-lock. A submitter that finds it locked uses a box
//! instead, so no submitter waits. An [`ArenaBox`] owns one closure in either kind of memory.

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use super::arena::{Arena, MemorySource};
use super::job::{InlineBytes, Job};
use crate::platform::Platform;
use crate::sync::{Acquire, AtomicBool, Release, UnsafeCell};

/// The arena that all submitters of one pool share.
pub(crate) struct SharedArena {
    is_busy: AtomicBool,
    arena: UnsafeCell<Arena>,
}

// SAFETY: an arena has no state that is tied to a thread.
unsafe impl Send for SharedArena {}
// SAFETY: `is_busy` gives `arena` to one thread at a time.
unsafe impl Sync for SharedArena {}

impl SharedArena {
    pub(crate) fn new() -> Self {
        Self { is_busy: AtomicBool::new(false), arena: UnsafeCell::new(Arena::default()) }
    }

    /// Like [`Job::new`], but a large closure is stored in the arena.
    #[inline]
    pub(crate) fn job<P: Platform, F: FnOnce() + Send + 'static>(&self, task: F) -> Job<P> {
        if InlineBytes::<32>::fits::<F>() {
            return Job::new(task);
        }
        let (memory, source) = self.allocate_value::<F>();
        // SAFETY: `memory` is unused memory for an `F`.
        unsafe { memory.write(task) };
        let boxed = ArenaBox { memory, source };
        Job::new(move || boxed.move_out()())
    }

    #[inline]
    fn allocate_value<T>(&self) -> (NonNull<T>, MemorySource) {
        // Acquire: pairs with the Release below, so this thread sees the last user's writes to `arena`.
        if !Arena::serves::<T>() || self.is_busy.swap(true, Acquire) {
            return MemorySource::boxed();
        }
        // SAFETY: this thread changed `is_busy` to true, so it has exclusive access.
        let allocated = self.arena.with_mut(|arena| unsafe { (*arena).allocate_value() });
        // Release: pairs with the Acquire above, on the next thread that uses `arena`.
        self.is_busy.store(false, Release);
        allocated
    }
}

/// Owns a closure and its memory, as a box would.
struct ArenaBox<F> {
    memory: NonNull<F>,
    source: MemorySource,
}

// SAFETY: it owns the closure, and any thread may free the memory.
unsafe impl<F: Send> Send for ArenaBox<F> {}

impl<F> ArenaBox<F> {
    /// Frees the memory before the closure runs, so that a long task does not keep a block alive.
    #[inline]
    fn move_out(self) -> F {
        let this = ManuallyDrop::new(self);
        // SAFETY: `memory` holds the closure, which is read only once, and `source` belongs to it.
        unsafe {
            let task = this.memory.read();
            this.source.free(this.memory.cast::<MaybeUninit<F>>());
            task
        }
    }
}

impl<F> Drop for ArenaBox<F> {
    fn drop(&mut self) {
        // Moving out first frees the memory even if the closure's destructor panics.
        drop(Self { memory: self.memory, source: self.source }.move_out());
    }
}
