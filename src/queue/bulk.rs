//! Calls that move many items, for any [`BlockingQueue`].

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};
use core::iter::{self, Chain, Once};

use super::error::PutError;
#[cfg(feature = "alloc")]
use super::error::TakeError;
use super::interface::BlockingQueue;
#[cfg(feature = "alloc")]
use crate::platform::Context;

/// What `put_all` did not add: the refused item, and then the rest.
pub type Unsent<I> = Chain<Once<<I as IntoIterator>::Item>, <I as IntoIterator>::IntoIter>;

pub(super) fn put_all<Q: BlockingQueue, I: IntoIterator<Item = Q::Item>>(
    queue: &Q,
    items: I,
) -> Result<(), PutError<Unsent<I>>> {
    let mut items = items.into_iter();
    let outcome = items.try_for_each(|item| queue.put(item));
    outcome.map_err(|refusal| refusal.map(|item| iter::once(item).chain(items)))
}

/// Uses a vector's buffer as a deque. Dropping it returns the remaining items to the vector, even
/// during a panic.
#[cfg(feature = "alloc")]
pub(crate) struct DequeGuard<'a, T>(pub(crate) VecDeque<T>, pub(crate) &'a mut Vec<T>);

#[cfg(feature = "alloc")]
impl<'a, T> DequeGuard<'a, T> {
    pub(crate) fn new(items: &'a mut Vec<T>) -> Self {
        Self(core::mem::take(items).into(), items)
    }
}

#[cfg(feature = "alloc")]
impl<T> Drop for DequeGuard<'_, T> {
    fn drop(&mut self) {
        *self.1 = core::mem::take(&mut self.0).into();
    }
}

#[cfg(feature = "alloc")]
pub(super) fn put_batch<Q: BlockingQueue>(
    queue: &Q,
    items: &mut Vec<Q::Item>,
) -> Result<(), PutError<()>> {
    if Context::is_cancelled::<Q::Platform>() {
        return Err(PutError::Cancelled(()));
    }
    put_batch_with(queue, items, |item| queue.put(item))
}

/// Adds `items`, many at a time. Whenever none fits, it calls `put` with the next one.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn put_batch_with<Q: BlockingQueue>(
    queue: &Q,
    items: &mut Vec<Q::Item>,
    put: impl Fn(Q::Item) -> Result<(), PutError<Q::Item>>,
) -> Result<(), PutError<()>> {
    let DequeGuard(rest, _) = &mut DequeGuard::new(items);
    loop {
        queue.offer_batch(rest);
        // `put` waits for room, or reports why `offer_batch` stopped.
        let Some(item) = rest.pop_front() else { return Ok(()) };
        put(item).map_err(|refusal| refusal.map(|item| rest.push_front(item)))?;
    }
}

#[cfg(feature = "alloc")]
pub(super) fn take_batch<Q: BlockingQueue>(
    queue: &Q,
    items: &mut Vec<Q::Item>,
    limit: usize,
) -> Result<usize, TakeError> {
    if Context::is_cancelled::<Q::Platform>() {
        return Err(TakeError::Cancelled);
    }
    take_batch_with(queue, items, limit, || queue.take())
}

/// Appends up to `limit` items to `items`. If none is ready, it calls `take` for the first.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn take_batch_with<Q: BlockingQueue, E>(
    queue: &Q,
    items: &mut Vec<Q::Item>,
    limit: usize,
    take: impl FnOnce() -> Result<Q::Item, E>,
) -> Result<usize, E> {
    let ready = queue.drain_to(items, limit);
    if ready > 0 || limit == 0 {
        return Ok(ready);
    }
    items.push(take()?);
    Ok(1 + queue.drain_to(items, limit - 1))
}
