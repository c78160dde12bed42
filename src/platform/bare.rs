//! [`Bare`], the platform of a chip with no operating system, and its lock.

use core::cell::Cell;
use core::marker::PhantomData;

use critical_section::{CriticalSection, Mutex, RestoreState};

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
        let _held = SectionGuard::enter(self);
        section()
    }
}

/// A critical section in which the lock is held. `enter` and `drop` are never inlined, so that
/// their code is in flash only once.
struct SectionGuard<'a>(&'a Cell<bool>, RestoreState);

impl<'a> SectionGuard<'a> {
    #[inline(never)]
    fn enter(lock: &'a CriticalSectionLock) -> Self {
        // SAFETY: the only caller drops `SectionGuard` before it returns, so sections nest.
        let (before, inside) = unsafe { (critical_section::acquire(), CriticalSection::new()) };
        let held = lock.held.borrow(inside);
        if held.replace(true) {
            // SAFETY: this ends the section that has just begun. The outer one keeps the lock.
            unsafe { critical_section::release(before) };
            panic!("a comparator or predicate called back into its queue");
        }
        Self(held, before)
    }
}

impl Drop for SectionGuard<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        self.0.set(false);
        // SAFETY: this ends the section that `enter` began.
        unsafe { critical_section::release(self.1) }
    }
}
