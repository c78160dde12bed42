//! The concurrent containers under the queues and pools. Each works alone, and none sleeps.

pub(crate) mod chase_lev;
mod container;
pub mod deque;
mod dual;
#[cfg_attr(target_os = "none", path = "no_exchanger.rs")]
pub(crate) mod exchanger;
pub(crate) mod ring;
#[cfg(feature = "alloc")]
mod segment;
#[cfg(feature = "alloc")]
mod stamped;
mod storage;
mod table;

pub(crate) use container::drop_items;
pub use container::{Busy, Container, PopError, PushError};
pub(crate) use dual::DetachedGiver;
pub use dual::{
    Dual, DualQueue, DualStack, Fairness, Fifo, Lifo, Order, Refusal, Reservation, Wake,
};
pub use ring::{Ring, StaticRing};
pub use storage::{CapacityError, MAX_CAPACITY};
pub(crate) use table::{Table, Vacant};
#[cfg(feature = "alloc")]
pub use {ring::HeapRing, segment::SegmentQueue, stamped::StampedRing};
