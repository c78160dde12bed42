//! Atomics and cells that report the address of each access to the simulated cores in `tests/sim/scaling`.
//!
//! They have the layout of those that ship, so the same fields share a cache line.

#![allow(dead_code, reason = "which methods are used depends on the features")]

use core::ptr;
use core::sync::atomic::{self as real, Ordering};

// SAFETY: the one program that is built with this backend defines them so, in `machine.rs`.
unsafe extern "Rust" {
    #[track_caller]
    safe fn corepool_scaling_access(address: usize, bytes: usize, is_write: bool);
    safe fn corepool_scaling_pause();
    safe fn corepool_scaling_fence();
}

#[track_caller]
fn access<T>(place: *const T, is_write: bool) {
    corepool_scaling_access(place.addr(), size_of::<T>(), is_write);
}

pub(crate) fn spin_loop() {
    corepool_scaling_pause();
}

pub(crate) fn fence(_order: Ordering) {
    corepool_scaling_fence();
}

/// Does nothing, as in the shipped code.
pub(crate) fn between_seq_cst() {}

/// Does nothing, as in the shipped code.
pub(crate) fn after_other_owners() {}

macro_rules! updates {
    ($value:ty: $($method:ident)*) => {$(
        #[track_caller]
        pub(crate) fn $method(&self, value: $value, order: Ordering) -> $value {
            self.for_update().$method(value, order)
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)? of $value:ty $(, $update:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name$(<$pointee>)?(real::$name$(<$pointee>)?);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            pub(crate) const fn new(value: $value) -> Self {
                Self(real::$name::new(value))
            }

            /// A read-modify-write costs a fence, and takes the line even if it is a CAS that fails.
            #[track_caller]
            fn for_update(&self) -> &real::$name$(<$pointee>)? {
                corepool_scaling_fence();
                access(ptr::from_ref(self), true);
                &self.0
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                access(ptr::from_ref(self), false);
                self.0.load(order)
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                access(ptr::from_ref(self), true);
                self.0.store(value, order);
            }

            updates!($value: swap $($update)*);

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                won: Ordering,
                lost: Ordering,
            ) -> Result<$value, $value> {
                self.for_update().compare_exchange(old, new, won, lost)
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                won: Ordering,
                lost: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut seen = self.load(lost);
                loop {
                    match self.compare_exchange(seen, change(seen).ok_or(seen)?, won, lost) {
                        Ok(old) => return Ok(old),
                        Err(other) => seen = other,
                    }
                }
            }
        }
    };
}

atomic!(AtomicBool of bool, fetch_and, fetch_or, fetch_xor);
atomic!(AtomicPtr<T> of *mut T);
atomic!(AtomicUsize of usize, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);
#[cfg(target_has_atomic = "64")]
atomic!(AtomicU64 of u64, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);

/// A cell, each access to which touches all of its cache lines.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(core::cell::UnsafeCell::new(value))
    }

    #[track_caller]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get(), false);
        read(self.0.get())
    }

    #[track_caller]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get(), true);
        write(self.0.get())
    }
}
