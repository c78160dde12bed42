//! The tasks, and the record of what has happened to each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use corepool::platform::{Instant, Parker};
use corepool::wait::{Wait, WaitError};

use super::client::Client;
use super::threads::Threads;
use super::{Executor, some_time};
use crate::world::{
    Coverage, Data, Sim, block_until, chance, now, pick, planned_panic, random, step,
};

/// Only with `alloc` can a platform catch a panic.
pub const CAN_PANIC: bool = cfg!(feature = "alloc");

/// What a task does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Script {
    #[default]
    Work,
    Sleep(Duration),
    Panic,
    /// Submits a task to its own pool, perhaps after another, and joins it. The number says how many
    /// tasks may do so in turn below it.
    Delegate(u8),
    /// Waits for a scope of tasks on its own pool.
    Lend,
    ShutDown,
    PanicWhenDropped,
    CallBackWhenDropped,
    /// Waits until this many such tasks run at once.
    Meet(usize),
}

impl Script {
    pub fn any() -> Self {
        match random(0..40) {
            0..8 => Self::Sleep(some_time()),
            8..12 => Self::Delegate(pick(&[0, 0, 1, 3])),
            12..15 if CAN_PANIC => Self::Panic,
            15..17 if CAN_PANIC => Self::PanicWhenDropped,
            17..19 => Self::CallBackWhenDropped,
            19 => Self::ShutDown,
            20..22 => Self::Lend,
            _ => Self::Work,
        }
    }
}

#[derive(Debug, Default)]
pub struct Entry {
    pub id: usize,
    pub script: Script,
    pub is_accepted: Cell<bool>,
    pub is_periodic: Cell<bool>,
    /// Whether a scope's owner runs it, if the pool drops it.
    pub must_run: Cell<bool>,
    pub not_before: Cell<Instant>,
    /// When it is sure to be due.
    pub due_by: Cell<Instant>,
    pub starts: Cell<u32>,
    /// The task that the same task has submitted just before this one.
    pub follows: Cell<Option<usize>>,
    /// The thread that runs it now.
    pub runner: Cell<Option<usize>>,
    pub is_asleep: Cell<bool>,
    pub is_cancel_requested: Cell<bool>,
    /// The call that promised that it will not start.
    pub barred_by: Cell<Option<&'static str>>,
    /// Whether it is known why it might never run.
    pub is_excused: Cell<bool>,
    pub is_dropped: Cell<bool>,
    /// What the submitter, each run and the destructor write, and the handle's owner then reads.
    pub data: Data,
}

/// Everything that one schedule has done so far.
pub struct Ledger {
    pub coverage: &'static Coverage,
    pub threads: Threads,
    pub pool: RefCell<Option<Rc<dyn Executor>>>,
    pub entries: RefCell<Vec<Rc<Entry>>>,
    /// Whether the pool's policy may drop a task that it has accepted.
    pub may_discard: Cell<bool>,
    /// Whether a plain submission waits for room.
    pub blocks_when_full: Cell<bool>,
    /// Whether a shutdown may cancel tasks that are not yet due.
    pub has_timers: Cell<bool>,
    /// Whether `completed`, `rejected` and `removed` count each task that is given.
    pub counts_each_task: Cell<bool>,
    /// Whether tasks may still submit after `shutdown`.
    pub finishes_families: Cell<bool>,
    /// Whether the pool's settings let a task run inside another, on that one's thread.
    pub may_nest_tasks: Cell<bool>,
    /// The largest `max_threads` that has been asked for.
    pub max_threads: Cell<usize>,
    /// How many tasks on the pool's threads are running, and are not waiting for the pool.
    running: Cell<usize>,
    pub tasks_given: Cell<u64>,
    /// The jobs that clients have got back and still hold.
    pub jobs_outside: Cell<usize>,
    pub waiting_for_room: Cell<usize>,
    /// The threads that are dropping a job on purpose.
    pub dropping: RefCell<BTreeSet<usize>>,
    pub has_shut_down: Cell<bool>,
    pub has_stopped: Cell<bool>,
    pub has_terminated: Cell<bool>,
    /// The planned panics that have been raised, less those that somebody has received.
    pub panics_at_large: Cell<isize>,
    pub has_panic_handler: Cell<bool>,
    met: Cell<usize>,
}

// SAFETY: every simulated thread runs on one OS thread.
unsafe impl Sync for Ledger {}

impl Ledger {
    pub fn new(coverage: &'static Coverage) -> Self {
        Self {
            coverage,
            threads: Threads::new(),
            pool: RefCell::default(),
            entries: RefCell::default(),
            may_discard: Cell::default(),
            blocks_when_full: Cell::default(),
            has_timers: Cell::default(),
            counts_each_task: Cell::new(true),
            finishes_families: Cell::default(),
            may_nest_tasks: Cell::new(true),
            max_threads: Cell::new(usize::MAX),
            running: Cell::default(),
            tasks_given: Cell::default(),
            jobs_outside: Cell::default(),
            waiting_for_room: Cell::default(),
            dropping: RefCell::default(),
            has_shut_down: Cell::default(),
            has_stopped: Cell::default(),
            has_terminated: Cell::default(),
            panics_at_large: Cell::default(),
            has_panic_handler: Cell::default(),
            met: Cell::default(),
        }
    }

    pub fn pool(&self) -> Rc<dyn Executor> {
        self.pool.borrow().clone().expect("the pool outlives its tasks")
    }

