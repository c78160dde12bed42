//! Lists of tasks whose entries go stale, and are removed only when the list would have to grow.

use alloc::collections::VecDeque;
use core::mem;

/// If `list` is full, removes the entries that are not `is_live`, so that they cannot pile up. It returns
/// them, because dropping a task can run user code and the caller may hold a lock.
#[inline]
pub(crate) fn prune_if_full<T>(
    list: &mut VecDeque<T>,
    is_live: impl Fn(&T) -> bool,
) -> VecDeque<T> {
    const LEAST_ROOM: usize = 32;
    let mut stale = VecDeque::new();
    if list.len() == list.capacity() {
        (*list, stale) = mem::take(list).into_iter().partition(is_live);
        // Leaving half of the room free keeps the cost for each entry constant.
        list.reserve(list.len().max(LEAST_ROOM));
    }
    stale
}
