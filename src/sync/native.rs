//! The atomics and cells that ship.

#[allow(unused_imports, reason = "which of these are used depends on the features")]
pub(crate) use {
    core::hint::spin_loop,
    portable_atomic::{AtomicBool, AtomicPtr, fence},
};

#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use super::masked::AtomicUsize;
#[cfg(target_has_atomic = "ptr")]
pub(crate) use portable_atomic::AtomicUsize;

#[cfg(target_has_atomic = "64")]
pub(crate) use portable_atomic::AtomicU64;

/// Stands between a `SeqCst` write and a `SeqCst` load that must not pass it.
///
/// Rust's memory model already orders the two. loom treats both as `AcqRel`, so there it is a fence.
#[inline(always)]
pub(crate) fn between_seq_cst() {}

/// Begins the destructor of a value that threads may have shared through an `Arc`.
///
/// The `Arc` orders every use before the destructor. The simulator cannot see that, and learns it here.
#[inline(always)]
pub(crate) fn after_other_owners() {}

/// `core::cell::UnsafeCell` with loom's interface, in which each access has a visible extent.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(core::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
