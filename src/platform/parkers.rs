//! Ready-made parkers for chips with no operating system.

use super::Parker;
use crate::sync::spin_loop;

/// A [`Parker`] that never sleeps, so it works on any chip and saves no power.
///
/// Do not use it under a priority scheduler, where a waiter would starve the thread it waits for.
///
/// ```
/// use corepool::platform::{Bare, NoSpawner, SpinParker};
/// use corepool::pool::StaticPool;
///
/// static POOL: StaticPool<Bare<SpinParker>, NoSpawner, 0, 8> = StaticPool::new(NoSpawner);
///
/// POOL.execute(|| println!("hello"))?;
/// assert!(POOL.run_one());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum SpinParker {}

impl Parker for SpinParker {
    type Unparker = ();

    #[inline]
    fn unparker() {}

    #[inline]
    fn park() {
        spin_loop();
    }

    #[inline]
    fn unpark((): ()) {}
}

/// A [`Parker`] for Cortex-M that sleeps in `WFE` and wakes with `SEV`.
///
/// The core's event register is the token. It suits one thread a core, on one core or on several
/// whose event lines are joined, as the RP2040's are. Each `SEV` wakes all of them.
#[cfg(any(doc, all(target_arch = "arm", target_os = "none")))]
#[derive(Clone, Copy, Debug)]
pub enum WfeParker {}

#[cfg(all(target_arch = "arm", target_os = "none"))]
impl Parker for WfeParker {
    type Unparker = ();

    #[inline]
    fn unparker() {}

    #[inline]
    fn park() {
        // SAFETY: it only waits. Without `nomem`, no access is moved across it.
        unsafe { core::arch::asm!("wfe", options(nostack, preserves_flags)) }
    }

    #[inline]
    fn unpark((): ()) {
        // SAFETY: it only signals. `DSB` completes our stores before another core can wake.
        unsafe { core::arch::asm!("dsb sy", "sev", options(nostack, preserves_flags)) }
    }
}
