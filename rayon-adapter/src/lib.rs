//! The interface of `rayon-core` 1.13, on corepool's fork/join pool.
//!
//! Programs do not name this crate. They put it under rayon, and under every crate that uses rayon:
//!
//! ```toml
//! [patch.crates-io]
//! rayon-core = { git = "URL of corepool's repository" }
//! ```
//!
//! rayon's own documentation describes each item in full, and `docs/rayon.md` lists what differs. This
//! crate only translates calls. All scheduling is in `corepool::forkjoin`.

// Each module imports only modules that stand above it in this table.
//
// | Module | Contents |
// |---|---|
// | `error` | `ThreadPoolBuildError` |
// | `handlers` | The user's start, exit and panic handlers |
// | `pool` | `Pool`: one corepool pool, and how a call enters it |
// | `start` | Starting a pool's threads, and the global pool |
// | `join`, `broadcast`, `scope`, `current` | The free functions |
// | `thread_pool`, `builder`, `configuration` | Pools that the program builds |

mod broadcast;
mod builder;
mod configuration;
mod current;
mod error;
mod handlers;
mod join;
mod pool;
mod scope;
mod start;
mod thread_pool;

pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
#[allow(deprecated)]
pub use configuration::{Configuration, initialize};
pub use current::{
    current_num_threads, current_thread_has_pending_tasks, current_thread_index, max_num_threads,
    spawn, spawn_fifo, yield_local, yield_now,
};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::Yield;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use start::ThreadBuilder;
pub use thread_pool::ThreadPool;
