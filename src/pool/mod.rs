//! The thread pool: admission, workers and shutdown.
//!
//! Every pool is made of three parts.
//!
//! - The *engine* admits jobs, starts and retires workers, and shuts down. All pools share its code.
//! - Its *storage* holds the queue, the sizes and the spawner. A [`StaticPool`] keeps them inline and
//!   constant. With `alloc`, they can change while the pool runs, and there are hooks.
//! - The *kind* of pool owns an engine, and adds what is special to a thread pool, a scheduler or a
//!   fork/join pool.
//!
//! A *slot* is what the engine keeps for one thread. A *place* is the right to run a task, and a pool
//! has one for each worker. *Room* is free space in the queue.
//!
//! | To change | Edit |
//! |---|---|
//! | The run state and the count of workers | `control` |
//! | What is kept for each worker | `slot` |
//! | Whether a job starts a worker, is queued or is refused | `admission` |
//! | What happens to a refused job | `rejection`, `alloc_pool/rejection` |
//! | How a worker starts | `start` |
//! | How a worker runs jobs, waits and exits | `worker` |
//! | What a worker does while it waits for a task | `alloc_pool/nested`, `alloc_pool/shared_place`, `spares` |
//! | What a submitter does when the pool is full | `alloc_pool/backpressure` |
//! | How cancelled jobs leave the queue | `alloc_pool/queue` |
//! | How a stage or a keyed task gets a thread | `alloc_pool/forced`, `alloc_pool/keyed`, `alloc_pool/watching` |
//! | What a dump shows | `activity`, `alloc_pool/dump` |
//! | Shutdown and termination | `lifecycle`, `alloc_pool/owner` |
//! | `await_idle` | `alloc_pool/idle` |
//! | What happens in the child of a `fork()` | `alloc_pool/fork` |
//! | A setting or a hook | `static_pool/config`, `alloc_pool/settings`, `alloc_pool/hooks` |
//! | A way to submit | `static_pool`, `alloc_pool/handle` |
//! | What one kind of pool does differently | Its implementation of `PoolKind` |

mod activity;
mod admission;
mod context;
mod control;
mod engine;
mod lifecycle;
mod rejected;
mod rejection;
mod slot;
#[cfg(feature = "alloc")]
mod spares;
mod start;
mod static_pool;
mod stats;
mod worker;

pub(crate) use engine::{Engine, PoolStorage};
pub use rejected::{Reason, Rejected, SubmitError};
pub use rejection::StaticRejection;
pub(crate) use static_pool::StaticStorage;
#[doc(hidden)]
pub use static_pool::named;
pub use static_pool::{
    Defaults, Fifo, InterruptSubmitter, LendError, Priorities, StaticConfig, StaticPool,
    StaticSubmitError, TaskOrder,
};
pub use stats::{Stats, TaskTimes, TimeSummary};

cfg_arc! {
    pub(crate) mod alloc_pool;

    pub(crate) use alloc_pool::{AllocEngine, AllocStorage, AllocWorker, PoolKind, PoolThread};
    pub use alloc_pool::{BuildError, MAX_THREADS, PoolHandle, PoolView, Rejection, Settings};
    pub use alloc_pool::{AsPool, CloseReport, Dump, KeyHashing, Keyed, WorkerDump, WorkerState};
    pub(crate) use start::{Growth, NotStarted};
    pub(crate) use worker::WorkSource;
}
