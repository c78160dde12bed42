//! The atomics and shared cells that the rest of the crate uses.
//!
//! `--cfg corepool_loom` replaces them with loom's types, so the models check the code that ships.
//! `--cfg corepool_sim` replaces them with types that report each access to the simulator.
//! `--cfg corepool_scaling` does the same for the simulated cores, which count cache-line transfers.

#[cfg_attr(corepool_loom, path = "model.rs")]
#[cfg_attr(corepool_sim, path = "simulated.rs")]
#[cfg_attr(corepool_scaling, path = "counted.rs")]
#[cfg_attr(not(any(corepool_loom, corepool_sim, corepool_scaling)), path = "native.rs")]
mod backend;
mod backoff;
#[cfg(not(target_has_atomic = "ptr"))]
mod masked;
pub(crate) mod prefetch;

pub(crate) use backend::*;
pub use backoff::{AwaitHistory, Backoff, SpinPolicy, YieldHistory};
pub(crate) use backoff::{SharedSkips, Skips};
pub(crate) use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
pub(crate) use crowd::Crowd;

/// Whether buffers and thresholds shrink, so that a short model or simulation reaches their limits.
pub(crate) const SHRUNK: bool = cfg!(any(corepool_loom, corepool_sim));

/// The widest integer that has lock-free atomics here, and its atomic.
#[cfg(target_has_atomic = "64")]
pub(crate) use {backend::AtomicU64 as AtomicWide, core::primitive::u64 as Wide};
#[cfg(not(target_has_atomic = "64"))]
pub(crate) use {backend::AtomicUsize as AtomicWide, core::primitive::usize as Wide};

#[allow(clippy::unnecessary_cast, reason = "`Wide` is `usize` on some targets")]
#[inline(always)]
pub(crate) const fn widen(count: usize) -> Wide {
    count as Wide
}

/// The low bits of `word`.
#[allow(clippy::unnecessary_cast, reason = "`Wide` is `usize` on some targets")]
#[inline(always)]
pub(crate) const fn narrow(word: Wide) -> usize {
    word as usize
}

/// An `Arc` whose last owner may be any thread, so that a model must see the order that it gives.
#[cfg(all(feature = "alloc", target_has_atomic = "ptr", not(corepool_loom)))]
pub(crate) use alloc::sync::Arc;
#[cfg(corepool_loom)]
pub(crate) use loom::sync::Arc;

/// Keeps a value on cache lines of its own.
#[cfg(not(target_os = "none"))]
pub(crate) use crossbeam_utils::CachePadded as Padded;

/// A microcontroller has no cache lines to keep apart, and no RAM to spend on it.
#[cfg(target_os = "none")]
#[derive(Debug, Default)]
pub(crate) struct Padded<T>(T);

#[cfg(target_os = "none")]
impl<T> Padded<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(value)
    }
}

#[cfg(target_os = "none")]
impl<T> core::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Keeps items that need `Arc`, which exists only with `alloc` and on a chip with CAS.
macro_rules! cfg_arc {
    ($($item:item)*) => {$(
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        $item
    )*};
}

/// Keeps items only where [`cfg_arc`] does not.
macro_rules! cfg_not_arc {
    ($($item:item)*) => {$(
        #[cfg(not(all(feature = "alloc", target_has_atomic = "ptr")))]
        $item
    )*};
}

/// Declares a `const fn`, which is a plain `fn` under loom: its atomics are made at run time.
macro_rules! const_fn {
    ($(#[$meta:meta])* $vis:vis const $($rest:tt)*) => {
        #[cfg(not(corepool_loom))]
        $(#[$meta])* $vis const $($rest)*
        #[cfg(corepool_loom)]
        $(#[$meta])* $vis $($rest)*
    };
}

/// `[value; length]` for a value that holds atomics, inside a `const_fn!`.
macro_rules! array_of {
    ($value:expr; $length:expr) => {{
        #[cfg(not(corepool_loom))]
        let array = [const { $value }; $length];
        #[cfg(corepool_loom)]
        let array = core::array::from_fn(|_| $value);
        array
    }};
}

/// Implements `Debug` as the bare name, for a type whose fields cannot be read safely.
macro_rules! opaque_debug {
    ($name:ident $(<$($argument:tt),*>)? $(where [$($generics:tt)*])?) => {
        impl<$($($generics)*)?> core::fmt::Debug for $name $(<$($argument),*>)? {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

// This comes after the macros that it uses.
mod crowd;
