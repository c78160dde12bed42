//! Fork/join on work-stealing deques.
//!
//! | Module | Its job |
//! |---|---|
//! | `worker` | What one worker shows to the others: its deques, its levels and its bell |
//! | `frame` | Which work descends from which |
//! | `registry` | Stealing, sleeping and waking |
//! | `join` | [`ForkContext::join`], and the half that it offers |
//! | `scope`, `scope_local`, `fork` | Any number of forks, each with a handle (needs `alloc`) |
//! | `split` | Loops over ranges and slices |
//! | `fixed` | [`StaticForkJoinPool`], which needs no allocator |
//! | `pool`, `stealing`, `compensation` | The pool on the heap, which `corepool-std` wraps |

#[cfg(feature = "alloc")]
mod fork;
mod frame;
mod join;
mod registry;
#[cfg(feature = "alloc")]
mod scope;
#[cfg(feature = "alloc")]
mod scope_local;
mod split;
mod static_pool;
mod worker;

#[cfg(feature = "alloc")]
pub use fork::Fork;
pub use join::ForkContext;
#[cfg(feature = "alloc")]
pub use scope::Scope;
pub use split::Splittable;
pub use static_pool::StaticForkJoinPool;
pub use worker::DEQUE_CAPACITY;

#[cfg(feature = "alloc")]
use crate::task::arena;

cfg_arc! {
    pub(crate) mod alloc_pool;
    mod compensation;
    mod stealing;

    pub use alloc_pool::{MAX_PARALLELISM, managed_block};
}
