//! Tasks: the [`Job`] that travels through a queue, and the [`TaskHandle`] that waits for it.
//!
//! A closure without a handle is stored inside its job. A task with a handle is stored in a *cell*,
//! which its job, its handle and each [`Canceller`] share by counted references.

// Each file imports only from files that stand earlier in this list.
//
// | File | Contents |
// |---|---|
// | `name`, `context` | A task's name for a dump, and the state that follows it to its worker |
// | `error`, `job`, `pool_id` | `TaskError`, `Job`, and the identity of a task's pool |
// | `shared_job`, `links` | A job that a waiter can take, and the pools that have had a task |
// | `inherited`, `watcher` | The pools that `fork()` has left behind, and a worker's list of awaited tasks |
// | `state`, `waiters` | A cell's atomic state word, and its wait set |
// | `task_ref` | A reference to a cell of any type, and who may access the cell's payload |
// | `canceller`, `moving`, `adaptive_spin`, `handle` | Cancelling, moving, joining and awaiting |
// | `task_alloc`, `arena`, `shared_arena` | Memory for cells and for large closures |
// | `cell`, `slot` | The typed cell, and static memory for one |
// | `deferred`, `rule`, `stage`, `promise` | Tasks that wait for other tasks, for a key, or for their owner |
// | `timer` | A task that has a deadline |

mod adaptive_spin;
#[cfg(feature = "alloc")]
pub(crate) mod arena;
mod canceller;
mod cell;
mod error;
mod handle;
mod job;
#[cfg(feature = "alloc")]
mod name;
mod pool_id;
#[cfg(feature = "alloc")]
mod shared_arena;
mod slot;
mod state;
mod task_alloc;
mod task_ref;
pub(crate) mod timer;
mod waiters;

pub use error::TaskError;
pub use handle::TaskHandle;
pub use job::Job;
#[cfg(feature = "alloc")]
pub(crate) use job::Wrappers;
pub(crate) use job::{Abandoned, JobKind, RunInPlace, Runnable};
pub(crate) use pool_id::{PoolId, PoolRef};
pub(crate) use slot::TaskSlot;
pub(crate) use task_alloc::TaskAlloc;
pub use task_ref::Canceller;
#[cfg(feature = "alloc")]
pub(crate) use {
    cell::{new_borrowing, new_in},
    name::NameSlot,
    shared_arena::SharedArena,
    task_alloc::BoxAlloc,
};

cfg_arc! {
    mod context;
    mod deferred;
    mod links;
    mod moving;
    mod promise;
    mod rule;
    mod shared_job;
    mod stage;
    mod watcher;

    pub use context::ContextHooks;
    pub(crate) use context::TaskContext;
    pub(crate) use deferred::new_deferred;
    pub(crate) use task_ref::{Deferred, Watcher};
    pub use promise::Promise;
    pub(crate) use rule::{ReadyStage, Rule, StagePool};
    pub(crate) use stage::new_stage;
    pub(crate) use pool_id::PoolLink;
    pub(crate) use shared_job::SharedJob;
}

cfg_arc! {
    mod inherited;

    pub(crate) use inherited::InheritedPool;
}
