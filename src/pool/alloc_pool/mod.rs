//! The pools that allocate. They have settings that can change, hooks, and every rejection policy.
//!
//! | Type | Its job |
//! |---|---|
//! | [`PoolHandle`] | Submits to a pool of any kind. |
//! | [`PoolOwner`] | Shuts that pool down. It dereferences to the handle. |
//! | [`ThreadPool`] | The plain kind of pool, which can be resized. It dereferences to its owner. |
//! | [`PoolKind`] | What a scheduler or a fork/join pool does differently. |

mod backpressure;
mod dump;
mod forced;
mod fork;
mod fork_state;
pub(crate) mod fork_uses;
mod handle;
mod hooks;
mod idle;
mod keyed;
mod nested;
mod owner;
mod pool_queue;
mod queue;
mod rejection;
mod resize;
mod settings;
mod shared_place;
mod stopwatch;
mod storage;
mod thread_pool;
mod watching;

pub use dump::{CloseReport, Dump, WorkerDump, WorkerState};
pub use handle::{AsPool, PoolHandle};
pub use hooks::Hooks;
pub use keyed::{KeyHashing, Keyed};
pub use owner::PoolOwner;
pub(crate) use owner::owned_pool;
pub use pool_queue::PoolQueue;
pub use rejection::{PoolView, Rejection};
pub use settings::{BuildError, MAX_THREADS, Settings};
pub(crate) use storage::{AllocEngine, AllocStorage, AllocWorker, PoolKind, PoolThread, Submitted};
pub use thread_pool::ThreadPool;
