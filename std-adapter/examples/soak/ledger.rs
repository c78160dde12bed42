//! Each task carries a ticket, and the ledger compares what became of it with what was promised.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{fmt, thread};

use corepool_std::TaskHandle;

// An entry is four counts of a byte each.
const RAN: u32 = 1;
const DROPPED: u32 = 1 << 8;
const PROMISED: u32 = 1 << 16;
const DENIED: u32 = 1 << 24;

const MOST_TASKS_A_ROUND: usize = 1 << 18;
static ENTRIES: [AtomicU32; MOST_TASKS_A_ROUND] = [const { AtomicU32::new(0) }; MOST_TASKS_A_ROUND];

/// Records each run, and its own drop.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(usize);

/// The submitter's half of a ticket.
#[must_use]
pub struct Stub(usize);

impl Ticket {
    pub fn number(&self) -> usize {
        self.0
    }

    pub fn stub(&self) -> Stub {
        Stub(self.0)
    }

    /// Records that the task is sure to run.
    pub fn promised(self) -> Self {
        self.stub().settle(true);
        self
    }

    pub fn run(self) -> usize {
        ENTRIES[self.0].fetch_add(RAN, SeqCst);
        self.0
    }

    /// A task that returns the ticket's number, or now and then panics after it has run.
    pub fn into_task(self) -> impl FnOnce() -> usize + Send {
        move || match self.run() {
            number if panics(number) => std::panic::resume_unwind(Box::new(number)),
            number => number,
        }
    }
}

fn panics(number: usize) -> bool {
    number.is_multiple_of(997)
}

impl Drop for Ticket {
    fn drop(&mut self) {
        ENTRIES[self.0].fetch_add(DROPPED, SeqCst);
    }
}

impl Stub {
    /// Records whether the submitter was told that the task runs.
    pub fn settle(self, runs: bool) {
        ENTRIES[self.0].fetch_add(if runs { PROMISED } else { DENIED }, SeqCst);
    }

    /// Settles by what the handle of [`Ticket::into_task`] says. Some tasks are cancelled first.
    pub fn settle_by(self, handle: TaskHandle<usize>) {
        let is_prevented = self.0.is_multiple_of(7) && handle.cancel();
        let expected = (!panics(self.0)).then_some(self.0);
        match handle.join() {
            Err(error) if !error.is_panic() => self.settle(false),
            outcome => {
                assert!(!is_prevented, "task {} ran after `cancel` returned true", self.0);
                assert_eq!(outcome.ok(), expected, "a handle gave another task's outcome");
                self.settle(true);
            }
        }
    }
}

#[derive(Default)]
pub struct Tally {
    ran: u64,
    denied: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.ran += other.ran;
        self.denied += other.denied;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ran, denied } = self;
        write!(f, "{ran} tasks ran once, and {denied} were refused, cancelled or discarded")
    }
}

/// Gives `load` so many tickets, waits until all are dropped, and checks each one's fate.
pub fn account_for(name: &str, tasks: usize, load: impl Fn(Vec<Ticket>)) -> Tally {
    load((0..tasks).map(Ticket).collect());
    let mut tally = Tally::default();
    for (number, entry) in ENTRIES[..tasks].iter().enumerate() {
        // A task that never ends is for the watchdog to report.
        while !is_dropped(entry.load(SeqCst)) {
            thread::sleep(Duration::from_micros(200));
        }
        match entry.swap(0, SeqCst) {
            fate if fate == PROMISED + RAN + DROPPED => tally.ran += 1,
            fate if fate == DENIED + DROPPED => tally.denied += 1,
            fate => panic!("{name}: task {number} {}", describe(fate)),
        }
    }
    tally
}

fn is_dropped(entry: u32) -> bool {
    entry & (0xff * DROPPED) != 0
}

fn describe(entry: u32) -> String {
    let [ran, dropped, promised, denied] = entry.to_le_bytes();
    format!("has the counts: ran {ran}, dropped {dropped}, promised {promised}, denied {denied}")
}

/// The first few tasks that have a record and are still alive.
pub fn open_tickets() -> String {
    let entries = ENTRIES.iter().map(|entry| entry.load(SeqCst)).enumerate();
    let open = entries.filter(|&(_, entry)| entry != 0 && !is_dropped(entry)).take(5);
    open.map(|(number, entry)| format!("\n  task {number} {}", describe(entry))).collect()
}
