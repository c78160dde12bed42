//! Fork/join on work-stealing deques.
//!
//! A *worker* is a thread that has a deque in a pool. [`ForkContext::join`] pushes its second closure
//! there as a *job*, and runs the first. Another worker, the *thief*, may steal the job from its
//! *victim*. A worker that waits for a stolen job is a *joiner*.

// Each module imports only modules that stand above it in this table.
//
// | Module | Contents |
// |---|---|
// | `age` | `Age`, by which a thief finds the oldest job in a worker's deques |
// | `relatives` | `Relatives`, the workers that hold a frame's ancestors and descendants |
// | `frame` | `Frame`, which records what a job descends from |
// | `local_queue` | `LocalQueue`, the tasks that one worker has submitted |
// | `worker` | `WorkerState`, the part of a worker that other threads use |
// | `order` | Which jobs a thief leaves until earlier ones have been taken |
// | `loop_costs` | `LoopCosts`, from which a loop chooses its grain |
// | `context` | `ForkContext`, the part that only the worker's own thread uses |
// | `blocking` | Waits during which a thread still runs broadcasts |
// | `join`, `split` | `join` and its `StackJob`, and loops that are built on `join` |
// | `scope_state` | `ScopeState`, the part of a scope that all threads share |
// | `heap_job` | `HeapJob`, the memory and states of one fork of a scope |
// | `scope_inbox` | The deque for forks that are made outside the scope's workers |
// | `scope_local` | `ScopeLocal`, one worker's part of a scope |
// | `scope` | The public `Scope` and `Fork` |
// | `summary` | `Summary`, which says which workers may have a job |
// | `registry` | `Registry`, the workers of one pool: stealing, sleeping and waking |
// | `static_pool` | `StaticForkJoinPool`, which needs no allocator |
// | `single_deque`, `countdown` | Joins, scopes and waits for an adapter to another scheduler |
// | `settings`, `indexes`, `mailboxes`, `pool_state` | The state of the allocated pool |
// | `compensation`, `broadcast`, `waiting`, `guest`, `stealing` | What its threads do |
// | `alloc_pool` | Its public calls, which `corepool-std` wraps |

#[cfg(feature = "alloc")]
mod age;
#[cfg(feature = "alloc")]
mod blocking;
mod context;
mod frame;
#[cfg(feature = "alloc")]
mod heap_job;
mod join;
#[cfg(feature = "alloc")]
mod loop_costs;
#[cfg(all(any(corepool_loom, corepool_sim), feature = "alloc"))]
pub(crate) mod model;
mod registry;
#[cfg_attr(
    not(all(feature = "alloc", target_has_atomic = "ptr")),
    allow(dead_code, reason = "only a large pool uses it")
)]
mod relatives;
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
#[cfg_attr(
    not(all(feature = "alloc", target_has_atomic = "ptr")),
    allow(dead_code, reason = "only a large pool uses it")
)]
pub(crate) mod summary;
mod worker;

pub use context::ForkContext;
#[cfg(feature = "alloc")]
pub use scope::{Fork, Scope};
pub use split::{Splittable, WithOffset};
pub use static_pool::StaticForkJoinPool;
pub use worker::DEQUE_CAPACITY;

cfg_arc! {
    pub(crate) mod alloc_pool;
    mod broadcast;
    mod compensation;
    pub(crate) mod countdown;
    mod guest;
    mod indexes;
    mod local_queue;
    mod mailboxes;
    mod order;
    mod pool_state;
    pub(crate) mod settings;
    pub(crate) mod single_deque;
    mod stealing;
    mod waiting;

    pub use blocking::managed_block;
    pub use settings::MAX_PARALLELISM;
}
