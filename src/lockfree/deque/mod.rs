//! Work-stealing deques: one owner pushes and pops the newest item, and thieves take the oldest.
//!
//! | | Storage | Owner | Thief |
//! |---|---|---|---|
//! | Growing, with `alloc` | one box an item | `Owner` | `Thief` |
//! | Fixed | inside a [`StaticDeque`] | [`StaticOwner`] | [`StaticThief`] |
//!
//! Both are the deque of Chase and Lev. Push and pop are wait-free apart from the allocator, and a
//! steal is lock-free. None of them waits for another call, so a thief may be an interrupt.

#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod alloc_deque;
#[cfg(feature = "alloc")]
mod boxed;
mod static_deque;

#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use alloc_deque::{Owner, Thief};
#[cfg(feature = "alloc")]
pub(crate) use boxed::BoxDeque;
pub use static_deque::{StaticDeque, StaticOwner, StaticThief};
