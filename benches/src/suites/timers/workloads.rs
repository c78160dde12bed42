//! What is done to a scheduler. `java/Timers.java` is the twin.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::schedulers::Scheduler;
use crate::harness::{Round, Sample, heap_meter, wait_until_quiet};
use crate::tasks::{await_tally, scramble, tally};

#[derive(Clone, Copy)]
pub enum Workload {
    /// Schedules so many timers, scattered over the second hour from now, and cancels them.
    Cancel(u64),
    /// Takes the time from the deadline that so many timers share until all have run.
    Fire(u64),
    /// Reads how late one timer starts.
    Lateness,
    /// Reads the heap bytes that each of so many pending timers takes.
    Memory(u64),
}

impl Workload {
    /// The contestant that runs this on the schedulers that `build` makes.
    pub fn on<S: Scheduler>(
        self,
        workers: usize,
        build: fn(usize) -> S,
    ) -> impl Fn(&mut Round) + use<S> {
        let notice = Cell::new(Duration::from_millis(50));
        move |round| {
            // A scheduler for each job, or one that frees nothing would slow down as it went.
            let fresh = |job: &dyn Fn(&S) -> Sample| {
                let sample = job(&build(workers));
                wait_until_quiet().expect("the scheduler stops");
                sample
            };
            match self {
                Self::Cancel(timers) => round.repeat_sampled(&mut || fresh(&|s| cancel(s, timers))),
                Self::Memory(timers) => round.repeat_sampled(&mut || fresh(&|s| memory(s, timers))),
                Self::Fire(timers) => {
                    round.repeat_sampled(&mut || fresh(&|s| fire(s, timers, &notice)));
                }
                Self::Lateness => {
                    let scheduler = build(workers);
                    round.repeat_sampled(&mut || lateness(&scheduler));
                }
            }
        }
    }

    pub fn in_java(self) -> String {
        match self {
            Self::Cancel(timers) => format!("cancel {timers}"),
            Self::Fire(timers) => format!("fire {timers}"),
            Self::Lateness => "lateness 1".to_owned(),
            Self::Memory(timers) => format!("memory {timers}"),
        }
    }
}

fn scatter<S: Scheduler>(scheduler: &S, timers: u64, handles: &mut Vec<S::Handle>) {
    const HOUR: u64 = 3_600_000_000_000;
    let mut state = 1;
    handles.extend((0..timers).map(|value| {
        state = scramble(state);
        scheduler.schedule(Duration::from_nanos(HOUR + (state >> 1) % HOUR), move || tally(value))
    }));
}

fn cancel(scheduler: &impl Scheduler, timers: u64) -> Sample {
    let mut handles = Vec::with_capacity(timers as usize);
    Sample::of(|| {
        scatter(scheduler, timers, &mut handles);
        scheduler.cancel(handles) as u64
    })
}

fn memory(scheduler: &impl Scheduler, timers: u64) -> Sample {
    let mut handles = Vec::with_capacity(timers as usize);
    Sample::with_readings(|| {
        let bytes = heap_meter::growth_during(|| scatter(scheduler, timers, &mut handles));
        (scheduler.cancel(handles) as u64, vec![bytes.div_ceil(timers)])
    })
}

/// `notice` is how far ahead the deadline is set. It grows until the scheduling fits into it.
fn fire(scheduler: &impl Scheduler, timers: u64, notice: &Cell<Duration>) -> Sample {
    const MARGIN: Duration = Duration::from_millis(2);
    loop {
        let due = Instant::now() + notice.get();
        let left = || due.saturating_duration_since(Instant::now());
        for value in 1..=timers {
            scheduler.schedule(left(), move || tally(value));
        }
        let in_time = left() > notice.get() / 5;
        thread::sleep(left().saturating_sub(MARGIN));
        let cpu = ProcessTime::now();
        thread::sleep(left());
        let checksum = await_tally(timers);
        if in_time {
            return Sample { wall: due.elapsed(), cpu: cpu.elapsed(), checksum, readings: vec![] };
        }
        notice.set(notice.get() * 2);
    }
}

/// The checksum is 1 if the timer was not early.
fn lateness(scheduler: &impl Scheduler) -> Sample {
    const DELAY: Duration = Duration::from_millis(1);
    Sample::with_readings(|| {
        let (report, started) = oneshot::channel();
        let due = Instant::now() + DELAY;
        scheduler.schedule(DELAY, move || report.send(Instant::now()).expect("someone waits"));
        let started = started.recv().expect("the timer fires");
        (u64::from(started >= due), vec![(started - due).as_nanos() as u64])
    })
}
