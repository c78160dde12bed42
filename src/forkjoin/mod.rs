//! Fork/join on work-stealing deques.
//!
//! | Module | Its job |
//! |---|---|
//! | `seat` | What one worker shows to the others: its deques, its levels and its bell |
//! | `level` | Which work descends from which |
//! | `team` | Stealing, sleeping and waking |
//! | `join` | [`ForkContext::join`], and the half that it offers |
//! | `scope`, `share`, `fork` | Any number of forks, each with a handle (needs `alloc`) |
//! | `split` | Loops over ranges and slices |
//! | `fixed` | [`StaticForkJoinPool`], which needs no allocator |
//! | `pool`, `stealing`, `staff` | The pool on the heap, which `corepool-std` wraps |

mod fixed;
#[cfg(feature = "alloc")]
mod fork;
mod join;
mod level;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod pool;
#[cfg(feature = "alloc")]
mod scope;
mod seat;
#[cfg(feature = "alloc")]
mod share;
mod split;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod staff;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod stealing;
mod team;

pub use fixed::StaticForkJoinPool;
#[cfg(feature = "alloc")]
pub use fork::Fork;
pub use join::ForkContext;
#[cfg(feature = "alloc")]
pub use scope::Scope;
pub use seat::DEQUE_CAPACITY;
pub use split::Splittable;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use {pool::*, stealing::Stealing};

#[cfg(feature = "alloc")]
use crate::task::arena;
