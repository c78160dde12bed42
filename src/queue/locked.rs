//! [`Locked`]: a single-threaded [`Collection`] behind the platform's lock, as a [`Container`].
//!
//! An item's destructor is user code, so no item is dropped under the lock. A refused item stays
//! with the caller. Items that `retain` or `purge` removes are collected in a [`Removed`], and are
//! dropped after the lock is released.

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};

use super::OnDrop;
use super::blocking::Blocking;
use super::heap::{Bound, EntryVec, Storage};
use crate::lockfree::{Busy, Container, PopError, PushError};
use crate::platform::{Lock, Platform, contain};

/// The most items that a batch call moves before it releases the lock.
#[cfg(feature = "alloc")]
const BATCH: usize = 256;

/// A collection that one thread uses at a time. It stays valid if any method panics.
pub(super) trait Collection {
    type Item;
    type Storage: Storage;

    const HAS_PRIORITIES: bool = false;

    fn len(&self) -> usize;

    /// Takes the item out of `item` and adds it. After a panic the item is still in `item`, so that
    /// it is dropped outside the lock. The caller has checked that there is room.
    fn insert(&mut self, item: &mut Option<Self::Item>, priority: i32);

    fn remove_next(&mut self) -> Option<Self::Item>;

    /// See [`Container::evict`].
    fn evict(&mut self, _priority: i32) -> Option<Self::Item> {
        self.remove_next()
    }

    /// Removes each item for which `is_unwanted` returns true, and passes it to `sink`.
    fn extract(
        &mut self,
        is_unwanted: impl FnMut(&Self::Item) -> bool,
        sink: impl FnMut(Self::Item),
    );
}

struct LockedState<C> {
    collection: C,
    is_closed: bool,
}

pub(super) struct Locked<C, P: Platform> {
    state: Lock<LockedState<C>, P>,
    bound: Bound,
}

impl<C: Collection, P: Platform> Locked<C, P> {
    const_fn! {
        pub(super) const fn new(collection: C, bound: Bound) -> Self {
            Self { state: Lock::new(LockedState { collection, is_closed: false }), bound }
        }
    }

    pub(super) fn inspect<R>(&self, read: impl FnOnce(&mut C) -> R) -> R {
        self.state.with(|state| read(&mut state.collection))
    }

    #[inline]
    pub(super) fn push_with(
        &self,
        item: C::Item,
        insert: impl FnOnce(&mut C, &mut Option<C::Item>),
    ) -> Result<(), PushError<C::Item>> {
        let mut pending = Some(item);
        let outcome = self.if_room(|collection| insert(collection, &mut pending));
        match (outcome, pending) {
            (Err(refusal), Some(item)) => Err(refusal.map(|()| item)),
            _ => Ok(()),
        }
    }

    /// Moves the item out of `item`, unless it is refused.
    #[inline]
    pub(super) fn push_from(
        &self,
        item: &mut Option<C::Item>,
        priority: i32,
    ) -> Result<(), PushError<()>> {
        self.if_room(|collection| collection.insert(item, priority))
    }

    /// Calls `insert` under the lock, if one more item fits.
    #[inline]
    pub(super) fn if_room(&self, insert: impl FnOnce(&mut C)) -> Result<(), PushError<()>> {
        self.state.with(|state| self.room(state).map(|_| insert(&mut state.collection)))
    }

    #[inline]
    pub(super) fn pop_with<R>(
        &self,
        remove: impl FnOnce(&mut C) -> Option<R>,
    ) -> Result<R, PopError> {
        self.state.with(|state| {
            let error = if state.is_closed { PopError::Closed } else { PopError::Empty };
            remove(&mut state.collection).ok_or(error)
        })
    }

    #[inline]
    fn room(&self, state: &LockedState<C>) -> Result<usize, PushError<()>> {
        self.bound.room::<C::Storage>(state.collection.len(), state.is_closed)
    }

    fn remove_where(&self, is_unwanted: impl FnMut(&C::Item) -> bool) -> usize {
        let mut removed = Removed::<_, C::Storage, P>::new();
        self.inspect(|collection| collection.extract(is_unwanted, |item| removed.push(item)));
        removed.drop_all()
    }
}

