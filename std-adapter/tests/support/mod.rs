//! What the tests share: gates, drop counters, and a watchdog that turns a hang into a failure.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, process, thread};

/// Longer than any passing test needs, on any machine.
pub const LONG: Duration = Duration::from_secs(60);

/// Fails the test run if it is still alive after twice [`LONG`]. Put one first in each test.
pub struct Watchdog(mpsc::Sender<()>);

pub fn watchdog() -> Watchdog {
    let (alive, dropped) = mpsc::channel();
    let test = thread::current().name().unwrap_or("a test").to_owned();
    thread::spawn(move || {
        if dropped.recv_timeout(2 * LONG) == Err(mpsc::RecvTimeoutError::Timeout) {
            // Not `eprintln!`, whose output the test harness would keep.
            let _ = writeln!(io::stderr(), "{test} hangs");
            process::exit(1);
        }
    });
    Watchdog(alive)
}

/// Waits for a condition that has no signal of its own, such as a statistic.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < LONG, "the condition never came true");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Holds tasks until the test opens it, and counts those that have arrived.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    is_open: bool,
    arrived: usize,
}

impl Gate {
    /// Blocks until the gate is open.
    pub fn pass(&self) {
        self.change(|state| state.arrived += 1);
        self.wait_for(|state| state.is_open, "the gate was never opened");
    }

    /// A task that passes the gate.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    pub fn open(&self) {
        self.change(|state| state.is_open = true);
    }

    /// Blocks until `count` tasks have come to the gate.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.wait_for(|state| state.arrived >= count, "too few tasks came to the gate");
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait_for(&self, holds: impl Fn(&GateState) -> bool, complaint: &str) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), LONG, |state| !holds(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "{complaint}");
    }
}

/// A shared count of runs or drops.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Adds one, and returns the count before.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A task that adds one.
    pub fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let counter = self.clone();
        move || {
            counter.bump();
        }
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> DropCounter {
        DropCounter(self.clone())
    }
}

#[derive(Debug)]
pub struct DropCounter(Counter);

impl Drop for DropCounter {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Panics when it is dropped.
#[derive(Debug)]
pub struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        panic!("a destructor panicked on purpose");
    }
}
