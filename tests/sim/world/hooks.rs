//! Where the library's atomics, and the tests' own ways to synchronize, meet the memory model.
//!
//! A schedule with no [`Memory`] is sequentially consistent, and looks for no data races.

#[path = "../../../src/sync/mutation.rs"]
mod mutation;

use std::panic::Location;
use std::sync::atomic::Ordering;

use super::memory::Uncounted;
use super::scheduler::{fail, preempt_soon, step, try_world, world};
use super::weak::{Memory, Tag};

/// Makes one event of the calling thread, if this schedule has weak memory.
#[inline]
pub(super) fn with_memory<R>(event: impl FnOnce(&mut Memory) -> R) -> Option<R> {
    let world = try_world()?;
    Some(event(world.memory.as_ref()?.borrow_mut().event_of(world.current.get())))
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
    // A mutant shows only if another thread runs at about this point.
    replacement.inspect(|_| preempt_soon()).unwrap_or(order)
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_sim_load(tag: &Tag, newest: u64, unless: Option<u64>, order: Ordering) -> u64 {
    let value = with_memory(|memory| memory.load(tag, newest, unless, order)).unwrap_or(newest);
    if value != newest && world().is_replay {
        let (thread, site) = (world().current.get(), Location::caller());
        eprintln!("thread {thread} reads {value:#x} at {site}, where {newest:#x} is newer");
    }
    value
}

#[unsafe(no_mangle)]
fn corepool_sim_store(tag: &Tag, newest: u64, value: u64, order: Ordering) -> u64 {
    with_memory(|memory| memory.store(tag, newest, value, order)).unwrap_or(value)
}

#[unsafe(no_mangle)]
fn corepool_sim_update(tag: &Tag, newest: u64, value: u64, order: Ordering) {
    with_memory(|memory| memory.update(tag, newest, value, order));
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
    if let Some(Err(race)) = with_memory(|memory| memory.access(tag, is_write, site)) {
        fail(race);
    }
}

#[unsafe(no_mangle)]
fn corepool_sim_after_other_owners() {
    with_memory(Memory::join_all);
}
