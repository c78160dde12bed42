//! [`Lock`]: a value behind the platform's [`RawLock`].
//!
//! It is called the short lock, because it is held for a few instructions and may disable interrupts.

use super::{Platform, RawLock};
use crate::sync::UnsafeCell;

/// A value behind the platform's short lock.
// On a microcontroller `raw` comes first, so that short load instructions can reach it.
#[cfg_attr(target_os = "none", repr(C))]
pub(crate) struct Lock<T, P: Platform> {
    raw: P::Lock,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lends the value to one thread at a time.
unsafe impl<T: Send, P: Platform> Sync for Lock<T, P> {}

impl<T, P: Platform> Lock<T, P> {
    const_fn! {
        pub(crate) const fn new(value: T) -> Self {
            Self { raw: P::Lock::UNLOCKED, value: UnsafeCell::new(value) }
        }
    }

    #[inline]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: `RawLock` excludes other threads and refuses re-entry, so the borrow is unique.
        self.raw.with(|| self.value.with_mut(|value| section(unsafe { &mut *value })))
    }
}
