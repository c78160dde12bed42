//! Where the library's atomics, and the tests' own ways to synchronize, meet the memory model.
//!
//! A schedule with no [`Memory`] is sequentially consistent, and looks for no data races.

#[path = "../../../src/sync/mutation.rs"]
mod mutation;

use std::panic::Location;
use std::sync::atomic::Ordering;

use super::memory::Uncounted;
use super::scheduler::{fail, preempt_soon, step, try_world, world};
use super::weak::{Memory, Moment, Tag};

/// Makes one event of the calling thread, if this schedule has weak memory.
#[inline]
pub(super) fn with_memory<R>(event: impl FnOnce(&mut Memory) -> R) -> Option<R> {
    let world = try_world()?;
    Some(event(world.memory.as_ref()?.borrow_mut().event_of(world.current.get())))
}

/// [`with_memory`] for an access to an atomic or a cell, which must follow its allocation.
#[inline]
#[track_caller]
fn with_object<R>(tag: &Tag, event: impl FnOnce(&mut Memory) -> R) -> Option<R> {
    let site = Location::caller();
    let outcome = with_memory(|memory| memory.touch(tag, site).then(|| event(memory)))?;
    if outcome.is_none() {
        let thread = world().current.get();
        fail(format!("data race: an allocation, and then thread {thread} at {site}"));
    }
    outcome
}

/// [`with_memory`] for the allocator. It does nothing if the memory model itself has called that.
fn from_allocator<R>(event: impl FnOnce(&mut Memory) -> R) -> Option<R> {
    let world = try_world()?;
    Some(event(world.memory.as_ref()?.try_borrow_mut().ok()?.event_of(world.current.get())))
}

pub(super) fn note_allocation(start: usize, size: usize) {
    from_allocator(|memory| memory.allocate(start..start + size));
}

pub(super) fn note_free(start: usize, size: usize) {
    if from_allocator(|memory| memory.free(start..start + size)) == Some(false) {
        let thread = world().current.get();
        fail(format!("data race: an owner's access, and then thread {thread} frees the block"));
    }
}

/// Lets a `SeqCst` load be stale unless the `SeqCst` order forbids it, for the rest of the schedule.
pub fn allow_early_loads() {
    with_memory(|memory| memory.has_early_loads = true);
}

/// Makes fences give no happens-before for the rest of the schedule, as ThreadSanitizer assumes.
pub fn ignore_order_of_fences() {
    with_memory(|memory| memory.fences_synchronize = false);
}

/// Puts the calling thread's next accesses after every `SeqCst` access so far.
pub fn enter_seq_cst_order() {
    with_memory(Memory::enter_seq_cst_order);
}

/// The present point of the calling thread. Without weak memory, each happens before every other.
pub fn moment() -> Moment {
    with_memory(Memory::moment).unwrap_or_default()
}

/// Lets the calling thread see every store so far. A test calls it before it relies on real time, or
/// on what another thread has told it through a plain `Cell`.
pub fn catch_up() {
    with_memory(Memory::catch_up);
}

/// Gives happens-before, as a lock or a channel of the test's own would.
#[derive(Debug, Default)]
pub struct Signal(Tag);

impl Signal {
    pub const fn new() -> Self {
        Self(Tag::new(0))
    }

    pub fn release(&self) {
        with_memory(|memory| memory.release(&self.0));
    }

    pub fn acquire(&self) {
        with_memory(|memory| memory.acquire(&self.0));
    }
}

/// Stands for a user's plain data. The schedule fails if two accesses to it race.
#[derive(Debug, Default)]
pub struct Data(Tag);

impl Data {
    #[track_caller]
    pub fn read(&self) {
        corepool_sim_access(&self.0, false);
    }

    #[track_caller]
    pub fn write(&self) {
        corepool_sim_access(&self.0, true);
    }
}

#[unsafe(no_mangle)]
fn corepool_sim_step() {
    step();
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_ordering(argument: usize, order: Ordering) -> Ordering {
    if order == Ordering::Relaxed {
        return order;
    }
    let uncounted = Uncounted::begin();
    let replacement = mutation::replacement(argument, order);
    drop(uncounted);
    if replacement.is_some() {
        // A mutant shows only if another thread runs at about this point.
        preempt_soon(2);
        with_memory(Memory::before_mutant);
    } else if mutation::is_in_file_of_mutant() {
        preempt_soon(12);
    }
    replacement.unwrap_or(order)
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_load(tag: &Tag, newest: u64, unless: Option<u64>, order: Ordering) -> u64 {
    let value =
        with_object(tag, |memory| memory.load(tag, newest, unless, order)).unwrap_or(newest);
    if value != newest && world().is_replay {
        let (thread, site) = (world().current.get(), Location::caller());
        eprintln!("thread {thread} reads {value:#x} at {site}, where {newest:#x} is newer");
    }
    value
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_store(tag: &Tag, newest: u64, value: u64, order: Ordering) -> u64 {
    with_object(tag, |memory| memory.store(tag, newest, value, order)).unwrap_or(value)
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_update(tag: &Tag, newest: u64, value: u64, order: Ordering) {
    with_object(tag, |memory| memory.update(tag, newest, value, order));
}

#[unsafe(no_mangle)]
fn corepool_sim_fence(order: Ordering) {
    with_memory(|memory| memory.fence(order));
}

#[unsafe(no_mangle)]
fn corepool_sim_light_fence() {
    with_memory(Memory::light_fence);
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_access(tag: &Tag, is_write: bool) {
    let site = Location::caller();
    if let Some(Err(race)) = with_object(tag, |memory| memory.access(tag, is_write, site)) {
        fail(race);
    }
}

#[unsafe(no_mangle)]
fn corepool_sim_after_other_owners() {
    with_memory(Memory::join_all);
}
