//! The pools that this process has inherited through `fork()`.
//!
//! Their workers exist only in the parent, so a task of such a pool never finishes here. A task knows
//! only its pool's address, and finds that address in this list. The list only grows. Only a process
//! with one thread changes it, so every access is `Relaxed`, and the models need not see it.

use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use core::{iter, ptr};

static NEWEST: AtomicPtr<InheritedPool> = AtomicPtr::new(ptr::null_mut());

/// A pool's entry in the list. The pool contains it, because `fork()` handlers must not allocate.
#[derive(Default)]
pub(crate) struct InheritedPool {
    pool: AtomicUsize,
    older: AtomicPtr<Self>,
}

impl InheritedPool {
    /// Lists the pool at the address `pool`.
    ///
    /// # Safety
    ///
    /// The process has one thread. This entry is not in the list yet, and is never freed.
    pub(crate) unsafe fn insert(&self, pool: usize) {
        self.pool.store(pool, Relaxed);
        self.older.store(NEWEST.swap(ptr::from_ref(self).cast_mut(), Relaxed), Relaxed);
    }

    /// Whether `matches` accepts the address of any listed pool.
    #[inline]
    pub(super) fn any(matches: impl Fn(usize) -> bool) -> bool {
        // SAFETY: a listed entry is never freed.
        let follow = |link: &AtomicPtr<Self>| unsafe { link.load(Relaxed).as_ref() };
        iter::successors(follow(&NEWEST), |entry| follow(&entry.older))
            .any(|entry| matches(entry.pool.load(Relaxed)))
    }
}
