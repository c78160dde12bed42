//! Fork/join on work-stealing deques.
//!
//! A *worker* is a thread that has a deque in a pool. [`ForkContext::join`] pushes its second closure
//! there as a *job*, and runs the first. Another worker, the *thief*, may steal the job from its
//! *victim*. A worker that waits for a stolen job is a *joiner*.

// Each module imports only modules that stand above it in this table.
//
// | Module | Contents |
// |---|---|
// | `frame` | `Frame`, which records what a job descends from |
// | `local_queue` | `LocalQueue`, the tasks that one worker has submitted |
// | `worker` | `WorkerState`, the part of a worker that other threads use |
// | `context` | `ForkContext`, the part that only the worker's own thread uses |
// | `join`, `split` | `join` and its `StackJob`, and loops that are built on `join` |
// | `scope_state` | `ScopeState`, the part of a scope that all threads share |
// | `heap_job` | `HeapJob`, the memory and states of one fork of a scope |
// | `scope_inbox` | The deque for forks that are made outside the scope's workers |
// | `scope_local` | `ScopeLocal`, one worker's part of a scope |
// | `scope` | The public `Scope` and `Fork` |
// | `registry` | `Registry`, the workers of one pool: stealing, sleeping and waking |
// | `static_pool` | `StaticForkJoinPool`, which needs no allocator |
// | `pool_state`, `compensation`, `stealing`, `alloc_pool` | The allocated pool, which `corepool-std` wraps |

mod context;
mod frame;
#[cfg(feature = "alloc")]
mod heap_job;
mod join;
mod registry;
#[cfg(feature = "alloc")]
mod scope;
#[cfg(feature = "alloc")]
mod scope_inbox;
#[cfg(feature = "alloc")]
mod scope_local;
#[cfg(feature = "alloc")]
mod scope_state;
mod split;
mod static_pool;
mod worker;

pub use context::ForkContext;
#[cfg(feature = "alloc")]
pub use scope::{Fork, Scope};
pub use split::Splittable;
pub use static_pool::StaticForkJoinPool;
pub use worker::DEQUE_CAPACITY;

cfg_arc! {
    pub(crate) mod alloc_pool;
    mod compensation;
    mod local_queue;
    mod pool_state;
    mod stealing;

    pub use alloc_pool::{MAX_PARALLELISM, managed_block};
}
