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

    #[inline]
    pub(super) fn any_exists() -> bool {
        !NEWEST.load(Relaxed).is_null()
    }

    /// The addresses of the listed pools.
    #[inline]
    fn addresses() -> impl Iterator<Item = usize> {
        // SAFETY: a listed entry is never freed.
        let follow = |link: &AtomicPtr<Self>| unsafe { link.load(Relaxed).as_ref() };
        iter::successors(follow(&NEWEST), move |entry| follow(&entry.older))
            .map(|entry| entry.pool.load(Relaxed))
    }
}

/// The pools that a task needs, in one word: none, the address of one, or *any*.
///
/// *Any* is odd, and holds the length that the list had then. It stands for every pool that is listed
/// later. A task that is made in the child thus never counts as the parent's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolSet(usize);

impl PoolSet {
    pub(super) const EMPTY: Self = Self(0);

    /// The pool at this address. `PoolId::NO_WORKERS` is the only odd one, and gives the empty set.
    #[inline]
    pub(super) fn of(pool: usize) -> Self {
        Self(pool & !1)
    }

    #[inline]
    pub(super) fn any() -> Self {
        Self(2 * InheritedPool::addresses().count() + 1)
    }

    /// Neither set has an inherited pool.
    #[inline]
    pub(super) fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::EMPTY, set) | (set, Self::EMPTY) => set,
            _ if self == other => self,
            _ => Self::any(),
        }
    }

    pub(super) fn has_inherited_pool(self) -> bool {
        match self.0 % 2 {
            0 => InheritedPool::addresses().any(|pool| pool == self.0),
            _ => self != Self::any(),
        }
    }
}
