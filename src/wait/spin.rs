//! The brief, bounded spin before a sleep.

use core::marker::PhantomData;

use crate::platform::{self, Platform};
use crate::sync::spin_loop;

/// How a waiter spends the time before it sleeps. Counts are in spin-loop hints.
#[derive(Clone, Copy)]
pub(crate) struct SpinPolicy {
    /// The pause before the first look. It doubles after each look.
    pub(crate) first_pause: u32,
    pub(crate) longest_pause: u32,
    /// The sum of all pauses.
    pub(crate) budget: u32,
    /// How often to give the time slice away once the budget is spent.
    pub(crate) yields: u32,
}

impl SpinPolicy {
    /// For a stream of items. Cold looks leave the other side's cache lines alone.
    pub(crate) const STREAM: Self =
        Self { first_pause: 8, longest_pause: 64, budget: 120, yields: 4 };
    /// For one answer that is on its way, perhaps from a thread that is still waking up.
    pub(crate) const REPLY: Self =
        Self { first_pause: 2, longest_pause: 8, budget: 100, yields: 48 };
    /// For an event that may be far off.
    pub(crate) const NONE: Self = Self { first_pause: 0, longest_pause: 0, budget: 0, yields: 0 };
}

/// What is left of a waiter's patience.
pub(crate) struct Spin<P> {
    left: SpinPolicy,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Spin<P> {
    #[inline]
    pub(crate) fn new(mut left: SpinPolicy) -> Self {
        if platform::cores::<P>() <= 1 {
            left.budget = 0;
            left.yields = left.yields.min(2);
        }
        if !P::YIELDS_BEFORE_SLEEP {
            left.yields = 0;
        }
        Self { left, platform: PhantomData }
    }

    /// Whether the next pause gives the time slice away, and so may be long.
    #[inline]
    pub(crate) fn is_yielding(&self) -> bool {
        self.left.budget == 0
    }

    /// Pauses once. Returns false, at once, when it is time to sleep instead.
    #[inline(always)]
    pub(crate) fn pause(&mut self) -> bool {
        let left = &mut self.left;
        if left.budget > 0 {
            for _ in 0..left.first_pause {
                spin_loop();
            }
            left.budget = left.budget.saturating_sub(left.first_pause);
            left.first_pause = left.longest_pause.min(left.first_pause * 2);
        } else if left.yields > 0 {
            left.yields -= 1;
            platform::yield_now::<P>();
        } else {
            return false;
        }
        true
    }
}
