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

#[cfg(feature = "alloc")]
pub(super) fn put_batch<Q: BlockingQueue>(
    queue: &Q,
    items: &mut Vec<Q::Item>,
) -> Result<(), PutError<()>> {
    /// Uses the vector's buffer as a deque. Dropping it returns the remaining items to the vector,
    /// even during a panic.
    struct DequeGuard<'a, T>(VecDeque<T>, &'a mut Vec<T>);

    impl<T> Drop for DequeGuard<'_, T> {
        fn drop(&mut self) {
            *self.1 = core::mem::take(&mut self.0).into();
        }
    }

    if Context::is_cancelled::<Q::Platform>() {
        return Err(PutError::Cancelled(()));
    }
    let DequeGuard(rest, _) = &mut DequeGuard(core::mem::take(items).into(), items);
    loop {
        queue.offer_batch(rest);
        // `put` waits for room, or reports why `offer_batch` stopped.
        let Some(item) = rest.pop_front() else { return Ok(()) };
        queue.put(item).map_err(|refusal| refusal.map(|item| rest.push_front(item)))?;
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
    let ready = queue.drain_to(items, limit);
    if ready > 0 || limit == 0 {
        return Ok(ready);
    }
    items.push(queue.take()?);
    Ok(1 + queue.drain_to(items, limit - 1))
}
