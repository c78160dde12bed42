//! The FIFO queues.

#[path = "../support/allocator.rs"]
mod allocator;
#[path = "../support/mod.rs"]
mod support;

mod custom;
mod fair;
mod faults;
mod fifo;
mod iteration;
mod large;
mod memory;
mod observed;
