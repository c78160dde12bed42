//! The heap under the priority queue, the delay queue and the scheduler.

mod min;
mod storage;

pub(crate) use min::{Heap, HeapOrder};
#[cfg(feature = "alloc")]
pub use storage::Growable;
#[cfg(feature = "alloc")]
pub(crate) use storage::smaller_capacity;
pub(crate) use storage::{Bound, Entries, Slots};
pub use storage::{Fixed, Storage};
