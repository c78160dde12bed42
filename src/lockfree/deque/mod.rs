//! Work-stealing deques: one owner pushes and pops the newest item, and thieves take the oldest.
//!
//! | | Storage | Owner | Thief |
//! |---|---|---|---|
//! | Growing, with `alloc` | one box for each item | `Owner` | `Thief` |
//! | Fixed | inside a [`StaticDeque`] | [`StaticOwner`] | [`StaticThief`] |
//!
//! Both are the deque of Chase and Lev. Push and pop are wait-free apart from the allocator, and a
//! steal is lock-free. None of them waits for another call, so a thief may run in an
//! interrupt handler.

mod static_deque;

pub use static_deque::{StaticDeque, StaticOwner, StaticThief};

cfg_arc! {
    mod alloc_deque;
    mod boxed;

    pub use alloc_deque::{Owner, Thief};
    pub(crate) use boxed::BoxDeque;
}
