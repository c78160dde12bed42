//! The queues behind the short lock: priority, deque and delay.

#[path = "../support/allocator.rs"]
mod allocator;
mod clock;
mod delay;
mod deque;
mod faults;
mod memory;
mod pool;
mod priority;
#[path = "../support/mod.rs"]
mod support;
mod work_queue;
