//! Mixed load on every pool and queue, for a given time. `ci/soak` runs it.
//!
//! It fails if a task is lost, runs twice, runs when its submitter was told that it would not, or
//! hangs, and if memory grows.
//!
//! Usage: `soak SECONDS [--scarce-threads]`. With the flag it expects the OS to refuse threads.

mod composed;
mod ledger;
mod memory;
mod pools;
mod queues;
mod statics;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, panic, process, thread};

use ledger::Ticket;

/// The most threads in each pool, and on each queue.
const THREADS: usize = 64;
/// Longer than any round takes, on any machine.
const STUCK: Duration = Duration::from_secs(120);

/// Takes a round's tickets, and settles the fate of each.
type Load = Box<dyn Fn(Vec<Ticket>)>;

/// A pool or queue that lives for the whole run, so that what it leaks adds up.
struct Workload {
    name: String,
    tasks_a_round: usize,
    load: Load,
}

impl Workload {
    fn new(name: &str, tasks_a_round: usize, load: impl Fn(Vec<Ticket>) + 'static) -> Self {
        Self { name: name.to_owned(), tasks_a_round, load: Box::new(load) }
    }
}

/// Shares the tickets among `threads` threads. The caller stands in for any that the OS refuses.
fn in_parallel(threads: usize, mut tickets: Vec<Ticket>, work: impl Fn(Vec<Ticket>) + Sync) {
    let size = tickets.len().div_ceil(threads);
    let (shares, unclaimed) = mpsc::channel();
    while !tickets.is_empty() {
        shares.send(tickets.split_off(tickets.len().saturating_sub(size))).unwrap();
    }
    let unclaimed = std::sync::Mutex::new(unclaimed);
    let next_share = || unclaimed.lock().unwrap().try_recv().ok();
    let work_through = || std::iter::from_fn(next_share).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            let _refusable = thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
}

/// Ends the process if no round is announced for too long, or if any assertion fails.
fn watchdog() -> mpsc::SyncSender<String> {
    let report = panic::take_hook();
    // A pool would contain the panic. The tasks that panic on purpose bypass this hook.
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
    let (announce, rounds) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut round = String::new();
        loop {
            match rounds.recv_timeout(STUCK) {
                Ok(next) => round = next,
                Err(RecvTimeoutError::Timeout) => {
                    panic!("{round} hangs: {}", ledger::open_tickets())
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    announce
}

fn arguments() -> Option<(Duration, bool)> {
    let words = Vec::from_iter(env::args().skip(1));
    let (seconds, flags) = words.split_first()?;
    let is_scarce = flags == ["--scarce-threads"];
    (is_scarce || flags.is_empty())
        .then_some((Duration::from_secs(seconds.parse().ok()?), is_scarce))
}

fn main() {
    let Some((duration, threads_are_scarce)) = arguments() else {
        eprintln!("usage: soak SECONDS [--scarce-threads]");
        process::exit(2);
    };
    let rounds = watchdog();
    let mut workloads = statics::workloads();
    workloads.extend(pools::workloads());
    if !threads_are_scarce {
        workloads.extend(queues::workloads());
        workloads.extend(composed::workloads());
    }

    let (start, mut total, mut footprints) = (Instant::now(), ledger::Tally::default(), Vec::new());
    while start.elapsed() < duration || footprints.len() < memory::FEWEST_SAMPLES {
        for Workload { name, tasks_a_round, load } in &workloads {
            rounds.send(name.clone()).unwrap();
            total += ledger::account_for(name, *tasks_a_round, load);
        }
        footprints.push(memory::Footprint::now());
    }

    let (refused_threads, cycles) = (pools::refused_threads(), footprints.len());
    println!("{total}, in {cycles} cycles over {} workloads", workloads.len());
    println!("the OS refused {refused_threads} threads");
    assert!(!threads_are_scarce || refused_threads > 0, "the limit on threads had no effect");
    rounds.send("dropping the pools".to_owned()).unwrap();
    for Workload { name, load, .. } in workloads {
        memory::drop_and_report(&name, load);
    }
    memory::assert_flat(&footprints);
}
