//! What becomes of a pool in the child of a `fork()`.
//!
//! The child has none of the parent's other threads. They may have held any of the pool's locks, and
//! left its queue half changed. So the pool's [`ForkHook`] makes it *inherited*, a state after
//! `Terminated`. Submitters read the control word anyway, and so refuse their tasks at no new cost.
//! Every other call that would lock or read the queue goes through `unless_inherited`. The pool is
//! never freed in the child, and its tasks are neither run nor dropped.
//!
//! A pool that has never started a worker, and that no thread is calling, has lost nothing. It goes
//! on working, which suits a server that builds its pools and then forks.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;

use super::storage::{AllocEngine, PoolKind};
use crate::platform::{ForkHook, Platform};
use crate::pool::control::RunState;

/// The hook that makes `pool` inherited.
pub(super) fn hook_for<P: Platform>(pool: &Arc<impl PoolKind<P>>) -> ForkHook {
    let pool = Arc::downgrade(pool);
    ForkHook(Box::new(move || {
        let Some(pool) = pool.upgrade() else { return };
        let engine = pool.engine();
        if engine.storage.fork.uses.any() && !engine.is_inherited() {
            engine.control.inherit();
            // SAFETY: the hook's caller is the only thread. We get here once, and leak the pool below.
            unsafe { engine.storage.fork.entry.insert(engine.id()) };
            mem::forget(pool);
        }
    }))
}

impl<P: Platform> AllocEngine<P> {
    pub(crate) fn is_inherited(&self) -> bool {
        self.control.load().has_reached(RunState::Inherited)
    }

    /// Makes a call that takes one of the pool's locks or reads its queue, unless the pool is inherited.
    pub(crate) fn unless_inherited<R>(&self, call: impl FnOnce() -> R) -> Option<R> {
        if self.is_inherited() {
            return None;
        }
        let _call = self.count_call();
        Some(call())
    }

    /// Counts a call that uses the pool, until the result is dropped.
    #[inline]
    pub(crate) fn count_call(&self) -> impl Drop {
        self.storage.fork.uses.count_call()
    }
}
