//! Caught panics, and the two ways to keep one from spreading.

#[cfg(feature = "alloc")]
use {
    alloc::{boxed::Box, string::String},
    core::any::Any,
};

use core::{fmt, mem};

use super::Platform;

/// A panic that was caught. Without `alloc` there are none.
pub struct Panic {
    #[cfg(feature = "alloc")]
    payload: Box<dyn Any + Send>,
    #[cfg(not(feature = "alloc"))]
    never: core::convert::Infallible,
}

// SAFETY: a shared reference reaches the payload only if it is a `&str` or a `String`, both `Sync`.
unsafe impl Sync for Panic {}

#[cfg(feature = "alloc")]
impl Panic {
    /// Wraps what `std::panic::catch_unwind` returns.
    pub fn new(payload: Box<dyn Any + Send>) -> Self {
        Self { payload }
    }

    /// The value that the code panicked with, for `std::panic::resume_unwind`.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.payload
    }
}

impl Panic {
    /// The panic's message, if it has one.
    pub fn message(&self) -> Option<&str> {
        #[cfg(feature = "alloc")]
        return match self.payload.downcast_ref::<&str>() {
            Some(literal) => Some(literal),
            None => self.payload.downcast_ref::<String>().map(String::as_str),
        };
        #[cfg(not(feature = "alloc"))]
        match self.never {}
    }

    /// Drops the payload, whose destructor may itself panic, and never unwinds.
    pub(crate) fn dispose<P: Platform>(self) {
        // A chain of payloads that each panic with another may have no end.
        const LONGEST_CHAIN: usize = 8;
        let mut panic = self;
        for _ in 0..LONGEST_CHAIN {
            match P::catch_panic(move || {
                let _dropped = panic;
            }) {
                Ok(()) => return,
                Err(next) => panic = next,
            }
        }
        let _leaked = mem::ManuallyDrop::new(panic);
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message().unwrap_or("..")).finish()
    }
}

/// Where a pool sends the panics that no handle will see. It may outlive the pool.
#[derive(Clone, Default)]
pub struct PanicHandler {
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) hook: Option<alloc::sync::Arc<dyn Fn(Panic) + Send + Sync>>,
}

opaque_debug!(PanicHandler);

impl PanicHandler {
    /// Never unwinds.
    #[cold]
    pub(crate) fn report<P: Platform>(&self, panic: Panic) {
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        if let Some(hook) = &self.hook {
            return contain::<P>(|| hook(panic));
        }
        panic.dispose::<P>();
    }
}

/// Runs user code whose panic has nowhere to go.
#[inline]
pub(crate) fn contain<P: Platform>(work: impl FnOnce()) {
    if let Err(panic) = P::catch_panic(work) {
        panic.dispose::<P>();
    }
}

/// Runs code that must not unwind.
#[inline(always)]
pub(crate) fn abort_on_panic<R>(work: impl FnOnce() -> R) -> R {
    struct AbortOnDrop;

    impl Drop for AbortOnDrop {
        fn drop(&mut self) {
            // A panic during unwinding is the only abort that `core` has.
            panic!("corepool cannot recover from a panic here");
        }
    }

    let guard = AbortOnDrop;
    let result = work();
    mem::forget(guard);
    result
}
