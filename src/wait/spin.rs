//! [`Spin`]: the short, bounded phase of pauses and yields before a thread sleeps.

use core::marker::PhantomData;

use crate::platform::{self, Platform};
use crate::sync::{Backoff, SpinPolicy};

/// A [`Backoff`] that suits the platform: it does not pause on one core, and it may also yield.
pub(crate) struct Spin<P> {
    pauses: Backoff,
    yields: u32,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Spin<P> {
    #[inline]
    pub(crate) fn new(policy: SpinPolicy) -> Self {
        let yields = if P::YIELDS_BEFORE_SLEEP { policy.yields } else { 0 };
        let (policy, yields) = match platform::cores::<P>() {
            0 | 1 => (SpinPolicy::NONE, yields.min(2)),
            _ => (policy, yields),
        };
        Self { pauses: Backoff::new(policy), yields, platform: PhantomData }
    }

    /// Whether the next pause gives the time slice away, and so may be long.
    #[inline]
    pub(crate) fn is_yielding(&self) -> bool {
        self.pauses.is_completed()
    }

    /// Pauses or yields once. Returns false, without doing either, when the thread should sleep.
    #[inline(always)]
    pub(crate) fn pause(&mut self) -> bool {
        if self.pauses.spin() {
            return true;
        }
        let Some(left) = self.yields.checked_sub(1) else { return false };
        self.yields = left;
        platform::yield_now::<P>();
        true
    }
}
