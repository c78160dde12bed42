//! Where ordered entries are stored, and how many fit.
//!
//! A [`Storage`] selects a vector type: [`Fixed`] an inline one, and `Growable` an allocated one.
//! [`Entries`] is that vector for one entry type. A [`Bound`] is a queue's capacity.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

#[cfg(feature = "alloc")]
use crate::lockfree::CapacityError;
use crate::lockfree::PushError;

/// Where a priority queue, a delay queue or a scheduler keeps its entries: [`Fixed`] or, with
/// `alloc`, `Growable`.
pub trait Storage: 'static {
    /// The most entries that fit, or `None` if the storage grows.
    const CAPACITY: Option<usize>;

    #[doc(hidden)]
    #[expect(private_bounds, reason = "only this crate's two vectors may be used")]
    type Of<T>: EntryVec<T>;
}

/// Room for `N` entries inside the queue, with no allocator.
#[derive(Clone, Copy, Debug)]
pub enum Fixed<const N: usize> {}

/// Room that is allocated as entries come, and given back as they go.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug)]
pub enum Growable {}

impl<const N: usize> Storage for Fixed<N> {
    const CAPACITY: Option<usize> = {
        assert!(N > 0, "a capacity of 0 holds nothing; make `N` at least 1");
        Some(N)
    };

    type Of<T> = heapless::Vec<T, N>;
}

#[cfg(feature = "alloc")]
impl Storage for Growable {
    const CAPACITY: Option<usize> = None;

    type Of<T> = Vec<T>;
}

/// The calls that the two vectors share. The trait is private, so no other type implements it.
pub(crate) trait EntryVec<T>: DerefMut<Target = [T]> {
    const EMPTY: Self;

    /// Appends an entry. The caller has checked that there is room.
    fn push_last(&mut self, entry: T);

    fn pop_last(&mut self) -> Option<T>;

    /// Removes an entry, and puts the last one in its place.
    fn swap_out(&mut self, index: usize) -> Option<T> {
        let last = self.len().checked_sub(1)?;
        self.swap(index, last);
        self.pop_last()
    }
}

impl<T, const N: usize> EntryVec<T> for heapless::Vec<T, N> {
    const EMPTY: Self = Self::new();

    fn push_last(&mut self, entry: T) {
        assert!(self.push(entry).is_ok(), "an entry was pushed onto a full `Fixed` storage");
    }

    fn pop_last(&mut self) -> Option<T> {
        self.pop()
    }
}

#[cfg(feature = "alloc")]
impl<T> EntryVec<T> for Vec<T> {
    const EMPTY: Self = Self::new();

    #[inline]
    fn push_last(&mut self, entry: T) {
        self.push(entry);
    }

    #[inline]
    fn pop_last(&mut self) -> Option<T> {
        if let Some(capacity) = smaller_capacity::<T>(self.len(), self.capacity()) {
            self.shrink_to(capacity);
        }
        self.pop()
    }
}

/// The capacity to which a buffer should shrink, or `None` if it should not. Halving a buffer when
/// it is a quarter full keeps the amortized cost of copying constant.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn smaller_capacity<T>(len: usize, capacity: usize) -> Option<usize> {
    const KEPT_BYTES: usize = 4096;
    (len < capacity / 4 && capacity * size_of::<T>() > KEPT_BYTES).then_some(capacity / 2)
}

/// The vector of a storage. This wrapper is `Send` when `T` is, which generic code cannot prove of
/// `S::Of<T>` itself.
pub(crate) struct Entries<T, S: Storage>(S::Of<T>);

// SAFETY: `S::Of<T>` implements the private trait `EntryVec`, so it is one of the two vectors above.
// Each of them owns its entries and nothing else.
unsafe impl<T: Send, S: Storage> Send for Entries<T, S> {}

impl<T, S: Storage> Entries<T, S> {
    pub(crate) const EMPTY: Self = Self(EntryVec::EMPTY);
}

impl<T, S: Storage> Deref for Entries<T, S> {
    type Target = S::Of<T>;

    #[inline]
    fn deref(&self) -> &S::Of<T> {
        &self.0
    }
}

impl<T, S: Storage> DerefMut for Entries<T, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut S::Of<T> {
        &mut self.0
    }
}

/// The capacity of a queue. The value 0 stands for the capacity of its storage, so that a `static`
/// queue starts as all-zero bytes.
#[derive(Clone, Copy)]
pub(crate) struct Bound(usize);

impl Bound {
    /// As many entries as the storage holds.
    pub(crate) const OF_STORAGE: Self = Self(0);

    #[cfg(feature = "alloc")]
    pub(crate) fn at(capacity: usize) -> Result<Self, CapacityError> {
        CapacityError::check(capacity).map(Self)
    }

    #[inline]
    pub(crate) fn get<S: Storage>(self) -> Option<usize> {
        S::CAPACITY.or((self.0 != 0).then_some(self.0))
    }

    /// How many more entries a queue accepts, which is at least one, or why it accepts none.
    #[inline]
    pub(crate) fn room<S: Storage>(
        self,
        len: usize,
        is_closed: bool,
    ) -> Result<usize, PushError<()>> {
        match self.get::<S>().unwrap_or(usize::MAX) - len {
            _ if is_closed => Err(PushError::Closed(())),
            0 => Err(PushError::Full(())),
            room => Ok(room),
        }
    }
}
