//! The platform of a chip with no operating system.

use core::cell::Cell;
use core::marker::PhantomData;

use critical_section::Mutex;

use super::{Clock, NoClock, Parker, Platform, RawLock};

/// A whole [`Platform`] from a [`Parker`] and, if there is one, a [`Clock`].
///
/// It has no thread-locals and catches no panics. Its lock is a critical section, which the
/// firmware supplies through the `critical-section` crate.
pub struct Bare<P, C = NoClock>(PhantomData<fn() -> (P, C)>);

opaque_debug!(Bare<P, C> where [P, C]);

// SAFETY: the defaults keep no context, never unwind and offer no barrier.
unsafe impl<P: Parker, C: Clock> Platform for Bare<P, C> {
    type Parker = P;
    type Clock = C;
    type Lock = CriticalSectionLock;
}

/// The short lock as a critical section, so an interrupt never finds it held by what it interrupted.
#[derive(Debug)]
pub struct CriticalSectionLock {
    held: Mutex<Cell<bool>>,
}

// SAFETY: a critical section excludes all other threads and interrupts, and orders memory. It is
// re-entrant, which `held` detects.
unsafe impl RawLock for CriticalSectionLock {
    const UNLOCKED: Self = Self { held: Mutex::new(Cell::new(false)) };

    #[inline]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        struct Held<'a>(&'a Cell<bool>);

        impl Drop for Held<'_> {
            fn drop(&mut self) {
                self.0.set(false);
            }
        }

        critical_section::with(|token| {
            let held = self.held.borrow(token);
            assert!(!held.replace(true), "a comparator or predicate called back into its queue");
            let _held = Held(held);
            section()
        })
    }
}
