//! Atomics and cells that call a hook before each access, at which a test may switch threads.
//!
//! They have the layout of the real ones, and their constructors stay `const`.

#![allow(dead_code, reason = "which methods are used depends on the features")]

#[path = "native.rs"]
#[allow(unused_imports, reason = "this backend replaces most of it")]
mod native;

use core::sync::atomic::Ordering;

pub(crate) use native::{between_seq_cst, fence};

// SAFETY: the one program that is built with this backend, `tests/sim`, defines it so.
unsafe extern "Rust" {
    safe fn corepool_sim_step();
}

/// Does nothing, because simulated time passes only in the hook.
pub(crate) fn spin_loop() {}

macro_rules! stepped {
    ($(fn $method:ident($($name:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        pub(crate) fn $method(&self, $($name: $kind),*) -> $result {
            corepool_sim_step();
            self.0.$method($($name),*)
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)? of $value:ty $(, $update:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name$(<$pointee>)?(portable_atomic::$name$(<$pointee>)?);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            pub(crate) const fn new(value: $value) -> Self {
                Self(portable_atomic::$name::new(value))
            }

            stepped! {
                fn load(order: Ordering) -> $value;
                fn store(value: $value, order: Ordering) -> ();
                fn swap(value: $value, order: Ordering) -> $value;
                fn compare_exchange(old: $value, new: $value, won: Ordering, lost: Ordering)
                    -> Result<$value, $value>;
                fn compare_exchange_weak(old: $value, new: $value, won: Ordering, lost: Ordering)
                    -> Result<$value, $value>;
                $(fn $update(value: $value, order: Ordering) -> $value;)*
            }

            /// A load and a CAS, with a step before each.
            pub(crate) fn fetch_update(
                &self,
                won: Ordering,
                lost: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                corepool_sim_step();
                self.0.fetch_update(won, lost, |seen| change(seen).inspect(|_| corepool_sim_step()))
            }
        }
    };
}

atomic!(AtomicBool of bool, fetch_and, fetch_or, fetch_xor);
atomic!(AtomicPtr<T> of *mut T);
atomic!(AtomicUsize of usize, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);
#[cfg(target_has_atomic = "64")]
atomic!(AtomicU64 of u64, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);

/// A step here lets another thread in between winning a cell and using it.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(native::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(native::UnsafeCell::new(value))
    }

    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        self.with_mut(|value| read(value))
    }

    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        corepool_sim_step();
        self.0.with_mut(write)
    }
}
