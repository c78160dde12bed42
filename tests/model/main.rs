//! loom models of the shipped code. `ci/model` runs them; `ci/model NAME` runs some.

#![cfg(corepool_loom)]

mod broadcast;
mod channel;
mod deque;
mod fence_free;
mod fifo_containers;
mod fifo_queues;
mod forkjoin;
mod hand_overs;
mod handoff;
mod nested;
mod observers;
mod pool;
mod relatives;
mod scheduler;
mod service;
mod stages;
mod summary;
mod support;
mod task;
mod wait_set;
mod work_item;
