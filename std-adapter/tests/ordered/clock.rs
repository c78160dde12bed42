//! A platform whose clock moves only when a test moves it.

use std::sync::Mutex;
use std::thread::{self, Thread};
use std::time::Duration;

use corepool::platform::{Clock, Instant, Platform};
use corepool_std::Std;

use crate::support::eventually;

/// Each test uses its own `ID`, and so its own clock.
pub enum Fake<const ID: usize> {}

struct Face {
    now: Instant,
    alarms: Vec<(Instant, Thread)>,
}

static FACES: [Mutex<Face>; 8] =
    [const { Mutex::new(Face { now: Instant::ZERO, alarms: Vec::new() }) }; 8];

impl<const ID: usize> Fake<ID> {
    pub fn advance(by: Duration) {
        let face = &mut *FACES[ID].lock().unwrap();
        face.now = face.now.saturating_add(by);
        face.alarms.iter().filter(|alarm| alarm.0 <= face.now).for_each(|alarm| alarm.1.unpark());
    }

    /// Waits until a thread sleeps with an alarm this long after the start.
    #[track_caller]
    pub fn await_alarm(at: Duration) {
        let at = Instant::ZERO.saturating_add(at);
        eventually(|| FACES[ID].lock().unwrap().alarms.iter().any(|alarm| alarm.0 == at));
    }
}

impl<const ID: usize> Clock for Fake<ID> {
    fn now() -> Instant {
        FACES[ID].lock().unwrap().now
    }

    fn park_until(deadline: Instant) {
        FACES[ID].lock().unwrap().alarms.push((deadline, thread::current()));
        if Self::now() < deadline {
            thread::park();
        }
        FACES[ID].lock().unwrap().alarms.retain(|alarm| alarm.1.id() != thread::current().id());
    }
}

// SAFETY: the defaults are kept.
unsafe impl<const ID: usize> Platform for Fake<ID> {
    type Parker = Std;
    type Clock = Self;
    type Lock = <Std as Platform>::Lock;
}
