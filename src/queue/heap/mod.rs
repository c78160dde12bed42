//! The heaps under the priority queues, the delay queue and the scheduler.

mod min;
mod min_max;
mod storage;

pub(crate) use min::{Heap, Order};
pub(crate) use min_max::{Keyed, MinMaxHeap};
#[cfg(feature = "alloc")]
pub use storage::Growable;
#[cfg(feature = "alloc")]
pub(crate) use storage::smaller_capacity;
pub(crate) use storage::{Bound, Entries, Slots};
pub use storage::{Fixed, Storage};
