//! The FIFO queues and the containers under them.

#[path = "../support/allocator.rs"]
mod allocator;
#[path = "../support/mod.rs"]
mod support;

mod containers;
mod custom;
mod fair;
mod faults;
mod fifo;
mod memory;
mod observed;
