//! Ready-made pools.
//!
//! None of them bounds its backlog. Where tasks can arrive faster than they finish, use
//! [`ThreadPoolExecutor::builder`] with a bounded [`Queue`](crate::Queue).

use crate::{BuildError, ThreadPoolExecutor};

/// A pool of `threads` threads and an unbounded queue.
///
/// For a bounded backlog, use [`ThreadPoolExecutor::builder`] with [`Queue::Array`](crate::Queue).
///
/// # Errors
///
/// If `threads` is zero or absurd.
#[doc(alias = "newFixedThreadPool")]
pub fn fixed(threads: usize) -> Result<ThreadPoolExecutor, BuildError> {
    ThreadPoolExecutor::builder().core_threads(threads).max_threads(threads).build()
}

/// A pool that runs one task at a time, in order, from an unbounded queue. It refuses `resize`.
///
/// For a bounded backlog, use [`ThreadPoolExecutor::builder`] with [`Queue::Array`](crate::Queue).
///
/// # Errors
///
/// None today. It returns a `Result` as the other pools do.
#[doc(alias = "newSingleThreadExecutor")]
pub fn single() -> Result<ThreadPoolExecutor, BuildError> {
    let mut builder = ThreadPoolExecutor::builder().core_threads(1);
    builder.settings.is_resizable = false;
    builder.build()
}
