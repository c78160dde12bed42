//! The dual stack and queue, the hand-off queue over them, and pools that use it.

#[path = "../support/mod.rs"]
mod support;

mod dual;
mod pool;
mod queue;
