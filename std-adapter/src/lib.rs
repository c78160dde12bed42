//! Thread pools, a scheduler, fork/join and blocking queues on OS threads.
//!
//! They behave like those of `java.util.concurrent`, and a search for a Java name finds ours.
//!
//! ```
//! use corepool_std::{Queue, Rejection, ThreadPoolExecutor};
//!
//! let pool = ThreadPoolExecutor::builder()
//!     .queue(Queue::Array(1024))
//!     .rejection(Rejection::Block)
//!     .build()?;
//! let answer = pool.submit(|| 6 * 7)?;
//! assert_eq!(answer.join()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Run tasks, with a bounded backlog | [`ThreadPoolExecutor`], [`Queue`], [`Rejection`] |
//! | Get a pool in one call | [`executors`] |
//! | Wait for a task, or cancel it | [`TaskHandle`], [`is_cancelled`], [`sleep`] |
//! | Go on from a result without blocking | [`TaskHandle::then`](corepool::task::TaskHandle::then), [`when_all`], [`when_any`], [`promise`] |
//! | Keep the tasks of one key in order | [`Keyed`] |
//! | See why a pool is stuck | [`Dump`], [`Stats`] |
//! | Run tasks later, or again and again | [`ScheduledThreadPoolExecutor`], [`ManualClock`] |
//! | Split work that borrows | [`join`], [`ForkJoinPool`] |
//! | Accept any pool | [`Executor`], [`ExecutorService`], [`PoolHandle`] |
//! | Connect threads and async tasks, or build a pipeline | [`channel`] |
//! | Pass items between threads | [`ArrayBlockingQueue`], [`LinkedBlockingQueue`], [`SynchronousQueue`], [`PriorityBlockingQueue`], [`DelayQueue`], [`LinkedBlockingDeque`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `tracing` | A task runs in the span that it was submitted in |
//! | `futures` | `Stream` and `Sink` for the ends of a channel |
//! | `metrics` | `publish_metrics`, for a pool's statistics |
//! | `serde` | `Deserialize` for the builders |

mod ambient;
mod barrier;
pub mod channel;
#[cfg(feature = "serde")]
mod config;
mod every_pool;
pub mod executors;
mod fork;
mod forkjoin;
mod lock;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "metrics")]
mod metrics;
mod ordered;
mod placement;
mod platform;
mod pool;
mod queues;
mod scheduled;
mod service;
#[cfg(all(target_os = "linux", not(miri)))]
mod short_name;
#[cfg(feature = "tracing")]
mod span;
mod stages;
mod task;
#[cfg(windows)]
mod thread_exit;
mod thread_id;
mod threads;

pub use corepool::platform::Panic;
pub use corepool::pool::{
    AsPool, BuildError, CloseReport, Dump, MAX_THREADS, Reason, Settings, Stats, TaskTimes,
    TimeSummary, WorkerDump, WorkerState,
};
pub use corepool::task::TaskError;
pub use corepool::wait::WaitError;
pub use forkjoin::*;
#[cfg(feature = "metrics")]
pub use metrics::publish_metrics;
pub use ordered::*;
pub use platform::Std;
pub use pool::*;
pub use queues::*;
pub use scheduled::*;
pub use service::*;
pub use stages::*;
pub use task::*;
pub use threads::Worker;
