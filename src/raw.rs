//! What an adapter such as `corepool-std` builds on. Applications do not need this module.

#[cfg(all(any(corepool_loom, corepool_sim), feature = "alloc"))]
pub use crate::forkjoin::model::{FrameModel, FramesModel};
#[cfg(any(corepool_loom, corepool_sim))]
pub use crate::forkjoin::summary::Summary;
#[cfg(any(corepool_loom, corepool_sim))]
pub use crate::lockfree::chase_lev::FenceFreeModel;
#[cfg(corepool_loom)]
pub use crate::lockfree::chase_lev::model_barrier;
#[cfg(any(corepool_loom, corepool_sim))]
pub use crate::lockfree::exchanger::Exchanger;
pub use crate::lockfree::ring::{RingSlot, RingStorage};
pub use crate::platform::panic_handler::PanicHandler;
#[cfg(all(corepool_sim, feature = "alloc"))]
pub use crate::pool::alloc_pool::fork_uses::ForkUses;
pub use crate::sync::{AwaitHistory, Backoff, SpinPolicy, YieldHistory};

cfg_arc! {
    pub use crate::forkjoin::alloc_pool::ForkJoinPool;
    pub use crate::forkjoin::countdown::{Countdown, Pending};
    pub use crate::forkjoin::settings::ForkJoinSettings;
    pub use crate::forkjoin::single_deque::{join_in_order, scope_in_order};
    pub use crate::pool::alloc_pool::{Hooks, PoolOwner, PoolQueue, ThreadPool};
    pub use crate::schedule::alloc_scheduler::Scheduler;
    pub use crate::service::completion::CompletionService;
    pub use crate::service::executor::{Dispatcher, submit};
    pub use crate::service::invoke::{invoke_all, invoke_all_timeout, invoke_any};
    pub use crate::service::map::Map;
}
