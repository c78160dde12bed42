//! The scheduler, on the manual clock wherever the real one is not the point.

#[path = "../support/allocator.rs"]
mod allocator;
mod cancel;
mod clock;
mod one_shot;
mod periodic;
mod rig;
mod shutdown;
mod static_scheduler;
#[path = "../support/mod.rs"]
mod support;
mod workers;
