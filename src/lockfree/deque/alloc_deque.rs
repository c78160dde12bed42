//! The public deque that grows. One [`Owner`] and any number of [`Thief`]s share a `BoxDeque`.

use alloc::sync::Arc;
use core::cell::Cell;
use core::marker::PhantomData;

use super::boxed::BoxDeque;
use crate::lockfree::chase_lev::OwnerRef;
use crate::sync::Padded;

/// The end of a growing deque at which items are added, and taken newest first.
///
/// ```
/// use corepool::lockfree::deque::Owner;
///
/// let owner = Owner::new();
/// let thief = owner.thief();
/// (1..=3).for_each(|item| owner.push(item));
/// assert_eq!(std::thread::spawn(move || thief.steal()).join().unwrap(), Some(1));
/// assert_eq!(owner.pop(), Some(3));
/// ```
///
/// It can move to another thread, but two threads cannot share it:
///
/// ```compile_fail,E0277
/// let owner = corepool::lockfree::deque::Owner::new();
/// std::thread::scope(|threads| {
///     threads.spawn(|| owner.push(1));
/// });
/// ```
#[doc(alias = "Worker")]
pub struct Owner<T> {
    deque: Arc<Padded<BoxDeque<T>>>,
    not_sync: PhantomData<Cell<()>>,
}

opaque_debug!(Owner<T> where [T]);

impl<T> Default for Owner<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Owner<T> {
    /// An empty deque. Its buffer keeps its largest size until the owner and all thieves are gone.
    pub fn new() -> Self {
        Self::starting_at(0)
    }

    /// An empty deque whose indices start at `index`, so that a test can make them wrap.
    #[doc(hidden)]
    pub fn starting_at(index: usize) -> Self {
        Self { deque: Arc::new(Padded::new(BoxDeque::starting_at(index))), not_sync: PhantomData }
    }

    /// A thief of this deque. It goes on working after the owner is dropped.
    pub fn thief(&self) -> Thief<T> {
        Thief { deque: Arc::clone(&self.deque) }
    }

    /// Adds an item.
    #[inline]
    pub fn push(&self, item: T) {
        self.owner_ref().push(item);
    }

    /// Removes the newest item.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.owner_ref().pop()
    }

    #[inline]
    fn owner_ref(&self) -> OwnerRef<'_, BoxDeque<T>> {
        // SAFETY: a deque has one `Owner`, which is not `Sync`.
        unsafe { OwnerRef::new(&self.deque) }
    }

    /// How many items there are. Thieves may lower the number at any time.
    pub fn len(&self) -> usize {
        self.deque.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.deque.is_empty()
    }
}

/// The end of a growing deque at which any thread takes the oldest item. See [`Owner`].
#[doc(alias = "Stealer")]
pub struct Thief<T> {
    deque: Arc<Padded<BoxDeque<T>>>,
}

opaque_debug!(Thief<T> where [T]);

impl<T> Clone for Thief<T> {
    fn clone(&self) -> Self {
        Self { deque: Arc::clone(&self.deque) }
    }
}

impl<T> Thief<T> {
    /// Removes the oldest item. `None` means that the deque was empty, never that a race was lost.
    #[inline]
    pub fn steal(&self) -> Option<T> {
        self.deque.steal()
    }

    /// An estimate of how many items there are.
    pub fn len(&self) -> usize {
        self.deque.len()
    }

    /// Whether there were no items.
    pub fn is_empty(&self) -> bool {
        self.deque.is_empty()
    }
}
