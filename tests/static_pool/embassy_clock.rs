//! `EmbassyClock` on embassy-time's own mock driver and timer queue.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use corepool::platform::{Bare, EmbassyClock, Parker};
use corepool::queue::{StaticArrayQueue, TakeError};
use embassy_time::{Instant, MockDriver};

static TOKEN: AtomicBool = AtomicBool::new(false);

/// Lets time pass, one tick at a time, until it is unparked.
enum Ticking {}

impl Parker for Ticking {
    type Unparker = ();

    fn unparker() {}

    fn park() {
        while !TOKEN.swap(false, SeqCst) {
            assert!(Instant::now().as_secs() < 1, "the alarm never came");
            MockDriver::get().advance(embassy_time::Duration::from_ticks(1));
        }
    }

    fn unpark((): ()) {
        TOKEN.store(true, SeqCst);
    }
}

#[test]
fn the_drivers_alarm_ends_a_timed_wait() {
    let queue = StaticArrayQueue::<u8, Bare<Ticking, EmbassyClock<Ticking>>, 1, 1>::new();
    assert_eq!(queue.poll_timeout(Duration::from_micros(250)), Err(TakeError::TimedOut));
    // The driver ticks every microsecond, and the tick in progress does not count.
    assert_eq!(Instant::now().as_micros(), 251);
}
