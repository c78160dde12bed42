//! Which work descends from which.
//!
//! A joiner runs only work that descends from what it waits for: the leapfrogging of Wagner and
//! Calder (1993), made transitive. It must know that before it steals, when it may not yet look at
//! the item. So ancestry is kept with the workers, in memory that lasts as long as the pool.
//!
//! A worker opens a *level* when it starts stolen work or a scope. The level names that work as its
//! *subject*, and points to the level that the work came from. Everything that the worker pushes
//! meanwhile belongs to the level, and so descends from each subject up the chain.
//!
//! # Why a thief may trust what it reads here
//!
//! 1. A level stays open while any of its items is in a deque.
//! 2. A level's parent stays open at least as long, because it waits for the level's work.
//! 3. A thief reads the chain between sighting an item and taking it. If it takes the item, the item
//!    was there all along, so by 1 and 2 the chain did not change. If not, it forgets what it read.
//!
//! The fields are therefore `Relaxed`: the push of an item publishes them, and only a reader whose
//! CAS will fail can see them change. Such a reader still finds a finite chain of valid levels,
//! because `parent` alone is released and acquired.
//!
//! `first_index` is a deque index. If a level stays open for a multiple of 2^`usize::BITS` joins, a
//! few of its halves are credited to the level outside it, and its joiners do not help with those.

use core::ptr::{self, NonNull};

use super::DEQUE_CAPACITY;
#[cfg(feature = "alloc")]
use crate::lockfree::chase_lev::{ChaseLev, Growing};
use crate::lockfree::{Table, Vacant};
use crate::sync::{Acquire, AtomicPtr, AtomicUsize, Relaxed, Release, SeqCst};

/// With `alloc` there can be more. Without, a joiner this deep waits and does not help.
const INLINE_FRAMES: usize = if crate::sync::SHRUNK { 2 } else { 8 };

/// The address of a half, a fork or a scope. It is only ever compared.
pub(super) type TaskId = NonNull<()>;

pub(super) struct Frame {
    task: AtomicPtr<()>,
    parent: AtomicPtr<Frame>,
    /// How many levels lie up the chain.
    ancestors: AtomicUsize,
    /// The index in the worker's deque at which this level's halves begin.
    first_index: AtomicUsize,
    /// The scope whose forks the next two deques hold.
    #[cfg(feature = "alloc")]
    pub(super) scope: AtomicPtr<()>,
    /// The forks that this level's worker has made in the level's scope.
    #[cfg(feature = "alloc")]
    pub(super) forks: ChaseLev<Growing>,
    /// On a scope's first level, the forks made by threads that have no level in that scope.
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
                ancestors: AtomicUsize::new(0),
                first_index: AtomicUsize::new(0),
                #[cfg(feature = "alloc")]
                scope: AtomicPtr::new(ptr::null_mut()),
                #[cfg(feature = "alloc")]
                forks: ChaseLev::new(Growing::new()),
                #[cfg(feature = "alloc")]
                inbox: ChaseLev::new(Growing::new()),
            }
        }
    }

    /// Whether this level's items descend from `task`.
    pub(super) fn descends_from(&self, task: TaskId) -> bool {
        // Acquire: pairs with the store in `within`. If weaker, a thief that is late could follow a
        // new parent into a table segment whose initialization it has not seen.
        // SAFETY: a parent is a level of the same pool, and levels live as long as their pool.
        core::iter::successors(Some(self), |frame| unsafe { frame.parent.load(Acquire).as_ref() })
            .take(self.ancestors.load(Relaxed).saturating_add(1))
            .any(|frame| frame.task.load(Relaxed) == task.as_ptr())
    }

    /// Forgets a subject that is about to be freed, since another may get its address.
    #[cfg(feature = "alloc")]
    pub(super) fn clear_task(&self) {
        self.task.store(ptr::null_mut(), Relaxed);
    }

    fn began_after(&self, index: usize) -> bool {
        (1..=DEQUE_CAPACITY + 1).contains(&self.first_index.load(Relaxed).wrapping_sub(index))
    }
}

/// One worker's open levels, outermost first. Only that worker opens and closes them.
pub(super) struct Frames {
    open: AtomicUsize,
    table: Table<Frame, INLINE_FRAMES>,
}

impl Frames {
    const_fn! {
        pub(super) const fn new() -> Self {
            let table = Table::new(array_of![Frame::new(); INLINE_FRAMES]);
            Self { open: AtomicUsize::new(0), table }
        }
    }

    /// Whether the worker can open another.
    pub(super) fn has_room(&self) -> bool {
        // Relaxed: the worker reads its own store.
        cfg!(feature = "alloc") || self.open.load(Relaxed) < INLINE_FRAMES
    }

    /// Runs `work`, which must not unwind, in a new level. `parent` is a level of the same pool.
    #[inline]
    pub(super) fn within<R>(
        &self,
        task: TaskId,
        parent: Option<&Frame>,
        first_index: usize,
        work: impl FnOnce(&Frame) -> R,
    ) -> R {
        let outer = self.open.load(Relaxed);
        let frame = self.table.get_or_grow(outer).expect("the worker checked for room");
        frame.task.store(task.as_ptr(), Relaxed);
        // Release: pairs with `descends_from`. If weaker, a late thief could read uninitialized memory.
        frame.parent.store(parent.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
        let ancestors = parent.map_or(0, |parent| parent.ancestors.load(Relaxed) + 1);
        frame.ancestors.store(ancestors, Relaxed);
        frame.first_index.store(first_index, Relaxed);
        // Release, here and below: pairs with `frame_of` and `iter`. A thief that counts a level
        // opened after its item was pushed must not see what that level's last use left in it. If
        // weaker, it credits the item to an old subject, and a joiner runs a stranger's work.
        self.open.store(outer + 1, Release);
        let result = work(frame);
        // Release: as above. If weaker, a thief could read this count and then an outer level as it
        // was in its last use.
        self.open.store(outer, Release);
        result
    }

    /// The level of the half at `index`. Work that came from outside the pool has none.
    #[inline]
    pub(super) fn frame_of(&self, index: usize) -> Option<&Frame> {
        // Acquire: pairs with the stores in `within`. If weaker, a thief could count a new level,
        // read the `first_index` of its last use, and credit the half to it.
        let open = self.open.load(Acquire);
        (0..open).rev().filter_map(|at| self.table.get(at)).find(|frame| !frame.began_after(index))
    }

    /// The open levels, outermost first, because their forks are the largest.
    #[cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "only forks are found by level"))]
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Frame> {
        // SeqCst: a worker that is about to sleep finds every level that holds an announced fork.
        // If weaker, a thief could also count a level whose table segment it does not see yet, and
        // pass over its forks.
        self.table.iter().take(self.open.load(SeqCst))
    }
}
