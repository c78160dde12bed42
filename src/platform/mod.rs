//! What the core asks of the outside.
//!
//! A firmware port writes a [`Parker`], a [`Spawner`] if the pool starts its own workers, and a
//! [`Clock`] if anything times out. [`Bare`] fills in the rest. A port to an operating system
//! implements [`Platform`] itself, as `corepool-std` does.

mod bare;
mod cancellation;
mod context;
mod current;
#[cfg(feature = "embassy-time")]
mod embassy_clock;
mod interface;
mod lock;
mod panic;
pub(crate) mod panic_handler;
mod parker;
mod spawner;
mod tick_clock;
mod time;

use core::time::Duration;

pub use bare::{Bare, CriticalSectionLock};
pub(crate) use cancellation::Cancellation;
pub use context::Context;
pub(crate) use context::{CurrentPool, Intent, RunningTask, ThreadState};
#[cfg(feature = "embassy-time")]
pub use embassy_clock::EmbassyClock;
pub use interface::{Platform, RawLock, Unparker};
pub(crate) use lock::Lock;
pub use panic::Panic;
pub(crate) use panic::abort_on_panic;
pub(crate) use panic_handler::{PanicHandler, contain};
#[cfg(any(doc, all(target_arch = "arm", target_os = "none")))]
pub use parker::WfeParker;
pub use parker::{Parker, SpinParker};
#[cfg(feature = "alloc")]
pub use spawner::{ForkHook, ThreadIdentity};
pub(crate) use spawner::{Launch, TokenFate};
pub use spawner::{NoSpawner, SpawnError, Spawner, Token, WorkerSource};
#[doc(hidden)]
pub use tick_clock::TickExtender;
pub use time::{Clock, Instant, NoClock};

// The core calls a port only through these functions, which abort if the port panics.

pub(crate) fn unparker<P: Platform>() -> Unparker<P> {
    abort_on_panic(P::Parker::unparker)
}

#[inline]
pub(crate) fn unpark<P: Platform>(unparker: Unparker<P>) {
    abort_on_panic(|| P::Parker::unpark(unparker));
}

pub(crate) fn park_until<P: Platform>(deadline: Instant) {
    abort_on_panic(|| {
        if P::Clock::EXISTS && deadline != Instant::NEVER {
            P::Clock::park_until(deadline);
        } else {
            P::Parker::park();
        }
    });
}

/// Offers the core to other threads, perhaps for a whole time slice. Only `Spin` knows when that is
/// safe. A loop that waits for a preempted thread calls [`sleep_briefly`].
pub(crate) fn yield_now<P: Platform>() {
    abort_on_panic(P::Parker::yield_now);
}

/// How long a thread sleeps under strict priorities, to let a less urgent one run.
pub(crate) const BRIEF_SLEEP: Duration = Duration::from_micros(100);

/// Lets a preempted thread finish a step. Under strict priorities this parks, because a yield may
/// pass that thread over. It can then consume the caller's unpark.
pub(crate) fn sleep_briefly<P: Platform>() {
    if P::STRICT_PRIORITIES && P::Clock::EXISTS {
        park_until::<P>(now::<P>().saturating_add(BRIEF_SLEEP));
    } else {
        abort_on_panic(P::Parker::sleep_briefly);
    }
}

/// Runs `section`. Under strict priorities, it is neither preempted nor run beside another section.
#[inline(always)]
pub(crate) fn critical_section<P: Platform, R>(section: impl FnOnce() -> R) -> R {
    if P::STRICT_PRIORITIES { P::critical_section(section) } else { section() }
}

#[inline]
pub(crate) fn cores<P: Platform>() -> usize {
    abort_on_panic(P::Parker::cores)
}

/// Whether more than two threads can run at once. It is false on a chip, which then has none of the code
/// for many cores.
#[inline]
pub(crate) fn has_many_cores<P: Platform>() -> bool {
    !cfg!(target_os = "none") && cores::<P>() > 2
}

#[inline]
pub(crate) fn now<P: Platform>() -> Instant {
    abort_on_panic(P::Clock::now)
}

/// How far the true time may be ahead of `reading`, which the caller has just taken from the clock.
#[inline]
pub(crate) fn clock_lag<P: Platform>(reading: Instant) -> Duration {
    const USUAL_TICK: u64 = 1_000_000;
    match P::Clock::RESOLUTION {
        Some(tick) => tick,
        None if P::STRICT_PRIORITIES || cfg!(target_os = "none") => {
            // A later reading that differs was not yet true when `reading` was taken.
            let step = now::<P>().as_nanos().wrapping_sub(reading.as_nanos());
            Duration::new(0, if (1..USUAL_TICK).contains(&step) { step } else { USUAL_TICK } as u32)
        }
        None => Duration::ZERO,
    }
}

/// The first reading of the clock at which `delay` has surely passed since `reading` was taken.
#[inline]
pub(crate) fn deadline_after<P: Platform>(reading: Instant, delay: Duration) -> Instant {
    let lag = if delay.is_zero() { Duration::ZERO } else { clock_lag::<P>(reading) };
    reading.saturating_add(delay).saturating_add(lag)
}
