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

// SAFETY: the defaults keep no context, never unwind and offer no barrier. The `critical-section`
// crate promises exclusion and ordering.
unsafe impl<P: Parker, C: Clock> Platform for Bare<P, C> {
    type Parker = P;
    type Clock = C;
    type Lock = CriticalSectionLock;

    // Without CAS each atomic step is a critical section, so the lock-free protocol gains nothing.
    const STRICT_PRIORITIES: bool = P::STRICT_PRIORITIES || cfg!(not(target_has_atomic = "ptr"));

    #[inline(always)]
    fn critical_section<R>(section: impl FnOnce() -> R) -> R {
        // `critical_section::with` does the same, but a build for size does not inline it.
        struct Release(RestoreState);

        impl Drop for Release {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: this ends the section that began when `self` was made.
                unsafe { critical_section::release(self.0) }
            }
        }

        // SAFETY: `_release` ends the section before this function returns, so sections nest.
        let _release = Release(unsafe { critical_section::acquire() });
        section()
    }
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

/// A critical section in which the lock is held. On a chip without CAS, which is likely to be
/// small, `enter` and `drop` are never inlined, so that their code is in flash only once.
struct SectionGuard<'a>(&'a Cell<bool>, RestoreState);

impl<'a> SectionGuard<'a> {
    #[cfg_attr(not(target_has_atomic = "ptr"), inline(never))]
    #[cfg_attr(target_has_atomic = "ptr", inline)]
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
    #[cfg_attr(not(target_has_atomic = "ptr"), inline(never))]
    #[cfg_attr(target_has_atomic = "ptr", inline)]
    fn drop(&mut self) {
        self.0.set(false);
        // SAFETY: this ends the section that `enter` began.
        unsafe { critical_section::release(self.1) }
    }
}
