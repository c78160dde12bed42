//! Thread pools, a scheduler, fork/join and blocking queues on a `no_std` lock-free core.

#![no_std]
#![cfg_attr(
    not(all(feature = "alloc", target_has_atomic = "ptr")),
    allow(dead_code, unused_imports, reason = "some shared code serves only the heap's pools")
)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[macro_use]
mod shim;

pub mod forkjoin;
pub mod lockfree;
pub mod platform;
pub mod pool;
pub mod queue;
pub mod schedule;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub mod service;
pub mod task;
pub mod wait;
