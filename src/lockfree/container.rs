//! What a blocking queue needs from the container under it.

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};
use core::{error, fmt, mem};

/// A concurrent collection whose calls never sleep.
///
/// [`Blocking`](crate::queue::Blocking) adds the waiting, and makes it fit for a pool. A wrong
/// implementation can lose items or hang, but cannot corrupt memory.
///
/// ```
/// use corepool::lockfree::{Container, PopError, StaticRing};
///
/// let ring = StaticRing::<u8, 3>::new();
/// ring.push(7)?;
/// ring.close();
/// assert_eq!(ring.pop(), Ok(7));
/// assert_eq!(ring.pop(), Err(PopError::Closed));
/// # Ok::<(), corepool::lockfree::PushError<u8>>(())
/// ```
pub trait Container {
    /// What the container holds.
    type Item;

    /// Lets a blocking queue omit a fence after each call. Set it only if every call takes one
    /// lock, or if every push and pop makes a `SeqCst` write that no later call can miss when it
    /// reports `Empty` or `Full`.
    const IS_SEQ_CST: bool = false;

    /// Whether a call can report `Busy`.
    const CAN_BE_BUSY: bool = true;

    /// Whether a push or pop is short, runs no user code, and holds one place until it returns. Under
    /// strict priorities a blocking queue then makes it in a critical section, so that a preempted
    /// thread holds no place.
    const HOLDS_A_CELL: bool = false;

    /// Whether [`push_with_priority`](Self::push_with_priority) honours its priority.
    const HAS_PRIORITIES: bool = false;

    /// Whether `may_have_room` and `may_have_item` disturb the other side less than a failed call.
    #[doc(hidden)]
    const CAN_GUESS: bool = false;

    /// Adds an item.
    ///
    /// # Errors
    ///
    /// `Closed`, or else `Full` or `Busy`, with the item.
    fn push(&self, item: Self::Item) -> Result<(), PushError<Self::Item>>;

    /// [`push`](Self::push) for a large item, which stays in `item` unless it is added.
    #[doc(hidden)]
    #[inline(always)]
    fn push_in_place(&self, item: &mut Option<Self::Item>) -> Result<(), PushError<()>> {
        let Some(taken) = item.take() else { return Ok(()) };
        self.push(taken).map_err(|refusal| refusal.map(|refused| *item = Some(refused)))
    }

    /// Removes the next item.
    ///
    /// # Errors
    ///
    /// `Empty`, `Busy`, or `Closed` once the container is closed and drained.
    fn pop(&self) -> Result<Self::Item, PopError>;

    /// [`pop`](Self::pop) into `place`, which is empty.
    #[doc(hidden)]
    #[inline(always)]
    fn pop_into(&self, place: &mut Option<Self::Item>) -> Result<(), PopError> {
        self.pop().map(|item| *place = Some(item))
    }

    /// Makes every later push fail. The items stay.
    fn close(&self);

    /// Whether the container has been closed.
    fn is_closed(&self) -> bool;

    /// How many items the container holds.
    fn len(&self) -> usize;

    /// The most items that it can hold, or `None` if it has no bound.
    fn capacity(&self) -> Option<usize>;

    /// Whether it holds nothing.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Guesses whether a push would succeed. A wrong answer costs only time.
    #[doc(hidden)]
    fn may_have_room(&self) -> bool {
        true
    }

    /// Guesses whether a pop would succeed. A wrong answer costs only time.
    #[doc(hidden)]
    fn may_have_item(&self) -> bool {
        true
    }

    /// Adds a pool's job. Priority is smallest first, and the default ignores it.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push).
    #[inline]
    fn push_with_priority(
        &self,
        item: Self::Item,
        _priority: i32,
    ) -> Result<(), PushError<Self::Item>> {
        self.push(item)
    }

