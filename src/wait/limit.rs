//! [`Wait`]: the limits of one blocking call.
//!
//! A wait has a deadline and a [`WaiterKind`], which says what else can end it. A [`WaitError`]
//! reports why it ended early.

use core::marker::PhantomData;
use core::time::Duration;
use core::{error, fmt};

use crate::platform::{self, Clock, Context, Instant, Platform};

/// Why a wait ended without what it waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WaitError {
    /// The time ran out.
    TimedOut,
    /// The waiting task was cancelled, or the waiting worker was interrupted by its pool.
    #[doc(alias = "InterruptedException")]
    Cancelled,
    /// Every waiter slot is taken. This cannot happen with `alloc`.
    TooManyWaiters,
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimedOut => "the wait timed out",
            Self::Cancelled => "the waiting task was cancelled",
            Self::TooManyWaiters => "every waiter slot is taken; give this object more of them",
        })
    }
}

impl error::Error for WaitError {}

#[derive(Clone, Copy)]
enum WaiterKind<'a> {
    /// User code, whose wait ends when its task is cancelled.
    Cancellable,
    /// A `join` or a drop, which ignores cancellation.
    Uninterruptible,
    /// An idle worker. Its pool interrupts it by making the closure return true and unparking it.
    Worker(&'a dyn Fn() -> bool),
    /// User code whose wait also ends when the closure returns true. See [`Wait::or_until`].
    #[cfg(feature = "alloc")]
    Until { is_cancellable: bool, is_over: &'a dyn Fn() -> bool },
}

/// The limits of one blocking call.
///
/// Code that sleeps first registers the thread with whatever will unpark it. It then calls
/// [`check`](Self::check) and [`park_unless`](Self::park_unless) in turn until its own condition
/// holds. [`WaitSet::wait`](super::WaitSet::wait) does all of that for you.
pub struct Wait<'a, P> {
    deadline: Instant,
    waiter: WaiterKind<'a>,
    /// Whether the thread counts against the number of waiters that a wait set has room for.
    needs_slot: bool,
    platform: PhantomData<fn() -> P>,
}

impl<P> Clone for Wait<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Wait<'_, P> {}

opaque_debug!(Wait<'_, P> where [P]);

impl<'a, P: Platform> Wait<'a, P> {
    /// A wait that only cancellation ends.
    #[inline]
    pub fn forever() -> Self {
        Self::until(Instant::NEVER)
    }

    /// A wait that ends after `timeout`. Zero allows one attempt. A timeout that is too long for
    /// the clock never ends.
    #[inline]
    pub fn timeout(timeout: Duration) -> Self {
        const { assert!(P::Clock::EXISTS, "a timed call needs a platform with a `Clock`") };
        Self::until(platform::deadline_after::<P>(platform::now::<P>(), timeout))
    }

    /// A wait that ends at `deadline` on the platform's clock.
    #[inline]
    pub fn until(deadline: Instant) -> Self {
        Self { deadline, waiter: WaiterKind::Cancellable, needs_slot: true, platform: PhantomData }
    }

    /// The same wait, except that cancelling the task does not end it.
    #[must_use]
    #[inline]
    pub fn uncancellable(self) -> Self {
        Self { waiter: WaiterKind::Uninterruptible, ..self }
    }

    /// The same wait, which also times out at `alarm`. A worker with an alarm waits for a timer and
    /// is not idle, so the alarm replaces its keep-alive deadline.
    pub(crate) fn with_alarm(self, alarm: Instant) -> Self {
        let is_leader = matches!(self.waiter, WaiterKind::Worker(_)) && alarm != Instant::NEVER;
        Self { deadline: if is_leader { alarm } else { self.deadline.min(alarm) }, ..self }
    }

    /// The wait of an idle worker, which ends as `Cancelled` once `is_interrupted` is true.
    #[inline]
    pub(crate) fn for_work(deadline: Instant, is_interrupted: &'a dyn Fn() -> bool) -> Self {
        Self {
            deadline,
            waiter: WaiterKind::Worker(is_interrupted),
            needs_slot: true,
            platform: PhantomData,
        }
    }

    /// The same wait, which also ends as `Cancelled` once `is_over` is true. Whoever makes that true
    /// unparks the waiter. The closure replaces that of an earlier call.
    #[cfg(feature = "alloc")]
    pub(crate) fn or_until<'b>(&self, is_over: &'b dyn Fn() -> bool) -> Wait<'b, P> {
        let waiter = WaiterKind::Until { is_cancellable: self.is_cancellable(), is_over };
        Wait { deadline: self.deadline, waiter, needs_slot: self.needs_slot, platform: PhantomData }
    }

    #[inline]
    pub(crate) fn is_cancellable(&self) -> bool {
        match self.waiter {
            WaiterKind::Cancellable => true,
            #[cfg(feature = "alloc")]
            WaiterKind::Until { is_cancellable, .. } => is_cancellable,
            _ => false,
        }
    }

    /// The same wait, for a caller that cannot report `TooManyWaiters`. Under strict priorities a wait
    /// set never refuses it.
    #[inline]
    pub(crate) fn even_if_full(self) -> Self {
        Self { needs_slot: false, ..self }
    }

    #[inline]
    pub(super) fn needs_slot(&self) -> bool {
        self.needs_slot
    }

    /// When the wait times out.
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether the wait may go on.
    ///
    /// # Errors
    ///
    /// The reason why it may not.
    #[inline]
    pub fn check(&self) -> Result<(), WaitError> {
        let is_cancelled = match self.waiter {
            WaiterKind::Cancellable => Context::is_cancelled::<P>(),
            WaiterKind::Uninterruptible => false,
            WaiterKind::Worker(is_interrupted) => is_interrupted(),
            #[cfg(feature = "alloc")]
            WaiterKind::Until { is_cancellable, is_over } => {
                is_over() || (is_cancellable && Context::is_cancelled::<P>())
            }
        };
        if is_cancelled {
            Err(WaitError::Cancelled)
        } else if P::Clock::EXISTS
            && self.deadline != Instant::NEVER
            && platform::now::<P>() >= self.deadline
        {
            Err(WaitError::TimedOut)
        } else {
            Ok(())
        }
    }

    /// Sleeps until the thread is unparked or [`check`](Self::check) would fail. It may return early.
    ///
    /// `is_over` is the caller's own condition, and is tested immediately before the thread parks.
    /// That test is needed because a pool may first call a thread factory or a waker. If such code
    /// parks, it consumes the unpark that was meant for the caller.
    pub fn park_unless(&self, is_over: impl Fn() -> bool) {
        let park = || {
            if !is_over() {
                platform::park_until::<P>(self.deadline);
            }
        };
        if matches!(self.waiter, WaiterKind::Worker(_)) {
            return park();
        }
        Context::with::<P, _>(|context| {
            let mut block = || match context.pool() {
                Some(pool) => pool.while_blocked(&mut || {
                    if self.check().is_ok() {
                        park();
                    }
                }),
                None => park(),
            };
            match context.task() {
                Some(task) if self.is_cancellable() => task.sleep_unless_cancelled(&mut block),
                _ => block(),
            }
        });
    }

    /// Sleeps until the wait ends, and returns the reason.
    pub fn sleep(&self) -> WaitError {
        loop {
            match self.check() {
                Ok(()) => self.park_unless(|| false),
                Err(reason) => return reason,
            }
        }
    }
}
