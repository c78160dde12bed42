//! The containers of `corepool::lockfree`, each without a queue or a pool around it.

#![cfg(not(any(corepool_loom, corepool_sim)))]

#[path = "../../std-adapter/tests/support/mod.rs"]
mod support;

mod deque;
mod dual;
mod fifo;
