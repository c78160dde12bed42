//! What a task knows about its pool.
//!
//! A task may outlive its pool, so it holds no pointer to it. It holds the pool's address, which it
//! only compares, and a [`PoolRef`]. Where there is `Arc`, that refers to the pool's `PoolLink`.

use crate::platform::PanicHandler;

/// Identifies the pool that a task is made for.
#[derive(Clone, Default)]
pub(crate) struct PoolId {
    /// The pool's address, [`NO_WORKERS`](Self::NO_WORKERS), or 0 for no pool.
    pub(crate) pool: usize,
    pub(crate) link: PoolRef,
}

impl PoolId {
    /// Stands for a pool that can have no worker, so any thread that joins the task runs it. No pool
    /// has this address.
    pub(crate) const NO_WORKERS: usize = 1;
}

/// A reference to the part of a pool that outlives it. A static pool has no such part.
#[derive(Clone, Default)]
pub(crate) struct PoolRef(pub(crate) Option<Link>);

cfg_arc! {
    type Link = alloc::sync::Arc<PoolLink>;

    /// The part of a pool that its tasks keep alive.
    pub(crate) struct PoolLink {
        /// The pool's address. No other pool can get it, since `on_job_emptied` holds a weak reference.
        pub(crate) pool: usize,
        pub(crate) panic_handler: PanicHandler,
        pub(crate) context_hooks: super::context::ContextHooks,
        /// Tells the pool, if it still exists, that one of its queued jobs is now `Spent` or `Moved`.
        pub(crate) on_job_emptied: alloc::boxed::Box<dyn Fn() + Send + Sync>,
    }

    impl PoolRef {
        #[inline]
        pub(crate) fn capture_context(&self) -> Option<super::context::TaskContext> {
            self.0.as_ref().and_then(|link| link.context_hooks.capture(|| link.panic_handler.clone()))
        }

        pub(crate) fn panic_handler(&self) -> PanicHandler {
            self.0.as_ref().map(|link| link.panic_handler.clone()).unwrap_or_default()
        }
    }
}

cfg_not_arc! {
    type Link = core::convert::Infallible;

    impl PoolRef {
        pub(crate) fn panic_handler(&self) -> PanicHandler {
            PanicHandler::default()
        }
    }
}
