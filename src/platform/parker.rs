//! The [`Parker`] trait, and two parkers for chips with no operating system.

use crate::sync::spin_loop;

/// Puts a thread or a core to sleep, and wakes it.
///
/// Each thread has one sticky token. [`unpark`](Self::unpark) sets it, and [`park`](Self::park)
/// sleeps until it is set, clears it, and then sees what was written before the `unpark`. A
/// wrong `Parker` can hang a pool but cannot corrupt memory. A panic in one aborts.
#[doc(alias = "LockSupport")]
pub trait Parker: 'static {
    /// Names one thread to [`unpark`](Self::unpark).
    type Unparker: Clone + Send + 'static;

    /// Whether a preempted thread can be kept from running for any length of time, as under an RTOS.
    /// [`Bare`](super::Bare) takes its [`STRICT_PRIORITIES`](super::Platform::STRICT_PRIORITIES) from
    /// this. The default is right everywhere. Where each core runs one thread, `false` makes waking
    /// lock-free, and wakes one waiter at a time.
    const STRICT_PRIORITIES: bool = true;

    /// The unparker of the calling thread.
    fn unparker() -> Self::Unparker;

    /// Sleeps until the calling thread's token is set. It may also return for no reason.
    fn park();

    /// Sets a thread's token. It must work from an interrupt, and after that thread has gone.
    fn unpark(unparker: Self::Unparker);

    /// Lets another thread finish a step that the caller needs. The default suits a core that runs
    /// one thread.
    fn yield_now() {
        spin_loop();
    }

    /// Like [`yield_now`](Self::yield_now), which is the default, for a system on which a yield can
    /// last a whole time slice. It sleeps for some tens of microseconds, and leaves the token alone.
    fn sleep_briefly() {
        Self::yield_now();
    }

    /// How many threads can run at once. With the default of 1, nothing spins before it sleeps.
    fn cores() -> usize {
        1
    }
}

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

    const STRICT_PRIORITIES: bool = false;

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

    const STRICT_PRIORITIES: bool = false;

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
