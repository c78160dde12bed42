//! A task that waits for a deadline, and that may run many times.
//!
//! A [`Timer`] is an *entry* in a scheduler: a deadline and a reference to a task. The scheduler is
//! the [`TimerDriver`], and keeps its entries under one lock. The task's cell holds the [`EntryIndex`] of
//! its entry and a [`DriverRef`] to the driver, so a canceller can remove the entry without a search.
//!
//! # When a cancel races with a worker
//!
//! The task's state word decides. A worker first removes the entry and then claims the task. A
//! canceller first claims the task and then removes the entry, if the entry is still there. The thread
//! whose claim fails does not access the closure.
//!
//! After a periodic run, the worker gives up its claim and adds the next entry in one critical section
//! of the driver's lock. A canceller that finds the task claimed sets `LAST_RUN` in the state word,
//! which prevents both steps. A canceller that claims the task later also takes the lock later, and so
//! finds the entry. Therefore, once `cancel` has returned true, no run starts and no entry remains. A
//! task has at most one entry, so its runs never overlap.
//!
//! # When a worker of a static scheduler joins a timer
//!
//! The worker waits until the entry is due or gone, and removes it. It then claims the task only if
//! the task's `pool` field is unchanged. `shutdown` and `shutdown_now` remove entries that are not
//! due, and they set that field to 0 in the same critical section. So a joiner never runs a timer early.

mod cell;
mod entry;
mod slot;
mod slot_link;

pub(crate) use cell::DriverRef;
pub(crate) use entry::{EntryIndex, Period, Timer, TimerDriver};
pub(crate) use slot::{ReservedTimerSlot, TimerSlot};
pub(crate) use slot_link::{FreeSlots, SlotDriver, SlotLink};

pub(crate) use super::task_ref::Rank;

cfg_arc! {
    mod shared;
    mod staging;

    pub(crate) use shared::{SharedLink, VariableLink};
    pub(crate) use staging::{SlotAddress, Staging, TimeoutLink};
}
