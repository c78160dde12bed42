//! Thread pools, a scheduler, fork/join and blocking queues on a `no_std` lock-free core.
//!
//! On an operating system, use the `corepool-std` crate, which wraps this one. Use this one for
//! firmware, for a port, or for a lock-free container alone.
//!
//! | To | Start at |
//! |---|---|
//! | Port to a chip or an RTOS | [`platform`]: write a [`Parker`](platform::Parker), and perhaps a [`Spawner`](platform::Spawner) |
//! | Run tasks, also from interrupts | [`pool::StaticPool`] |
//! | Run tasks later, or again and again | [`schedule::StaticScheduler`] |
//! | Split work among cores | [`forkjoin::StaticForkJoinPool`] |
//! | Pass items between threads | [`queue`] |
//! | Use or audit one algorithm | [`lockfree`], [`wait`] |
//!
//! ```
//! use corepool::platform::{Bare, NoSpawner, Parker};
//! use corepool::pool::StaticPool;
//!
//! /// A superloop never sleeps in the pool, so its parker has nothing to do.
//! struct NeverSleeps;
//!
//! impl Parker for NeverSleeps {
//!     type Unparker = ();
//!     fn unparker() {}
//!     fn park() {}
//!     fn unpark((): ()) {}
//! }
//!
//! static POOL: StaticPool<Bare<NeverSleeps>, NoSpawner, 0, 16> = StaticPool::new(NoSpawner);
//!
//! POOL.execute(|| { /* read a sensor */ }).unwrap();
//! while POOL.run_one() {}
//! assert_eq!(POOL.stats().completed, 1);
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `alloc` | Unbounded queues, channels, closures of any size, and pools on the heap |
//! | `futures` | `Stream` and `Sink` for the ends of a channel. It turns `alloc` on. |
//! | `std` | `alloc`, and conversions from the errors to `std::io::Error` |
//! | `defmt` | `defmt::Format` for errors and statistics |

#![no_std]
#![cfg_attr(
    not(all(feature = "alloc", target_has_atomic = "ptr")),
    allow(dead_code, unused_imports, reason = "some shared code serves only the heap's pools")
)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[macro_use]
mod sync;

cfg_arc! {
    pub mod channel;
}
pub mod forkjoin;
#[cfg(feature = "std")]
mod io_error;
pub mod lockfree;
pub mod platform;
pub mod pool;
pub mod queue;
pub mod raw;
pub mod schedule;
cfg_arc! {
    pub mod service;
}
pub mod task;
pub mod wait;
