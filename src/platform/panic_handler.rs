//! What happens to a panic that no caller will receive.
//!
//! A [`PanicHandler`] passes it to the pool's hook, if there is one. [`contain`] drops it.

use core::mem;

use super::{Panic, Platform};

/// Where a pool sends the panics that no handle will see. It may outlive the pool.
#[derive(Clone, Default)]
pub struct PanicHandler {
    pub(crate) hook: Option<PanicHook>,
}

opaque_debug!(PanicHandler);

cfg_arc! {
    type PanicHook = alloc::sync::Arc<dyn Fn(Panic) + Send + Sync>;

    impl PanicHandler {
        /// Passes `panic` to the hook, or drops it if there is none. It never unwinds.
        #[cold]
        pub(crate) fn report<P: Platform>(&self, panic: Panic) {
            match &self.hook {
                Some(hook) => contain::<P>(|| hook(panic)),
                None => panic.dispose::<P>(),
            }
        }
    }
}

cfg_not_arc! {
    /// A hook needs `Arc`, so there is none here and the handler takes no space.
    type PanicHook = core::convert::Infallible;

    impl PanicHandler {
        /// Drops `panic`. It never unwinds.
        #[cold]
        pub(crate) fn report<P: Platform>(&self, panic: Panic) {
            panic.dispose::<P>();
        }
    }
}

/// Runs user code, and drops its panic if it has one.
#[inline]
pub(crate) fn contain<P: Platform>(work: impl FnOnce()) {
    if let Err(panic) = P::catch_panic(work) {
        panic.dispose::<P>();
    }
}

impl Panic {
    /// Drops the payload, whose destructor may itself panic, and never unwinds.
    pub(crate) fn dispose<P: Platform>(self) {
        // Each destructor may panic with a new payload, without end. So we leak the last one.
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