    pub fn task(&'static self, script: Script) -> (Task, Rc<Entry>) {
        let id = self.entries.borrow().len();
        let entry = Rc::new(Entry { id, script, ..Entry::default() });
        entry.data.write();
        self.entries.borrow_mut().push(Rc::clone(&entry));
        (Task { ledger: self, id }, entry)
    }

    pub fn panic(&self) -> ! {
        self.panics_at_large.update(|count| count + 1);
        planned_panic()
    }

    pub fn receive_panic(&self) {
        self.panics_at_large.update(|count| count - 1);
    }

    /// User code that the pool calls, and that sometimes panics.
    pub fn misbehave(&self) {
        step();
        if CAN_PANIC && chance(12) {
            self.panic();
        }
    }

    /// Whether a task may have been dropped unrun without its client having asked for that.
    pub fn may_lose_tasks(&self) -> bool {
        self.may_discard.get() || self.has_timers.get()
    }

    /// Whether the pool may have given the task back to its scope, whose owner may be busy.
    pub fn may_have_returned(&self, entry: &Entry) -> bool {
        entry.must_run.get() && (self.may_discard.get() || self.has_stopped.get())
    }

    /// A task that is about to start must behave as if a free worker had taken it.
    fn check_start(&self, entry: &Entry) {
        let has_stopped = self.has_stopped.get() || self.jobs_outside.get() > 0;
        if self.may_nest_tasks.get() || self.threads.has_failed.get() || has_stopped {
            return;
        }
        let entries = self.entries.borrow();
        let outer = entries.iter().find(|other| other.runner.get() == Some(Sim::unparker()));
        assert!(outer.is_none(), "{entry:?} runs inside {outer:?}");
        if let Some(earlier) = entry.follows.get().filter(|_| self.max_threads.get() == 1) {
            let earlier = &entries[earlier];
            assert!(earlier.starts.get() > 0, "{entry:?} has overtaken {earlier:?}");
            self.coverage.note("one thread kept the order");
        }
    }

    /// Does a part of a task that needs a place in the pool.
    fn while_running(&self, work: impl FnOnce()) {
        let is_counted = usize::from(self.threads.is_worker(Sim::unparker()));
        self.running.update(|running| running + is_counted);
        // A thread that drops its token runs the tasks that depended on it, without a place.
        let is_bounded = self.running.get() <= self.max_threads.get();
        assert!(is_bounded || self.threads.has_failed.get(), "too many tasks run at once");
        work();
        self.running.update(|running| running - is_counted);
    }
}

/// What a task's closure captures.
pub struct Task {
    ledger: &'static Ledger,
    id: usize,
}

/// Marks a task as running, until it returns or unwinds.
struct Running(Rc<Entry>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.runner.set(None);
    }
}

impl Task {
    pub fn entry(&self) -> Rc<Entry> {
        Rc::clone(&self.ledger.entries.borrow()[self.id])
    }

    /// The task as a closure that returns its number.
    pub fn into_call(self) -> impl FnOnce() -> usize + Send {
        move || self.run()
    }

    pub fn into_job(self) -> impl FnOnce() + Send {
        move || _ = self.run()
    }

    pub fn run(&self) -> usize {
        let (ledger, entry) = (self.ledger, self.entry());
        let is_first = entry.starts.replace(entry.starts.get() + 1) == 0;
        assert!(is_first || entry.is_periodic.get(), "a task ran twice: {entry:?}");
        ledger.check_start(&entry);
        assert_eq!(entry.runner.replace(Some(Sim::unparker())), None, "two runs overlap");
        assert_eq!(entry.barred_by.get(), None, "a task started after all: {entry:?}");
        // A job that has come back runs whenever its holder likes.
        let is_due = now() >= entry.not_before.get() || ledger.jobs_outside.get() > 0;
        assert!(is_due, "a task started early: {entry:?}");
        let is_late = ledger.has_terminated.get() && ledger.threads.is_worker(Sim::unparker());
        assert!(!is_late, "a worker of a terminated pool started a task");
        entry.data.write();
        let _running = Running(Rc::clone(&entry));

        ledger.while_running(step);
        match entry.script {
            Script::Sleep(time) => ledger.while_running(|| {
                let start = now();
                entry.is_asleep.set(true);
                match Wait::<Sim>::timeout(time).sleep() {
                    WaitError::TimedOut => assert!(now() >= start.saturating_add(time)),
                    _ => ledger.coverage.note("a sleep was cancelled"),
                }
                entry.is_asleep.set(false);
            }),
            Script::Panic => ledger.panic(),
            Script::Delegate(depth) => Client::new(ledger).delegate(depth),
            Script::Lend => ledger.pool().lend_to_tasks(&Client::new(ledger)),
            Script::ShutDown => Client::new(ledger).shut_down(),
            Script::Meet(count) => {
                ledger.met.update(|met| met + 1);
                block_until(|| ledger.met.get() >= count);
            }
            _ => {}
        }
        ledger.while_running(|| (0..random(0..4)).for_each(|_| step()));
        self.id
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let (ledger, entry) = (self.ledger, self.entry());
        assert!(!entry.is_dropped.replace(true), "a closure was dropped twice: {entry:?}");
        entry.data.write();
        if ledger.dropping.borrow().contains(&Sim::unparker()) {
            entry.is_excused.set(true);
        }
        step();
        match entry.script {
            Script::PanicWhenDropped => ledger.panic(),
            Script::CallBackWhenDropped => {
                ledger.pool().stats();
                Client::new(ledger).execute(Script::Work);
            }
            _ => {}
        }
    }
}
