//! Waits of a thread that may belong to several fork/join pools.
//!
//! A worker of one pool can be a guest of a second, and from there of a third. Each of its cells points
//! to the *outer* [`Context`], in which the thread was before it entered that cell. A thread that waits
//! for other work runs its shares of broadcasts in all of those pools, because that work may be
//! waiting for a broadcast. A broadcast unparks the pool's threads wherever they sleep.

use super::context::ForkContext;
use crate::platform::{Context, Platform};
use crate::wait::Wait;

/// Runs `block`, which may sleep. If the caller works in a fork/join pool, a spare thread takes its
/// place meanwhile.
#[inline]
pub fn managed_block<P: Platform, R>(block: impl FnOnce() -> R) -> R {
    Context::while_blocked::<P, R>(block)
}

/// Calls `sleep` until it returns true or `wait` ends, and runs the calling thread's shares in
/// between. `sleep` gets a wait that also ends when there is a share.
pub(super) fn serve_shares<P: Platform>(
    wait: &Wait<'_, P>,
    mut sleep: impl FnMut(&Wait<'_, P>) -> bool,
) {
    ForkContext::<P>::with_worker(|cx| {
        let has_share = || cx.is_some_and(ForkContext::has_any_share);
        while !sleep(&wait.or_until(&has_share)) && wait.check().is_ok() {
            cx.map(ForkContext::run_any_share);
        }
    });
}

impl<P: Platform> ForkContext<P> {
    /// The outer context and its worker, if the thread has come from another cell.
    #[inline]
    fn outer(&self) -> Option<(&Context, &Self)> {
        // SAFETY: the thread entered this cell from that context, which is further up its stack.
        let context = unsafe { self.occupant.outer.get().as_ref() }?;
        // SAFETY: a `WorkerCell::enter` for this platform, further up still, set the pointer.
        Some((context, unsafe { context.worker()?.cast::<Self>().as_ref() }))
    }

    #[inline]
    pub(super) fn has_any_share(&self) -> bool {
        core::iter::successors(Some(self), |cx| Some(cx.outer()?.1))
            .any(|cx| cx.registry().is_some_and(|registry| registry.has_share(cx)))
    }

    /// Runs one share of any of the thread's pools, and says whether there was one.
    pub(super) fn run_any_share(&self) -> bool {
        let run_outer = |(context, cx): (&Context, &Self)| {
            let run = || {
                let has_run = cx.run_any_share();
                // The thread is still blocked in that pool, so it must not keep an index there.
                managed_block::<P, _>(|| has_run)
            };
            cx.has_any_share() && managed_block::<P, _>(|| context.enter::<P, _>(run))
        };
        self.registry().is_some_and(|registry| registry.run_share(self))
            || self.outer().is_some_and(run_outer)
    }
}