impl<C: Collection, P: Platform, const WAITERS: usize> Blocking<Locked<C, P>, P, WAITERS> {
    pub(super) fn retain(&self, mut keep: impl FnMut(&C::Item) -> bool) -> usize {
        let _notify = OnDrop(|| self.notify_not_full());
        self.container().remove_where(|item| !keep(item))
    }
}

impl<C: Collection, P: Platform> Container for Locked<C, P> {
    type Item = C::Item;

    const IS_SEQ_CST: bool = true;
    const CAN_BE_BUSY: bool = false;
    const HAS_PRIORITIES: bool = C::HAS_PRIORITIES;

    #[inline]
    fn push(&self, item: C::Item) -> Result<(), PushError<C::Item>> {
        self.push_with_priority(item, 0)
    }

    #[inline]
    fn push_with_priority(&self, item: C::Item, priority: i32) -> Result<(), PushError<C::Item>> {
        self.push_with(item, |collection, item| collection.insert(item, priority))
    }

    fn push_in_place(&self, item: &mut Option<C::Item>) -> Result<(), PushError<()>> {
        self.push_from(item, 0)
    }

    #[inline]
    fn pop(&self) -> Result<C::Item, PopError> {
        self.pop_with(C::remove_next)
    }

    fn evict(&self, priority: i32) -> Result<C::Item, PopError> {
        self.pop_with(|collection| collection.evict(priority))
    }

    fn purge(&self, is_spent: &dyn Fn(&C::Item) -> bool) -> Result<usize, Busy> {
        Ok(self.remove_where(is_spent))
    }

    fn close(&self) {
        self.state.with(|state| state.is_closed = true);
    }

    fn is_closed(&self) -> bool {
        self.state.with(|state| state.is_closed)
    }

    fn len(&self) -> usize {
        self.inspect(|collection| collection.len())
    }

    fn capacity(&self) -> Option<usize> {
        self.bound.get::<C::Storage>()
    }

    #[cfg(feature = "alloc")]
    fn pop_some(&self, items: &mut Vec<C::Item>, limit: usize) -> Result<(), PopError> {
        self.pop_with(|collection| {
            let available = collection.len();
            items.extend((0..limit.min(BATCH)).map_while(|_| collection.remove_next()));
            (available > 0).then_some(())
        })
    }

    #[cfg(feature = "alloc")]
    fn push_some(&self, items: &mut VecDeque<C::Item>) -> Result<(), PushError<()>> {
        let pending = &mut None;
        self.state.with(|state| {
            for _ in 0..self.room(state)?.min(items.len()).min(BATCH) {
                *pending = items.pop_front();
                state.collection.insert(pending, 0);
            }
            Ok(())
        })
    }
}

/// Items that wait to be dropped outside the lock. Every destructor runs, even if several panic.
pub(super) struct Removed<T, S: Storage, P: Platform>(S::Of<T>, core::marker::PhantomData<P>);

impl<T, S: Storage, P: Platform> Removed<T, S, P> {
    pub(super) fn new() -> Self {
        Self(EntryVec::EMPTY, core::marker::PhantomData)
    }

    pub(super) fn push(&mut self, item: T) {
        self.0.push_last(item);
    }

    /// Drops the items, and returns their number. The first panic continues to the caller.
    pub(super) fn drop_all(mut self) -> usize {
        let count = self.0.len();
        while self.0.pop_last().is_some() {}
        count
    }
}

impl<T, S: Storage, P: Platform> Drop for Removed<T, S, P> {
    fn drop(&mut self) {
        // Items remain only if a panic is unwinding. A second panic would abort, so it is caught.
        while let Some(item) = self.0.pop_last() {
            contain::<P>(|| drop(item));
        }
    }
}

/// Defines the method `$name`, which clones the item that the method `$with` finds.
macro_rules! cloning_peek {
    ($(#[$meta:meta])* $name:ident => $with:ident) => {
        $(#[$meta])*
        ///
        /// The clone is made under the lock.
        pub fn $name(&self) -> Option<T>
        where
            T: Clone,
        {
            self.$with(T::clone)
        }
    };
}

pub(super) use cloning_peek;
