//! [`EmbassyClock`]: a [`Clock`] on the firmware's embassy-time driver.

use core::marker::PhantomData;
use core::ptr;
use core::task::{RawWaker, RawWakerVTable, Waker};
use core::time::Duration;

use embassy_time_driver::TICK_HZ;

use super::parker::Parker;
use super::time::{Clock, Instant};

/// The clock of embassy-time, as in `Bare<WfeParker, EmbassyClock<WfeParker>>`. `P` is the platform's
/// parker, whose `unpark` wakes every core.
///
/// **Turn on one of embassy-time's `generic-queue-*` features.** Its default timer queue accepts only
/// the wakers of embassy's own tasks, and panics at the first timed sleep.
pub struct EmbassyClock<P>(PhantomData<fn() -> P>);

opaque_debug!(EmbassyClock<P> where [P]);

impl<P: Parker<Unparker = ()>> EmbassyClock<P> {
    const VTABLE: &'static RawWakerVTable = &RawWakerVTable::new(
        |data| RawWaker::new(data, Self::VTABLE),
        |_| P::unpark(()),
        |_| P::unpark(()),
        |_| (),
    );
}

impl<P: Parker<Unparker = ()>> Clock for EmbassyClock<P> {
    const RESOLUTION: Option<Duration> = Some(Instant::tick(TICK_HZ));

    fn now() -> Instant {
        Instant::from_ticks(embassy_time_driver::now(), TICK_HZ)
    }

    fn park_until(deadline: Instant) {
        // SAFETY: the functions of `VTABLE` ignore the pointer, and any thread may call `unpark`.
        let waker = unsafe { Waker::new(ptr::null(), Self::VTABLE) };
        embassy_time_driver::schedule_wake(deadline.to_ticks(TICK_HZ), &waker);
        P::park();
    }
}
