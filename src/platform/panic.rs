//! [`Panic`], the payload of a caught panic, and [`abort_on_panic`], for code that must not unwind.

#[cfg(feature = "alloc")]
use {
    alloc::{boxed::Box, string::String},
    core::any::Any,
};

use core::{fmt, mem};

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
    /// A panic whose payload is this one's message. Payloads themselves cannot be cloned.
    pub(crate) fn copy_message(&self) -> Self {
        #[cfg(feature = "alloc")]
        return Self::new(match (self.payload.downcast_ref::<&str>(), self.message()) {
            (Some(&literal), _) => Box::new(literal),
            (None, Some(message)) => Box::new(String::from(message)),
            (None, None) => Box::new("a task panicked with a value that is not a message"),
        });
        #[cfg(not(feature = "alloc"))]
        match self.never {}
    }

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
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message().unwrap_or("..")).finish()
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
