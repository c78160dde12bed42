//! One schedule from start to end, and what must hold whenever it comes to rest.

use std::rc::Rc;
use std::time::Duration;

use corepool::wait::Wait;

use super::Executor;
use super::client::Client;
use super::ledger::{Entry, Ledger, Script};
use crate::world::{
    Coverage, Noise, Sim, Thread, add_noise, advance_clock, atomically, block_until, chance, now,
    random, settle, spawn, with_static,
};

/// Lends a new ledger to `stage`, which builds a pool and calls [`perform`].
pub fn with_ledger(coverage: &'static Coverage, stage: impl FnOnce(&'static Ledger)) {
    with_static(Ledger::new(coverage), stage);
}

pub fn perform(ledger: &'static Ledger, pool: impl Executor + 'static) {
    ledger.pool.replace(Some(Rc::new(pool)));
    // Noise could hide a lost wake-up, so some schedules have none.
    add_noise(Noise { spurious_wakes: chance(3), clock_jumps: chance(2) });
    let clients = Vec::from_iter((0..random(1..4)).map(|_| spawn(|| Client::new(ledger).play())));
    if chance(3) {
        // The end comes while the pool is still busy.
        watch(
            ledger,
            &[spawn(|| {
                drop(clients);
                end(ledger);
            })],
        );
    } else {
        watch(ledger, &clients);
        add_noise(Noise::default());
        ledger.threads.failure_odds.set(None);
        if chance(2) {
            outwait(ledger);
        }
        watch(ledger, &[spawn(|| gather(ledger))]);
        watch(ledger, &[spawn(|| end(ledger))]);
    }
    outwait(ledger);
    audit(ledger);
    ledger.pool.take();
}

/// Checks the pool at each standstill, and moves the clock on, until `threads` have finished.
fn watch(ledger: &Ledger, threads: &[Thread<'_, ()>]) {
    loop {
        inspect(ledger);
        if threads.iter().all(Thread::is_finished) {
            return;
        }
        assert!(advance_clock(), "deadlock: {:?}\n{:?}", ledger.pool().stats(), unfinished(ledger));
    }
}

/// Lets time pass until nobody has an alarm set. A pool that ticks never gets there.
fn outwait(ledger: &Ledger) {
    for alarms in 0.. {
        inspect(ledger);
        if !advance_clock() {
            break;
        }
        assert!(alarms < 500, "an idle pool keeps waking");
    }
    let (pool, unfinished) = (ledger.pool(), unfinished(ledger));
    let stats = pool.stats();
    assert!(unfinished.is_empty(), "tasks are stranded: {stats:?}\n{unfinished:?}");
    assert!(stats.threads <= pool.idle_limits().1, "idle threads never leave: {stats:?}");
    assert_eq!((stats.active, stats.queued, stats.spare_threads), (0, 0, 0), "{stats:?}");
    if ledger.counts_each_task.get() {
        let counted = stats.completed + stats.rejected + stats.removed;
        assert_eq!(counted, ledger.tasks_given.get(), "{stats:?}");
    }
}

fn unfinished(ledger: &Ledger) -> Vec<Rc<Entry>> {
    ledger.entries.borrow().iter().filter(|entry| !entry.is_dropped.get()).cloned().collect()
}

/// Waits for a standstill, at which no work may be waiting for a thread that could do it.
fn inspect(ledger: &Ledger) {
    settle();
    let pool = ledger.pool();
    let (stats, idle_limit) = atomically(|| (pool.stats(), pool.idle_limits().0));
    if stats.spare_threads > 0 {
        ledger.coverage.note("a spare started");
    }
    let has_idle_worker = stats.active < stats.threads;
    // Where no thread could be started, a submitter runs the queue itself, and may be asleep in it.
    let may_be_unstaffed = ledger.threads.has_failed.get();
    for entry in unfinished(ledger) {
        let is_ready =
            entry.is_accepted.get() && entry.starts.get() == 0 && entry.due_by.get() <= now();
        let is_outside = ledger.jobs_outside.get() > 0 || ledger.may_have_returned(&entry);
        let is_stranded = has_idle_worker || stats.threads == 0 && !may_be_unstaffed;
        assert!(
            !(is_ready && is_stranded) || is_outside,
            "a task waits and no worker is on its way: {stats:?}\n{entry:?}"
        );
        let is_on_a_worker = entry.runner.get().is_some_and(|id| ledger.threads.is_worker(id));
        let was_told_to_stop =
            entry.is_cancel_requested.get() || ledger.has_stopped.get() && is_on_a_worker;
        assert!(!(entry.is_asleep.get() && was_told_to_stop), "a task sleeps on: {entry:?}");
    }
    let has_waiting_submitter = ledger.waiting_for_room.get() > 0 && !may_be_unstaffed;
    assert!(!(has_idle_worker && has_waiting_submitter), "room goes unused: {stats:?}");
    assert!(!has_idle_worker || stats.threads <= idle_limit, "too many threads: {stats:?}");
}

/// Tasks that wait for each other must all run, if the pool has that many workers to give.
fn gather(ledger: &'static Ledger) {
    while !unfinished(ledger).is_empty() {
        Wait::<Sim>::timeout(Duration::from_millis(10)).sleep();
    }
    let pool = ledger.pool();
    if pool.is_shutdown() {
        return;
    }
    let count = pool.make_room();
    let entries = Vec::from_iter((0..count).map(|_| {
        let (task, entry) = ledger.task(Script::Meet(count));
        ledger.tasks_given.update(|given| given + 1);
        pool.insist(task);
        entry.is_accepted.set(true);
        entry
    }));
    block_until(|| entries.iter().all(|entry| entry.is_dropped.get()));
    ledger.coverage.note("tasks met");
}

fn end(ledger: &'static Ledger) {
    let client = Client::new(ledger);
    match random(0..3) {
        0 => client.shut_down(),
        1 => client.stop(),
        _ if ledger.pool().close() => return client.note_termination(),
        _ => return,
    }
    assert!(client.await_termination(Duration::MAX));
    ledger.pool().close();
}

/// Every task has had one fate, and every panic one receiver.
fn audit(ledger: &Ledger) {
    assert_eq!(ledger.threads.alive(), 0, "threads outlive their pool");
    for entry in ledger.entries.borrow().iter() {
        let is_lost = entry.is_accepted.get() && entry.starts.get() == 0 && !entry.is_excused.get();
        assert!(!is_lost || ledger.may_lose_tasks(), "a task was lost: {entry:?}");
    }
    if ledger.has_panic_handler.get() {
        assert_eq!(ledger.panics_at_large.get(), 0, "a panic vanished, or came twice");
    }
}
