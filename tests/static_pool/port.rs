//! A port to host threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use corepool::platform::{Bare, Clock, Instant, Parker, SpawnError, Spawner, Token};

/// A platform with no clock.
pub type Host = Bare<Threads>;

pub struct Threads;

impl Parker for Threads {
    type Unparker = Thread;

    fn unparker() -> Thread {
        thread::current()
    }

    fn park() {
        thread::park();
    }

    fn unpark(thread: Thread) {
        thread.unpark();
    }

    fn yield_now() {
        thread::yield_now();
    }
}

impl Spawner for Threads {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        thread::Builder::new().spawn(|| token.run()).map(drop).map_err(|_| SpawnError)
    }
}

/// Fails the calls whose bits are set in `FAILURES`, with the first call as the lowest.
pub struct Failing<const FAILURES: u64>(AtomicUsize);

impl<const FAILURES: u64> Failing<FAILURES> {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }
}

impl<const FAILURES: u64> Spawner for Failing<FAILURES> {
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        let call = self.0.fetch_add(1, SeqCst).min(63);
        if FAILURES >> call & 1 == 1 { Err(SpawnError) } else { Threads.spawn(slot, token) }
    }
}

/// A clock that moves only when told to. Each test takes an `ID` of its own.
pub struct FakeClock<const ID: usize>;

static NANOS: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];
static SLEEPERS: [Mutex<Vec<Thread>>; 16] = [const { Mutex::new(Vec::new()) }; 16];

impl<const ID: usize> FakeClock<ID> {
    pub fn advance(by: Duration) {
        NANOS[ID].fetch_add(by.as_nanos().try_into().unwrap(), SeqCst);
        SLEEPERS[ID].lock().unwrap().iter().for_each(Thread::unpark);
    }

    /// How many threads are in a timed sleep.
    pub fn sleepers() -> usize {
        SLEEPERS[ID].lock().unwrap().len()
    }
}

impl<const ID: usize> Clock for FakeClock<ID> {
    const RESOLUTION: Option<Duration> = Some(Duration::ZERO);

    fn now() -> Instant {
        Instant::from_nanos(NANOS[ID].load(SeqCst))
    }

    fn park_until(deadline: Instant) {
        SLEEPERS[ID].lock().unwrap().push(thread::current());
        if Self::now() < deadline {
            thread::park();
        }
        SLEEPERS[ID].lock().unwrap().retain(|sleeper| sleeper.id() != thread::current().id());
    }
}
