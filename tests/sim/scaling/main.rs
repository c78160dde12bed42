//! The shipped code on 2 to 64 simulated cores that run at once. `ci/scaling` runs it, and
//! `docs/scaling.md` has the method and the counts.
//!
//! It is a program of its own, because the rest of the simulator shrinks buffers and enlarges atomics.

#![cfg(corepool_scaling)]

mod caches;
mod machine;
mod memory;
mod model;
mod platform;
mod scenarios;
mod targets;
