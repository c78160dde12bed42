//! Runs [`corepool`]'s static pools, scheduler and queues on FreeRTOS, on one Cortex-M core.
//!
//! - [`FreeRtos`] is the platform: a parker on task notifications, and a clock on the kernel's tick.
//! - [`spawner!`] declares the tasks that a pool's workers run on, with static stacks.
//! - [`Task`] and [`entry!`] serve a firmware that has no other binding to the kernel.
//! - The `critical-section` feature masks only the interrupts that may call the kernel.
//!
//! The build reads the firmware's own `FreeRTOSConfig.h`. `docs/rtos.md` in corepool's repository has
//! the settings and a whole firmware.
//!
//! Do not delete a task that has waited on a pool or queue. It may be in a list of waiters, or be about
//! to get a late notification.

#![no_std]

mod cpu;
mod kernel;
mod platform;
#[cfg(feature = "critical-section")]
mod section;
mod spawner;
mod task;

pub use platform::{FreeRtos, Kernel, TaskRef, sleep};
#[doc(hidden)]
pub use spawner::{Workers, without_preemption as __without_preemption};
pub use task::{StartError, Task, start_scheduler};

/// What [`spawner!`] needs from `corepool`, under a path that always exists.
#[doc(hidden)]
pub use corepool::platform as __platform;
