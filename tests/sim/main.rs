//! The shipped code on a simulated platform. `ci/simulate` runs it all; `ci/simulate NAME` some.
//!
//! Threads are coroutines, which can change places before any atomic access. That explores orders
//! of events, but not weak memory: the loom models do that.

#![cfg(corepool_sim)]
#![cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "only a part runs without `alloc`"))]

mod channels;
mod containers;
mod pools;
mod preemption;
mod world;
