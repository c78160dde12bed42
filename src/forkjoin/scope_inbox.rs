//! The *inbox* of a scope: the deque for the forks of threads that have no `ScopeLocal` in it.
//!
//! The inbox is in the scope's root frame. Any thread may push while it holds the lock
//! `ScopeState::inbox`, and thieves steal without that lock.

use core::iter;

use super::heap_job::Entry;
use super::scope_state::ScopeState;
use crate::lockfree::chase_lev::OwnerRef;
use crate::platform::Platform;
use crate::sync::{Relaxed, SeqCst, fence};

/// Fewer tombstones than this may stay in a deque, below a fork that has not started.
pub(super) const MIN_TOMBSTONES_TO_COMPACT: usize = if crate::sync::SHRUNK { 1 } else { 64 };

/// Whether to compact a deque of `length` entries, of which at most `tombstones` are tombstones. It is
/// true only if nearly all may be, so compaction takes constant time for each tombstone.
#[inline]
pub(super) fn is_worth_compacting(tombstones: usize, length: impl FnOnce() -> usize) -> bool {
    tombstones >= MIN_TOMBSTONES_TO_COMPACT && tombstones >= length() / 8 * 7
}

/// Queues `entry`, a new fork of `scope`.
#[cold]
pub(super) fn push<P: Platform>(scope: &ScopeState<P>, entry: Entry<P>) {
    // Relaxed, here and below: the scope waits for our caller, so `weight` stays above zero.
    scope.weight.fetch_add(1, Relaxed);
    let frame = scope.root_frame();
    scope.inbox.with(|compacted_at| {
        // SAFETY: the lock makes us the owner of `inbox`.
        let inbox = unsafe { OwnerRef::new(&frame.inbox) };
        let tombstones = scope.tombstones.load(Relaxed);
        if is_worth_compacting(tombstones.wrapping_sub(*compacted_at), || inbox.len()) {
            *compacted_at = tombstones;
            for item in iter::from_fn(|| inbox.steal()).take(inbox.len()) {
                // SAFETY: the steal removed the item, and its weight stays until it is freed.
                match unsafe { Entry::<P>::from_item(item) }.unless_tombstone() {
                    Some(live) => inbox.push(live.id()),
                    None => _ = scope.weight.fetch_sub(1, Relaxed),
                }
            }
        }
        inbox.push(entry.id());
    });
    // SeqCst: pairs with the fence with which a worker registers in a `WaitSet` before it sleeps.
    // If weaker, we could miss that worker while it misses the fork, and it would sleep although
    // there is work.
    fence(SeqCst);
    if let Some(registry) = scope.registry() {
        // SAFETY: the owner is in its cell for as long as the scope lives.
        registry.notify_work(Some(unsafe { scope.owner.as_ref() }), Some(frame));
    }
}
