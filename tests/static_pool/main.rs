//! The static pool on the host, through the same `Bare` platform that firmware uses.

#[path = "../../std-adapter/tests/support/allocator.rs"]
mod allocator;
#[path = "../../std-adapter/tests/support/mod.rs"]
mod support;

mod clocks;
mod handles;
mod interrupts;
mod lending;
mod memory;
mod policies;
mod port;
mod scheduler;
mod settings;
mod spawning;
mod superloop;
#[cfg(not(feature = "alloc"))]
mod waiters;
mod work_items;
