//! The shipped code on a simulated platform. `ci/simulate` runs it all; `ci/simulate NAME` some.
//!
//! Threads are coroutines, which can change places before any atomic access. A load may read any
//! store that Rust's memory model allows, as `world/weak` describes.

#![cfg(corepool_sim)]
#![cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "only a part runs without `alloc`"))]

#[cfg(feature = "alloc")]
mod call_backs;
mod channels;
mod containers;
#[cfg(feature = "alloc")]
mod map;
mod orderings;
mod pools;
mod preemption;
#[cfg(feature = "alloc")]
mod stages;
mod world;
