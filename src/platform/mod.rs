//! What the core asks of the outside.
//!
//! A firmware port writes a [`Parker`], a [`Spawner`] if the pool starts its own workers, and a
//! [`Clock`] if anything times out. [`Bare`] fills in the rest. A port to an operating system
//! implements [`Platform`] itself, as `corepool-std` does.

mod bare;
mod context;
mod current;
mod interface;
mod lock;
mod panic;
pub(crate) mod panic_handler;
mod parker;
mod spawner;
mod time;

pub use bare::{Bare, CriticalSectionLock};
pub use context::Context;
pub(crate) use context::{CurrentPool, RunningTask};
pub use interface::{Platform, RawLock, Unparker};
pub(crate) use lock::Lock;
pub use panic::Panic;
pub(crate) use panic::abort_on_panic;
pub(crate) use panic_handler::{PanicHandler, contain};
#[cfg(any(doc, all(target_arch = "arm", target_os = "none")))]
pub use parker::WfeParker;
pub use parker::{Parker, SpinParker};
pub(crate) use spawner::{Launch, TokenFate};
pub use spawner::{NoSpawner, SpawnError, Spawner, Token, WorkerSource};
pub use time::{Clock, Instant, NoClock};

// The core calls a port only through these functions, which abort if the port panics.

pub(crate) fn unparker<P: Platform>() -> Unparker<P> {
    abort_on_panic(P::Parker::unparker)
}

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

pub(crate) fn yield_now<P: Platform>() {
    abort_on_panic(P::Parker::yield_now);
}

#[inline]
pub(crate) fn cores<P: Platform>() -> usize {
    abort_on_panic(P::Parker::cores)
}

#[inline]
pub(crate) fn now<P: Platform>() -> Instant {
    abort_on_panic(P::Clock::now)
}
