//! loom's atomics and cells.

#[allow(unused_imports, reason = "which of these are used depends on the features")]
pub(crate) use loom::{
    cell::UnsafeCell,
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, fence},
};

/// Gives two `SeqCst` accesses the order that Rust promises and loom leaves out.
pub(crate) fn between_seq_cst() {
    fence(super::SeqCst);
}
