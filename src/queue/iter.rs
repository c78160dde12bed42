//! [`Iter`]: the iterator that waits for each item of a queue.

use super::error::TakeError;
use super::interface::BlockingQueue;
use crate::platform;
use crate::wait::Wait;

/// Removes the items of a queue, and waits for each. It ends when the queue is closed and drained.
///
/// ```
/// let queue = corepool_std::LinkedBlockingQueue::new();
/// queue.put_all([1, 2])?;
/// queue.close();
/// for item in &queue {
///     println!("{item}");
/// }
/// assert!(queue.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct Iter<'a, Q>(pub(super) &'a Q);

opaque_debug!(Iter<'_, Q> where [Q]);

/// Returns `None` only if the queue is closed and drained. An iterator cannot report an error, so
/// this ignores cancellation, and tries again if no waiter slot is free.
#[inline]
pub(super) fn next_until_closed<Q: BlockingQueue>(queue: &Q) -> Option<Q::Item> {
    let mut outcome = queue.poll_before_waiting();
    loop {
        match outcome {
            Ok(item) => return Some(item),
            Err(TakeError::Closed) => return None,
            Err(TakeError::TooManyWaiters) => platform::sleep_briefly::<Q::Platform>(),
            Err(_) => {}
        }
        outcome = queue.wait_to_take(&Wait::forever().uncancellable().even_if_full());
    }
}
