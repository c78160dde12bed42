//! The short lock.

use super::Platform;
use crate::sync::UnsafeCell;

/// Mutual exclusion for a few instructions.
///
/// # Safety
///
/// [`with`](Self::with) runs its closure once, never at the same time as another closure on the
/// same lock, and after everything that earlier ones wrote. It releases the lock if the closure
/// panics. If the holder asks for the lock again, that call panics.
pub unsafe trait RawLock: Send + Sync + 'static {
    /// A lock that nobody holds. All-zero bytes keep a `static` pool out of flash.
    const UNLOCKED: Self;

    /// Runs `section` while holding the lock.
    fn with<R>(&self, section: impl FnOnce() -> R) -> R;
}

/// A value behind the platform's short lock.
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
