//! Work-stealing deques of pointers, on which `lockfree::deque` and fork/join are built.
//!
//! | Type | What it is |
//! |---|---|
//! | [`ChaseLev`] | The plain deque, whose pop has a fence |
//! | [`FenceFreeDeque`] | A deque whose owner skips that fence for all but its oldest items |
//! | [`OwnerRef`] | The right to push and pop. Any shared reference to a deque can steal. |
//! | [`Inline`], `Growing` | The circular array that holds a deque's slots |

mod asymmetric_fence;
mod buffer;
mod fence_free;
#[cfg(any(corepool_loom, corepool_sim))]
mod model;
mod owner;
mod plain;

#[cfg(corepool_loom)]
pub use asymmetric_fence::model_barrier;
#[cfg(feature = "alloc")]
pub(crate) use buffer::growing::Growing;
#[cfg(any(corepool_loom, corepool_sim))]
pub use model::FenceFreeModel;
pub(crate) use plain::{ChaseLev, Item};
pub(crate) use {buffer::Inline, fence_free::FenceFreeDeque, owner::OwnerRef};
