//! The min-heap that the priority queue, the delay queue and the scheduler share.
//!
//! A [`Heap`] keeps its entries in the vector that a [`Storage`] selects, in the order of a
//! [`HeapOrder`]. The static pools use the smaller [`BinaryHeap`].

mod binary;
mod min;
mod storage;

pub(crate) use binary::BinaryHeap;
pub(crate) use min::{Heap, HeapOrder};
#[cfg(feature = "alloc")]
pub use storage::Growable;
#[cfg(feature = "alloc")]
pub(super) use storage::smaller_capacity;
pub(crate) use storage::{Bound, Entries, EntryVec};
pub use storage::{Fixed, Storage};
