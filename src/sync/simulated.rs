//! Atomics and cells that report each access to the simulator in `tests/sim`.
//!
//! The simulator may switch threads before an access, and decides which store a load reads. Each
//! atomic holds its newest value and a [`Tag`]. Constructors stay `const`, so they report nothing.

#![allow(dead_code, reason = "which methods are used depends on the features")]

use core::ptr;
use core::sync::atomic::Ordering::{self, Relaxed};
use core::sync::atomic::{self as real};

/// Where the simulator keeps the history of one atomic or cell. It is 0 before the first access,
/// so a cell may be made of zero bytes but not of uninitialized ones.
type Tag = real::AtomicUsize;

// SAFETY: the one program that is built with this backend defines them so, in `world/hooks.rs`.
unsafe extern "Rust" {
    safe fn corepool_sim_step();
    #[track_caller]
    safe fn corepool_sim_ordering(argument: usize, order: Ordering) -> Ordering;
    #[track_caller]
    safe fn corepool_sim_load(tag: &Tag, newest: u64, unless: Option<u64>, order: Ordering) -> u64;
    #[track_caller]
    safe fn corepool_sim_store(tag: &Tag, newest: u64, value: u64, order: Ordering) -> u64;
    #[track_caller]
    safe fn corepool_sim_update(tag: &Tag, newest: u64, value: u64, order: Ordering);
    safe fn corepool_sim_fence(order: Ordering);
    safe fn corepool_sim_light_fence();
    #[track_caller]
    safe fn corepool_sim_access(tag: &Tag, is_write: bool);
    safe fn corepool_sim_after_other_owners();
}

/// Does nothing, because simulated time passes only at a step.
pub(crate) fn spin_loop() {}

/// Does nothing, because the simulator has the `SeqCst` order.
pub(crate) fn between_seq_cst() {}

#[track_caller]
pub(crate) fn fence(order: Ordering) {
    corepool_sim_fence(corepool_sim_ordering(0, order));
}

/// The side of an asymmetric fence that pairs with the platform's barrier.
pub(crate) fn light_fence() {
    corepool_sim_light_fence();
}

/// Orders all that other threads have done before what the caller does next.
pub(crate) fn after_other_owners() {
    corepool_sim_after_other_owners();
}

/// A value as the simulator stores it.
trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($($(<$pointee:ident>)? for $value:ty: $to:expr, $from:expr;)*) => {$(
        impl$(<$pointee>)? Bits for $value {
            fn to_bits(self) -> u64 {
                $to(self)
            }

            fn from_bits(bits: u64) -> Self {
                $from(bits)
            }
        }
    )*};
}

bits! {
    for bool: u64::from, |bits| bits != 0;
    for u64: |value| value, |bits| bits;
    for usize: |value| value as u64, |bits| bits as usize;
    <T> for *mut T:
        |pointer: *mut T| pointer.expose_provenance() as u64,
        |bits| ptr::with_exposed_provenance_mut(bits as usize);
}

/// Read-modify-writes that always write.
macro_rules! updates {
    ($value:ty: $($method:ident)*) => {$(
        #[track_caller]
        pub(crate) fn $method(&self, value: $value, order: Ordering) -> $value {
            let order = corepool_sim_ordering(0, order);
            corepool_sim_step();
            let old = self.0.$method(value, Relaxed);
            corepool_sim_update(&self.1, old.to_bits(), self.newest(), order);
            old
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)? of $value:ty $(, $update:ident)*) => {
        #[derive(Debug, Default)]
        pub struct $name$(<$pointee>)?(real::$name$(<$pointee>)?, Tag);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            pub(crate) const fn new(value: $value) -> Self {
                Self(real::$name::new(value), Tag::new(0))
            }

            fn newest(&self) -> u64 {
                self.0.load(Relaxed).to_bits()
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                self.load_as(corepool_sim_ordering(0, order))
            }

            #[track_caller]
            fn load_as(&self, order: Ordering) -> $value {
                corepool_sim_step();
                Bits::from_bits(corepool_sim_load(&self.1, self.newest(), None, order))
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                let order = corepool_sim_ordering(0, order);
                corepool_sim_step();
                let newest = corepool_sim_store(&self.1, self.newest(), value.to_bits(), order);
                self.0.store(Bits::from_bits(newest), Relaxed);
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
                let (won, lost) = (corepool_sim_ordering(0, won), corepool_sim_ordering(1, lost));
                corepool_sim_step();
                if self.newest() != old.to_bits() {
                    // A CAS that fails is a load, which may read any value but the expected one.
                    let seen = corepool_sim_load(&self.1, self.newest(), Some(old.to_bits()), lost);
                    return Err(Bits::from_bits(seen));
                }
                self.0.store(new, Relaxed);
                corepool_sim_update(&self.1, old.to_bits(), new.to_bits(), won);
                Ok(old)
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                won: Ordering,
                lost: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut seen = self.load_as(corepool_sim_ordering(1, lost));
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

/// A cell whose accesses are checked for data races.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>, Tag);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(core::cell::UnsafeCell::new(value), Tag::new(0))
    }

    #[track_caller]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.access(false))
    }

    #[track_caller]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.access(true))
    }

    #[track_caller]
    fn access(&self, is_write: bool) -> *mut T {
        // This step lets another thread in between winning a cell and using it.
        corepool_sim_step();
        corepool_sim_access(&self.1, is_write);
        self.0.get()
    }
}
