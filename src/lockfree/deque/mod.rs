//! Work-stealing deques: one owner pushes and pops the newest item, and thieves take the oldest.
//!
//! | | Storage | Owner | Thief |
//! |---|---|---|---|
//! | Growing, with `alloc` | one box an item | `Owner` | `Thief` |
//! | Fixed | inside a [`StaticDeque`] | [`StaticOwner`] | [`StaticThief`] |
//!
//! Both are the deque of Chase and Lev. Push and pop are wait-free apart from the allocator, and a
//! steal is lock-free. None of them waits for another call, so a thief may be an interrupt.

#[cfg(feature = "alloc")]
mod boxed;
mod fixed;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod growing;

#[cfg(feature = "alloc")]
pub(crate) use boxed::BoxDeque;
pub use fixed::{StaticDeque, StaticOwner, StaticThief};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use growing::{Owner, Thief};
