//! Memory for closures that are too large for a job.
//!
//! Submitters take turns at one [`Arena`]. One that finds it busy takes a box, so nobody waits.

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use super::Job;
use super::arena::{Arena, Source};
use super::job::InlineBytes;
use crate::platform::Platform;
use crate::sync::{Acquire, AtomicBool, Release, UnsafeCell};

/// One pool's supply of that memory.
pub(crate) struct SharedArena {
    is_busy: AtomicBool,
    arena: UnsafeCell<Arena>,
}

// SAFETY: an arena belongs to no thread, and `is_busy` lends it to one at a time.
unsafe impl Send for SharedArena {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedArena {}

impl SharedArena {
    pub(crate) fn new() -> Self {
        Self { is_busy: AtomicBool::new(false), arena: UnsafeCell::new(Arena::default()) }
    }

    /// Like [`Job::new`], but a large closure lodges here.
    #[inline]
    pub(crate) fn job<P: Platform, F: FnOnce() + Send + 'static>(&self, task: F) -> Job<P> {
        if InlineBytes::<32>::fits::<F>() {
            return Job::new(task);
        }
        let (place, source) = self.place_for::<F>();
        // SAFETY: the place is fresh, and fit for the type.
        unsafe { place.write(task) };
        let boxed = ArenaBox { place, source };
        Job::new(move || boxed.move_out()())
    }

    #[inline]
    fn place_for<T>(&self) -> (NonNull<T>, Source) {
        // Acquire and Release: pair with each other, and pass the arena on.
        if !Arena::serves::<T>() || self.is_busy.swap(true, Acquire) {
            return Source::boxed();
        }
        // SAFETY: we have set `is_busy`.
        let placed = self.arena.with_mut(|arena| unsafe { (*arena).place_for() });
        self.is_busy.store(false, Release);
        placed
    }
}

/// Owns a closure and its memory, as a box would.
struct ArenaBox<F> {
    place: NonNull<F>,
    source: Source,
}

// SAFETY: it owns the closure, and any thread may free the memory.
unsafe impl<F: Send> Send for ArenaBox<F> {}

impl<F> ArenaBox<F> {
    /// Frees the memory before the closure runs, so that a long task holds no block.
    #[inline]
    fn move_out(self) -> F {
        let this = ManuallyDrop::new(self);
        // SAFETY: the place holds the closure, which is read once, and came with this source.
        unsafe {
            let task = this.place.read();
            this.source.free(this.place.cast::<MaybeUninit<F>>());
            task
        }
    }
}

impl<F> Drop for ArenaBox<F> {
    fn drop(&mut self) {
        // Moving out first frees the memory even if the closure's destructor panics.
        drop(Self { place: self.place, source: self.source }.move_out());
    }
}