    /// Removes the item to give up for a new one of this priority. The default gives up the next.
    ///
    /// # Errors
    ///
    /// As for [`pop`](Self::pop). `Empty` also means that the new item is the one to give up.
    fn evict(&self, _priority: i32) -> Result<Self::Item, PopError> {
        self.pop()
    }

    /// Drops the items that `is_spent` names, keeps the order of the rest, and says how many it
    /// dropped. The default drops none. `is_spent` must not wait for this container.
    ///
    /// # Errors
    ///
    /// [`Busy`], with nothing removed.
    fn purge(&self, _is_spent: &dyn Fn(&Self::Item) -> bool) -> Result<usize, Busy> {
        Ok(0)
    }

    /// Moves in one or more items from the front of `items`, if it has any. The default moves one.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push), with nothing moved.
    #[cfg(feature = "alloc")]
    fn push_some(&self, items: &mut VecDeque<Self::Item>) -> Result<(), PushError<()>> {
        let Some(item) = items.pop_front() else { return Ok(()) };
        self.push(item).map_err(|refusal| refusal.map(|item| items.push_front(item)))
    }

    /// Appends between one and `limit` items to `items`, unless `limit` is 0. The default moves one.
    ///
    /// # Errors
    ///
    /// As for [`pop`](Self::pop), with nothing moved.
    #[cfg(feature = "alloc")]
    fn pop_some(&self, items: &mut Vec<Self::Item>, limit: usize) -> Result<(), PopError> {
        if limit > 0 {
            items.push(self.pop()?);
        }
        Ok(())
    }
}

/// Another thread is half-way through a call, or has just won a race. Let it run, and try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Busy;

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("another thread is in the way; try again")
    }
}

impl error::Error for Busy {}

/// A [`Container`] refused an item, and here it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PushError<T> {
    /// There is no room.
    Full(T),
    /// The container is closed.
    Closed(T),
    /// See [`Busy`].
    Busy(T),
}

impl<T> PushError<T> {
    /// The item that was refused.
    pub fn into_inner(self) -> T {
        let (Self::Full(item) | Self::Closed(item) | Self::Busy(item)) = self;
        item
    }

    /// The same error around another item.
    #[inline]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> PushError<U> {
        match self {
            Self::Full(item) => PushError::Full(convert(item)),
            Self::Closed(item) => PushError::Closed(convert(item)),
            Self::Busy(item) => PushError::Busy(convert(item)),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Full(_) => "Full",
            Self::Closed(_) => "Closed",
            Self::Busy(_) => "Busy",
        }
    }
}

impl<T> fmt::Debug for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(..)", self.name())
    }
}

#[cfg(feature = "defmt")]
impl<T> defmt::Format for PushError<T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str}(..)", self.name());
    }
}

impl<T> fmt::Display for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("the container is full"),
            Self::Closed(_) => f.write_str("the container is closed"),
            Self::Busy(_) => Busy.fmt(f),
        }
    }
}

impl<T> error::Error for PushError<T> {}

/// A [`Container`] gave no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
// A whole word, like `TakeError`.
#[repr(usize)]
pub enum PopError {
    /// It holds nothing.
    Empty,
    /// It is closed and drained.
    Closed,
    /// See [`Busy`].
    Busy,
}

impl fmt::Display for PopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("the container is empty"),
            Self::Closed => f.write_str("the container is closed and empty"),
            Self::Busy => Busy.fmt(f),
        }
    }
}

impl error::Error for PopError {}

/// Drops every item of a container that is itself being dropped, even if one of them panics.
pub(crate) fn drop_items<C: Container>(container: &C) {
    struct Rest<'a, C: Container>(&'a C);

    impl<C: Container> Drop for Rest<'_, C> {
        fn drop(&mut self) {
            while self.0.pop().is_ok() {}
        }
    }

    if mem::needs_drop::<C::Item>() {
        let rest = Rest(container);
        while container.pop().is_ok() {}
        mem::forget(rest);
    }
}
