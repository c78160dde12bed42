//! A [`Clock`](super::Clock) on a 32-bit tick counter that wraps.
//!
//! [`tick_clock!`](crate::tick_clock) declares the clock. Its state is a [`TickExtender`], which
//! counts the wraps. Generic code cannot have a `static` for each counter, hence the macro.

use core::cell::Cell;

use critical_section::Mutex;

use super::time::Instant;

/// Declares a [`Clock`](crate::platform::Clock) on any 32-bit counter that counts up and wraps.
///
/// | Setting | Meaning |
/// |---|---|
/// | `hz` | Ticks in a second, from 1 to 10⁹ |
/// | `ticks` | Reads the counter. It is called in a critical section, also from interrupts. |
/// | `park_for` | Like [`Parker::park`](crate::platform::Parker::park), but for at most so many ticks. It gets from 1 to 2³¹. |
///
/// Each timed wait reads the counter twice in a wrap. If nothing reads it for a whole wrap, the clock
/// falls behind by that time, and never goes back.
///
/// ```
/// use corepool::platform::{Bare, Clock, SpinParker};
/// # fn uptime_ms() -> u32 { 7 }
/// # fn sleep_ms_or_until_woken(_: u32) {}
///
/// corepool::tick_clock! {
///     pub struct Uptime { hz: 1000, ticks: uptime_ms, park_for: sleep_ms_or_until_woken }
/// }
/// type Board = Bare<SpinParker, Uptime>;
/// # assert_eq!(Uptime::now().as_nanos(), 7_000_000);
/// ```
#[macro_export]
macro_rules! tick_clock {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        hz: $hz:expr, ticks: $ticks:expr, park_for: $park_for:expr $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        $vis struct $name;

        const _: () = {
            use $crate::platform::{Clock, Instant, TickExtender};

            static EXTENDER: TickExtender<{ $hz }> = TickExtender::new();

            impl Clock for $name {
                const RESOLUTION: Option<::core::time::Duration> = Some(Instant::tick($hz));

                fn now() -> Instant {
                    EXTENDER.now($ticks)
                }

                fn park_until(deadline: Instant) {
                    EXTENDER.park_until(deadline, $ticks, $park_for);
                }
            }
        };
    };
}

/// Extends a 32-bit counter of `HZ` ticks a second to 64 bits. It holds the last count.
#[doc(hidden)]
#[derive(Debug)]
pub struct TickExtender<const HZ: u64>(Mutex<Cell<u64>>);

impl<const HZ: u64> TickExtender<HZ> {
    #[allow(clippy::new_without_default, reason = "only the macro makes one")]
    pub const fn new() -> Self {
        Self(Mutex::new(Cell::new(0)))
    }

    fn count(&self, read: impl FnOnce() -> u32) -> u64 {
        // The counter is read inside the section. An older reading would look like a whole wrap.
        critical_section::with(|section| {
            let count = self.0.borrow(section);
            count.set(count.get() + u64::from(read().wrapping_sub(count.get() as u32)));
            count.get()
        })
    }

    pub fn now(&self, read: impl FnOnce() -> u32) -> Instant {
        Instant::from_ticks(self.count(read), HZ)
    }

    pub fn park_until(
        &self,
        deadline: Instant,
        read: impl FnOnce() -> u32,
        park: impl FnOnce(u32),
    ) {
        const HALF_A_WRAP: u64 = 1 << 31;
        let left = deadline.to_ticks(HZ).saturating_sub(self.count(read));
        if left > 0 {
            park(left.min(HALF_A_WRAP) as u32);
        }
    }
}
