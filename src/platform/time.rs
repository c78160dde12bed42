//! Points in time, and the clock that gives them.

use core::time::Duration;

const NANOS_A_SECOND: u64 = 1_000_000_000;

/// Nanoseconds since a [`Clock`] started. Arithmetic saturates: past 584 years is [`NEVER`].
///
/// [`NEVER`]: Self::NEVER
///
/// ```
/// use core::time::Duration;
/// use corepool::platform::Instant;
///
/// assert_eq!(Instant::from_nanos(5).saturating_add(Duration::MAX), Instant::NEVER);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(u64);

impl Instant {
    /// The moment at which the clock started.
    pub const ZERO: Self = Self(0);
    /// A moment that never comes.
    pub const NEVER: Self = Self(u64::MAX);

    /// The moment `nanos` nanoseconds after the clock started.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the clock started.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The moment at which a clock of `hz` ticks a second has counted `ticks`, rounded down. `hz` is
    /// from 1 to 10⁹.
    #[inline(always)]
    pub const fn from_ticks(ticks: u64, hz: u64) -> Self {
        // With a constant `hz`, the first case needs no division at run time.
        Self(if NANOS_A_SECOND.is_multiple_of(hz) {
            ticks.saturating_mul(NANOS_A_SECOND / hz)
        } else {
            let fraction = ticks % hz * NANOS_A_SECOND / hz;
            (ticks / hz).saturating_mul(NANOS_A_SECOND).saturating_add(fraction)
        })
    }

    /// The lowest count for which [`from_ticks`](Self::from_ticks) is not before this moment.
    #[inline(always)]
    pub const fn to_ticks(self, hz: u64) -> u64 {
        if NANOS_A_SECOND.is_multiple_of(hz) {
            self.0.div_ceil(NANOS_A_SECOND / hz)
        } else {
            self.0 / NANOS_A_SECOND * hz + (self.0 % NANOS_A_SECOND * hz).div_ceil(NANOS_A_SECOND)
        }
    }

    /// The [`Clock::RESOLUTION`] of a clock that is read with [`from_ticks`](Self::from_ticks).
    ///
    /// # Panics
    ///
    /// If `hz` is not from 1 to 10⁹.
    pub const fn tick(hz: u64) -> Duration {
        assert!(hz > 0 && hz <= NANOS_A_SECOND, "a clock's rate must be from 1 Hz to 1 GHz");
        // A tick that is no whole number of nanoseconds also rounds each reading down.
        Duration::from_nanos(
            NANOS_A_SECOND.div_ceil(hz) + !NANOS_A_SECOND.is_multiple_of(hz) as u64,
        )
    }

    /// The moment `duration` later.
    #[must_use]
    #[inline]
    pub const fn saturating_add(self, duration: Duration) -> Self {
        let nanos = duration.as_nanos();
        if nanos > u64::MAX as u128 {
            Self::NEVER
        } else {
            Self(self.0.saturating_add(nanos as u64))
        }
    }

    /// The time from `earlier` to this moment, or zero if `earlier` is later.
    #[inline]
    pub const fn saturating_duration_since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// A monotonic clock, and a sleep that it ends. A panic in a clock aborts.
pub trait Clock: 'static {
    /// False only for [`NoClock`].
    const EXISTS: bool = true;

    /// The most that [`now`](Self::now) can be behind the true time: one tick. It is added to every
    /// timeout and delay, so that none ends early.
    ///
    /// With `None`, a clock on a chip or under strict priorities is taken to tick every millisecond,
    /// unless two readings in a row differ. Any other clock is taken to be exact.
    const RESOLUTION: Option<Duration> = None;

    /// The time now. It never goes back.
    fn now() -> Instant;

    /// Like [`Parker::park`](super::Parker::park), but also returns once `deadline` has come.
    fn park_until(deadline: Instant);
}

/// The clock of a platform that has none. Workers never time out, and a timed call does not compile.
#[derive(Clone, Copy, Debug)]
pub enum NoClock {}

impl Clock for NoClock {
    const EXISTS: bool = false;

    fn now() -> Instant {
        Instant::ZERO
    }

    fn park_until(_deadline: Instant) {}
}
