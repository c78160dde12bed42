//! The hand-off queue, and pools that use it.

#[path = "../support/mod.rs"]
mod support;

mod pool;
mod queue;
