//! loom models of the shipped code. `ci/model` runs them; `ci/model NAME` runs some.

#![cfg(corepool_loom)]

mod fifo_containers;
mod fifo_queues;
mod handoff;
mod pool;
mod support;
mod task;
mod wait_set;
